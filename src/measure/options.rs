//! How a program is to be measured.

use std::sync::Arc;
use std::time::Duration;

use super::counters::Setup;
use super::regions::Scope;

#[derive(Default)]
pub struct Options {
    /// Measures with these, not the translator. Under `twice`, with these and then the translator.
    pub counters: Option<Arc<Setup>>,
    /// A native run for time, then a traced one for work. It takes no window.
    pub twice: bool,
    /// Both runs are known to do the same, so the second needs no untraced gaps to show it.
    /// Only regions are timed natively.
    pub repeatable: bool,
    /// One native run, which times the regions and counts nothing.
    pub time_only: bool,
    pub cache_model: bool,
    /// Of the cache model's random choices.
    pub seed: u32,
    pub scope: Scope,
    pub delay: Duration,
    pub duration: Option<Duration>,
}
