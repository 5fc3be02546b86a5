//! What the parameters that all kernels share come to.

use super::{Array, Error, Plain, Settings, Team, share};
use crate::simd::Isa;

pub struct Setup {
    pub size: usize,
    pub settings: Settings,
    pub team: Team,
    pub isa: Isa,
}

impl Setup {
    pub fn new(size: usize, settings: Settings) -> Result<Self, Error> {
        let named = |isa: &Isa| isa.name() == settings.text("isa");
        Ok(Self {
            size,
            team: Team::new(settings.number("threads"), settings.is_on("pin"))?,
            isa: Isa::available().find(named).unwrap_or(Isa::Scalar),
            settings,
        })
    }

    /// Zeros whose pages no thread has touched yet.
    pub fn untouched<T: Plain>(&self, len: usize) -> Result<Array<T>, Error> {
        Array::zeroed(len, self.settings.is_on("huge-pages"))
    }

    pub fn array<T: Plain>(
        &self,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Array<T>, Error> {
        let mut array = self.untouched(len)?;
        self.fill(&mut array, value);
        Ok(array)
    }

    /// Under `first-touch` each thread writes an equal part, which puts it on that thread's node.
    pub fn fill<T: Plain>(&self, data: &mut [T], value: impl Fn(usize) -> T + Sync) {
        const ROW: usize = 64;
        self.fill_rows(data, ROW, |index, row| {
            for (offset, element) in row.iter_mut().enumerate() {
                *element = value(index * ROW + offset);
            }
        });
    }

    /// As [`Self::fill`], with `write` given each row of `len` elements and its index.
    pub fn fill_rows<T: Plain>(
        &self,
        data: &mut [T],
        len: usize,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let write_part = |start: usize, part: &mut [T]| {
            for (index, row) in part.chunks_mut(len).enumerate() {
                write(start / len + index, row);
            }
        };
        if !self.settings.is_on("first-touch") {
            return write_part(0, data);
        }
        let (total, threads) = (data.len(), self.team.threads());
        let start = |thread| share(total, len, thread, threads).start;
        self.team.split(data, start, write_part);
    }
}
