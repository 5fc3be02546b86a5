//! Sorts a block's accesses into groups, each of which needs only one probe to trace it.

use iced_x86::{Register, UsedMemory};

use super::block::Block;
use super::instruction::{Decoded, Operand, access_kind};
use super::operands::{self, Recorded};
use crate::trace::sample::LINE_BYTES;
use crate::trace::site::{Member, span};

/// Accesses within a line's length of each other, from the same registers.
pub struct Group {
    /// The instruction before which the registers are as `memory` needs them.
    pub first: usize,
    /// Members' offsets take the place of its displacement.
    pub memory: UsedMemory,
    pub members: Vec<Member>,
    pub operand_bytes: u64,
    /// How far the base has moved since. `None` once the registers have changed in another way.
    moved: Option<i64>,
}

impl Group {
    pub fn span(&self) -> (i64, u64) {
        span(&self.members)
    }
}

#[derive(Default)]
pub struct Groups {
    pub filtered: Vec<Group>,
    /// Fixed addresses, and the stack in a block that leaves its pointer alone. These are most of
    /// the accesses in much code, yet a few lines that stay near the core, so only bursts record them.
    pub frame: Vec<Member>,
    pub frame_bytes: u64,
    pub operands: Option<Recorded>,
}

impl Groups {
    /// Without `fast_paths`, each access that is not to a fixed address is a group of its own.
    pub fn of(block: &Block, fast_paths: bool) -> Self {
        let moves_stack = |decoded: &Decoded| decoded.written.contains(Register::RSP);
        let has_still_stack = fast_paths && !block.instructions.iter().any(moves_stack);
        let mut groups = Self {
            operands: operands::of_block(block),
            ..Self::default()
        };
        for (index, decoded) in block.instructions.iter().enumerate() {
            for operand in decoded.plain_operands() {
                let member = member(decoded, operand);
                let registers = (operand.memory.base(), operand.memory.index());
                if member.is_fixed
                    || has_still_stack && registers == (Register::RSP, Register::None)
                {
                    groups.frame_bytes += u64::from(member.bytes);
                    groups.frame.push(member);
                } else {
                    groups.add(index, operand.memory, member, fast_paths);
                }
            }
            groups.filtered.iter_mut().for_each(|it| it.follow(decoded));
        }
        // No whole line fits in a smaller gap, so the same lines are touched.
        join(&mut groups.frame, LINE_BYTES as i64 - 1);
        (groups.filtered.iter_mut()).for_each(|group| join(&mut group.members, 0));
        groups
    }

    /// A block with no access records an empty frame, so that bursts show the whole path.
    pub fn records_frame(&self) -> bool {
        !self.frame.is_empty() || self.filtered.is_empty()
    }

    pub fn probes(&self) -> usize {
        self.filtered.len()
            + usize::from(self.records_frame())
            + usize::from(self.operands.is_some())
    }

    fn add(&mut self, index: usize, memory: UsedMemory, member: Member, is_open: bool) {
        let form = |it: UsedMemory| (it.segment(), it.base(), it.index(), it.scale());
        let bytes = u64::from(member.bytes);
        for group in (self.filtered.iter_mut()).filter(|it| form(it.memory) == form(memory)) {
            let Some(moved) = group.moved else { continue };
            group.members.push(Member {
                offset: member.offset + moved,
                ..member
            });
            if group.span().1 <= LINE_BYTES {
                group.operand_bytes += bytes;
                return;
            }
            group.members.pop();
        }
        self.filtered.push(Group {
            first: index,
            memory,
            members: vec![member],
            operand_bytes: bytes,
            moved: is_open.then_some(0),
        });
    }
}

impl Group {
    fn follow(&mut self, decoded: &Decoded) {
        let pushed = i64::from(decoded.instruction.stack_pointer_increment());
        if self.memory.base() == Register::RSP && pushed != 0 {
            self.moved = self.moved.map(|moved| moved + pushed);
        } else if decoded.written.contains(self.memory.base()) {
            self.moved = None;
        }
        if decoded.written.contains(self.memory.index()) {
            self.moved = None;
        }
    }
}

fn member(decoded: &Decoded, operand: &Operand) -> Member {
    let memory = operand.memory;
    let is_fixed = memory.base() == Register::None && memory.index() == Register::None;
    Member {
        offset: match is_fixed {
            true => memory.displacement() as i64,
            false => (memory.displacement() as i32).into(),
        },
        bytes: operand.bytes,
        kind: access_kind(decoded, operand),
        is_fixed,
        loads: operand.loads,
        thread_local: memory.segment() == Register::FS,
    }
}

/// Makes one member of those of a kind that are at most `gap` bytes apart.
fn join(members: &mut Vec<Member>, gap: i64) {
    let class = |it: &Member| (it.kind, it.is_fixed, it.thread_local);
    members.sort_by_key(|it| (class(it), it.offset));
    members.dedup_by(|next, first| {
        let distance = next.offset.saturating_sub(first.offset);
        let joins = class(next) == class(first) && distance <= i64::from(first.bytes) + gap;
        if joins {
            first.loads |= next.loads;
            first.bytes = first.bytes.max(distance as u32 + next.bytes);
        }
        joins
    });
}
