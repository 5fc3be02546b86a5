//! Least squares in three unknowns, none of them negative.

pub type Vector = [f64; 3];

pub fn dot(a: Vector, b: Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The `x` that brings `dot(terms, x)` nearest to each row's value, with the sum of the squared
/// misses. The best has some unknowns at 0 and the rest free, so every such set is tried.
pub fn solve(rows: &[(Vector, f64)]) -> Option<(Vector, f64)> {
    let mut products = [[0.0; 4]; 3];
    for &([a, b, c], value) in rows {
        for (line, term) in products.iter_mut().zip([a, b, c]) {
            for (sum, other) in line.iter_mut().zip([a, b, c, value]) {
                *sum += term * other;
            }
        }
    }
    let misses = |x| {
        let squares = rows.iter().map(|row| (dot(row.0, x) - row.1).powi(2));
        squares.sum::<f64>()
    };
    (1..8)
        .map(|free| solve_for(products, free))
        .filter(|x| x.iter().all(|part| part.is_finite() && *part >= 0.0))
        .map(|x| (x, misses(x)))
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Solves the normal equations for the unknowns whose bits are set in `free`.
fn solve_for(mut lines: [[f64; 4]; 3], free: u8) -> Vector {
    for (index, line) in lines.iter_mut().enumerate() {
        if free >> index & 1 == 0 {
            *line = [0.0; 4];
            line[index] = 1.0;
        }
    }
    rprof_kernels::eliminate(&mut lines);
    lines.map(|line| line[3])
}
