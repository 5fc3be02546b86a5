//! Any bytes give an error, or a matrix that is valid for the kernels and fits the memory given.
#![no_main]

use rprof_kernels::sparse::{Matrix, market};

const MEMORY: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match market::read(bytes, MEMORY) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(market::Loaded { matrix, .. }) => {
            let (starts, columns, values) = matrix.arrays();
            assert!(4 * starts.len() + 12 * values.len() <= MEMORY as usize);
            let valid = Matrix::new(matrix.cols(), starts.into(), columns.into(), values.into());
            assert!(valid.is_some());
        }
    }
});
