//! The list of functions that a JIT compiler writes for profilers: start, size and name.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use super::table::Function;

const MAX_BYTES: u64 = 256 << 20;

pub fn read(pid: i32) -> Vec<Function> {
    let path = Some(PathBuf::from(format!("/tmp/perf-{pid}.map"))).filter(|path| path.is_file());
    path.and_then(|path| File::open(path).ok())
        .map(|file| parse(file.take(MAX_BYTES)))
        .unwrap_or_default()
}

/// Newest first, since code that is generated later may reuse an address.
fn parse(map: impl Read) -> Vec<Function> {
    let function = |line: Vec<u8>| {
        let line = String::from_utf8_lossy(&line);
        let (start, rest) = line
            .trim_start_matches('\u{feff}')
            .trim()
            .split_once(char::is_whitespace)?;
        let (size, name) = rest.trim_start().split_once(char::is_whitespace)?;
        let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
        Some(Function {
            range: hex(start)?..hex(start)?.checked_add(hex(size)?)?,
            symbol: Some(name.trim_start().into()),
        })
    };
    let mut functions: Vec<_> = BufReader::new(map)
        .split(b'\n')
        .map_while(Result::ok)
        .filter_map(function)
        .collect();
    functions.reverse();
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_lines_are_passed_over_and_names_keep_their_spaces() {
        let functions = parse(&b"1000 20 JS:*dot app.js:3\r\nnonsense\nffffffffffffffff 9 wraps\n0x2000\t0x10  int Sum.run()"[..]);
        let found: Vec<_> = functions
            .iter()
            .map(|function| (function.range.clone(), function.symbol.as_deref().unwrap()))
            .collect();
        assert_eq!(
            found,
            [
                (0x2000..0x2010, "int Sum.run()"),
                (0x1000..0x1020, "JS:*dot app.js:3")
            ]
        );
    }
}
