//! The sites that make nearly all records, in a form that takes few instructions to expand.

use std::sync::Arc;

use super::sample::LINE_BYTES;
use super::site::{Member, Pattern, Site};
use crate::{AccessKind, Locality, Touch};

/// A group's loads or its stores. They lie within a line's length, so they touch the lines of their
/// first and last bytes and no other.
#[derive(Clone, Copy)]
pub struct Span {
    /// From the recorded address.
    first: i32,
    last: i32,
    pub origin: Touch,
}

impl Span {
    #[inline(always)]
    pub fn lines(&self, recorded: u64) -> [u64; 2] {
        let line = |offset: i32| recorded.wrapping_add_signed(offset.into()) / LINE_BYTES;
        [line(self.first), line(self.last)]
    }
}

#[derive(Clone, Copy)]
pub struct Spanned {
    pub span: Span,
    /// The stores, of a group that also has loads.
    pub then: Option<Span>,
    pub operand_bytes: u32,
}

/// By site.
#[derive(Default)]
pub struct Spans(Vec<Option<Spanned>>);

impl Spans {
    /// Takes in those of `sites` that are new.
    pub fn extend(&mut self, sites: &[Arc<Site>]) {
        let new = sites.iter().skip(self.0.len());
        self.0.extend(new.map(|site| spanned(site)));
    }

    #[inline]
    pub fn of_tag(&self, tag: u64) -> Option<&Spanned> {
        self.0.get((tag as u32).wrapping_sub(1) as usize)?.as_ref()
    }

    pub fn set_locality(&mut self, site: u32, locality: Locality) {
        if let Some(Some(Spanned { span, then, .. })) = self.0.get_mut(site as usize) {
            (then.iter_mut().chain([span])).for_each(|it| it.origin.locality = locality);
        }
    }
}

fn spanned(site: &Site) -> Option<Spanned> {
    let Pattern::Group { members } = &site.pattern else {
        return None;
    };
    let is_plain = |it: &Member| it.kind <= AccessKind::Store && !it.thread_local;
    if !members.iter().all(is_plain) || super::site::span(members).1 > LINE_BYTES {
        return None;
    }
    let span = |kind| {
        let own = members.iter().filter(|it| it.kind == kind);
        let first = own.clone().map(|it| it.offset).min()?;
        let last = own.map(|it| it.offset + i64::from(it.bytes) - 1).max()?;
        Some((first, last, kind))
    };
    let [loads, stores] = [AccessKind::Load, AccessKind::Store].map(span);
    let mut spans = loads.into_iter().chain(stores).map(|(first, last, kind)| {
        Some(Span {
            first: first.try_into().ok()?,
            last: last.try_into().ok()?,
            origin: Touch::by(site.block, kind, Locality::default()),
        })
    });
    Some(Spanned {
        span: spans.next()??,
        then: spans.next().flatten(),
        operand_bytes: site.operand_bytes.try_into().ok()?,
    })
}
