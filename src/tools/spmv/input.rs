//! From the MATRIX argument to a matrix.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use rprof_kernels::sparse::market::Loaded;
use rprof_kernels::sparse::{Generator, Matrix, market};

use crate::failure::Failure;
use crate::profile::{MatrixSummary, Warning};
use crate::report::number::counted;

pub struct Input {
    pub matrix: Matrix,
    pub summary: MatrixSummary,
    pub warnings: Vec<Warning>,
}

pub fn free_bytes() -> u64 {
    // No address space is larger.
    rprof_probes::free_memory().unwrap_or(1 << 47)
}

pub fn load(argument: &Path) -> Result<Input> {
    let start = Instant::now();
    let loaded = read_or_generate(argument)?;
    let read_seconds = Some(start.elapsed().as_secs_f64());
    let (warnings, matrix) = (warnings(&loaded), loaded.matrix);
    let summary = MatrixSummary {
        rows: matrix.rows() as u64,
        cols: matrix.cols() as u64,
        entries: matrix.entries() as u64,
        checksum: Some(matrix.checksum()).filter(|sum| sum.is_finite()),
        read_seconds,
    };
    Ok(Input {
        matrix,
        summary,
        warnings,
    })
}

/// A file wins over a generator of the same name.
fn read_or_generate(argument: &Path) -> Result<Loaded> {
    let name = argument.to_string_lossy();
    if name == "-" {
        let read = market::read(std::io::stdin().lock(), free_bytes());
        return read.context("cannot read the matrix on standard input");
    }
    if let Some(generator) = Generator::parse(&name).filter(|_| !argument.is_file()) {
        let generator =
            generator.map_err(|error| Failure::usage(format!("{name} is no matrix: {error}")))?;
        let matrix = generator.generate(free_bytes());
        return Ok(Loaded {
            matrix: matrix.with_context(|| format!("cannot generate {name}"))?,
            was_complex: false,
        });
    }
    let read = match File::open(argument) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "there is no file {name}. Give a Matrix Market file, or one of the generators {}",
            Vec::from_iter(Generator::names()).join(", ")
        ),
        Err(error) => Err(error.into()),
        Ok(file) => market::read(file, free_bytes()),
    };
    read.with_context(|| format!("cannot read {name}"))
}

fn warnings(loaded: &Loaded) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |kind, message: &str| warnings.push(Warning::new(kind, message));
    if loaded.was_complex {
        let message = "The matrix is complex. Its real part alone is used.";
        warn("real-part", message);
    }
    let (not_finite, subnormal) = loaded.matrix.unusual_values();
    if not_finite > 0 {
        let count = counted(not_finite, "infinite or NaN value");
        let message = format!("The matrix has {count}, whose rows are not checked.");
        warn("values-not-finite", &message);
    }
    if subnormal > 0 {
        let count = counted(subnormal, "subnormal value");
        let message =
            format!("The matrix has {count}. They slow some CPUs, which predictions leave out.");
        warn("values-subnormal", &message);
    }
    warnings
}
