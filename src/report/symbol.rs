//! Shorter forms of a function's qualified name.

/// What a compiler appends to the copies and pieces that it makes of a function.
const CLONE_SUFFIXES: [&str; 10] = [
    " [clone ",
    "._omp_fn",
    "._loopfn",
    ".omp_outlined",
    ".constprop",
    ".isra",
    ".part.",
    ".cold",
    ".lto_priv",
    ".llvm.",
];

/// How much of a name to keep besides the function and its class.
#[derive(Clone, Copy)]
pub struct Form {
    namespaces: usize,
    arguments: bool,
    /// Which copy of the function it is, and what it was inlined in.
    origin: bool,
}

impl Form {
    pub const SHORTEST: Self = Self::new(0, false, false);

    /// From short to long.
    pub const ALL: [Self; 6] = [
        Self::SHORTEST,
        Self::new(1, false, false),
        Self::new(0, false, true),
        Self::new(0, true, false),
        Self::new(usize::MAX, false, false),
        Self::new(0, true, true),
    ];

    const fn new(namespaces: usize, arguments: bool, origin: bool) -> Self {
        Self {
            namespaces,
            arguments,
            origin,
        }
    }

    pub fn of(self, name: &str) -> String {
        match name.split_once(" in ") {
            Some((inlined, host)) if self.origin => {
                format!("{} in {}", self.of_symbol(inlined), self.of_symbol(host))
            }
            Some((inlined, _)) => self.of_symbol(inlined),
            None => self.of_symbol(name),
        }
    }

    fn of_symbol(self, name: &str) -> String {
        // Code without symbols is named by its module, whose version and platform say little.
        if let Some((module, offset)) = name
            .split_once("+0x")
            .filter(|it| !self.origin && it.0.contains(".so"))
        {
            return format!(
                "{}+0x{offset}",
                module.split(['.', '-']).next().unwrap_or(module)
            );
        }
        let suffixes = CLONE_SUFFIXES.iter().filter_map(|it| name.find(it));
        let end = suffixes.min().filter(|&end| end > 0);
        let (stem, suffix) = name.split_at(end.unwrap_or(name.len()));
        let scopes = scopes(stem);
        let first = first_needed(&scopes).saturating_sub(self.namespaces);
        let kept = scopes[first..].iter().map(|scope| match self.arguments {
            true => unqualified(scope),
            false => bare(scope),
        });
        match Vec::from_iter(kept).join("::") {
            short if short.trim().is_empty() => name.into(),
            short if self.origin => short + suffix,
            short => short,
        }
    }
}

/// Splits at each `::` that is in no brackets.
fn scopes(name: &str) -> Vec<&str> {
    let (mut scopes, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (index, c) in name.char_indices() {
        match c {
            _ if index < start + operator(&name[start..]).len() => {}
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            ':' if depth == 0 && name[index..].starts_with("::") => {
                scopes.push(&name[start..index]);
                start = index + 2;
            }
            _ => {}
        }
    }
    scopes.push(&name[start..]);
    scopes
}

/// The `operator<<` that starts a scope, whose brackets enclose nothing. Empty for other scopes.
fn operator(scope: &str) -> &str {
    let Some(rest) = scope.strip_prefix("operator") else {
        return "";
    };
    let signs = ["()", "[]", "<=>", "<<", ">>", "->", "<", ">"];
    let sign = signs.into_iter().find(|sign| rest.starts_with(sign));
    &scope[.."operator".len() + sign.map_or(0, str::len)]
}

/// The function, or the one that a closure is in, and its class.
fn first_needed(scopes: &[&str]) -> usize {
    let closure = scopes.iter().position(|it| it.starts_with('{'));
    let function = closure.unwrap_or(scopes.len()).saturating_sub(1);
    let Some(owner) = function.checked_sub(1).map(|it| scopes[it]) else {
        return 0;
    };
    // A symbol does not say what is a class. Most have a capital, arguments or a namespace.
    let is_class = owner.contains('<')
        || owner.starts_with(char::is_uppercase) && owner.contains(char::is_lowercase)
        || function > 1 && !owner.starts_with('(')
        || scopes[function].trim_start_matches('~') == owner
        || scopes[function].starts_with("operator");
    function - usize::from(is_class)
}

/// Without template arguments or parameters.
fn bare(scope: &str) -> String {
    // Rust's `<Type as Trait>`.
    if let Some((kind, _)) = scope.strip_prefix('<').and_then(|it| it.split_once(" as ")) {
        let kind = kind.split('<').next().unwrap_or(kind);
        return unqualified(kind);
    }
    if scope.starts_with("{lambda") {
        return "{lambda}".into();
    }
    let from = operator(scope).len();
    match scope[from..].find(['<', '(']).map(|end| from + end) {
        Some(end @ 1..) => scope[..end].trim_end().into(),
        _ => scope.into(),
    }
}

/// Drops the namespaces of the names within.
fn unqualified(text: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let parts = text.split_inclusive("::");
    parts
        .map(|part| match part.strip_suffix("::") {
            Some(part) => part.trim_end_matches(is_in_name),
            None => part,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::Form;

    #[test]
    fn the_shortest_form_keeps_the_function_and_its_class() {
        for (name, short) in [
            (
                "LAMMPS_NS::FixNVE::final_integrate",
                "FixNVE::final_integrate",
            ),
            ("LAMMPS_NS::powint", "powint"),
            ("advec_mom_kernel_mod::advec_mom_kernel", "advec_mom_kernel"),
            ("std::vector<a::b, c<d::e> >::resize", "vector::resize"),
            ("gmx::(anonymous namespace)::spread<4>", "spread"),
            (
                "Eigen::Matrix<double>::operator<< <int>",
                "Matrix::operator<<",
            ),
            (
                "ns::Grid::run(int)::{lambda(a::b)#1}::operator()",
                "Grid::run::{lambda}::operator()",
            ),
            ("<app::Grid<T> as core::ops::Add>::add", "Grid::add"),
            ("main._omp_fn.0", "main"),
            ("Calc [clone .constprop.0]", "Calc"),
            ("ns::inner<3> in ns::outer", "inner"),
            ("_lu.cpython-311-x86_64.so+0x14c70", "_lu+0x14c70"),
            ("<module>", "<module>"),
            ("::", "::"),
            ("a:::b", ":b"),
        ] {
            assert_eq!(Form::SHORTEST.of(name), short);
        }
    }
}
