//! Names for code that hold from one process, and one run, to the next.

use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Module {
    /// Or a mapping of the kernel's, such as `[vdso]`. Offsets are in the file.
    File(Arc<Path>),
    /// The code that this process generated. Offsets are addresses.
    Generated(i32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub module: Module,
    pub offset: u64,
}

impl Place {
    /// `address` is in a mapping that the kernel calls `path`, and whose file would begin at `file_start`.
    pub fn new(pid: i32, path: &Arc<Path>, file_start: u64, address: u64) -> Self {
        const NOT_FILES: [&str; 7] = [
            "//anon",
            "/memfd:",
            "/dev/zero",
            "/SYSV",
            "[anon",
            "[heap",
            "[stack",
        ];
        let name = path.as_os_str().as_encoded_bytes();
        match name.is_empty()
            || NOT_FILES
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
        {
            true => Self {
                module: Module::Generated(pid),
                offset: address,
            },
            false => Self {
                module: Module::File(path.clone()),
                offset: address.wrapping_sub(file_start),
            },
        }
    }
}
