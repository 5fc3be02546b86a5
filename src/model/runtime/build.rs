//! How a part was compiled, and so which flags and directives can be advised for it.

use crate::profile::detail::Part;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Rust,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Compiler {
    Gcc,
    /// Clang, Flang, and Intel's and AMD's compilers that are built on them.
    Llvm,
    #[default]
    Other,
}

/// What a compiler can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    Optimise,
    Vectorise,
    UseThisCpu,
    UseFma,
    UseWidestVectors,
    Contract,
    IgnoreErrno,
    IgnoreTraps,
    Reassociate,
    VectorMath,
    HonourSimd,
}

#[derive(Default)]
pub struct Build<'a> {
    pub language: Language,
    compiler: Compiler,
    /// Empty if the debug information has none, as Clang's by default.
    flags: Vec<&'a str>,
}

impl<'a> Build<'a> {
    pub fn of(part: Option<&'a Part>) -> Self {
        let producer = part.and_then(|it| it.compiler.as_deref());
        let file = part.and_then(|it| it.file.as_deref());
        Self::new(producer.unwrap_or_default(), file.unwrap_or_default())
    }

    fn new(producer: &'a str, file: &str) -> Self {
        let words = Vec::from_iter(producer.split_whitespace());
        let extension = file.rsplit_once('.').map_or("", |it| it.1).to_lowercase();
        let language = match (&words[..], &*extension) {
            (["GNU", it, ..], _) if it.starts_with("C++") => Language::Cpp,
            (["GNU", it, ..], _) if it.starts_with("Fortran") => Language::Fortran,
            (_, "cc" | "cpp" | "cxx" | "hpp" | "hh") => Language::Cpp,
            (_, "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08") => Language::Fortran,
            (_, "rs") => Language::Rust,
            (_, "c" | "h") => Language::C,
            _ => Language::Unknown,
        };
        let is_llvm = |it: &&str| matches!(*it, "clang" | "flang" | "flang-new" | "oneAPI");
        let compiler = match words[..] {
            ["GNU", ..] => Compiler::Gcc,
            _ if words.iter().any(is_llvm) => Compiler::Llvm,
            _ => Compiler::Other,
        };
        Self {
            language,
            compiler,
            flags: words.into_iter().filter(|it| it.starts_with('-')).collect(),
        }
    }

    pub fn has_flags(&self) -> bool {
        !self.flags.is_empty()
    }

    /// The value after the last flag that starts so.
    fn value(&self, start: &str) -> Option<&'a str> {
        self.flags
            .iter()
            .rev()
            .find_map(|it| it.strip_prefix(start))
    }

    /// Whether the last of these flags is one of `on`.
    fn switch(&self, on: &[&str], off: &[&str]) -> Option<bool> {
        let is_either = |it: &&&str| on.contains(it) || off.contains(it);
        Some(on.contains(self.flags.iter().rfind(is_either)?))
    }

    fn relaxes(&self, on: &[&str], off: &str) -> bool {
        let fast = ["-ffast-math", "-Ofast", "-ffp-model=fast"];
        self.switch(&[on, &fast].concat(), &[off, "-fno-fast-math"]) == Some(true)
    }

    /// It is false where the flags are unknown, unless the language or the compiler always can.
    pub fn can(&self, ability: Ability) -> bool {
        const UNSAFE: &str = "-funsafe-math-optimizations";
        const WITHOUT_AVX: [&str; 4] = ["x86-64", "x86-64-v2", "nocona", "core2"];
        let level = self.value("-O").unwrap_or("0");
        let is_llvm = self.compiler == Compiler::Llvm;
        let is_c = !matches!(self.language, Language::Fortran | Language::Rust);
        match ability {
            Ability::Optimise => !matches!(level, "0" | "g"),
            Ability::Vectorise => {
                let off = [
                    "-fno-tree-vectorize",
                    "-fno-tree-loop-vectorize",
                    "-fno-vectorize",
                ];
                let by_level = matches!(level, "3" | "fast") || is_llvm && level == "2";
                let asked = self.switch(&["-ftree-vectorize", "-ftree-loop-vectorize"], &off);
                self.can(Ability::Optimise) && asked.unwrap_or(by_level)
            }
            Ability::UseThisCpu => {
                self.value("-march=")
                    .is_some_and(|it| !WITHOUT_AVX.contains(&it))
                    || self.value("-mavx").is_some()
            }
            Ability::UseFma => self.switch(&["-mfma"], &["-mno-fma"]).unwrap_or_else(|| {
                self.value("-mavx512").is_some()
                    || self
                        .value("-march=")
                        .is_some_and(|it| !WITHOUT_AVX.contains(&it))
            }),
            Ability::UseWidestVectors => self.value("-mprefer-vector-width=") == Some("512"),
            Ability::Contract => match self.value("-ffp-contract=") {
                Some(how) => how == "fast",
                // GCC contracts unless it is asked for ISO C.
                None => {
                    let is_iso = self.language == Language::C
                        && self.value("-std=").is_some_and(|it| !it.starts_with("gnu"));
                    self.compiler == Compiler::Gcc && !is_iso
                }
            },
            Ability::IgnoreErrno => !is_c || self.relaxes(&["-fno-math-errno"], "-fmath-errno"),
            Ability::IgnoreTraps => {
                is_llvm || self.relaxes(&["-fno-trapping-math", UNSAFE], "-ftrapping-math")
            }
            Ability::Reassociate => {
                self.relaxes(&["-fassociative-math", UNSAFE], "-fno-associative-math")
            }
            Ability::VectorMath if is_llvm => self.value("-fveclib=").is_some(),
            Ability::VectorMath => self.relaxes(&[], ""),
            Ability::HonourSimd => self.value("-fopenmp").is_some(),
        }
    }

    fn flags_for(&self, ability: Ability) -> Vec<&'static str> {
        match (ability, self.language, self.compiler) {
            (Ability::Optimise | Ability::Vectorise, Language::Rust, _) => vec!["-C opt-level=3"],
            (Ability::UseThisCpu | Ability::UseFma, Language::Rust, _) => {
                vec!["-C target-cpu=native"]
            }
            (_, Language::Rust, _) => Vec::new(),
            (Ability::Optimise, ..) => vec!["-O2"],
            (Ability::Vectorise, _, compiler) => {
                let is_off = |it: &&str| it.starts_with("-fno-") && it.ends_with("vectorize");
                let on = match compiler {
                    Compiler::Llvm => "-fvectorize",
                    _ => "-ftree-vectorize",
                };
                let level = (!matches!(self.value("-O"), Some("3" | "fast"))).then_some("-O3");
                let on = self.flags.iter().any(is_off).then_some(on);
                level.into_iter().chain(on).collect()
            }
            (Ability::UseFma, ..) if self.can(Ability::UseThisCpu) => vec!["-mfma"],
            (Ability::UseThisCpu | Ability::UseFma, ..) => vec!["-march=native"],
            (Ability::UseWidestVectors, ..) => vec!["-mprefer-vector-width=512"],
            (Ability::Contract, ..) => vec!["-ffp-contract=fast"],
            (Ability::IgnoreErrno, ..) => vec!["-fno-math-errno"],
            (Ability::IgnoreTraps, ..) => vec!["-fno-trapping-math"],
            (Ability::Reassociate, ..) => {
                vec![
                    "-fassociative-math",
                    "-fno-signed-zeros",
                    "-fno-trapping-math",
                ]
            }
            (Ability::VectorMath, _, Compiler::Llvm) => vec!["-fno-math-errno", "-fveclib=libmvec"],
            (Ability::VectorMath, ..) => vec!["-ffast-math"],
            (Ability::HonourSimd, ..) => vec!["-fopenmp-simd"],
        }
    }

    /// The flags that it lacks for all of `wanted`, if any.
    pub fn lacks(&self, wanted: &[Ability]) -> Option<String> {
        let lacking = wanted.iter().filter(|&&it| !self.can(it));
        let mut flags = Vec::new();
        for flag in lacking.flat_map(|&it| self.flags_for(it)) {
            if !flags.contains(&flag) && !self.flags.contains(&flag) {
                flags.push(flag);
            }
        }
        (!flags.is_empty()).then(|| flags.join(" "))
    }

    /// An OpenMP `simd` directive with these `clauses`, and the flag that it needs.
    pub fn simd_directive(&self, clauses: &str) -> Option<String> {
        let start = match self.language {
            Language::Rust => return None,
            Language::Fortran => "!$omp",
            _ => "#pragma omp",
        };
        let flag = self.lacks(&[Ability::HonourSimd]);
        let flag = flag.map_or(String::new(), |it| format!(" (with {it})"));
        Some(format!("`{start} simd{clauses}`{flag}"))
    }

    /// The qualifier of a pointer that overlaps no other, in languages whose pointers may.
    pub fn restrict(&self) -> Option<&'static str> {
        match self.language {
            Language::C => Some("restrict"),
            Language::Cpp => Some("__restrict"),
            _ => None,
        }
    }

    /// The step that gives streaming stores. GNU Fortran has no way to ask for them.
    pub fn streaming_stores(&self) -> Option<&'static str> {
        match (self.language, self.compiler) {
            (Language::Fortran, Compiler::Gcc) => None,
            (Language::Fortran, _) => Some("Write the output under `!$omp simd nontemporal(...)`"),
            _ => Some("Write the output with streaming stores, such as _mm_stream_pd"),
        }
    }

    /// The flag that makes the compiler say why it left a loop scalar.
    pub fn report_flag(&self) -> &'static str {
        match (self.language, self.compiler) {
            (Language::Rust, _) => "-C remark=loop-vectorize",
            (_, Compiler::Llvm) => "-Rpass-analysis=loop-vectorize",
            _ => "-fopt-info-vec-missed",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Ability::*;
    use super::*;

    #[test]
    fn only_flags_that_the_build_lacks_are_advised() {
        let lacks = |producer, file| {
            let wanted = [Vectorise, UseThisCpu, IgnoreErrno, IgnoreTraps];
            Build::new(producer, file)
                .lacks(&wanted)
                .unwrap_or_default()
        };
        assert_eq!(
            lacks("GNU C17 12.2.0 -mtune=generic -march=x86-64 -g -O2", "a.c"),
            "-O3 -march=native -fno-math-errno -fno-trapping-math"
        );
        assert_eq!(
            lacks("GNU Fortran2008 12.2.0 -march=x86-64-v3 -O3", "a.f90"),
            "-fno-trapping-math"
        );
        assert_eq!(lacks("GNU C++17 13.1 -march=znver3 -Ofast", "a.h"), "");
        assert_eq!(
            lacks(
                "GNU C17 12.2.0 -mavx2 -O3 -fno-tree-vectorize -ffast-math",
                ""
            ),
            "-ftree-vectorize"
        );
        assert_eq!(
            lacks("Debian clang version 14.0.6 clang -O2 -march=native", "a.c"),
            "-fno-math-errno"
        );
        assert_eq!(
            lacks("clang LLVM (rustc version 1.90.0)", "lib.rs"),
            "-C opt-level=3 -C target-cpu=native"
        );
    }

    #[test]
    fn avx2_does_not_bring_fma() {
        let lacks = |flags| Build::new(&format!("GNU C17 12.2.0 {flags}"), "").lacks(&[UseFma]);
        assert_eq!(lacks("-mavx2 -march=x86-64").as_deref(), Some("-mfma"));
        assert_eq!(lacks("-march=znver3 -mno-fma").as_deref(), Some("-mfma"));
        assert_eq!(lacks("-march=x86-64").as_deref(), Some("-march=native"));
        assert_eq!(lacks("-march=x86-64-v3"), None);
    }
}
