//! File names with `%r` for the rank and `%h` for the host.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub struct FileName(PathBuf);

impl FileName {
    pub fn new(template: &Path) -> Self {
        Self(template.into())
    }

    /// A name that no other rank has: without `%r`, `a.json` becomes `a.%r.json`.
    pub fn for_each_rank(template: &Path) -> Self {
        let given = Self::new(template);
        let has_rank = given.fill("0", "") != given.fill("1", "");
        let Some(stem) = template.file_stem().filter(|_| !has_rank) else {
            return given;
        };
        let mut parts = vec![stem, "%r".as_ref()];
        parts.extend(template.extension());
        Self(template.with_file_name(parts.join(".".as_ref())))
    }

    /// `%%` gives `%`, and any other `%` stands for itself.
    pub fn fill(&self, rank: &str, host: &str) -> PathBuf {
        let (mut rest, mut name) = (self.0.as_os_str().as_bytes(), Vec::new());
        while !rest.is_empty() {
            let (text, used) = match rest {
                [b'%', b'r', ..] => (rank.as_bytes(), 2),
                [b'%', b'h', ..] => (host.as_bytes(), 2),
                [b'%', b'%', ..] => (&rest[..1], 2),
                _ => (&rest[..1], 1),
            };
            name.extend(text);
            rest = &rest[used..];
        }
        OsString::from_vec(name).into()
    }

    /// Whether the directory depends on the rank or host, so that users cannot well make it first.
    pub fn varies_in_directory(&self) -> bool {
        self.fill("0", "a").parent() != self.fill("1", "b").parent()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_holds_the_rank() {
        for (template, expected) in [
            ("rprof.json", "rprof.3.json"),
            ("out/p", "out/p.3"),
            ("%h.json", "n1.3.json"),
            ("%h/%r.json", "n1/3.json"),
            ("100%%r-%x.json", "100%r-%x.3.json"),
        ] {
            let name = FileName::for_each_rank(template.as_ref()).fill("3", "n1");
            assert_eq!(name, Path::new(expected));
        }
    }
}
