//! `rprof kernel`, on a machine that it can measure.

use std::ffi::OsString;

use anyhow::Context;
use rprof_kernels::{Declared, Plan, Request};

use crate::cli::measuring::{Common, OwnRun};
use crate::measure::Load;
use crate::tools::kernel::annotate;

pub fn profile(request: &Request, plan: &Plan, common: &Common) -> anyhow::Result<u8> {
    let declarations = tempfile::NamedTempFile::new()
        .context("cannot make a temporary file. Set TMPDIR to a writable directory")?;
    let sized = Request {
        size: Some(plan.size),
        ..request.clone()
    };
    let mut words: Vec<_> = sized.arguments().into_iter().map(OsString::from).collect();
    words.extend(["--declare".into(), declarations.path().into()]);
    let (run, load) = (OwnRun::prepare(common)?, Load::watch());
    run.profile(words, |profile| {
        let declared = std::fs::read(declarations.path())?;
        let declared: Vec<Declared> =
            serde_json::from_slice(&declared).context("cannot read what the kernel declared")?;
        annotate(profile, request, plan, &declared);
        load.warn(&mut profile.warnings);
        Ok(())
    })
}
