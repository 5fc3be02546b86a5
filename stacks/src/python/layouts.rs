//! Where each version of CPython keeps its fields, on a 64-bit machine.

use crate::memory::Memory;

/// All but the first are offsets in the interpreter's structures.
#[derive(Clone, Copy, Debug)]
pub struct PythonLayout {
    /// The address of the pointer to the first interpreter.
    pub interpreters: u64,
    pub next_interpreter: u64,
    pub threads: u64,
    pub next_thread: u64,
    pub thread_id: u64,
    /// In a thread's state, and then in what that points to if the frame is not there yet.
    pub frame: (u64, Option<u64>),
    pub previous_frame: u64,
    pub code: u64,
    /// The instruction's address, or where there is no `bytecode` its number in 32 bits.
    pub position: u64,
    pub bytecode: Option<u64>,
    pub filename: u64,
    pub(super) name: u64,
    pub(super) line_table: u64,
    pub(super) first_line: u64,
    /// Of an ASCII string, and of any other.
    pub(super) text_header: [u64; 2],
}

const V3_10: PythonLayout = PythonLayout {
    interpreters: 32,
    next_interpreter: 0,
    threads: 8,
    next_thread: 8,
    thread_id: 176,
    frame: (24, None),
    previous_frame: 24,
    code: 32,
    position: 96,
    bytecode: None,
    filename: 104,
    name: 112,
    line_table: 120,
    first_line: 40,
    text_header: [48, 72],
};

const V3_11: PythonLayout = PythonLayout {
    interpreters: 40,
    threads: 16,
    thread_id: 152,
    frame: (56, Some(8)),
    previous_frame: 48,
    position: 56,
    bytecode: Some(184),
    filename: 112,
    name: 128,
    line_table: 136,
    first_line: 72,
    ..V3_10
};

const V3_12: PythonLayout = PythonLayout {
    threads: 72,
    thread_id: 136,
    frame: (56, Some(0)),
    previous_frame: 8,
    code: 0,
    bytecode: Some(192),
    first_line: 68,
    text_header: [40, 56],
    ..V3_11
};

impl PythonLayout {
    /// `runtime` is the address of `_PyRuntime`. The error says what the interpreter is.
    pub(crate) fn of(memory: &Memory, runtime: u64, minor: u8) -> Result<Self, String> {
        const IS_FREE_THREADED: u64 = 16;
        let layout = match minor {
            10 => Some(V3_10),
            11 => Some(V3_11),
            12 => Some(V3_12),
            13.. if memory.word(runtime, IS_FREE_THREADED) == Some(1) => {
                return Err(format!("the free-threaded build of Python 3.{minor}"));
            }
            13 => Self::listed(memory, runtime, [168, 192, 184, 232, 280]),
            14 => Self::listed(memory, runtime, [192, 216, 208, 256, 320]),
            15 => Self::listed(memory, runtime, [192, 240, 208, 320, 384]),
            _ => None,
        };
        let layout = layout.ok_or_else(|| format!("Python 3.{minor}"))?;
        Ok(Self {
            interpreters: runtime.wrapping_add(layout.interpreters),
            ..layout
        })
    }

    /// From 3.13 the runtime begins with a table of offsets, in which these entries move.
    fn listed(
        memory: &Memory,
        runtime: u64,
        [next_thread, thread_id, frame, previous_frame, filename]: [u64; 5],
    ) -> Option<Self> {
        let entry = |at| memory.word(runtime, at);
        (memory.array(runtime)? == *b"xdebugpy").then_some(Self {
            interpreters: entry(40)?,
            next_interpreter: entry(64)?,
            threads: entry(72)?,
            next_thread: entry(next_thread)?,
            thread_id: entry(thread_id)?,
            frame: (entry(frame)?, None),
            previous_frame: entry(previous_frame)?,
            code: entry(previous_frame + 8)?,
            position: entry(previous_frame + 16)?,
            filename: entry(filename)?,
            name: entry(filename + 16)?,
            line_table: entry(filename + 24)?,
            first_line: entry(filename + 32)?,
            bytecode: Some(entry(filename + 64)?),
            ..V3_12
        })
    }
}
