//! Gives the offsets in a part their lines and names, and the part its compiler.

use super::module_rows::ModuleRows;
use crate::measure::place::is_library_source;
use crate::measure::symbols::readable;
use crate::profile::detail::{Events, Part};

impl ModuleRows<'_> {
    pub fn with_source(&self, mut part: Part) -> Part {
        for call in &mut part.calls {
            let import = self.symbols.import_at(self.module, call.target);
            let own = || self.symbols.function_at(call.target).symbol;
            call.is_imported = import.is_some();
            call.callee = import.or_else(own).map(|it| readable(&it));
        }
        let offset = std::mem::take(&mut part.hazards.contended_offset);
        if part.hazards.contended_stores.count > 0 {
            part.hazards.contended_variable = self.symbols.variable_at(self.module, offset);
        }
        if self.with_lines {
            part.compiler = part.offset.and_then(|it| self.symbols.producer_at(it));
            let hazards = &mut part.hazards;
            let sites = [
                &mut hazards.mispredictions,
                &mut hazards.subnormals,
                &mut hazards.contended_stores,
            ];
            let calls = part.calls.iter_mut().map(|it| &mut it.site);
            let partner = part.memory.iter_mut().map(|it| &mut it.partner);
            let shape = part.recurrence.iter_mut().flat_map(|it| &mut it.shape);
            let sites = sites.into_iter().chain(calls).chain(partner);
            let sites = sites.chain(shape.map(|it| &mut it.guarded_scalar));
            (sites.filter(|it| it.count > 0)).for_each(|site| self.place_site(site));
        }
        part
    }

    fn place_site(&self, site: &mut Events) {
        let mut frames = self.symbols.sites_at(site.offset).into_iter();
        if let Some(own) =
            frames.rfind(|it| (it.file.as_deref()).is_some_and(|it| !is_library_source(it)))
        {
            (site.file, site.line) = (own.file, own.line);
        }
    }
}
