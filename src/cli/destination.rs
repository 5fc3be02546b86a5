//! Where a report goes, and in which of a command's formats.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::output::print_bytes;
use crate::failure::Failure;
use crate::profile::Output;
use crate::report::{Selection, Style};

/// Extensions that promise a kind of file which a text table is not, and the format of each.
const EXTENSIONS: [(&str, &str); 12] = [
    ("csv", "csv"),
    ("eps", "eps"),
    ("htm", "html"),
    ("html", "html"),
    ("jpeg", "jpeg"),
    ("jpg", "jpeg"),
    ("json", "json"),
    ("markdown", "markdown"),
    ("md", "markdown"),
    ("pdf", "pdf"),
    ("png", "png"),
    ("svg", "svg"),
];

fn implied(path: &Path) -> Option<(&'static str, &'static str)> {
    let extension = path.extension()?;
    let mut all = EXTENSIONS.into_iter();
    all.find(|known| extension.eq_ignore_ascii_case(known.0))
}

/// Reads the name of a file that will hold JSON, which must not promise another format.
pub fn json_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match implied(&path) {
        None | Some((_, "json")) => Ok(path),
        Some((extension, _)) => Err(format!(
            "this file is JSON, not .{extension}; `rprof report` makes other formats from it"
        )),
    })
}

/// The format that was `asked` for, or else that of the `output`'s extension, or else the default.
pub fn format<F: ValueEnum + Default>(
    asked: Option<F>,
    output: Option<&Path>,
) -> Result<F, Failure> {
    match (asked, output.and_then(implied)) {
        (Some(format), _) => Ok(format),
        (None, None) => Ok(F::default()),
        (None, Some((extension, name))) => F::from_str(name, false).map_err(|_| {
            let formats = F::value_variants().iter().filter_map(F::to_possible_value);
            let names: Vec<_> = formats.map(|format| format.get_name().to_owned()).collect();
            Failure::usage(format!(
                "cannot write a .{extension} report; the formats are {}",
                names.join(", ")
            ))
        }),
    }
}

pub fn refuse_for_json(selection: &Selection) -> Result<(), Failure> {
    if selection.top.is_some() || selection.filter.is_some() {
        return Err(Failure::usage(
            "--top and --filter are for tables; JSON always has every row",
        ));
    }
    Ok(())
}

/// A file, or standard output.
pub struct Destination(Option<Output>);

impl Destination {
    /// Refuses to replace any of the `inputs`, and to send a PNG to a terminal.
    pub fn claim(output: Option<&Path>, inputs: &[&PathBuf], is_png: bool) -> anyhow::Result<Self> {
        let real = |path: &Path| path.canonicalize().ok().filter(|path| path.is_file());
        let existing = output.and_then(real);
        if existing.is_some() && inputs.iter().any(|input| real(input) == existing) {
            let message = "the report would replace the profile; choose another file with -o";
            return Err(Failure::usage(message).into());
        }
        let output = output.map(Output::claim).transpose()?;
        let is_terminal = || {
            output
                .as_ref()
                .map_or(std::io::stdout().is_terminal(), Output::is_terminal)
        };
        if is_png && is_terminal() {
            return Err(
                Failure::usage("a PNG would garble the terminal; name a file with -o").into(),
            );
        }
        Ok(Self(output))
    }

    pub fn style(&self) -> Style {
        match self.0 {
            Some(_) => Style::for_file(),
            None => Style::for_stdout(),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> anyhow::Result<()> {
        match &self.0 {
            Some(output) => Ok(output.save_bytes(bytes)?),
            None => print_bytes(bytes),
        }
    }
}
