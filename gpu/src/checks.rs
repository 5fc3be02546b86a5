//! Checks the kernels' results, on a GPU or on a stand-in for one.

use fastrand::Rng;
use rprof_kernels::sparse::Matrix;
use rprof_kernels::sparse::generate::{by_rows, spread};

use crate::storage::{WARP_SHARE, diagonals};
use crate::{Block, Device, Format, Kernel, Product};

/// ELL and DIA are left out where padding would take more values than this.
const MOST_VALUES: usize = 1 << 24;

/// Seeded matrices of the shapes that kernels get wrong, with their names.
pub fn odd_matrices() -> Vec<(String, Matrix)> {
    let mut matrices = Vec::new();
    let mut add = |name: &str, rows, cols, length: &dyn Fn(usize, &mut Rng) -> usize| {
        let matrix = by_rows(rows, cols, |row, rng, columns| {
            let length = length(row, rng);
            columns.extend(spread(rng, length, 0..cols));
        });
        matrices.push((format!("{name}, {rows} x {cols}"), matrix));
    };
    add("no rows", 0, 5, &|_, _| 0);
    add("no columns", 5, 0, &|_, _| 0);
    add("no entries", 70, 70, &|_, _| 0);
    add("one column", 1001, 1, &|_, rng| rng.usize(..2));
    add("one row", 1, 3001, &|_, _| 2999);
    add("one huge row", 131, 5003, &|row, _| {
        if row == 77 { 5003 } else { 2 }
    });
    add("runs of empty rows", 3003, 99, &|row, _| {
        7 * usize::from(row % 701 == 350)
    });
    add("rows of a warp's share", 9, 600, &|row, _| {
        row % 3 * WARP_SHARE
    });
    for size in [1, 31, 32, 33, 127, 129, 513] {
        add("ragged", size, size + 7, &|_, rng| {
            rng.usize(..40) * rng.usize(..2)
        });
    }
    matrices
}

/// Multiplies twice, since y must not depend on what it held. Every kernel has the whole matrix,
/// and then all have a block of it. Returns how many products were right.
pub fn every_kernel(device: &Device, matrix: &Matrix) -> Result<usize, String> {
    let most_width = MOST_VALUES / matrix.rows().max(1);
    let fits = |kernel: &Kernel| match kernel.format {
        Format::Ell => matrix.longest_row() <= most_width,
        Format::Dia => diagonals(matrix, &matrix.all_rows(), most_width).is_some(),
        _ => true,
    };
    let kernels = Vec::from_iter(Kernel::all().filter(fits));
    let block = |number: usize, rows| Block {
        rows,
        kernel: kernels[number],
        block_threads: Kernel::BLOCK_THREADS[(number + matrix.rows()) % 3],
    };
    let cut = |number: usize| matrix.rows() * number / kernels.len();
    let split = (0..kernels.len()).map(|number| block(number, cut(number)..cut(number + 1)));
    let whole = |number: usize| {
        (
            kernels[number].to_string(),
            vec![block(number, matrix.all_rows())],
        )
    };
    let products = (0..kernels.len()).map(whole);
    for (name, blocks) in products.chain([("a split".into(), split.collect())]) {
        let outcome = Product::new(device, matrix, &blocks).and_then(|product| {
            product.multiply()?;
            product.multiply()?;
            product.check(matrix)
        });
        outcome.map_err(|error| format!("{name}: {error}"))?;
    }
    Ok(kernels.len() + 1)
}
