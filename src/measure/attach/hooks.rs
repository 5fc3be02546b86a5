//! Points the markers of a running process at the runtime, and back.
//!
//! A thread may have loaded a hook and not yet called it, which no tracer can see. So hooks point at
//! a gate of a few bytes in the padding of the program's own code. Closed, it just returns. It
//! stays there, and the runtime behind it can go.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rprof_process::{Halted, Mapping};

use super::notes;
use crate::measure::regions::Regions;

/// From the end of a mapping. The translator uses the last bytes.
const GATE_DISTANCE: u64 = 256;
const RETURN: u8 = 0xc3;
const NO_OPERATION: u8 = 0x90;

/// ```text
/// endbr64
/// nop or ret        at SWITCH
/// movabs $entry, %rax
/// jmp *%rax
/// ```
fn gate_code(switch: u8, entry: u64) -> Vec<u8> {
    let start = [0xf3, 0x0f, 0x1e, 0xfa, switch, 0x48, 0xb8];
    [&start[..], &entry.to_le_bytes(), &[0xff, 0xe0]].concat()
}
const SWITCH: usize = 4;
const ENTRY: std::ops::Range<usize> = 7..15;

/// What each hook held, by its address.
pub type Originals = BTreeMap<u64, u64>;

pub struct Hooks {
    memory: File,
    mappings: Vec<Mapping>,
    values: Originals,
}

impl Hooks {
    pub fn find(halted: &Halted) -> io::Result<Self> {
        let (memory, mappings) = (halted.memory()?, halted.mappings()?);
        let mut values = Originals::new();
        for hook in notes::hooks(&memory, &mappings) {
            let mut value = [0; 8];
            memory.read_exact_at(&mut value, hook)?;
            values.insert(hook, u64::from_ne_bytes(value));
        }
        Ok(Self {
            memory,
            mappings,
            values,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn originals(&self) -> Originals {
        self.values.clone()
    }

    pub fn connect(&self, entry: u64) -> io::Result<()> {
        let gate = self
            .gate()
            .or_else(|| self.find_place(|bytes| bytes.iter().all(|&it| it == 0)));
        let gate = gate.ok_or_else(|| io::Error::other("its code has no room for a jump"))?;
        self.memory
            .write_all_at(&gate_code(NO_OPERATION, entry), gate)?;
        self.values
            .keys()
            .try_for_each(|&hook| self.set(hook, gate))
    }

    /// Also undoes what a killed rprof left. Returns whether every hook had been connected.
    pub fn disconnect(&self, originals: &Originals) -> io::Result<bool> {
        let gate = self.gate();
        if let Some(gate) = gate {
            self.memory.write_all_at(&[RETURN], gate + SWITCH as u64)?;
        }
        let is_ours = |value| Some(value) == gate || Regions::CODE.contains(&value);
        for (hook, _) in self.values.iter().filter(|(_, value)| is_ours(**value)) {
            self.set(*hook, originals.get(hook).copied().unwrap_or(0))?;
        }
        Ok(self.values.values().all(|&value| is_ours(value)))
    }

    fn set(&self, hook: u64, value: u64) -> io::Result<()> {
        self.memory.write_all_at(&value.to_ne_bytes(), hook)
    }

    fn gate(&self) -> Option<u64> {
        self.find_place(|bytes| {
            let entry = bytes[ENTRY].try_into().map_or(0, u64::from_le_bytes);
            bytes.starts_with(&gate_code(bytes[SWITCH], entry))
        })
    }

    /// The vDSO is best, since it is never unmapped.
    fn find_place(&self, is_fit: impl Fn(&[u8]) -> bool) -> Option<u64> {
        let code = self
            .mappings
            .iter()
            .filter(|it| it.executable && !it.volatile);
        let mut code: Vec<_> = code.collect();
        code.sort_by_key(|it| it.module.path.as_os_str() != "[vdso]");
        let mut places = code.iter().map(|it| it.range.end - GATE_DISTANCE);
        places.find(|&place| {
            let mut bytes = [0; GATE_DISTANCE as usize / 2];
            self.memory.read_exact_at(&mut bytes, place).is_ok() && is_fit(&bytes)
        })
    }
}
