//! The tree in the format of the flame graph viewer speedscope, once by CPU time and once by FLOPs.

use serde_json::{Value, json};

use super::tree::{nodes, parent};
use crate::profile::{Node, Profile, Row};

pub fn speedscope(profile: &Profile) -> Result<String, String> {
    let nodes = nodes(profile)?;
    let frame = |node: &Node| {
        let Row {
            name, file, line, ..
        } = &node.row;
        let name = match (node.kind.as_str(), line) {
            ("loop", Some(line)) => format!("{name}: loop at {line}"),
            ("python", Some(line)) => format!("{name}: line {line}"),
            _ => name.clone(),
        };
        let mut frame = json!({"name": name});
        file.iter().for_each(|it| frame["file"] = json!(it));
        line.iter().for_each(|it| frame["line"] = json!(it));
        frame
    };
    let document = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": profile.command.join(" "),
        "exporter": "rprof",
        "shared": {"frames": Vec::from_iter(nodes.iter().map(frame))},
        "profiles": [
            weighted(nodes, "CPU time", "seconds", |it| it.cpu_seconds),
            weighted(nodes, "FLOPs", "none", |it| Some(it.flops.value()? as f64)),
        ],
    });
    Ok(format!("{document}\n"))
}

/// Each node is opened, then its children follow, and it closes when its own weight has passed.
fn weighted(nodes: &[Node], name: &str, unit: &str, weight: fn(&Row) -> Option<f64>) -> Value {
    let (mut events, mut open, mut now) = (Vec::new(), Vec::<(usize, f64)>::new(), 0.0_f64);
    for index in (0..nodes.len()).map(Some).chain([None]) {
        let parent = index.and_then(|it| parent(nodes, it));
        while let Some((frame, end)) = open.pop_if(|it| Some(it.0) != parent) {
            now = now.max(end);
            events.push(json!({"type": "C", "frame": frame, "at": now}));
        }
        if let Some(index) = index {
            events.push(json!({"type": "O", "frame": index, "at": now}));
            open.push((index, now + weight(&nodes[index].row).unwrap_or(0.0)));
        }
    }
    json!({"type": "evented", "name": name, "unit": unit, "startValue": 0, "endValue": now, "events": events})
}
