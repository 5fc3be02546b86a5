//! Finds the studied region in a run's profile.

use crate::measure::LEFT_OPEN;
use crate::model::time_warnings;
use crate::profile::{Profile, Row};
use crate::tools::study::{RunFailure, Study};

#[derive(Debug, thiserror::Error)]
#[error("the program has no region {region:?}. {hint}")]
pub struct NoRegion {
    region: String,
    hint: String,
}

/// A run that ends inside a region has skipped work, whatever its exit status.
pub fn left_open(profile: &Profile) -> Option<RunFailure> {
    let is_open = profile.warnings.iter().any(|it| it.kind == LEFT_OPEN);
    is_open.then(|| RunFailure {
        kind: LEFT_OPEN.into(),
        message: "exited inside a region; end every region before the program exits".into(),
        ..RunFailure::default()
    })
}

/// If the first run that works lacks the region, its name is wrong, and no more need run.
pub fn required(profile: Profile, study: &Study) -> Result<Result<Profile, RunFailure>, NoRegion> {
    let rows = || profile.regions.iter().chain([&profile.total]);
    let Some(region) = (study.region.clone()).filter(|name| rows().all(|it| it.name != *name))
    else {
        return Ok(Ok(narrowed(profile, study)));
    };
    if study.points.iter().any(|it| !it.total.runs.is_empty()) {
        return Ok(Err(RunFailure {
            kind: "no-region".into(),
            message: format!("never entered {region:?}"),
            ..RunFailure::default()
        }));
    }
    let names = profile.regions.iter().take(20);
    let names: Vec<_> = names.map(|row| format!("{:?}", row.name)).collect();
    let hint = match names.is_empty() {
        true => "It marks none; leave out --region to study the whole program".into(),
        false => format!("It has {}", names.join(", ")),
    };
    Err(NoRegion { region, hint })
}

/// Drops the other regions, and warns only of time in those that are studied.
pub fn narrowed(mut profile: Profile, study: &Study) -> Profile {
    let is_studied = |row: &Row| study.region.as_ref().is_none_or(|name| row.name == *name);
    profile.regions.retain(is_studied);
    let aside = (!is_studied(&profile.total)).then(|| std::mem::take(&mut profile.total));
    profile.warnings.extend(time_warnings(&profile));
    profile.total = aside.unwrap_or(profile.total);
    profile
}
