//! Which L2s may hold a line, so that a store need not ask them all.

use super::sets::Tag;

#[derive(Clone, Copy, Default)]
struct Entry {
    tag: Tag,
    /// One of them has it dirty.
    is_owned: bool,
    /// A bit for each L2. Past 64, they share bits.
    holders: u64,
}

/// A line whose entry another has taken seems to be in no L2.
#[derive(Default)]
pub struct Directory {
    entries: Vec<Entry>,
}

impl Directory {
    pub fn make_room_for(&mut self, lines: usize) {
        let wanted = (8 * lines).next_power_of_two().min(1 << 22);
        if self.entries.len() < wanted {
            self.entries = vec![Entry::default(); wanted];
        }
    }

    /// Notes that one L2 has fetched or dirtied a line. Returns which others, out of `count`, must
    /// give it up, or for a read must write it back.
    #[inline]
    pub fn claim(
        &mut self,
        tag: Tag,
        (own, count): (usize, usize),
        dirties: bool,
    ) -> impl Iterator<Item = usize> + use<> {
        let slot = tag.slot(self.entries.len());
        let before = Some(self.entries[slot]).filter(|it| it.tag == tag);
        let (before, bit) = (before.unwrap_or_default(), |index| 1_u64 << (index % 64));
        self.entries[slot] = Entry {
            tag,
            is_owned: dirties,
            holders: bit(own) | if dirties { 0 } else { before.holders },
        };
        let is_alone = count <= 64 && before.holders & !bit(own) == 0;
        let asked = if is_alone || !(dirties || before.is_owned) {
            0
        } else {
            count
        };
        (0..asked).filter(move |&other| other != own && before.holders & bit(other) != 0)
    }
}
