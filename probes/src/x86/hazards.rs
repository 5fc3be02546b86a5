//! The loops that time a [`Hazard`]. Those that need one line use the red zone below the stack.

use std::sync::atomic::AtomicU64;

use iced_x86::code_asm::*;

use super::parts::Parts;
use super::vector::Emitted;
use crate::Hazard;
use crate::work::{LINE, PAGE};

/// With the neighbour that a prefetcher may fetch along.
#[repr(align(128))]
struct SharedLine(AtomicU64);

static SHARED_LINE: SharedLine = SharedLine(AtomicU64::new(0));

pub fn hazard(parts: &mut Parts, hazard: Hazard) -> Emitted {
    set_up(&mut parts.before, hazard)?;
    for _ in 0..Hazard::REPEATS {
        repeat(&mut parts.body, hazard)?;
    }
    match hazard {
        Hazard::GatheredLane | Hazard::MaskedStore => parts.after.vzeroupper(),
        _ => Ok(()),
    }
}

fn set_up(asm: &mut CodeAssembler, hazard: Hazard) -> Emitted {
    const SUBNORMAL: u64 = 0x000a_aaaa_aaaa_aaab;
    asm.movaps(xmm0, ptr(rdx))?;
    asm.mov(rax, SUBNORMAL)?;
    asm.movq(xmm1, rax)?;
    if hazard.footprint() == 0 {
        asm.lea(rsi, ptr(rsp - 64))?;
        asm.and(rsi, -64)?;
    }
    asm.mov(r8, 0x5851_f42d_4c95_7f2d_u64)?;
    match hazard {
        // A sequence that started alike in each call would be learnt.
        Hazard::Misprediction => {
            asm.rdtsc()?;
            asm.or(rax, 1)
        }
        Hazard::IntegerDivide => asm.mov(ecx, 1009),
        Hazard::ConflictLoad | Hazard::ConflictUpdate | Hazard::PageWalk => {
            asm.xor(eax, eax)?;
            asm.xor(ecx, ecx)
        }
        Hazard::GatheredLane | Hazard::MaskedStore => {
            asm.vpxor(ymm2, ymm2, ymm2)?;
            asm.vpcmpeqd(ymm3, ymm3, ymm3)
        }
        _ if hazard.is_contended() => asm.mov(rsi, SHARED_LINE.0.as_ptr() as u64),
        _ => Ok(()),
    }
}

fn repeat(asm: &mut CodeAssembler, hazard: Hazard) -> Emitted {
    match hazard {
        Hazard::Misprediction => {
            let mut over = asm.create_label();
            asm.imul_2(rax, r8)?;
            asm.test(rax, rax)?;
            asm.js(over)?;
            asm.inc(ecx)?;
            asm.set_label(&mut over)?;
            asm.nops_with_size(8)
        }
        Hazard::Reload | Hazard::ContendedStore => {
            asm.movsd_2(xmm0, ptr(rsi))?;
            asm.movsd_2(ptr(rsi), xmm0)
        }
        Hazard::IntegerReload => {
            asm.mov(rax, ptr(rsi))?;
            asm.add(rax, r8)?;
            asm.mov(ptr(rsi), rax)
        }
        Hazard::Subnormal => {
            asm.movaps(xmm2, xmm1)?;
            asm.mulsd(xmm2, xmm0)
        }
        // The product rounds to what it was.
        Hazard::SubnormalChain => asm.mulsd(xmm1, xmm0),
        Hazard::IntegerDivide => {
            asm.mov(eax, 1_000_003)?;
            asm.xor(edx, edx)?;
            asm.div(rcx)
        }
        Hazard::GatheredLane => {
            asm.vmovaps(ymm4, ymm3)?;
            asm.vpxor(ymm0, ymm0, ymm0)?;
            asm.vgatherqpd_3(ymm0, ptr(rsi + ymm2 * 8), ymm4)
        }
        Hazard::ConflictLoad | Hazard::ConflictUpdate => {
            asm.movsd_2(xmm0, ptr(rsi + rcx))?;
            if hazard == Hazard::ConflictUpdate {
                asm.movsd_2(ptr(rsi + rcx), xmm0)?;
            }
            asm.add(ecx, PAGE as i32)?;
            asm.and(ecx, hazard.footprint() as i32 - 1)
        }
        Hazard::PageWalk => {
            asm.movsd_2(xmm0, ptr(rsi + rcx))?;
            // The extra line spreads the loads over the sets of the caches. A lap starts afresh, or
            // it would meet other lines.
            asm.add(ecx, (PAGE + LINE) as i32)?;
            asm.cmp(ecx, hazard.footprint() as i32)?;
            asm.cmovae(ecx, eax)
        }
        Hazard::MaskedStore => asm.vmaskmovpd(ptr(rsi), ymm3, ymm2),
        Hazard::Atomic | Hazard::ContendedAtomic => asm.lock().add(qword_ptr(rsi), rax),
    }
}
