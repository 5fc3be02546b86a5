//! CSV, Markdown and what goes into the HTML page. `tests/browser` opens that in a browser.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;

use rprof::profile::{Level, Profile, Row};
use rprof::report::{self, Chart, Selection};
use serde_json::Value;
use tempfile::tempdir;

use crate::pictures::texts;
use crate::{assert_contains, fixture, streaming_row};

fn records(profile: &Profile) -> Vec<HashMap<String, String>> {
    let table = report::csv(profile, &Selection::default()).unwrap();
    let mut reader = csv::Reader::from_reader(&table[..]);
    reader.deserialize().map(Result::unwrap).collect()
}

fn page_data(profile: &Profile) -> Value {
    let page = report::html(profile, &Selection::default()).unwrap();
    let (_, rest) = page.split_once("application/json\">").unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

/// With `name` wherever a program or a user chooses the text.
fn with_name(name: &str) -> Profile {
    let row = Row {
        id: name.into(),
        name: name.into(),
        ..streaming_row()
    };
    Profile {
        command: vec![name.into()],
        regions: vec![row],
        ..fixture("regions")
    }
}

#[test]
fn csv_has_whole_figures_and_leaves_empty_what_was_not_measured() {
    let mut profile = fixture("regions");
    profile.regions[0].traffic_mut(Level::L3).set_value(None);
    let records = records(&profile);
    assert_eq!(records.len(), 1 + profile.regions.len());
    let triad = records.iter().find(|it| it["name"] == "triad").unwrap();
    let expected = [
        ("kind", "region"),
        ("flops", "400000000"),
        ("flops_error", "0"),
        ("DRAM_bytes", "6400000000"),
        ("DRAM_error", "0.02"),
        ("DRAM_source", "simulated"),
        ("L3_bytes", ""),
        ("L3_error", ""),
        ("intensity", "0.0625"),
        ("bound", "DRAM"),
    ];
    for (column, value) in expected {
        assert_eq!(triad[column], value, "{column}");
    }
}

#[test]
fn thousands_of_rows_keep_their_order_and_their_own_analysis() {
    let numbered = |index: u32| Row {
        name: index.to_string(),
        seconds: Some(1.0 + f64::from(index)).into(),
        ..streaming_row()
    };
    let profile = Profile {
        loops: (0..2500).map(numbered).collect(),
        ..fixture("regions")
    };
    let text = report::json(&serde_json::to_string(&profile).unwrap(), &profile, None).unwrap();
    let json: Value = serde_json::from_str(&text).unwrap();
    assert!(
        text == format!("{json:#}\n"),
        "the layout is not the usual one"
    );
    let records = records(&profile);
    for (index, record) in records.iter().rev().take(2500).enumerate() {
        let rate = 1.0 / (1.0 + index as f64);
        assert_eq!(json["loops"][index]["gflops"], rate);
        assert_eq!(
            (&record["name"], &record["gflops"]),
            (&index.to_string(), &rate.to_string())
        );
    }
}

#[test]
fn no_name_is_a_formula_in_csv() {
    for (name, cell) in [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+x", "'+x"),
        ("\t=1", "\\t=1"),
        ("a,\"b\"\n=c", "a,\"b\"\\n=c"),
    ] {
        let record = &records(&with_name(name))[1];
        assert_eq!((&*record["id"], &*record["name"]), (cell, cell));
    }
}

#[test]
fn markdown_has_the_tables_and_notes_of_the_terminal() {
    let text = report::markdown(&fixture("regions"), &Selection::default());
    assert_contains(
        &text,
        "| triad | 10 | 1 | 360 ms | 0.400 | 6.40 | 0.0625 DRAM | 1.11 | DRAM | 81% |",
    );
    assert_contains(&text, "| axpy | 24.0 GB | negligible |");
    let awkward = report::markdown(&fixture("awkward"), &Selection::default());
    assert_contains(&awkward, "| 2.50 GB ±2% | &lt;8.40 GB |");
    assert_contains(&awkward, "- **partial:**");
}

#[test]
fn no_name_is_markup_in_markdown() {
    let name = "a|b\\| <b> *x* _y_ snake_case [l](http://h) `c`\n# h";
    let text = report::markdown(&with_name(name), &Selection::default());
    let cell = r"| a\|b\\\| &lt;b> \*x\* \_y\_ snake_case \[l\](http\://h) \`c\`\\n\# h |";
    assert_contains(&text, cell);
    assert!(!text.contains('<'), "{text}");
}

#[test]
fn no_name_is_markup_in_svg_or_html() {
    let name = "</script><script>&\"'";
    let profile = with_name(name);
    assert!(texts(&Chart::of(&profile, &Selection::default()).svg()).contains(&name.into()));
    assert_eq!(page_data(&profile)["rows"][1][1], name);
    let page = report::html(&profile, &Selection::default()).unwrap();
    assert_eq!(page.matches("<script").count(), 2);
}

#[test]
fn only_source_files_are_quoted_and_the_rest_are_explained() {
    let directory = tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    fs::write(path("good.c"), b"one\r\n\ttwo \x1b\xff\nthree").unwrap();
    fs::write(path("notes.txt"), "private\nprivate\n").unwrap();
    fs::write(path("short.c"), "one\n").unwrap();
    symlink(path("notes.txt"), path("link.c")).unwrap();
    nix::unistd::mkfifo(&path("fifo.c"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::File::create(path("large.c"))
        .unwrap()
        .set_len(5_000_000)
        .unwrap();
    let excerpt = |name: &str, started_at| {
        let file = Some(path(name).display().to_string());
        let loops = vec![Row {
            file,
            line: Some(2),
            ..streaming_row()
        }];
        let profile = Profile {
            regions: Vec::new(),
            loops,
            started_at,
            ..fixture("regions")
        };
        page_data(&profile)["details"]["1"]["sources"][0].clone()
    };

    let good = excerpt("good.c", None);
    assert_eq!(
        good["lines"],
        serde_json::json!(["one", "    two \\u{1b}\u{fffd}", "three"])
    );
    assert_eq!(good["problem"], Value::Null);
    assert_contains(
        &excerpt("good.c", Some(1)).to_string(),
        "newer than the run",
    );
    for (name, problem) in [
        ("gone.c", "Not found"),
        ("notes.txt", "not that of a source file"),
        ("link.c", "not that of a source file"),
        ("fifo.c", "not a regular file"),
        ("large.c", "larger than 4 MB"),
        ("short.c", "no such line"),
    ] {
        let excerpt = excerpt(name, None);
        assert_contains(excerpt["problem"].as_str().unwrap(), problem);
        assert_eq!(excerpt["lines"], serde_json::json!([]));
    }
}

#[test]
fn documents_have_the_tables_of_kernels_and_sparse_formats() {
    let mut profile = with_name("triad");
    let declared = serde_json::json!({ "name": "triad", "declared": [{
        "region": "triad", "variant": "", "parameters": {}, "repeats": 1,
        "flops": 1_000_000_000, "bytes": 1000, "pattern": "load",
    }]});
    profile.kernel = serde_json::from_value(declared).unwrap();
    profile.matrix = Some(Default::default());
    let formats = r#"[{ "name": "csr", "predicted_seconds": 3, "seconds": 2 }]"#;
    profile.formats = serde_json::from_str(formats).unwrap();
    let page = report::html(&profile, &Selection::default()).unwrap();
    let untagged = |part: &str| part.split_once('>').map_or("", |it| it.1).to_owned() + " ";
    let page: String = page.split('<').map(untagged).collect();
    for text in [page, report::markdown(&profile, &Selection::default())] {
        for part in ["declared FLOPs counted", " exact ", "3.00 s 2.00 s +50%"] {
            assert_contains(&text, part);
        }
    }
}
