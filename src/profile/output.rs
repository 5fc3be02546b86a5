//! A file that rprof will write, checked before the work that fills it.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use tempfile::NamedTempFile;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {obstacle}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub obstacle: Obstacle,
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
    #[error("{0}; choose another file with -o")]
    Io(#[from] io::Error),
}

#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    target: Target,
    keep_old: AtomicBool,
}

#[derive(Debug)]
enum Target {
    /// Replaced by a rename. Absolute, and not a symlink.
    File(PathBuf),
    /// A device, a FIFO or an open descriptor, which a rename would destroy or miss.
    Stream(PathBuf),
    /// rprof's own stdout or stderr. Opened anew, it would not share its offset with other writers.
    Standard(File),
}

impl Output {
    /// Checks that `path` can be written, and leaves it as it is.
    pub fn claim(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        Self::new(path.as_ref(), false)
    }

    /// As [`Self::claim`], and the first save keeps an earlier file as `NAME.old`.
    pub fn claim_keeping_old(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        Self::new(path.as_ref(), true)
    }

    fn new(path: &Path, keep_old: bool) -> Result<Self, WriteError> {
        let path = path.to_owned();
        match Target::find(&path).and_then(|target| target.checked(keep_old)) {
            Ok(target) => Ok(Self {
                path,
                target,
                keep_old: keep_old.into(),
            }),
            Err(obstacle) => Err(WriteError { path, obstacle }),
        }
    }

    pub fn names_a_stream(path: &Path) -> bool {
        Target::find(path).is_ok_and(|target| !matches!(target, Target::File(_)))
    }

    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves to a stream follow one another, so it should get only the last of a run.
    pub fn is_stream(&self) -> bool {
        !matches!(self.target, Target::File(_))
    }

    pub fn is_terminal(&self) -> bool {
        match &self.target {
            Target::File(_) => false,
            Target::Standard(stream) => stream.is_terminal(),
            // Opening a FIFO would disturb its reader, so only a device is tried.
            Target::Stream(path) => {
                let mut options = OpenOptions::new();
                options.append(true).custom_flags(libc::O_NOCTTY);
                fs::metadata(path).is_ok_and(|it| it.file_type().is_char_device())
                    && options.open(path).is_ok_and(|device| device.is_terminal())
            }
        }
    }

    /// Writes `value` as JSON. A reader of a file sees one save or the next, never a part of one.
    pub fn save(&self, value: &impl Serialize) -> Result<(), WriteError> {
        let json =
            serde_json::to_string_pretty(value).map_err(|error| self.failed(error.into()))?;
        self.save_text(&(json + "\n"))
    }

    /// A job may have thousands of ranks, and indentation would double the size of their files.
    pub fn save_profile(&self, profile: &super::Profile) -> Result<(), WriteError> {
        if profile.job.as_ref().is_none_or(|job| job.rank.is_none()) {
            return self.save(profile);
        }
        let json = serde_json::to_string(profile).map_err(|error| self.failed(error.into()))?;
        self.save_text(&(json + "\n"))
    }

    pub fn save_text(&self, text: &str) -> Result<(), WriteError> {
        self.save_bytes(text.as_bytes())
    }

    pub fn save_bytes(&self, bytes: &[u8]) -> Result<(), WriteError> {
        let result = match &self.target {
            Target::File(path) => self.replace(path, bytes),
            Target::Stream(path) => OpenOptions::new()
                .append(true)
                .open(path)
                .and_then(|mut stream| stream.write_all(bytes)),
            Target::Standard(stream) => (&*stream).write_all(bytes),
        };
        match result {
            // The reader has seen all that it wanted.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.map_err(|error| self.failed(error)),
        }
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = draft_beside(path)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        if self.keep_old.load(Ordering::Relaxed) && path.is_file() {
            fs::rename(path, old_name(path))?;
        }
        self.keep_old.store(false, Ordering::Relaxed);
        draft.persist(path)?;
        Ok(())
    }

    fn failed(&self, error: io::Error) -> WriteError {
        WriteError {
            path: self.path.clone(),
            obstacle: error.into(),
        }
    }
}

impl Target {
    /// Follows symlinks one at a time: the last may dangle, and `/dev/stdout` must be recognised
    /// before it leads on to the regular file that the shell opened.
    fn find(path: &Path) -> Result<Self, Obstacle> {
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

    fn checked(self, keep_old: bool) -> Result<Self, Obstacle> {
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
