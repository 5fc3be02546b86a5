//! `rprof merge`, on made-up ranks.

use std::path::PathBuf;

use libtest_mimic::Trial;
use rprof::model::{Analyser, Bound, Roof, judge};
use rprof::profile::merge::merge;
use rprof::profile::{Level, Profile, Source};
use rprof::report::{self, Selection};
use serde_json::json;

use crate::support::{Case, machine_file, trial};
use crate::{assert_warns, ranks_of, region};

pub fn trials() -> Vec<Trial> {
    let tests = [
        ("work is summed and time is the longest", sums as fn(&Case)),
        ("roofs are a node's busy cores times the nodes", roofs),
        ("errors and sources cover every rank", errors),
        ("a figure that one rank lacks has no sum", gaps),
        ("traffic that a node counted is taken once", node_traffic),
        ("missing, duplicated and partial ranks are said", roll_call),
        ("different programs and jobs are refused", refusals),
        ("the order of the files does not matter", order),
        ("ranks that wait still wait when merged", waiting),
        ("a file given twice counts once", same_file),
        ("a lead within the error names no rank", rough_lead),
        ("documents have the tables of ranks", documents),
        ("no note tells a rank to run twice", remedies),
    ];
    tests.map(|(name, test)| trial(name, true, test)).into()
}

/// Four ranks on two nodes, whose memory one core nearly saturates. Rank r takes r + 1 seconds.
fn job() -> Vec<Profile> {
    let mut machine = rprof::profile::read_machine(machine_file()).unwrap();
    machine.bandwidth.last_mut().unwrap().gbytes_per_s = 125.0;
    let rank = |rank: u64| {
        let row = |name| {
            json!({
                "id": name, "name": name, "calls": 10, "threads": 1,
                "seconds": rank + 1, "cpu_seconds": rank + 1,
                "flops": 1000 * (rank + 1), "flops_by_precision": { "f64": 1000 * (rank + 1) },
                "bytes": { "L1": 2e11 as u64, "DRAM": 2e11 as u64 },
                "source": { "seconds": "native", "flops": "instrumented", "DRAM": "simulated" },
                "error": {}, "detail": { "page_faults": 5 }
            })
        };
        let place = json!({ "number": rank, "host": format!("n{}", rank / 2), "ranks_on_node": 2 });
        let mut profile: Profile = serde_json::from_value(json!({
            "format": 1, "command": ["./app", "input"], "exit_code": 0, "partial": false,
            "started_at": 1000, "machine": machine,
            "passes": [{ "kind": "native", "seconds": rank + 1 }],
            "job": { "size": 4, "ranks": 1, "nodes": 1, "rank": place },
            "total": row("total"), "regions": [row("solve")], "functions": [row("main")]
        }))
        .unwrap();
        profile.set_node_machine(machine.clone());
        profile
    };
    (0..4).map(rank).collect()
}

fn save(case: &Case, ranks: &[Profile]) -> Vec<PathBuf> {
    let save = |(index, profile)| {
        let path = case.directory.join(format!("{index}.json"));
        std::fs::write(&path, serde_json::to_vec(profile).unwrap()).unwrap();
        path
    };
    ranks.iter().enumerate().map(save).collect()
}

fn merged(case: &Case, change: impl FnOnce(&mut Vec<Profile>)) -> Profile {
    let mut ranks = job();
    change(&mut ranks);
    merge(&save(case, &ranks)).unwrap()
}

fn sums(case: &Case) {
    let profile = merged(case, |_| ());
    for row in [&profile.total, &profile.regions[0], &profile.functions[0]] {
        assert_eq!((row.calls, row.threads), (Some(40), Some(4)));
        assert_eq!(
            (row.seconds.value(), row.cpu_seconds),
            (Some(4.0), Some(10.0))
        );
        assert_eq!(
            (row.flops.value(), row.flops_by_precision["f64"]),
            (Some(10_000), 10_000)
        );
        assert_eq!(row.bytes_at(Level::Dram), Some(8e11 as u64));
        assert!(!row.has_error_bars());
        let detail = row.detail.as_ref().unwrap();
        let team = detail.team.as_ref().unwrap();
        assert_eq!(
            (detail.page_faults, team.threads, team.busiest_over_mean),
            (Some(20), 4, 1.6)
        );
    }
    let time = ranks_of(&profile, "solve").seconds.unwrap();
    assert_eq!(
        [time.min, time.mean, time.max, time.imbalance],
        [1.0, 2.5, 4.0, 0.6]
    );
    assert_eq!((time.min_rank, time.max_rank), (0, 3));
    assert_eq!(profile.warnings, []);
}

/// 800 GB in 4 s, of 2 nodes x 125 GB/s. Four times one core's roof would make it 50%.
fn roofs(case: &Case) {
    let profile = merged(case, |_| ());
    let verdict = judge(&profile.regions[0], &profile.machine);
    assert_eq!(
        verdict.bound(),
        Some(Bound::Roof(Roof::Bandwidth(Level::Dram)))
    );
    assert!((verdict.binding.unwrap().share.value - 0.8).abs() < 1e-9);

    // Another machine is a node too, and a profile stands for one of its nodes.
    let report = "rprof report rprof.json --format json --machine";
    let lines = format!("rprof merge ?.json >/dev/null; {report} machine >a; {report} 0.json >b");
    case.shell(&lines).succeeded();
    let roof = |name| case.profile(name).machine.bandwidth_roof("DRAM", 4);
    assert_eq!((roof("a"), roof("b")), (Some(400.0), Some(250.0)));
}

fn errors(case: &Case) {
    let profile = merged(case, |ranks| {
        let row = &mut ranks[2].regions[0];
        row.seconds.set_error(1.0);
        row.traffic_mut(Level::Dram).set_error(0.4);
        row.traffic_mut(Level::Dram).set_source(Source::Estimated);
        ranks[1].regions[0].traffic_mut(Level::Dram).set_error(0.4);
    });
    let row = region(&profile, "solve");
    // Rank 2 may have taken 6 s.
    assert_eq!(
        (row.seconds.value(), row.seconds.error().unwrap()),
        (Some(4.0), 0.5)
    );
    assert!((row.traffic(Level::Dram).error().unwrap() - 0.2).abs() < 1e-9);
    assert_eq!(
        row.traffic(Level::Dram).source().cloned().unwrap(),
        Source::Estimated
    );
    assert_warns(&profile, "mixed-sources", "\"solve\"");
}

fn gaps(case: &Case) {
    let profile = merged(case, |ranks| {
        ranks[1].regions[0].traffic_mut(Level::Dram).set_value(None);
        ranks[2].regions[0].distorted = true;
        ranks[3].regions.clear();
        ranks[0].total.flops.set_value(Some(u64::MAX));
    });
    let row = region(&profile, "solve");
    assert_eq!(
        (
            row.traffic(Level::Dram).value(),
            row.flops.value(),
            row.distorted
        ),
        (None, Some(6000), true)
    );
    assert_eq!(ranks_of(&profile, "solve").seconds, None);
    assert_eq!(profile.total.flops.value(), None);
    assert_warns(&profile, "not-on-every-rank", "\"solve\"");
    assert_warns(&profile, "region-not-entered", "by rank 3");
    assert_warns(&profile, "sum-too-large", "\"total\"");
}

fn node_traffic(case: &Case) {
    let counted_by = |counters: &[usize]| {
        let profile = merged(case, |ranks| {
            for &index in counters {
                let job = ranks[index].job.as_mut().unwrap();
                job.rank.as_mut().unwrap().counts_node_traffic = true;
                ranks[index]
                    .total
                    .traffic_mut(Level::Dram)
                    .set_source(Source::Counters);
            }
        });
        profile.total.bytes_at(Level::Dram)
    };
    assert_eq!(counted_by(&[0, 2]), Some(8e11 as u64));
    assert_eq!(counted_by(&[0, 1, 2, 3]), Some(8e11 as u64));
    assert_eq!(counted_by(&[0, 1]), None);
}

fn roll_call(case: &Case) {
    let profile = merged(case, |ranks| {
        ranks[0].exit_code = Some(143);
        ranks[1] = ranks[0].clone();
        (ranks[2].partial, ranks[2].exit_code) = (true, Some(139));
        ranks[2].started_at = Some(2000);
        ranks[2].command[1] = "other".into();
        ranks.pop();
    });
    assert_eq!((profile.partial, profile.exit_code), (true, Some(139)));
    assert_eq!(profile.total.flops.value(), Some(4000));
    assert_warns(&profile, "ranks-missing", "ranks 1, 3.");
    assert_warns(&profile, "ranks-duplicated", "rank 0.");
    assert_warns(&profile, "ranks-partial", "rank 2.");
    assert_warns(&profile, "ranks-failed", "ranks 0, 2.");
    assert_warns(&profile, "arguments-differ", "rank 2.");
    assert_warns(&profile, "different-runs", "999 s after rank 0");
}

/// Saves the ranks as `change` leaves them, and expects `command` to fail and write nothing.
#[track_caller]
fn refusal(case: &Case, change: fn(&mut [Profile]), command: &str) -> (i32, String) {
    let mut ranks = job();
    change(&mut ranks);
    save(case, &ranks);
    let ran = case.shell(command);
    assert!(!case.directory.join("rprof.json").exists());
    (ran.status.unwrap(), ran.stderr)
}

fn refusals(case: &Case) {
    let refused = |change, mention| {
        let (status, said) = refusal(case, change, "rprof merge ?.json");
        assert!(status == 125 && said.contains(mention), "{status}: {said}");
    };
    let programs = "different programs: 0.json is of \"app\", and 2.json of \"other\"";
    refused(|all| all[2].command[0] = "other".into(), programs);
    let scripts = |ranks: &mut [Profile]| {
        for (index, rank) in ranks.iter_mut().enumerate() {
            rank.command = vec!["python3.11".into(), "-u".into(), format!("{index}.py")];
        }
    };
    refused(scripts, "different programs");
    refused(|all| all[3].job.as_mut().unwrap().size = Some(8), "size 8");
    refused(
        |all| all[3].job.as_mut().unwrap().rank = None,
        "already covers",
    );
    for (command, expected, mention) in [
        (
            "truncate -s 900 1.json; rprof merge ?.json",
            125,
            "1.json is truncated",
        ),
        (
            "rprof merge ?.json -o ./1.json",
            2,
            "both an input and the output",
        ),
        ("rprof merge ?.json -o x.html", 2, "`rprof report`"),
        ("rprof run -o x.PNG -- true", 2, "`rprof report`"),
        ("rprof kernel triad --scope thread", 2, "only for `run`"),
    ] {
        let (status, said) = refusal(case, |_| (), command);
        assert!(status == expected && said.contains(mention), "{said}");
    }
}

fn order(case: &Case) {
    assert_eq!(merged(case, |ranks| ranks.reverse()), merged(case, |_| ()));
}

fn waiting(case: &Case) {
    let profile = merged(case, |ranks| {
        for rank in ranks {
            rank.total.cpu_seconds = rank.total.seconds.value().map(|seconds| seconds * 0.25);
        }
    });
    let analysis = Analyser::new(&profile).analyse(&profile.total);
    assert_eq!(analysis.verdict.elsewhere, Some((Bound::Waiting, 0.75)));
    assert!(analysis.notes[0].contains("75% of the time"));
    // As under `--backend both`, which has no time for each rank.
    let mut total = profile.total.clone();
    total.ranks.as_mut().unwrap().take_times(None);
    let verdict = judge(&total, &profile.machine);
    assert_eq!(verdict.elsewhere, Some((Bound::Waiting, 0.75)));
    // Ranks that only end early did not wait in the row.
    assert_eq!(judge(&profile.regions[0], &profile.machine).elsewhere, None);
}

fn same_file(case: &Case) {
    let mut ranks = job();
    ranks.iter_mut().for_each(|rank| rank.job = None);
    let mut paths = save(case, &ranks[..2]);
    paths.push(case.directory.join("link"));
    std::os::unix::fs::symlink(&paths[1], &paths[2]).unwrap();
    let profile = merge(&paths).unwrap();
    assert_eq!(profile.total.flops.value(), Some(3000));
    assert_warns(&profile, "ranks-duplicated", "rank 1.");
}

fn rough_lead(case: &Case) {
    let line_of_total = |error: f64| {
        let profile = merged(case, |ranks| {
            ranks[3].total.seconds.set_error(error);
        });
        let text = report::markdown(&profile, &Selection::default());
        let mut lines = text.lines().skip_while(|it| !it.starts_with("time of a"));
        Vec::from_iter(lines.nth(1).unwrap().split_whitespace()).join(" ")
    };
    assert!(line_of_total(0.1).ends_with(" 60% rank 3"));
    assert!(line_of_total(0.8).ends_with(" ~60%"));
}

fn documents(case: &Case) {
    let mut profile = merged(case, |_| ());
    profile.regions[0].name = "````</pre>".into();
    let text = report::markdown(&profile, &Selection::default());
    let (_, block) = text.split_once("\n`````text\ntime of a rank").unwrap();
    assert!(block.split_once("\n`````\n").unwrap().0.contains("by rank"));
    let page = report::html(&profile, &Selection::default()).unwrap();
    let (_, tables) = page.split_once(">time of a rank</th>").unwrap();
    let (tables, _) = tables.split_once("</section>").unwrap();
    assert!(tables.contains(">by rank</th>") && !tables.contains("</pre>"));
}

fn remedies(case: &Case) {
    let mut ranks = job();
    ranks[0].regions[0].distorted = true;
    save(case, &ranks);
    for command in ["report 0.json", "merge ?.json", "check 0.json --min-roof 1"] {
        let text = case.shell(&format!("rprof {command}")).stdout;
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let uses: Vec<_> = text.split("--twice`").skip(1).collect();
        let is_placed = |rest: &&str| rest.starts_with(" before the launcher");
        assert!(!uses.is_empty() && uses.iter().all(is_placed), "{text}");
    }
}
