//! Turns a linker's names back into the programmer's.

use cpp_demangle::{DemangleOptions, Symbol};

pub fn readable(symbol: &str) -> String {
    let symbol = symbol
        .split_once('@')
        .filter(|(_, version)| !version.contains(' '))
        .map_or(symbol, |(name, _)| name);
    let symbol = without_clone_suffix(symbol);
    rust(symbol)
        .or_else(|| cpp(symbol))
        .or_else(|| julia(symbol))
        .or_else(|| fortran(symbol))
        .unwrap_or_else(|| symbol.into())
}

fn rust(symbol: &str) -> Option<String> {
    // The older scheme is C++'s with a hash at the end.
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    rustc_demangle::try_demangle(symbol)
        .ok()
        .filter(|_| is_rust)
        .map(|name| format!("{name:#}"))
}

fn cpp(symbol: &str) -> Option<String> {
    let parsed = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    parsed
        .demangle_with_options(&DemangleOptions::new().no_params().no_return_type())
        .ok()
        .map(|name| without_abi_tags(&name))
}

/// A compiler's copies of a function are still that function.
fn without_clone_suffix(symbol: &str) -> &str {
    const CLONES: [&str; 8] = [
        "constprop",
        "isra",
        "part",
        "cold",
        "lto_priv",
        "localalias",
        "llvm",
        "specialized",
    ];
    let suffixes = symbol.match_indices('.').map(|it| it.0);
    let mut clones = suffixes.filter(|&at| {
        at > 0
            && symbol[at + 1..]
                .split('.')
                .next()
                .is_some_and(|it| CLONES.contains(&it))
    });
    &symbol[..clones.next().unwrap_or(symbol.len())]
}

/// Numba puts a hash of its options in one.
fn without_abi_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|it| it.split_once(']').map_or(it, |it| it.1));
    [first].into_iter().chain(rest).collect()
}

/// Each compiled method has a serial number.
fn julia(symbol: &str) -> Option<String> {
    let (name, number) = symbol.strip_prefix("julia_")?.rsplit_once('_')?;
    number.parse::<u32>().ok().map(|_| name.into())
}

/// Module procedures, as gfortran, Intel's compilers and Flang name them.
fn fortran(symbol: &str) -> Option<String> {
    let gfortran = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    let flang = || symbol.strip_prefix("_QM")?.split_once('P');
    gfortran()
        .or_else(intel)
        .or_else(flang)
        .map(|(module, procedure)| format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn names_read_as_in_their_source() {
        for (symbol, name) in [
            ("_ZN4grid5relaxIdEEvPT_l", "grid::relax<double>"),
            ("_ZN4grid5relax17h0123456789abcdefE", "grid::relax"),
            ("_RNvCs1234_4grid5relax", "grid::relax"),
            ("__grid_MOD_relax", "grid::relax"),
            ("grid_mp_relax_", "grid::relax"),
            ("_QMgridPrelax", "grid::relax"),
            ("exp@@GLIBC_2.29", "exp"),
            ("relax.constprop.0.isra.0", "relax"),
            ("_ZN4grid5relaxEv.cold", "grid::relax"),
            ("relax._omp_fn.1", "relax._omp_fn.1"),
            ("_ZN8__main__6jacobiB2v1B4c8tJEd", "__main__::jacobi"),
            ("julia_poly_fast!_1234", "poly_fast!"),
            ("dgemm_", "dgemm_"),
            ("f", "f"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }
}
