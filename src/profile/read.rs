//! Reads profiles and machine files, and says what is wrong with those that it cannot read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{MAX_FILE_BYTES, Problem, ReadError};
use super::{FORMAT, Job, Machine, Profile, typed_machine};

pub fn read(path: impl AsRef<Path>) -> Result<Profile, ReadError> {
    read_with(path.as_ref(), parse_profile)
}

/// A profile and the JSON that it came from, which also has the fields of later versions.
pub fn read_with_text(path: impl AsRef<Path>) -> Result<(Profile, String), ReadError> {
    read_with(path.as_ref(), |text| {
        Ok((parse_profile(text)?, text.into()))
    })
}

/// The machine in a profile, in a file from `rprof probe -o`, or in hand-typed TOML.
pub fn read_machine(path: impl AsRef<Path>) -> Result<Machine, ReadError> {
    read_with(path.as_ref(), parse_machine)
}

fn read_with<T>(path: &Path, parse: fn(&str) -> Result<T, Problem>) -> Result<T, ReadError> {
    read_text(path)
        .and_then(|text| match text.as_str() {
            text if text.trim().is_empty() => Err(Problem::Empty),
            text => parse(text),
        })
        .map_err(|problem| ReadError {
            path: path.to_owned(),
            problem,
        })
}

fn read_text(path: &Path) -> Result<String, Problem> {
    let file = File::open(path).map_err(Problem::Io)?;
    let expected = file.metadata().map_err(Problem::Io)?.len();
    if expected > MAX_FILE_BYTES {
        return Err(Problem::TooLarge);
    }
    // A pipe or a device has no length to check beforehand.
    let mut bytes = Vec::with_capacity(expected as usize);
    let length = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    if length.map_err(Problem::Io)? as u64 > MAX_FILE_BYTES {
        return Err(Problem::TooLarge);
    }
    // Lossy, so that a file cut inside a character is still found to be truncated.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse_profile(text: &str) -> Result<Profile, Problem> {
    if !is_json_object(text) {
        return Err(Problem::Foreign("it is not a JSON object in UTF-8"));
    }
    match parse_json::<Profile>(text) {
        Ok(profile) if profile.format == FORMAT => Ok(profile),
        // Only a file that fails pays for a second look.
        result => match outline(text)? {
            Outline { total: Some(_), .. } => result,
            Outline { study: Some(_), .. } => Err(Problem::Study(text.into())),
            _ => Err(Problem::OnlyMachine),
        },
    }
}

fn parse_machine(text: &str) -> Result<Machine, Problem> {
    #[derive(Deserialize)]
    struct MachineFile {
        machine: Machine,
        job: Option<Job>,
    }

    let machine = if is_json_object(text) {
        outline(text).map_err(|problem| match problem {
            Problem::Foreign(reason) => Problem::BadMachine(reason.into()),
            other => other,
        })?;
        let MachineFile { machine, job } = parse_json(text)?;
        job.and_then(|job| job.node_machine).unwrap_or(machine)
    } else {
        typed_machine::parse(text)?
    };
    typed_machine::check(&machine).map_err(Problem::BadMachine)?;
    Ok(machine)
}

/// What every format has, and what tells rprof's files from others.
#[derive(Deserialize)]
struct Outline {
    format: Option<Value>,
    machine: Option<IgnoredAny>,
    total: Option<IgnoredAny>,
    study: Option<IgnoredAny>,
}

/// Succeeds only for a whole file of this build's format.
fn outline(text: &str) -> Result<Outline, Problem> {
    let outline: Outline = parse_json(text)?;
    match outline.format.as_ref().and_then(Value::as_u64) {
        None | Some(0) => Err(Problem::Foreign(
            "it has no `format` that is a whole number",
        )),
        Some(format) if format > FORMAT.into() => Err(Problem::Newer(format)),
        _ if outline.machine.is_none() => Err(Problem::Foreign("it has no `machine`")),
        _ => Ok(outline),
    }
}

fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    serde_json::from_str(text).map_err(|error| {
        // In a field that it skips, serde_json takes a number cut short for a malformed one.
        let ends_in_number = error.is_syntax()
            && error.line() == text.lines().count()
            && text.ends_with(['.', 'e', 'E', '+', '-']);
        if error.is_eof() || ends_in_number {
            Problem::Truncated(error.line())
        } else {
            Problem::Damaged(error)
        }
    })
}
