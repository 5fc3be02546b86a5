//! Walks the stack of a stopped thread. The translator's runtime does the same from inside.

use std::iter::successors;
use std::sync::Arc;

use nix::unistd::Pid;
use rprof_process::maps::Module;

use crate::{Base, Frame, PythonLayout, Reader, Rule};

const MOST_FRAMES: usize = 256;
const MOST_THREADS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Registers {
    pub rip: u64,
    pub rsp: u64,
    pub rbp: u64,
    pub thread_pointer: u64,
}

impl Reader {
    /// The native frames and then Python's, each innermost first.
    pub fn walk(
        &mut self,
        tid: Pid,
        mut registers: Registers,
        module_at: impl Fn(u64) -> Option<Arc<Module>>,
    ) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(module) = module_at(registers.rip).filter(|_| frames.len() < MOST_FRAMES) {
            let (frame, rule) = self.native_frame(tid, &module, registers.rip);
            frames.push(frame);
            let Some(caller) = self.caller(registers, rule) else {
                break;
            };
            registers = caller;
        }
        let python = self.python();
        let python = python.and_then(|it| self.python_frames(&it, registers.thread_pointer));
        frames.extend(python.unwrap_or_default());
        frames
    }

    fn caller(&self, own: Registers, rule: Rule) -> Option<Registers> {
        let word = |base: u64, offset: i32| self.memory.word(base, offset as u64);
        let (rsp, rbp) = match rule.base {
            Base::End => return None,
            Base::Unknown => (own.rbp.wrapping_add(16), word(own.rbp, 0)?),
            Base::StoredByRbp => (word(own.rbp, rule.offset)?, word(own.rbp, 0)?),
            Base::Rsp | Base::Rbp => {
                let base = if rule.base == Base::Rsp {
                    own.rsp
                } else {
                    own.rbp
                };
                let rsp = base.wrapping_add_signed(rule.offset.into());
                match rule.saved_rbp {
                    0 => (rsp, own.rbp),
                    offset => (rsp, word(rsp, offset)?),
                }
            }
        };
        (rsp > own.rsp).then_some(Registers {
            rip: word(rsp, -8)?.wrapping_sub(1),
            rsp,
            rbp,
            ..own
        })
    }

    fn python_frames(&self, layout: &PythonLayout, thread: u64) -> Option<Vec<Frame>> {
        let pointer = |base, offset| self.memory.word(base, offset).filter(|&it| it != 0);
        let list = |first, next| successors(first, move |&it| pointer(it, next)).take(MOST_THREADS);
        let state = list(pointer(layout.interpreters, 0), layout.next_interpreter)
            .flat_map(|it| list(pointer(it, layout.threads), layout.next_thread))
            .find(|&it| pointer(it, layout.thread_id) == Some(thread))?;
        let frame = pointer(state, layout.frame.0)?;
        let frame = layout.frame.1.map_or(Some(frame), |it| pointer(frame, it));
        let describe = |frame| {
            // Low bits may be a tag.
            let code = pointer(frame, layout.code)? & !7;
            self.python_frame(code, self.memory.word(frame, layout.position)?)
        };
        let frames = list(frame, layout.previous_frame).take(MOST_FRAMES);
        Some(frames.filter_map(describe).collect())
    }
}
