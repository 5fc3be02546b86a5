//! Adds the analysis to a profile's JSON, and leaves all else as it is.

use serde_json::{Value, json};

use crate::model::{Bound, Cause, above_roof, judge};
use crate::profile::{Profile, Row};

/// `json` is what `profile` was read from, so their rows are in the same order.
pub fn add_analysis(json: &mut Value, profile: &Profile) {
    if let Some(total) = json.get_mut("total") {
        add_to_row(total, &profile.total, profile);
    }
    let lists = [
        ("regions", &profile.regions),
        ("functions", &profile.functions),
        ("loops", &profile.loops),
    ];
    for (key, rows) in lists {
        let objects = json
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (object, row) in objects.zip(rows) {
            add_to_row(object, row, profile);
        }
    }
}

fn add_to_row(object: &mut Value, row: &Row, profile: &Profile) {
    let Some(object) = object.as_object_mut() else {
        return;
    };
    let verdict = judge(row, &profile.machine);
    let binding = verdict.binding.as_ref();
    let rivals = binding.iter().flat_map(|binding| &binding.rivals);
    let fields = [
        (
            "gflops",
            json!(verdict.gflops.and_then(|gflops| gflops.estimate())),
        ),
        ("bound", json!(verdict.bound().map(Bound::name))),
        ("roof", json!(binding.map(|binding| binding.roof.name()))),
        (
            "roof_share",
            json!(binding.and_then(|binding| binding.share.estimate())),
        ),
        ("rival_roofs", rivals.map(|roof| roof.name()).collect()),
        (
            "above_roof",
            json!(above_roof(row, &verdict, profile).map(Cause::explanation)),
        ),
    ];
    object.extend(fields.map(|(key, value)| (key.to_owned(), value)));
}
