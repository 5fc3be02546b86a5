//! What an instruction reads, writes and does, for callers that model a loop's speed.

use crate::FlopKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Arithmetic(FlopKind),
    /// A copy, load or store.
    Move,
    Integer,
    /// An integer instruction that can be issued together with a branch after it.
    Fusable,
    IntegerMultiply,
    IntegerDivide,
    IntegerVector,
    /// Logic, blends and compares in vector registers.
    VectorLogic,
    Shuffle,
    /// A conditional move or set.
    Select,
    Atomic,
    Convert,
    Branch,
    Jump,
    /// A call or a return.
    Call,
    SystemCall,
    /// One that repeats itself over a stretch of memory.
    String,
    Prefetch,
    Pause,
}

/// A register, in any of its widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub(crate) u8);

/// Two equal addresses are the same memory while their registers stay the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub registers: [Option<Register>; 2],
    pub scale: u32,
    pub displacement: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: Address,
    pub bytes: u32,
    /// More than 1 for a gather or scatter.
    pub lanes: u32,
    pub loads: bool,
    pub stores: bool,
    pub on_stack: bool,
    /// Under a mask in a vector register, which some cores are slow to store with.
    pub is_masked: bool,
}

/// The register written is `from` plus a constant.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub from: Register,
    pub by: u64,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub address: u64,
    pub class: Class,
    /// Without the registers that only form an address, and without the stack pointer.
    pub reads: Vec<Register>,
    /// A call writes every register that its callee may.
    pub writes: Vec<Register>,
    pub reads_flags: bool,
    pub writes_flags: bool,
    /// What an FMA adds its product to, unless that is in memory.
    pub addend: Option<Register>,
    pub access: Option<Access>,
    pub step: Option<Step>,
    /// Where a call or a jump goes, or where the pointer to that lies.
    pub target: Option<u64>,
}
