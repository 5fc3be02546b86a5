//! The process that holds a GPU. It answers each line of JSON with one, until its input ends.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use rprof_gpu::{Block, Device, Error, Format, trial};
use rprof_kernels::sparse::Matrix;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::roofs::with_progress;
use crate::tools::handover;

pub const COMMAND: &str = "gpu-worker";

/// A worker serves one matrix, so it reads only the first path.
#[derive(Serialize, Deserialize)]
pub enum Request {
    FreeBytes,
    Probe(Vec<Format>),
    Time(PathBuf, Vec<Block>),
    TimeCusparse(PathBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    /// The one that failed in a calibration.
    pub format: Option<Format>,
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self {
            message: format!("{error:#}"),
            format: match error.downcast_ref() {
                Some(&Error::InFormat { format, .. }) => Some(format),
                _ => None,
            },
        }
    }
}

/// The other end. It talks over the worker's standard input, since libraries print to its output.
pub struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

impl Worker {
    pub fn start(number: u32) -> Result<Self> {
        let rprof = std::env::current_exe().context("cannot find rprof's own program")?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(rprof);
        command.args([COMMAND, &number.to_string()]);
        command.stdin(OwnedFd::from(theirs));
        command.stdout(Stdio::from(std::io::stderr()));
        Ok(Self {
            process: command.spawn().context("cannot start the GPU's process")?,
            socket: BufReader::new(ours),
        })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Fault> {
        let mut exchange = || -> Result<Result<T, Fault>> {
            let mut line = String::new();
            let sent = writeln!(self.socket.get_mut(), "{}", json!(request));
            if !matches!(
                sent.and_then(|()| self.socket.read_line(&mut line)),
                Ok(1..)
            ) {
                bail!("the GPU's process ended with {}", self.process.wait()?);
            }
            Ok(serde_json::from_str(&line)?)
        };
        exchange()?
    }
}

/// A GPU in exclusive mode takes no new process until this one has gone.
impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

pub fn run(number: u32) -> Result<u8> {
    let socket = std::io::stdin().as_fd().try_clone_to_owned()?;
    let mut socket = UnixStream::from(socket);
    let (device, mut matrix) = (Device::open(number), None);
    for line in std::io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let device = device.as_ref().map_err(|error| error.clone().into());
        let answer = device.and_then(|device| answer(device, request, &mut matrix));
        writeln!(socket, "{}", json!(answer.map_err(Fault::from)))?;
    }
    Ok(0)
}

fn answer(device: &Device, request: Request, kept: &mut Option<Matrix>) -> Result<Value> {
    Ok(match request {
        Request::FreeBytes => json!(device.free_bytes()?),
        Request::Probe(formats) => json!(with_progress("Measuring the GPU", |progress| {
            rprof_gpu::probe(device, &formats, progress)
        })??),
        Request::Time(path, blocks) => json!(trial::own(device, matrix(kept, path)?, &blocks)?),
        Request::TimeCusparse(path) => json!(trial::cusparse(device, matrix(kept, path)?)?),
    })
}

fn matrix(kept: &mut Option<Matrix>, path: PathBuf) -> Result<&Matrix> {
    let matrix = kept.take().map_or_else(|| handover::receive(&path), Ok);
    Ok(kept.insert(matrix.context("cannot take over the matrix")?))
}
