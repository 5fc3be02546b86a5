//! As `src/main.rs` of a crate:
//!
//! ```sh
//! cargo add rprof-markers --path DIR/rprof-markers
//! cargo build --release && rprof run -- target/release/axpy
//! ```
//!
//! "axpy" does 2 FLOPs for each of 100,000 elements in each of 100 calls: 20,000,000.

fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
    let _region = rprof_markers::region("axpy");
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

fn main() {
    let x: Vec<_> = (0..100_000).map(f64::from).collect();
    let mut y = vec![0.0; x.len()];
    for _ in 0..100 {
        axpy(3.0, &x, &mut y);
    }
    println!("{}", y[y.len() - 1]);
}
