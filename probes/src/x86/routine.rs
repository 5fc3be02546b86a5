//! Turns a kernel into code that can be called.

use std::io;

use iced_x86::code_asm::*;
use memmap2::{Mmap, MmapMut};

use super::parts::Parts;
use super::{hazards, in_core, memory};
use crate::kernel::{Isa, Kernel, Op, Precision};
use crate::work::{LINE, PAGE};
use crate::{Error, Hazard, Processor};

#[repr(C, align(64))]
struct Constants {
    vector: [u64; 8],
    tile_configuration: [u8; 64],
}

pub struct Routine {
    code: Mmap,
    constants: Constants,
    footprint: u64,
}

impl Routine {
    /// Fails for a kernel that `processor`, which must describe this CPU, cannot run.
    pub fn assemble(kernel: Kernel, processor: &Processor) -> Result<Self, Error> {
        let refuse = |reason: String| Error::Kernel {
            kernel: format!("{kernel:?}"),
            reason,
        };
        if !can_run(kernel, processor) {
            return Err(refuse("this CPU cannot run it".into()));
        }
        if let Kernel::Tiles(_) = kernel {
            request_tiles().map_err(Error::os("get the kernel's permission to use AMX"))?;
        }
        let bytes = encode(kernel).map_err(|error| refuse(error.to_string()))?;
        let executable = || {
            let mut code = MmapMut::map_anon(bytes.len())?;
            code.copy_from_slice(&bytes);
            code.make_exec()
        };
        Ok(Self {
            code: executable().map_err(Error::os("map executable memory for the probes"))?,
            constants: constants(kernel),
            footprint: kernel.footprint(),
        })
    }

    /// A scatter goes on from `position` and updates it; start with 0.
    ///
    /// # Panics
    /// If `buffer` is shorter than the kernel's footprint, or does not start a cache line.
    pub fn run(&self, iterations: u64, buffer: &mut [u8], position: &mut u64) {
        type Entry = unsafe extern "sysv64" fn(u64, *mut u8, *const Constants, u64) -> u64;
        assert!(buffer.len() as u64 >= self.footprint);
        assert!(self.footprint == 0 || (buffer.as_ptr() as u64).is_multiple_of(LINE));
        if iterations == 0 {
            return;
        }
        // SAFETY: `code` is an executable routine with this signature, which uses only registers
        // that the caller saves and instructions that `can_run` found. It stays within the
        // footprint, which the buffer covers, whatever the position, but for its own red zone
        // and a static that nothing else uses.
        *position = unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.code.as_ptr());
            entry(iterations, buffer.as_mut_ptr(), &self.constants, *position)
        };
    }
}

fn can_run(kernel: Kernel, processor: &Processor) -> bool {
    let has = |isa: Isa, ops: &[Op]| {
        processor.isas.contains(&isa) && (processor.fma || !ops.contains(&Op::Fma))
    };
    match kernel {
        Kernel::Arithmetic(k) if matches!(k.precision, Precision::F16 | Precision::Bf16) => {
            processor.half_vectors.contains(&k.precision)
                && (k.isa, k.mix) == (Isa::Avx512, &[Op::Fma])
        }
        Kernel::Arithmetic(k) => has(k.isa, k.mix),
        Kernel::Tiles(precision) => processor.tiles.contains(&precision),
        Kernel::Clock(isa, op) => has(isa, &[op]),
        Kernel::DenseClock => has(Isa::Avx512, &[Op::Fma]),
        Kernel::Hazard(Hazard::GatheredLane | Hazard::MaskedStore) => has(Isa::Avx2, &[]),
        Kernel::Issue | Kernel::Hazard(_) | Kernel::StringCopy { .. } => true,
        Kernel::Stream(k) => {
            // The wrap is exact only if an iteration's advance divides a page.
            has(k.isa, &[])
                && !(k.streaming && k.isa == Isa::Scalar)
                && k.elements.is_power_of_two()
                && (k.ways.is_power_of_two() && k.ways <= 16)
                && (k.stride.is_power_of_two() && (k.isa.bytes()..=PAGE).contains(&k.stride))
                && (k.padding == 0 || k.padding.is_power_of_two())
        }
        Kernel::Scatter { bytes, .. } => bytes.is_power_of_two() && bytes >= LINE,
    }
}

fn parts(kernel: Kernel) -> Result<Parts, IcedError> {
    let mut parts = Parts {
        before: CodeAssembler::new(64)?,
        body: CodeAssembler::new(64)?,
        after: CodeAssembler::new(64)?,
    };
    let operations = kernel.work().operations;
    match kernel {
        Kernel::Arithmetic(kernel) => in_core::arithmetic(&mut parts, kernel),
        Kernel::Tiles(precision) => in_core::tiles(&mut parts, precision),
        Kernel::Clock(isa, op) => in_core::clock(&mut parts, isa, op, operations),
        Kernel::DenseClock => in_core::dense_clock(&mut parts, operations),
        Kernel::Issue => in_core::issue(&mut parts, operations),
        Kernel::Hazard(hazard) => hazards::hazard(&mut parts, hazard),
        Kernel::Stream(kernel) => memory::stream(&mut parts, kernel),
        Kernel::StringCopy { bytes } => {
            memory::string_copy(&mut parts, bytes, kernel.work().load_bytes)
        }
        Kernel::Scatter { bytes, chained } => {
            memory::scatter(&mut parts, bytes, chained, operations)
        }
    }?;
    Ok(parts)
}

fn encode(kernel: Kernel) -> Result<Vec<u8>, IcedError> {
    let mut parts = parts(kernel)?;
    let mut code = parts.before.assemble(0)?;
    let top = code.len().next_multiple_of(LINE as usize);
    let mut padding = CodeAssembler::new(64)?;
    padding.nops_with_size(top - code.len())?;
    code.extend(padding.assemble(0)?);
    code.extend(parts.body.assemble(top as u64)?);

    let mut tail = CodeAssembler::new(64)?;
    tail.dec(rdi)?;
    tail.jnz(top as u64)?;
    code.extend(tail.assemble(code.len() as u64)?);
    parts.after.ret()?;
    code.extend(parts.after.assemble(0)?);
    Ok(code)
}

/// Just under 1 with a full mantissa: dividers have no short cut for it, it is its own square
/// root, and products take hundreds of millions of steps to become denormal.
fn constants(kernel: Kernel) -> Constants {
    let precision = match kernel {
        Kernel::Arithmetic(kernel) => kernel.precision,
        Kernel::Tiles(precision) => precision,
        _ => Precision::F64,
    };
    let lanes = match precision {
        Precision::F64 => 0x3fef_ffff_ffff_ffff,
        Precision::F32 => 0x3f7f_ffff_3f7f_ffff,
        Precision::F16 => 0x3bff_3bff_3bff_3bff,
        Precision::Bf16 => 0x3f7f_3f7f_3f7f_3f7f,
    };
    // Palette 1, with eight tiles of 16 rows of 64 bytes.
    let mut tile_configuration = [0; 64];
    tile_configuration[0] = 1;
    for tile in 0..8 {
        tile_configuration[16 + 2 * tile] = 64;
        tile_configuration[48 + tile] = 16;
    }
    Constants {
        vector: [lanes; 8],
        tile_configuration,
    }
}

/// Linux enables the tile registers only for a process that asks.
fn request_tiles() -> io::Result<()> {
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    // SAFETY: this request takes two integers and touches no memory.
    match unsafe {
        libc::syscall(
            libc::SYS_arch_prctl,
            ARCH_REQ_XCOMP_PERM,
            XFEATURE_XTILEDATA,
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, Mnemonic};

    use super::*;
    use crate::kernel::{Arithmetic, Pattern, Stream};

    /// Few machines can run these, so their code is at least read back.
    #[test]
    fn sixteen_bit_kernels_hold_the_operations_that_they_declare() {
        let vector = |precision| {
            Kernel::Arithmetic(Arithmetic {
                isa: Isa::Avx512,
                precision,
                mix: &[Op::Fma],
                chained: false,
            })
        };
        for (kernel, mnemonic, flops_each) in [
            (vector(Precision::F16), Mnemonic::Vfmadd231ph, 64),
            (vector(Precision::Bf16), Mnemonic::Vdpbf16ps, 64),
            (Kernel::Tiles(Precision::F16), Mnemonic::Tdpfp16ps, 16384),
            (Kernel::Tiles(Precision::Bf16), Mnemonic::Tdpbf16ps, 16384),
        ] {
            let code = encode(kernel).unwrap();
            let instructions = Decoder::new(64, &code, 0).into_iter();
            let count = instructions.filter(|it| it.mnemonic() == mnemonic).count();
            assert_eq!(count as u64 * flops_each, kernel.work().flops, "{kernel:?}");
        }
    }

    #[test]
    fn a_kernel_that_would_fault_is_refused() {
        let sse_only = Processor {
            isas: vec![Isa::Scalar, Isa::Sse],
            ..Processor::default()
        };
        let sse = Stream::new(Pattern::Load, Isa::Sse, PAGE);
        assert!(Routine::assemble(Kernel::Stream(sse), &sse_only).is_ok());
        for kernel in [
            Kernel::Stream(Stream::new(Pattern::Load, Isa::Avx2, PAGE)),
            Kernel::Stream(Stream { stride: 48, ..sse }),
            Kernel::Clock(Isa::Sse, Op::Fma),
            Kernel::Tiles(Precision::Bf16),
        ] {
            assert!(Routine::assemble(kernel, &sse_only).is_err(), "{kernel:?}");
        }
    }
}
