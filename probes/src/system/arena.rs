//! Memory for working sets, first touched by the thread that will use it.

use std::time::Instant;
use std::{fmt, io};

use memmap2::{Advice, MmapMut};

use super::field;

pub const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// On the thread's own node, in huge pages if the kernel gives any.
    Local,
    SmallPages,
    Node(u32),
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => write!(f, "local memory"),
            Self::SmallPages => write!(f, "memory in small pages"),
            Self::Node(node) => write!(f, "memory on node {node}"),
        }
    }
}

pub struct Arena {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Arena {
    /// Filling stops at `deadline`, once past `at_least` bytes, and the arena ends there.
    pub fn new(
        bytes: usize,
        placement: Placement,
        at_least: usize,
        deadline: Instant,
    ) -> io::Result<Self> {
        let bytes = bytes.next_multiple_of(HUGE_PAGE);
        let mut map = MmapMut::map_anon(bytes + HUGE_PAGE)?;
        let start = map.as_ptr().align_offset(HUGE_PAGE);
        // A kernel without huge pages refuses both, which `huge_page_bytes` then shows.
        let _ = map.advise(match placement {
            Placement::SmallPages => Advice::NoHugePage,
            _ => Advice::HugePage,
        });
        if let Placement::Node(node) = placement {
            prefer_node(&mut map, node)?;
        }
        let mut len = 0;
        for page in map[start..start + bytes].chunks_mut(HUGE_PAGE) {
            if len >= at_least && Instant::now() > deadline {
                break;
            }
            // Doubles near 0.0005. Not zeros, whose write-backs some CPUs leave out.
            page.fill(0x3f);
            len += page.len();
        }
        match placement {
            Placement::Node(node) if len > 0 && node_of(&map[start + len - 1])? != node => {
                Err(io::Error::other(format!("node {node} is full")))
            }
            _ => Ok(Self { map, start, len }),
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.map[self.start..self.start + self.len]
    }
}

/// How much of this process's memory is in transparent huge pages.
pub fn huge_page_bytes() -> u64 {
    let kib = field("/proc/self/smaps_rollup", "AnonHugePages:");
    kib.unwrap_or(0).saturating_mul(1024)
}

/// Binding instead would wake the OOM killer if the node were full.
fn prefer_node(memory: &mut [u8], node: u32) -> io::Result<()> {
    const MPOL_PREFERRED: usize = 1;
    let (word, bit) = (node / usize::BITS, node % usize::BITS);
    // The kernel ignores the last bit that it is given, hence the spare word.
    let mut mask = vec![0_usize; word as usize + 2];
    mask[word as usize] = 1 << bit;
    let (start, len) = (memory.as_mut_ptr(), memory.len());
    let (nodes, bits) = (mask.as_ptr(), mask.len() * usize::BITS as usize);
    // SAFETY: the range is ours, the mask has `bits` bits, and a policy changes no contents.
    match unsafe { libc::syscall(libc::SYS_mbind, start, len, MPOL_PREFERRED, nodes, bits, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn node_of(byte: &u8) -> io::Result<u32> {
    const MPOL_F_NODE_ADDR: usize = 3;
    let mut node = 0_u32;
    let (call, none) = (libc::SYS_get_mempolicy, 0_usize);
    // SAFETY: the kernel writes one integer to `node`, and is given no mask to write.
    match unsafe { libc::syscall(call, &raw mut node, none, none, byte, MPOL_F_NODE_ADDR) } {
        0 => Ok(node),
        _ => Err(io::Error::last_os_error()),
    }
}
