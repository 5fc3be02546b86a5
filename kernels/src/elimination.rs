//! Solves the normal equations of every least-squares fit. nalgebra or faer would be among the
//! largest crates of the build, for these ten lines.

/// Gauss-Jordan elimination of rows that end in their right-hand side, which becomes the solution.
/// A positive definite system needs no pivoting, and a singular one gives what is not finite.
pub fn eliminate<Row: AsMut<[f64]> + Clone>(rows: &mut [Row]) {
    for unknown in 0..rows.len() {
        let mut pivot = rows[unknown].clone();
        let diagonal = pivot.as_mut()[unknown];
        pivot.as_mut().iter_mut().for_each(|term| *term /= diagonal);
        for row in rows.iter_mut().map(Row::as_mut) {
            let factor = row[unknown];
            (row.iter_mut().zip(pivot.as_mut())).for_each(|(term, pivot)| *term -= factor * *pivot);
        }
        rows[unknown] = pivot;
    }
}
