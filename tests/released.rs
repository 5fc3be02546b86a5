//! Every file that a release wrote opens whole in this one. The samples are never edited.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rprof::profile::{self, FORMAT, Profile};
use rprof::tools::study::Study;
use rprof::tools::study::findings::Analysed;
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

/// Of every format so far.
fn samples(extension: &str) -> Vec<PathBuf> {
    let directories = (1..=FORMAT).map(|format| fixture(&format!("format-{format}")));
    let entries = directories.flat_map(|directory| fs::read_dir(directory).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let paths = paths.chain([fixture("machine-icelake.json")]);
    let found = Vec::from_iter(paths.filter(|path| path.extension().unwrap() == extension));
    assert!(!found.is_empty());
    found
}

fn json_in(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn is_machine(file: &Value) -> bool {
    file["command"].is_null()
}

/// What this build would write of the file.
fn rewritten(path: &Path) -> Value {
    if is_machine(&json_in(path)) {
        return json!({ "machine": profile::read_machine(path).unwrap() });
    }
    match profile::read(path) {
        Ok(profile) => json!(profile),
        Err(error) => json!(Analysed::new(&Study::in_place_of_profile(error).unwrap())),
    }
}

/// `new` may have more fields.
fn assert_kept(old: &Value, new: Option<&Value>, place: &str) {
    match (old, new) {
        (Value::Object(fields), Some(Value::Object(new))) => {
            for (name, old) in fields {
                assert_kept(old, new.get(name), &format!("{place}.{name}"));
            }
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, old) in old.iter().enumerate() {
                assert_kept(old, new.get(index), &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(Some(old), new, "{place}"),
    }
}

#[test]
fn no_field_is_dropped_or_changed() {
    for path in samples("json") {
        let (mut old, mut new) = (json_in(&path), rewritten(&path));
        // A study's findings are worked out anew, so their values may change.
        if let Some(analysis) = old.as_object_mut().unwrap().remove("analysis") {
            let is_kept = |(name, _)| new["analysis"].get(name).is_some();
            assert!(entries(&analysis).all(is_kept), "{}", path.display());
        }
        new["format"] = old["format"].clone();
        assert_kept(&old, Some(&new), &path.display().to_string());
    }
}

#[test]
fn a_typed_machine_means_what_it_did() {
    for path in samples("toml") {
        let meaning = json_in(&path.with_extension("json"));
        let machine = json!(profile::read_machine(&path).unwrap());
        assert_kept(&meaning["machine"], Some(&machine), "machine");
    }
}

#[track_caller]
fn assert_shows(arguments: &[&str], text: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rprof"));
    let output = command.args(arguments).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let is_shown = output.status.success() && stdout.contains(text);
    assert!(is_shown, "no {text} in {arguments:?}:\n{stdout}{stderr}");
}

#[test]
fn every_sample_is_shown() {
    for path in samples("json") {
        let (file, name) = (json_in(&path), path.to_str().unwrap());
        if is_machine(&file) {
            assert_shows(&["probe", "--machine", name], "DRAM");
            continue;
        }
        let named = match file.get("parameters") {
            Some(parameters) => &parameters[0],
            None => &file["regions"][0],
        };
        let text = named["name"].as_str().unwrap();
        for format in ["table", "json", "csv", "markdown", "svg", "html"] {
            assert_shows(&["report", name, "--format", format], text);
        }
    }
}

#[test]
fn ranks_merge_as_they_did() {
    let sample = |name| fixture(&format!("format-1/{name}.json"));
    let merged = profile::merge::merge(&["rank-0", "rank-1"].map(sample)).unwrap();
    let (old, new) = (json_in(&sample("merged")), json!(merged));
    for part in ["job", "total", "regions"] {
        assert_kept(&old[part], new.get(part), part);
    }
}

/// A study's `Timed` is a row with one more field.
fn field_name(owner: &str, field: &str) -> String {
    format!("{}.{field}", owner.replace("Timed", "Row"))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The fields of `schema` that `value` has. `node` describes it, and is part of the type `owner`.
fn fields_in(value: &Value, schema: &Value, node: &Value, owner: &str) -> BTreeSet<String> {
    if let Some(name) = node["$ref"].as_str().and_then(|it| it.rsplit('/').next()) {
        return fields_in(value, schema, &schema["$defs"][name], name);
    }
    let within = |value, node| fields_in(value, schema, node, owner);
    let mut found = BTreeSet::new();
    found.extend(elements(&node["anyOf"]).flat_map(|choice| within(value, choice)));
    found.extend(elements(value).flat_map(|element| within(element, &node["items"])));
    for (name, field) in entries(value) {
        let property = node["properties"].get(name);
        found.extend(property.map(|_| field_name(owner, name)));
        found.extend(within(
            field,
            property.unwrap_or(&node["additionalProperties"]),
        ));
    }
    found
}

/// Without a sample, a field could be renamed and no test would fail.
#[test]
fn every_field_is_in_some_sample() {
    let files = Vec::from_iter(samples("json").iter().map(|path| json_in(path)));
    let (mut all, mut sampled) = (BTreeSet::new(), BTreeSet::new());
    for schema in [schemars::schema_for!(Profile), schemars::schema_for!(Study)] {
        let (schema, is_of_study) = (json!(schema), schema.get("title").unwrap() == "Study");
        let title = schema["title"].as_str().unwrap();
        let types = entries(&schema["$defs"]).map(|(name, node)| (name.as_str(), node));
        for (owner, node) in types.chain([(title, &schema)]) {
            all.extend(entries(&node["properties"]).map(|(name, _)| field_name(owner, name)));
        }
        let own = (files.iter()).filter(|file| file["study"].is_string() == is_of_study);
        sampled.extend(own.flat_map(|file| fields_in(file, &schema, &schema, title)));
    }
    let missing = Vec::from_iter(all.difference(&sampled));
    assert!(
        missing.is_empty(),
        "add a file to fixtures/format-{FORMAT} that has {missing:?}"
    );
}
