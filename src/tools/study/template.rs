//! A command with `{name}` placeholders. No shell sees it: a value stays inside its argument.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::Parameter;
use super::parameter::is_name;

#[derive(Clone, Debug, Default)]
pub struct Template {
    arguments: Vec<Vec<Piece>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Byte(u8),
    /// The index of a parameter.
    Value(usize),
}

impl Template {
    /// `{{name}}` stands for a literal `{name}`. Other braces, as in JSON or awk, are left alone.
    pub fn new(arguments: &[OsString], parameters: &[Parameter]) -> Result<Self, String> {
        let parse = |argument: &OsString| pieces(argument.as_bytes(), parameters);
        let arguments = arguments.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { arguments })
    }

    pub fn uses(&self, parameter: usize) -> bool {
        (self.arguments.iter()).any(|pieces| pieces.contains(&Piece::Value(parameter)))
    }

    /// `values` has one for each parameter.
    pub fn fill(&self, values: &[&str]) -> Vec<OsString> {
        let fill = |pieces: &Vec<Piece>| {
            let bytes = pieces.iter().flat_map(|piece| match piece {
                Piece::Byte(byte) => std::slice::from_ref(byte),
                Piece::Value(index) => values[*index].as_bytes(),
            });
            OsString::from_vec(bytes.copied().collect())
        };
        self.arguments.iter().map(fill).collect()
    }
}

fn pieces(mut rest: &[u8], parameters: &[Parameter]) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((&byte, after)) = rest.split_first() {
        let escaped = placeholder(after).filter(|(_, end)| byte == b'{' && end.starts_with(b"}"));
        rest = if let Some((name, end)) = escaped {
            pieces.extend(format!("{{{name}}}").bytes().map(Piece::Byte));
            &end[1..]
        } else if let Some((name, end)) = placeholder(rest) {
            let index = parameters.iter().position(|known| known.name == name);
            pieces.push(Piece::Value(
                index.ok_or_else(|| unknown(name, parameters))?,
            ));
            end
        } else {
            pieces.push(Piece::Byte(byte));
            after
        };
    }
    Ok(pieces)
}

/// The name in the placeholder that `text` starts with, and what follows it.
fn placeholder(text: &[u8]) -> Option<(&str, &[u8])> {
    let inside = text.strip_prefix(b"{")?;
    let (name, rest) = inside.split_at(inside.iter().position(|byte| b"{}".contains(byte))?);
    let name = str::from_utf8(name).ok().filter(|name| is_name(name))?;
    Some((name, rest.strip_prefix(b"}")?))
}

fn unknown(name: &str, parameters: &[Parameter]) -> String {
    let known: Vec<_> = (parameters.iter())
        .map(|parameter| format!("{{{}}}", parameter.name))
        .collect();
    format!(
        "{{{name}}} in the command is no parameter; this study has {}. For literal braces, write \
         {{{{{name}}}}}",
        known.join(", ")
    )
}

/// Splits a command at spaces, with a shell's quoting but none of its other powers.
pub fn words(line: &str) -> Result<Vec<OsString>, String> {
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    let is_operator =
        |word: &&String| ["&&", "||", "|", ";", ">", ">>", "<", "2>&1"].contains(&word.as_str());
    match (words.first(), words.iter().find(is_operator)) {
        (None, _) => Err("it is empty".into()),
        (_, Some(operator)) => Err(format!(
            "no shell runs it, so {operator} would be an argument; put the steps in a script"
        )),
        (Some(first), _) if first.split_once('=').is_some_and(|it| is_name(it.0)) => {
            Err("no shell runs it; to set a variable, start it with env".into())
        }
        _ => Ok(words.into_iter().map(Into::into).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(argument: &[u8], value: &str) -> Result<Vec<u8>, String> {
        let arguments = [OsString::from_vec(argument.into())];
        let template = Template::new(&arguments, &["n=1".parse().unwrap()])?;
        Ok(template.fill(&[value]).remove(0).into_vec())
    }

    #[test]
    fn only_placeholders_are_filled() {
        for (argument, expected) in [
            (&b"--size={n}x{n}"[..], &b"--size=8x8"[..]),
            (b"{{n}} ${{HOME}}", b"{n} ${HOME}"),
            (b"{\"a\":{\"n\":{n}}}", b"{\"a\":{\"n\":8}}"),
            (b"{} {print $1} {n", b"{} {print $1} {n"),
            (b"\xff{n}", b"\xff8"),
        ] {
            assert_eq!(filled(argument, "8").unwrap(), expected);
        }
        assert_eq!(filled(b"{n}", "{n}; a b").unwrap(), b"{n}; a b");
        assert!(filled(b"{m}", "8").unwrap_err().contains("write {{m}}"));
    }

    #[test]
    fn a_build_command_takes_quotes_but_no_operators() {
        let split = words("make 'CFLAGS=-O2 -DB={b}'").unwrap();
        assert_eq!(split, ["make", "CFLAGS=-O2 -DB={b}"]);
        for line in ["make clean && make", "B={b} make", "make 'a", " "] {
            assert!(words(line).is_err(), "{line}");
        }
    }
}
