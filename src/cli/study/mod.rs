//! `rprof tune`, `scale` and `sweep`, and what they have in common.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod design;
pub mod scale;
#[cfg(target_arch = "x86_64")]
mod supported;
pub mod sweep;
pub mod tune;
#[cfg(target_arch = "x86_64")]
pub mod worker;

#[cfg(not(target_arch = "x86_64"))]
use design::{Design, Shared};
#[cfg(target_arch = "x86_64")]
use supported::run_design;

#[cfg(not(target_arch = "x86_64"))]
fn run_design(_: Design, _: &Shared) -> anyhow::Result<u8> {
    super::measuring::unsupported()
}
