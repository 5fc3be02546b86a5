//! What a part moves at one level beyond L1.

use crate::profile::Level;
use crate::profile::detail::Flow;

/// The bytes at a level. The other fields are as in [`Flow`].
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub level: Level,
    pub bytes: f64,
    /// `None` if the mix is unknown.
    pub written: Option<f64>,
    pub streamed: f64,
    pub allocated: f64,
    pub strided: f64,
    pub scattered: f64,
    pub capacity: f64,
    pub conflict: f64,
    pub shared: f64,
    pub produced: f64,
}

impl Traffic {
    pub fn new(level: Level, flow: &Flow) -> Self {
        let part = |bytes: u64| bytes.min(flow.bytes) as f64;
        Self {
            level,
            bytes: flow.bytes as f64,
            written: Some(part(flow.written)),
            streamed: part(flow.streamed),
            allocated: part(flow.allocated),
            strided: part(flow.strided),
            scattered: part(flow.scattered).min(part(flow.bytes) - part(flow.strided)),
            capacity: part(flow.capacity),
            conflict: part(flow.conflict).min(part(flow.bytes) - part(flow.capacity)),
            shared: part(flow.shared),
            produced: part(flow.produced),
        }
    }

    pub fn share(&self, bytes: f64) -> f64 {
        bytes / self.bytes.max(1.0)
    }

    pub fn written_share(&self) -> f64 {
        self.share(self.written.unwrap_or(0.0))
    }

    /// The bytes that one pass moves more than once.
    pub fn repeated(&self) -> f64 {
        self.capacity + self.conflict
    }

    /// The bytes of accesses that skip lines.
    pub fn irregular(&self) -> f64 {
        self.strided + self.scattered
    }

    /// Takes away `bytes` that were moved twice. Accesses that skip lines are the first to do that.
    pub fn spare(&mut self, bytes: f64) {
        let kept = 1.0 - self.share(bytes).min(1.0);
        let kept_irregular = (1.0 - bytes / self.irregular().max(1.0)).max(0.0);
        self.bytes *= kept;
        self.conflict = (self.conflict - bytes).max(0.0);
        self.written = self.written.map(|written| written * kept);
        self.strided *= kept_irregular;
        self.scattered *= kept_irregular;
    }
}
