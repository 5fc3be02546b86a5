//! Gives two runs the same standard input.

use std::fs::File;
use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub const SPOOL_BYTES: u64 = 1 << 30;

pub enum Replay {
    /// A terminal is not replayed.
    Nothing,
    /// A device, such as /dev/null, is simply read again.
    Same,
    File {
        offset: u64,
    },
    Spool {
        file: File,
        lost_some: Arc<AtomicBool>,
    },
}

impl Replay {
    /// Also returns what the first run must read in place of stdin, if anything.
    pub fn record() -> io::Result<(Self, Option<OwnedFd>)> {
        let mut stdin = own_stdin()?;
        let kind = stdin.metadata()?.file_type();
        if stdin.is_terminal() {
            return Ok((Self::Nothing, None));
        } else if kind.is_file() {
            return Ok((
                Self::File {
                    offset: stdin.stream_position()?,
                },
                None,
            ));
        } else if !kind.is_fifo() && !kind.is_socket() {
            return Ok((Self::Same, None));
        }
        let (reader, program) = io::pipe()?;
        let (file, lost_some) = (temporary_file()?, Arc::new(AtomicBool::new(false)));
        let (spool, lost) = (file.try_clone()?, lost_some.clone());
        // It may wait on stdin for ever, so it is never joined.
        std::thread::Builder::new()
            .name("stdin".into())
            .spawn(move || copy(stdin, program, spool, &lost))?;
        Ok((Self::Spool { file, lost_some }, Some(reader.into())))
    }

    pub fn is_whole(&self) -> bool {
        !matches!(self, Self::Spool { lost_some, .. } if lost_some.load(SeqCst))
    }

    /// What the second run must read in place of stdin, if anything.
    pub fn rewind(&self) -> io::Result<Option<OwnedFd>> {
        // Opening a file anew leaves the first run's position as it was.
        let reopen = |descriptor: i32, offset| {
            let mut file = File::open(format!("/proc/self/fd/{descriptor}"))?;
            file.seek(SeekFrom::Start(offset))?;
            Ok(Some(file.into()))
        };
        match self {
            Self::Nothing => Ok(Some(File::open("/dev/null")?.into())),
            Self::Same => Ok(None),
            // Another user may have opened it, as under sudo.
            Self::File { offset } => reopen(0, *offset).or_else(|_: io::Error| {
                own_stdin()?.seek(SeekFrom::Start(*offset))?;
                Ok(None)
            }),
            Self::Spool { file, .. } => reopen(file.as_raw_fd(), 0),
        }
    }
}

pub fn temporary_file() -> io::Result<File> {
    tempfile::tempfile().map_err(|error| {
        io::Error::other(format!(
            "no file can be made in {}: {}. Set TMPDIR to a writable directory",
            std::env::temp_dir().display(),
            error.kind()
        ))
    })
}

fn own_stdin() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Whoever shares stdin may have made it non-blocking.
fn read_blocking(stdin: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match stdin.read(buffer) {
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {
                let readable = PollFd::new(stdin.as_fd(), PollFlags::POLLIN);
                let _ = poll(&mut [readable], PollTimeout::NONE);
            }
            result => return result,
        }
    }
}

fn copy(mut stdin: File, mut program: io::PipeWriter, mut spool: File, lost_some: &AtomicBool) {
    let (mut buffer, mut total) = (vec![0; 1 << 16], 0);
    while let Ok(len @ 1..) = read_blocking(&mut stdin, &mut buffer) {
        total += len as u64;
        if !lost_some.load(SeqCst)
            && (total > SPOOL_BYTES || spool.write_all(&buffer[..len]).is_err())
        {
            lost_some.store(true, SeqCst);
            // The program may need the room.
            let _ = spool.set_len(0);
        }
        if program.write_all(&buffer[..len]).is_err() {
            return;
        }
    }
}
