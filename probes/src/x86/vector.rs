//! Emits one operation at any width. Scalar and SSE code keeps the legacy encoding, which every
//! x86-64 CPU runs.

use iced_x86::Register;
use iced_x86::code_asm::*;

use crate::kernel::{Isa, Op, Precision};

pub type Emitted = Result<(), IcedError>;

/// The register that holds the other operand of every operation.
pub const CONSTANT: usize = 0;

fn xmm(index: usize) -> AsmRegisterXmm {
    get_xmm(Register::XMM0 + index as u32).expect("there are 32 vector registers")
}

fn ymm(index: usize) -> AsmRegisterYmm {
    get_ymm(Register::YMM0 + index as u32).expect("there are 32 vector registers")
}

fn zmm(index: usize) -> AsmRegisterZmm {
    get_zmm(Register::ZMM0 + index as u32).expect("there are 32 vector registers")
}

/// Evaluates `$body` with `$r` naming the registers of the AVX or AVX-512 width.
macro_rules! wide {
    ($isa:expr, |$r:ident| $body:expr) => {
        if $isa == Isa::Avx512 {
            let $r = zmm;
            $body
        } else {
            let $r = ymm;
            $body
        }
    };
}

/// Whole registers, so that scalar code of either precision finds its constant.
pub fn load_constant(asm: &mut CodeAssembler, isa: Isa, register: usize) -> Emitted {
    load(asm, isa.max(Isa::Sse), register, ptr(rdx))
}

pub fn load(asm: &mut CodeAssembler, isa: Isa, register: usize, from: AsmMemoryOperand) -> Emitted {
    match isa {
        Isa::Scalar => asm.movsd_2(xmm(register), from),
        Isa::Sse => asm.movaps(xmm(register), from),
        _ => wide!(isa, |r| asm.vmovaps(r(register), from)),
    }
}

pub fn store(
    asm: &mut CodeAssembler,
    isa: Isa,
    streaming: bool,
    to: AsmMemoryOperand,
    register: usize,
) -> Emitted {
    match (isa, streaming) {
        (Isa::Scalar, _) => asm.movsd_2(to, xmm(register)),
        (Isa::Sse, false) => asm.movaps(to, xmm(register)),
        (Isa::Sse, true) => asm.movntps(to, xmm(register)),
        (_, false) => wide!(isa, |r| asm.vmovaps(to, r(register))),
        (_, true) => wide!(isa, |r| asm.vmovntps(to, r(register))),
    }
}

/// `register = register * constant + [addend]`, in double precision.
pub fn scale_and_add(
    asm: &mut CodeAssembler,
    isa: Isa,
    register: usize,
    addend: AsmMemoryOperand,
) -> Emitted {
    if isa >= Isa::Avx2 {
        return wide!(isa, |r| asm.vfmadd213pd(r(register), r(CONSTANT), addend));
    }
    operate(asm, isa, Precision::F64, Op::Multiply, register)?;
    match isa {
        Isa::Scalar => asm.addsd(xmm(register), addend),
        Isa::Sse => asm.addpd(xmm(register), addend),
        _ => asm.vaddpd(ymm(register), ymm(register), addend),
    }
}

/// `register = register op constant`. The 16-bit precisions have only an AVX-512 FMA.
pub fn operate(
    asm: &mut CodeAssembler,
    isa: Isa,
    precision: Precision,
    op: Op,
    register: usize,
) -> Emitted {
    macro_rules! legacy {
        ($add:ident, $multiply:ident, $divide:ident, $sqrt:ident, $fma:ident) => {{
            let (value, constant) = (xmm(register), xmm(CONSTANT));
            match op {
                Op::Add => asm.$add(value, constant),
                Op::Multiply => asm.$multiply(value, constant),
                Op::Divide => asm.$divide(value, constant),
                Op::Sqrt => asm.$sqrt(value, value),
                Op::Fma => asm.$fma(value, constant, constant),
            }
        }};
    }
    macro_rules! vex {
        ($add:ident, $multiply:ident, $divide:ident, $sqrt:ident, $fma:ident) => {
            wide!(isa, |r| {
                let (value, constant) = (r(register), r(CONSTANT));
                match op {
                    Op::Add => asm.$add(value, value, constant),
                    Op::Multiply => asm.$multiply(value, value, constant),
                    Op::Divide => asm.$divide(value, value, constant),
                    Op::Sqrt => asm.$sqrt(value, value),
                    Op::Fma => asm.$fma(value, constant, constant),
                }
            })
        };
    }
    match (isa, precision) {
        (_, Precision::F16) => asm.vfmadd231ph(zmm(register), zmm(CONSTANT), zmm(CONSTANT)),
        (_, Precision::Bf16) => asm.vdpbf16ps(zmm(register), zmm(CONSTANT), zmm(CONSTANT)),
        (Isa::Scalar, Precision::F64) => legacy!(addsd, mulsd, divsd, sqrtsd, vfmadd231sd),
        (Isa::Scalar, Precision::F32) => legacy!(addss, mulss, divss, sqrtss, vfmadd231ss),
        (Isa::Sse, Precision::F64) => legacy!(addpd, mulpd, divpd, sqrtpd, vfmadd231pd),
        (Isa::Sse, Precision::F32) => legacy!(addps, mulps, divps, sqrtps, vfmadd231ps),
        (_, Precision::F64) => vex!(vaddpd, vmulpd, vdivpd, vsqrtpd, vfmadd231pd),
        (_, Precision::F32) => vex!(vaddps, vmulps, vdivps, vsqrtps, vfmadd231ps),
    }
}

/// Spares the caller's SSE code the cost of dirty upper halves.
pub fn leave(asm: &mut CodeAssembler, isa: Isa) -> Emitted {
    match isa >= Isa::Avx {
        true => asm.vzeroupper(),
        false => Ok(()),
    }
}
