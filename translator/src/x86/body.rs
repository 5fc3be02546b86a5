//! Copies a block's instructions, and counts them.

use iced_x86::{Code, Instruction, Register};

use super::block::{Block, End};
use super::builder::{Builder, Source};
use super::catalog::{Step, Transfer};
use super::emit::{Advance, Emitter, Pc, Run, in_array, slot};
use super::groups::Groups;
use super::instruction::{Decoded, Repeat};
use super::sampling::Sampled;
use crate::Mode;
use crate::address::GuestAddr;
use crate::cost::{Cost, Overhead};
use crate::ids::CounterId;

/// The counters of one translation of a block.
pub struct Counters {
    pub executions: CounterId,
    pub sampled: Option<Sampled>,
    /// Of active lanes or string elements, for the instructions in which they vary.
    repeats: Vec<(usize, CounterId)>,
    /// Present if the accesses have code to trace them.
    pub groups: Option<Groups>,
}

/// The blocks that have run since a superblock's root, and have yet to be counted.
#[derive(Clone, Copy, Default)]
pub struct Path {
    /// It stands for them all.
    counter: Option<CounterId>,
    /// Their instructions and FLOPs.
    work: u32,
    has_flops: bool,
}

impl Overhead {
    /// Of a block that is counted, and that knows nothing of where it leads.
    pub(super) fn of_exit(block: &Block) -> Self {
        Self {
            increments: 1,
            look_ups: block.branches_indirectly().into(),
            ..Self::default()
        }
    }
}

impl Builder<'_> {
    pub fn counters(&mut self, source: &Source, traced: bool) -> Counters {
        let block = &source.block;
        let groups = traced.then(|| Groups::of(block, source.fast_paths));
        let overhead = Overhead {
            increments: (!block.is_tight_loop()).into(),
            // For the jump that joins it to the next.
            fetch_cycles: (!block.is_tight_loop()).into(),
            checks: match source.volatile && !block.is_tight_loop() {
                true => block.aligned_parts().count() as i64,
                false => 0,
            },
            probes: groups.as_ref().map_or(0, Groups::probes) as i64,
            ..Overhead::of_exit(block)
        };
        let cost = Cost {
            overhead,
            ..block.cost_from(0)
        };
        let (work, has_flops) = (work(&cost), block.has_flops());
        let executions = (self.catalog).add_counter(source.id, self.mode, None, cost);
        // Other code that is worth a sample gets a superblock.
        let stays = self.mode == Mode::Trace || source.volatile || !source.fast_paths;
        let sampled = (has_flops || block.must_be_sampled() && (stays || block.is_tight_loop()))
            .then(|| Sampled {
                counter: self.catalog.with_second_counter(executions),
                work,
                has_flops,
            });
        Counters {
            executions,
            sampled,
            repeats: self.repeats(source),
            groups,
        }
    }

    /// For a block that a path goes on from. Only a signal or a poll adds to its counter.
    pub fn counters_on_path(
        &mut self,
        before: Path,
        source: &Source,
        is_guarded: bool,
    ) -> (Path, Counters) {
        let overhead = Overhead {
            guards: is_guarded.into(),
            ..Overhead::default()
        };
        let (path, executions) = self.extend(before, source, overhead);
        let counters = Counters {
            executions,
            sampled: None,
            repeats: self.repeats(source),
            groups: None,
        };
        (path, counters)
    }

    /// For a block that ends a path wherever it leads.
    pub fn counters_of_exit(&mut self, before: Path, source: &Source) -> Counters {
        let sampled = self.exit_counter(before, source, Overhead::of_exit(&source.block));
        Counters {
            executions: sampled.counter,
            sampled: Some(sampled),
            repeats: self.repeats(source),
            groups: None,
        }
    }

    /// Counts the path that ends with `source`, in place of the present run's counter.
    pub fn exit_counter(&mut self, before: Path, source: &Source, overhead: Overhead) -> Sampled {
        let (path, counter) = self.extend(before, source, overhead);
        self.e.state.run = self.e.state.run.map(|run| Run { counter, ..run });
        Sampled {
            counter: self.catalog.with_second_counter(counter),
            work: path.work,
            has_flops: path.has_flops,
        }
    }

    fn extend(&mut self, before: Path, source: &Source, overhead: Overhead) -> (Path, CounterId) {
        let block = &source.block;
        let cost = Cost {
            overhead,
            ..block.cost_from(0)
        };
        let step = Step {
            before: before.counter,
            leaves: match block.end {
                End::Call(_) | End::IndirectCall => Transfer::Call,
                End::Return => Transfer::Return,
                _ => Transfer::Jump,
            },
        };
        let work = before.work + work(&cost);
        let counter = self.catalog.add_path_counter(source.id, step, cost);
        let path = Path {
            counter: Some(counter),
            work,
            has_flops: before.has_flops || block.has_flops(),
        };
        (path, counter)
    }

    fn repeats(&mut self, source: &Source) -> Vec<(usize, CounterId)> {
        let repeat = |(index, decoded): (usize, &Decoded)| {
            let (at, cost) = (Some(index as u16), *decoded.each.as_ref()?.1.clone());
            Some((
                index,
                self.catalog.add_counter(source.id, self.mode, at, cost),
            ))
        };
        let instructions = source.block.instructions.iter();
        instructions.enumerate().filter_map(repeat).collect()
    }

    /// The block has run to its end, and the guest is at `pc`.
    pub fn arrive(&mut self, pc: Pc) {
        let uncounted = self.e.state.run.filter(|run| run.uncounted != 0);
        self.e.state.pc = pc;
        self.e.state.run = uncounted.map(|run| Run {
            done: Run::ALL,
            ..run
        });
    }

    /// The guest is about to run instruction `index`, or has run the whole block.
    pub fn reach(&mut self, source: &Source, index: usize) {
        let next = source.block.instructions.get(index);
        self.e.state.pc = Pc::Guest(next.map_or(source.block.next(), |decoded| {
            GuestAddr(decoded.instruction.ip())
        }));
        if let Some(run) = &mut self.e.state.run {
            run.done = index as u16;
        }
    }

    /// Counts executions where the flags are dead.
    pub fn count(&mut self, counter: CounterId, times: i8) {
        self.e.emit(Instruction::with2(
            Code::Add_rm64_imm8,
            in_array(counter.offset()),
            i32::from(times),
        ));
        self.counted(times);
    }

    /// Counts executions through a free `register`, leaving the flags alone.
    pub fn count_through(&mut self, register: Register, counter: CounterId, times: i8) {
        self.e.load(register, in_array(counter.offset()));
        self.e.offset(register, times.into());
        self.e.store(in_array(counter.offset()), register);
        self.counted(times);
    }

    fn counted(&mut self, times: i8) {
        if let Some(run) = &mut self.e.state.run {
            run.uncounted -= times;
        }
    }

    /// Emits the guest's instruction `index`, which must not transfer control.
    pub fn instruction(&mut self, source: &Source, index: usize, counters: &Counters) {
        let traced = counters.groups.is_some();
        let decoded = &source.block.instructions[index];
        let repeat = decoded.each.as_ref().and_then(|(repeat, _)| {
            Some((*repeat, counters.repeats.iter().find(|it| it.0 == index)?.1))
        });
        self.trace(source, index, counters);
        self.restore(decoded.used);
        match repeat {
            Some((Repeat::String, counter)) => return self.string(source, index, counter, traced),
            Some((mask, counter)) => self.count_lanes(source, index, mask, counter),
            None => {}
        }
        self.copy(source, decoded);
        self.e.state.advance = None;
        self.reach(source, index + 1);
    }

    fn copy(&mut self, source: &Source, decoded: &Decoded) {
        let bytes = source.block.bytes_of(decoded);
        if decoded.may_fault() {
            self.e.may_fault();
        }
        if !decoded.instruction.is_ip_rel_memory_operand() {
            return self.e.raw(bytes);
        }
        let address = decoded.instruction.ip_rel_memory_address();
        if source.fast_paths && self.e.reaches(address) {
            let displacement = address.wrapping_sub(self.e.here().0 + bytes.len() as u64) as u32;
            let moved = &mut [0; 15][..bytes.len()];
            moved.copy_from_slice(bytes);
            moved[decoded.displacement_at..][..4].copy_from_slice(&displacement.to_le_bytes());
            return self.e.raw(moved);
        }
        let scratch = self.scratch(&source.block, decoded);
        self.e.set(scratch, address);
        let mut instruction = decoded.instruction;
        instruction.set_memory_base(scratch);
        instruction.set_memory_displacement64(0);
        instruction.set_memory_displ_size(0);
        self.e.may_fault();
        self.e.emit(Ok(instruction));
    }

    /// ```text
    /// kmov    scratch, k1
    /// and     scratch, all lanes
    /// popcnt  scratch, scratch
    /// add     gs:[counter], scratch
    /// ```
    fn count_lanes(&mut self, source: &Source, index: usize, mask: Repeat, counter: CounterId) {
        let scratch = self.scratch(&source.block, &source.block.instructions[index]);
        let lanes = read_mask(&mut self.e, scratch, mask);
        self.e
            .changing_flags(source.block.live_flags[index] != 0, |e| {
                if lanes < 16 {
                    e.emit(Instruction::with2(
                        Code::And_rm64_imm32,
                        scratch,
                        (1 << lanes) - 1,
                    ));
                }
                e.emit(Instruction::with2(Code::Popcnt_r64_rm64, scratch, scratch));
                e.store(slot!(lanes), scratch);
                e.emit(Instruction::with2(
                    Code::Add_rm64_r64,
                    in_array(counter.offset()),
                    scratch,
                ));
                e.state.advance = Some(Advance::Lanes(counter));
            });
    }

    /// Adds RCX to the counter before a `rep` instruction, and takes off what is left after it.
    fn string(&mut self, source: &Source, index: usize, counter: CounterId, traced: bool) {
        let decoded = &source.block.instructions[index];
        let live_after = source
            .block
            .live_flags
            .get(index + 1)
            .is_none_or(|&live| live != 0);
        self.e.store(slot!(lanes), Register::RCX);
        self.e
            .changing_flags(source.block.live_flags[index] != 0, |e| {
                e.emit(Instruction::with2(
                    Code::Add_rm64_r64,
                    in_array(counter.offset()),
                    Register::RCX,
                ));
                e.state.advance = Some(Advance::Elements(counter));
            });
        self.copy(source, decoded);
        self.reach(source, index + 1);
        self.e.changing_flags(live_after, |e| {
            e.emit(Instruction::with2(
                Code::Sub_rm64_r64,
                in_array(counter.offset()),
                Register::RCX,
            ));
            e.state.advance = None;
        });
        if traced {
            self.trace_string(source, index, live_after);
        }
    }
}

fn work(cost: &Cost) -> u32 {
    (cost.instructions + cost.total_flops()) as u32
}

/// Moves a mask to `to`, a bit for each lane. Returns the number of lanes; if that is under 16,
/// there may be stray bits above them.
pub fn read_mask(e: &mut Emitter, to: Register, mask: Repeat) -> u32 {
    let to32 = to.full_register32();
    let (code, to, from, lanes) = match mask {
        Repeat::Mask {
            register,
            lanes: lanes @ ..=16,
        } => (Code::VEX_Kmovw_r32_kr, to32, register, lanes),
        Repeat::Mask {
            register,
            lanes: lanes @ ..=32,
        } => (Code::VEX_Kmovd_r32_kr, to32, register, lanes),
        Repeat::Mask { register, lanes } => (Code::VEX_Kmovq_r64_kr, to, register, lanes),
        Repeat::Signs {
            register,
            lanes,
            lane_bytes,
        } => {
            let code = match (lane_bytes, register.is_ymm()) {
                (8, true) => Code::VEX_Vmovmskpd_r32_ymm,
                (8, false) => Code::VEX_Vmovmskpd_r32_xmm,
                (_, true) => Code::VEX_Vmovmskps_r32_ymm,
                (_, false) => Code::VEX_Vmovmskps_r32_xmm,
            };
            (code, to32, register, lanes)
        }
        Repeat::String => return 0,
    };
    e.emit(Instruction::with2(code, to, from));
    lanes
}
