//! What a path leads to, and how each kind of thing is written.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

#[derive(Debug)]
pub enum Target {
    /// Replaced by a rename. Absolute, and not a symlink.
    File(PathBuf),
    /// A device, a FIFO or an open descriptor, which a rename would destroy or miss.
    Stream(PathBuf),
    /// rprof's own stdout or stderr. Opened anew, it would not share its offset with other writers.
    Standard(File),
}

impl Target {
    /// Follows symlinks one at a time: the last may dangle, and `/dev/stdout` must be recognised
    /// before it leads on to the regular file that the shell opened.
    pub fn find(path: &Path) -> Result<Self, Obstacle> {
        let file_type = match fs::metadata(path) {
            Ok(metadata) => Some(metadata.file_type()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            // A loop of symlinks ends here.
            Err(error) => return Err(error.into()),
        };
        if file_type.is_some_and(|t| t.is_dir()) || path.to_string_lossy().ends_with('/') {
            return Err(Obstacle::Directory);
        }
        let path = std::path::absolute(path)?;
        let directory = directory_of(&path);
        let directory = directory
            .canonicalize()
            .map_err(|_| Obstacle::NoDirectory(directory.to_owned()))?;
        if fs::canonicalize("/proc/self/fd").is_ok_and(|descriptors| descriptors == directory) {
            return Ok(match path.file_name().and_then(|name| name.to_str()) {
                Some("1") => Self::Standard(io::stdout().as_fd().try_clone_to_owned()?.into()),
                Some("2") => Self::Standard(io::stderr().as_fd().try_clone_to_owned()?.into()),
                _ => Self::Stream(path),
            });
        }
        match (fs::read_link(&path), file_type) {
            (Ok(next), _) => Self::find(&directory.join(next)),
            (_, Some(t)) if t.is_socket() => Err(io::Error::other("it is a socket").into()),
            (_, Some(t)) if !t.is_file() => Ok(Self::Stream(path)),
            _ => Ok(Self::File(path)),
        }
    }

    pub fn checked(self, keep_old: bool) -> Result<Self, Obstacle> {
        match &self {
            Self::File(path) => {
                if let Ok(metadata) = fs::metadata(path) {
                    // A rename would succeed all the same, but the owner asked for no changes.
                    if metadata.permissions().readonly() || access(path, AccessFlags::W_OK).is_err()
                    {
                        return Err(Obstacle::ReadOnly);
                    }
                    if keep_old && old_name(path).is_dir() {
                        return Err(Obstacle::OldIsDirectory(old_name(path)));
                    }
                }
                // Permission bits do not tell of quotas, or of file systems such as /proc.
                draft_beside(path)
                    .map_err(|error| Obstacle::ClosedDirectory(directory_of(path).into(), error))?;
            }
            // Opening a FIFO would wait for its reader, and closing it would end that reader.
            Self::Stream(path) => access(path, AccessFlags::W_OK).map_err(io::Error::from)?,
            Self::Standard(_) => {}
        }
        Ok(self)
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::File(_) => false,
            Self::Standard(stream) => stream.is_terminal(),
            // Opening a FIFO would disturb its reader, so only a device is tried.
            Self::Stream(path) => {
                let mut options = OpenOptions::new();
                options.append(true).custom_flags(libc::O_NOCTTY);
                fs::metadata(path).is_ok_and(|it| it.file_type().is_char_device())
                    && options.open(path).is_ok_and(|device| device.is_terminal())
            }
        }
    }

    /// `keep_old` is cleared once the earlier file has been moved aside.
    pub fn write(&self, bytes: &[u8], keep_old: &AtomicBool) -> io::Result<()> {
        match self {
            Self::File(path) => replace(path, bytes, keep_old),
            Self::Stream(path) => OpenOptions::new().append(true).open(path)?.write_all(bytes),
            Self::Standard(stream) => (&*stream).write_all(bytes),
        }
    }
}

fn replace(path: &Path, bytes: &[u8], keep_old: &AtomicBool) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    if keep_old.load(Ordering::Relaxed) && path.is_file() {
        fs::rename(path, old_name(path))?;
    }
    keep_old.store(false, Ordering::Relaxed);
    draft.persist(path)?;
    Ok(())
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".rprof-")
        .permissions(Permissions::from_mode(0o666)) // Less the umask.
        .tempfile_in(directory_of(path))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn old_name(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".old");
    name.into()
}

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("the directory {} does not exist; create it, or choose another file with -o", .0.display())]
    NoDirectory(PathBuf),
    #[error("it is a directory; name a file with -o")]
    Directory,
    #[error("it is read-only; make it writable, or choose another file with -o")]
    ReadOnly,
    #[error("no file can be made in {}: {}; choose another place with -o", .0.display(), .1.kind())]
    ClosedDirectory(PathBuf, io::Error),
    #[error("the earlier file cannot be kept, as {} is a directory; move that away", .0.display())]
    OldIsDirectory(PathBuf),
    #[error("{}. It was saved as {} instead", .0, .1.display())]
    SavedElsewhere(String, PathBuf),
    #[error("{0}; choose another file with -o")]
    Io(#[from] io::Error),
}
