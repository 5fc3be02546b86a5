//! Translates the blocks that a program's history says are next, and notes those that ran.

use super::CodeCache;
use crate::Mode;
use crate::space::memory::Memory;

impl CodeCache {
    /// Translates one unit. Returns whether any was due.
    pub fn translate_ahead(&mut self, memory: &Memory) -> bool {
        let translated = |start| self.translations.contains_key(&(start, Mode::Count));
        let Some((start, expected)) = self.ahead.next(translated) else {
            return false;
        };
        let mapping = self.guest.known_mapping(start);
        if let Some(mapping) = mapping.filter(|it| it.module == expected.module && !it.volatile)
            && self.has_room_to_spare(memory)
        {
            // Whatever is wrong with it will be found again if it runs.
            let _ = self.translate_group(memory, &mapping, start, Mode::Count, Some(&expected));
        } else {
            self.ahead.give_up_file();
        }
        true
    }

    /// `has_run` is by block.
    pub fn record_history(&mut self, has_run: &[bool]) {
        let blocks = self.catalog.blocks.iter().zip(has_run);
        let ran = blocks.filter(|it| *it.1).map(|(block, _)| {
            let translation = self.translations.get(&(block.start, Mode::Count));
            let has_entry = translation.is_some_and(|it| it.entry.is_some());
            (&block.module, block.start, has_entry)
        });
        self.ahead.record(ran);
    }
}
