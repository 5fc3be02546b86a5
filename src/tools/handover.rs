//! Passes a matrix to the measured process through memory, so that it is read and parsed once.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use nix::sys::memfd::{MFdFlags, memfd_create};
use rprof_kernels::sparse::Matrix;

/// The path can be opened for as long as the file is kept.
pub fn send(matrix: Matrix) -> Result<(File, PathBuf)> {
    let mut file = File::from(memfd_create("rprof-matrix", MFdFlags::MFD_CLOEXEC)?);
    let (starts, columns, values) = matrix.arrays();
    file.write_all(cast_slice(&[matrix.cols(), starts.len(), values.len()]))?;
    for array in [cast_slice(starts), cast_slice(columns), cast_slice(values)] {
        file.write_all(array)?;
    }
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    Ok((file, path.into()))
}

pub fn receive(path: &Path) -> Result<Matrix> {
    let file = &mut File::open(path)?;
    let sizes: Vec<usize> = array(file, 3)?;
    let (starts, columns) = (array(file, sizes[1])?, array(file, sizes[2])?);
    Matrix::new(sizes[0], starts, columns, array(file, sizes[2])?).context("it is damaged")
}

fn array<T: Pod>(file: &mut File, len: usize) -> Result<Vec<T>> {
    ensure!(len as u64 <= file.metadata()?.len(), "it is cut short");
    let mut array = vec![T::zeroed(); len];
    file.read_exact(cast_slice_mut(&mut array))?;
    Ok(array)
}
