//! The self-check of a set whose FLOPs come from breakpoints.
//!
//! Its addresses mean nothing in rprof's own program. So they are moved to a page of the load's,
//! which runs each a known number of times. That tries all but the addresses and the weights.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::{io, mem, thread};

use anyhow::{Context, ensure};
use rprof_probes::kernel::PAGE;

use crate::measure::counters::plan::Plan;
use crate::measure::counters::pmu::Code;
use crate::measure::counters::set::Quantity;
use crate::measure::counters::verdict::Known;

/// Far from any executable, heap or library.
const ADDRESS: u64 = 0x1000_0000_0000;
/// More than the stray FLOPs that the check allows.
const EXECUTIONS: u64 = 2000;

/// The plan for FLOPs with its breakpoints moved, and what one execution of each counts as.
pub fn moved(plan: &Plan) -> (Plan, Vec<Known>) {
    let (mut plan, mut loops) = (plan.clone(), BTreeMap::new());
    for core in &mut plan.cores {
        core.formulas.retain(|quantity, _| quantity.is_flops());
    }
    for (quantity, terms) in plan.cores.iter().flat_map(|core| &core.formulas) {
        let Quantity::Flops { precision, width } = *quantity else {
            continue;
        };
        for term in terms {
            let Code::Breakpoint(address) = plan.groups[term.group][term.member] else {
                continue;
            };
            let known = loops.entry(address).or_insert_with(|| Known {
                region: format!("breakpoint {address:#x}"),
                precision: precision.map(Into::into),
                width: width.map(Into::into),
                ..Known::default()
            });
            if known.flops > 0 {
                (known.precision, known.width) = (None, None);
            }
            known.flops += u64::from(term.weight);
        }
    }
    for code in plan.groups.iter_mut().flatten() {
        if let Code::Breakpoint(address) = code {
            // One that counts no FLOPs goes where nothing runs.
            let index = loops.keys().position(|it| it == address);
            *address = ADDRESS + index.unwrap_or(loops.len()) as u64;
        }
    }
    (plan, loops.into_values().collect())
}

/// Runs each of the moved breakpoints in a region of its own, half of the time on a new thread.
pub fn run(loops: &[Known]) -> anyhow::Result<Vec<Known>> {
    ensure!(loops.len() as u64 <= PAGE, "too many breakpoints");
    map_returns().context("cannot map a page for the breakpoints")?;
    let run = |(address, known): (u64, &Known)| {
        // SAFETY: the page is never unmapped, and each of its bytes is a whole function.
        let function = unsafe { mem::transmute::<u64, extern "C" fn()>(address) };
        let half = || (0..EXECUTIONS / 2).for_each(|_| function());
        let region = rprof_markers::region(&known.region);
        half();
        thread::scope(|scope| _ = scope.spawn(half));
        drop(region);
        Known {
            flops: known.flops.saturating_mul(EXECUTIONS),
            ..known.clone()
        }
    };
    Ok((ADDRESS..).zip(loops).map(run).collect())
}

fn map_returns() -> io::Result<()> {
    const RET: u8 = 0xc3;
    let (page, bytes) = (ADDRESS as *mut c_void, PAGE as usize);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags replace no mapping, and the page is written only once it is ours.
    let is_ready = unsafe {
        libc::mmap(page, bytes, libc::PROT_WRITE, flags, -1, 0) == page && {
            page.cast::<u8>().write_bytes(RET, bytes);
            libc::mprotect(page, bytes, libc::PROT_READ | libc::PROT_EXEC) == 0
        }
    };
    is_ready.then_some(()).ok_or_else(io::Error::last_os_error)
}
