//! A target's memory mappings. procfs cannot read them once a path is not UTF-8.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use nix::unistd::Pid;

/// A mapping that holds code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// As the kernel lists it: a file, a name in brackets, or nothing.
    pub path: Arc<Path>,
    /// An address less this is an offset in the file.
    pub file_start: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub executable: bool,
    /// Its contents can change without a system call.
    pub volatile: bool,
    pub module: Arc<Module>,
}

/// In address order.
pub fn read(tid: Pid) -> io::Result<Vec<Mapping>> {
    Ok(fs::read(format!("/proc/{tid}/maps"))?
        .split(|&byte| byte == b'\n')
        .filter_map(parse)
        .collect())
}

/// Reads only as far as `address`. The kernel puts each new mapping below the last, so that a
/// program that makes thousands has its newest near the start.
pub fn find(tid: Pid, address: u64) -> Option<Mapping> {
    let file = BufReader::with_capacity(4096, fs::File::open(format!("/proc/{tid}/maps")).ok()?);
    let mut mappings = file
        .split(b'\n')
        .map_while(Result::ok)
        .filter_map(|it| parse(&it));
    let mapping = mappings.find(|it| address < it.range.end)?;
    mapping.range.contains(&address).then_some(mapping)
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    let (range, permissions, offset) = (hex(start)?..hex(end)?, text()?, hex(text()?)?);
    let path = Path::new(OsStr::from_bytes(
        fields.nth(2).unwrap_or_default().trim_ascii_start(),
    ))
    .into();
    Some(Mapping {
        executable: permissions.contains('x'),
        volatile: permissions.contains(['w', 's']),
        module: Arc::new(Module {
            path,
            file_start: range.start.wrapping_sub(offset),
        }),
        range,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_spaces() {
        let mapping =
            parse(b"7f00002000-7f00005000 r-xp 00002000 08:01 42        /opt/my lib.so").unwrap();
        assert_eq!(mapping.range, 0x7f00002000..0x7f00005000);
        assert_eq!(
            *mapping.module,
            Module {
                path: Path::new("/opt/my lib.so").into(),
                file_start: 0x7f00000000
            }
        );
        assert!(mapping.executable && !mapping.volatile);
    }

    #[test]
    fn writable_and_shared_code_is_volatile() {
        assert!(parse(b"1000-2000 rwxp 00000000 00:00 0 ").unwrap().volatile);
        assert!(
            parse(b"1000-2000 r-xs 00000000 00:01 7 /memfd:jit")
                .unwrap()
                .volatile
        );
    }
}
