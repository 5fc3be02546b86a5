//! What kind of code a part is. A file records only its module and its symbol, so this is the one
//! place that reads those.

use super::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing special is known of it.
    Program,
    /// The stubs through which a module calls others.
    LinkageTable,
    /// The math library.
    Math,
    /// A library that spins while it waits for this.
    Runtime(&'static str),
}

/// The libraries that wait by spinning, by the start of their file names.
const WAITERS: [(&str, &[&str]); 3] = [
    ("OpenMP", &["libgomp", "libomp", "libiomp", "libnvomp"]),
    (
        "MPI",
        &[
            "libmpi",
            "libopen-pal",
            "libucp",
            "libuct",
            "libucs",
            "libfabric",
            "libpsm",
            "mca_",
        ],
    ),
    (
        "a GPU",
        &[
            "libcuda",
            "libamdhip",
            "libhsa-runtime",
            "libze_",
            "libOpenCL",
            "libnvidia",
        ],
    ),
];

impl Part {
    pub fn role(&self) -> Role {
        let path = self.module.as_deref().unwrap_or_default();
        let library = path.rsplit('/').next().unwrap_or(path);
        let is_among = |names: &[&str]| names.iter().any(|it| library.starts_with(it));
        match WAITERS.iter().find(|(_, names)| is_among(names)) {
            Some((awaited, _)) => Role::Runtime(awaited),
            None if is_among(&["libm.so", "libm-", "libmvec"]) => Role::Math,
            None if self.name.ends_with(".plt") => Role::LinkageTable,
            None => Role::Program,
        }
    }
}
