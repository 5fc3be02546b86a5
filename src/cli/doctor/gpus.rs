//! The GPUs, and the libraries that `--gpu` needs.

use rprof_gpu::{Compiler, Description, cusparse_version, devices};

use crate::report::number;

/// Titles, and what was found.
pub fn findings() -> Vec<(String, String)> {
    let gpus = match devices() {
        Ok(gpus) => gpus,
        Err(error) => return vec![("GPU".into(), format!("none: {error}"))],
    };
    let nvrtc = match Compiler::find() {
        Ok(compiler) => format!("NVRTC {}", compiler.version),
        Err(error) => error.to_string(),
    };
    let cusparse = cusparse_version().map_or("no cuSPARSE".into(), |it| format!("cuSPARSE {it}"));
    let libraries = format!("driver for {}; {cusparse}; {nvrtc}", gpus[0].driver);
    let numbered = gpus.iter().enumerate();
    let lines = numbered.map(|(number, gpu)| (format!("GPU {number}"), describe(gpu)));
    lines.chain([("CUDA".into(), libraries)]).collect()
}

fn describe(gpu: &Description) -> String {
    format!(
        "{}, compute capability {}, {}, {}",
        gpu.name,
        gpu.compute_capability(),
        number::counted(gpu.multiprocessors.into(), "multiprocessor"),
        number::bytes(gpu.memory_bytes as f64)
    )
}
