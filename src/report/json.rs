//! Adds the analysis to a profile's JSON, and leaves all else as it is.

use serde_json::{Value, json};

use super::json_rows;
use crate::model::{Advice, Analyser, Analysis, Bound, Cause, Ceiling, Roof, Wall};
use crate::profile::{Profile, Row, Warning};

/// `text` is what `profile` was read from. `other_machine` is given if its roofs were replaced since.
pub fn json(
    text: &str,
    profile: &Profile,
    other_machine: Option<&Warning>,
) -> serde_json::Result<String> {
    let analyser = Analyser::new(profile);
    let edit_row = |object: &mut Value, row: &Row| add_to_row(object, row, &analyser);
    json_rows::rewrite(text, profile, &edit_row, |json| {
        edit_row(&mut json["total"], &profile.total);
        if let Some(warning) = other_machine {
            json["machine"] = json!(profile.machine);
            match json["warnings"].as_array_mut() {
                Some(warnings) => warnings.push(json!(warning)),
                None => json["warnings"] = json!([warning]),
            }
        }
    })
}

fn add_to_row(object: &mut Value, row: &Row, analyser: &Analyser) {
    let Some(object) = object.as_object_mut() else {
        return;
    };
    let Analysis {
        verdict,
        above_roof,
        limit,
        predicted_seconds,
        why_scalar,
        ceilings,
        walls,
        advice,
        notes,
    } = analyser.analyse(row);
    let binding = verdict.binding.as_ref();
    let rivals = binding.iter().flat_map(|binding| &binding.rivals);
    let fields = [
        (
            "gflops",
            json!(verdict.gflops.and_then(|gflops| gflops.estimate())),
        ),
        ("bound", json!(verdict.bound().map(Bound::name))),
        ("limit", json!(limit)),
        ("predicted_seconds", json!(predicted_seconds)),
        ("why_scalar", json!(why_scalar)),
        ("roof", json!(binding.map(|binding| binding.roof.name()))),
        (
            "roof_share",
            json!(binding.and_then(|binding| binding.share.estimate())),
        ),
        ("rival_roofs", rivals.map(|roof| roof.name()).collect()),
        (
            "negligible_levels",
            verdict.negligible.iter().map(|it| it.name()).collect(),
        ),
        ("above_roof", json!(above_roof.map(Cause::explanation))),
        ("ceilings", ceilings.iter().map(of_ceiling).collect()),
        ("walls", walls.iter().map(of_wall).collect()),
        ("advice", advice.iter().map(of_advice).collect()),
        ("remarks", notes.into()),
    ];
    object.extend(fields.map(|(key, value)| (key.to_owned(), value)));
}

fn of_ceiling(ceiling: &Ceiling) -> Value {
    let rate = if ceiling.roof == Roof::Compute {
        "gflops"
    } else {
        "gbytes_per_s"
    };
    json!({
        "roof": ceiling.roof.name(),
        "name": ceiling.name,
        rate: ceiling.rate,
        "seconds": ceiling.seconds,
        "evidence": ceiling.evidence,
    })
}

fn of_wall(wall: &Wall) -> Value {
    json!({
        "level": wall.level.name(),
        "name": wall.name,
        "bytes": wall.bytes as u64,
        "intensity": wall.intensity,
    })
}

fn of_advice(advice: &Advice) -> Value {
    json!({
        "kind": advice.kind,
        "speedup": advice.speedup,
        "overall_speedup": advice.overall_speedup,
        "expected_speedup": advice.expected_speedup,
        "expected_overall_speedup": advice.expected_overall_speedup,
        "message": advice.message,
        "file": advice.file,
        "line": advice.line,
    })
}
