//! `rprof schema`

use super::output::print;
use crate::profile::{FORMAT, Profile};

/// Print the JSON Schema of a profile
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<u8> {
    let mut schema = schemars::schema_for!(Profile);
    schema.insert(
        "title".into(),
        format!("rprof profile, format {FORMAT}").into(),
    );
    print(&(serde_json::to_string_pretty(&schema)? + "\n"))?;
    Ok(0)
}
