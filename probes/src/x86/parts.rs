//! The pieces of a probe loop's code.

use iced_x86::code_asm::*;

/// A routine runs `before`, then `body` once for each iteration, then `after`.
pub struct Parts {
    pub before: CodeAssembler,
    pub body: CodeAssembler,
    pub after: CodeAssembler,
}
