//! What ran, how it ended, and whose roofs it is judged against.

use std::time::{Duration, UNIX_EPOCH};

use nix::sys::signal::Signal;

use super::note::{Note, paragraphs};
use super::style::BOLD;
use super::text::fit;
use super::{Style, number};
use crate::profile::{Job, Level, Machine, Profile};

pub fn heading(profile: &Profile, style: &Style) -> String {
    title(profile, style) + &paragraphs(facts(profile, style), style)
}

pub fn title(profile: &Profile, style: &Style) -> String {
    let command = fit(&command(profile), style.columns() - "rprof: ".len(), style);
    style.paint(BOLD, &format!("rprof: {command}")) + "\n"
}

pub fn command(profile: &Profile) -> String {
    let words: Vec<_> = profile.command.iter().map(|word| quoted(word)).collect();
    words.join(" ")
}

pub fn facts(profile: &Profile, style: &Style) -> Vec<Note> {
    let mut facts = Vec::new();
    let passes = profile.passes.iter().map(|pass| {
        format!(
            "{} {}",
            number::seconds(pass.seconds),
            fit(&pass.kind, 20, style)
        )
    });
    let mut run: Vec<_> = passes.collect();
    if profile.exit_code == Some(0) {
        run.push("exit status 0".into());
    }
    if !run.is_empty() {
        facts.push(Note::plain("run:", run.join(", ")));
    }
    facts.extend((profile.job.as_ref()).map(|job| super::ranks::fact(job, style)));
    facts.push(Note::plain("machine:", roofs(profile, style)));
    facts.extend(balance(&profile.machine).map(|it| Note::plain("balance:", it)));
    if let Some(window) = profile.window {
        let (start, end) = (number::seconds(window.start), number::seconds(window.end));
        let span = format!("only the time from {start} to {end} was measured");
        facts.push(Note::alert("window:", span));
    }
    if let Some(code) = profile.exit_code.filter(|&code| code != 0) {
        facts.push(Note::alert("failed:", exit_status(code)));
    }
    if profile.partial {
        let ran_unseen = profile
            .warnings
            .iter()
            .any(|warning| warning.kind == "uncounted");
        let why = match profile.exit_code {
            _ if profile.job.as_ref().is_some_and(Job::lacks_ranks) => {
                "some ranks are missing; these are the figures of the others"
            }
            Some(0) if ran_unseen => {
                "some code ran unseen; FLOPs, bytes and rates are lower bounds"
            }
            Some(_) => "the program did not reach its normal end; these are its figures so far",
            None => "the program was still running; these are its figures so far",
        };
        facts.push(Note::alert("partial:", why));
    }
    facts
}

/// Shows where an argument begins and ends.
fn quoted(word: &str) -> String {
    if word.is_empty() || word.contains(char::is_whitespace) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        word.into()
    }
}

pub fn exit_status(code: i32) -> String {
    match Signal::try_from(code.saturating_sub(128)) {
        Ok(signal) => format!("exit status {code} ({signal})"),
        Err(_) => format!("exit status {code}"),
    }
}

pub fn roofs(profile: &Profile, style: &Style) -> String {
    let machine = &profile.machine;
    if machine.compute.is_empty() && machine.bandwidth.is_empty() {
        return "no roofs in this profile; give some with --machine FILE".into();
    }
    // The clock is never read, so that a profile gives the same report at any time.
    let age = match (machine.measured_at, profile.started_at) {
        (Some(measured), Some(started)) => match measured.abs_diff(started) {
            ..60 => "measured with this run".into(),
            gap if measured < started => format!("measured {} before this run", span(gap)),
            gap => format!("measured {} after this run", span(gap)),
        },
        (measured, _) => match measured.and_then(date) {
            Some(date) => format!("measured on {date}"),
            None => "of unknown age".into(),
        },
    };
    match &machine.cpu {
        Some(cpu) => format!("{}, roofs {age}", fit(cpu, 64, style)),
        None => format!("roofs {age}"),
    }
}

/// The ridge points of the whole machine, of which that for DRAM is its balance.
fn balance(machine: &Machine) -> Option<String> {
    let threads = machine.compute.iter().map(|it| it.threads).max()?;
    let ridge = |level: Level| {
        let ridge = machine.ridge_point("f64", level.name(), threads)?;
        Some(number::plain(ridge))
    };
    let team = match machine.gpu {
        Some(_) => "the whole GPU".into(),
        None => number::counted(threads.into(), "thread"),
    };
    let mut text = format!("{} FLOP/B (f64, {team})", ridge(Level::Dram)?);
    let caches = [Level::L1, Level::L2, Level::L3].into_iter();
    let caches: Vec<_> = caches
        .filter_map(|level| Some(format!("{} {}", level.name(), ridge(level)?)))
        .collect();
    if !caches.is_empty() {
        text += &format!("; ridges at {}", caches.join(", "));
    }
    Some(text)
}

fn span(seconds: u64) -> String {
    match seconds {
        ..7_200 => number::counted(seconds / 60, "minute"),
        7_200..172_800 => number::counted(seconds / 3_600, "hour"),
        _ => number::counted(seconds / 86_400, "day"),
    }
}

fn date(seconds: u64) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    let time = (seconds < YEAR_10000).then(|| UNIX_EPOCH + Duration::from_secs(seconds))?;
    let stamp = humantime::format_rfc3339_seconds(time).to_string();
    Some(stamp.split_once('T')?.0.into())
}
