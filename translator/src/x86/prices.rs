//! Times the instructions that counting adds, on this processor.

use std::arch::asm;
use std::sync::Mutex;
use std::time::Instant;

use crate::Overhead;
use crate::lock::lock;

/// With the number of measurements.
static LOWEST: Mutex<Option<(Prices, u32)>> = Mutex::new(None);
const MOST_MEASUREMENTS: u32 = 12;

const ROUNDS: u64 = 2000;
const TRIES: usize = 7;
/// The copies of the timed code in each round.
const COPIES: f64 = 8.0;

/// These two were fitted to the CPU times of two dozen programs.
/// The processor runs about half of a check beside the program's own instructions.
const CHECK_EXPOSED: f64 = 0.55;
/// After a wait, pages are new and the pipeline is cold.
const AFTER_WAIT_CYCLES: f64 = 10_000.0;

/// In seconds, when nothing else holds the processor up.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    increment: f64,
    /// These two are beyond what the branch takes natively.
    guard: f64,
    look_up: f64,
    check: f64,
    cycle: f64,
}

/// Repeats instructions that may use 32 words at `{m}`, and RCX, RDX and R11.
macro_rules! seconds_of {
    ($($line:literal),*) => {{
        let mut memory = [0_u64; 32];
        let mut once = || {
            let began = Instant::now();
            // SAFETY: it touches only `memory`, the stack and the registers listed, and jumps only within itself.
            unsafe {
                asm!(
                    "2:", ".irp n,0,1,2,3,4,5,6,7", $($line,)* ".endr", "dec {rounds}", "jnz 2b", "/* {m} */",
                    m = in(reg) memory.as_mut_ptr(), rounds = inout(reg) ROUNDS => _,
                    out("rcx") _, out("rdx") _, out("r11") _,
                );
            }
            began.elapsed().as_secs_f64()
        };
        (0..TRIES).map(|_| once()).fold(f64::INFINITY, f64::min) / ROUNDS as f64 / COPIES
    }};
}

impl Prices {
    /// The lowest that have been measured.
    pub fn here() -> Self {
        lock(&LOWEST).get_or_insert_with(|| (Self::measure(), 1)).0
    }

    /// Call it now and then. Whatever shares the core may double a price for milliseconds on end.
    pub fn measure_again() {
        if let Some((lowest, times @ ..MOST_MEASUREMENTS)) = &mut *lock(&LOWEST) {
            let (new, sum) = (Self::measure(), |it: &Self| it.increment + it.guard);
            *times += 1;
            if sum(&new) < sum(lowest) {
                *lowest = new;
            }
        }
    }

    /// It takes under a millisecond.
    fn measure() -> Self {
        Self {
            guard: seconds_of!(
                "mov rcx, [{m}]",
                "lea rcx, [rcx + 8]",
                "bswap rcx",
                "lea rcx, [rcx + 8]",
                "mov [{m} + 80], rsp"
            ),
            increment: seconds_of!("add qword ptr [{m} + 8 * \\n], 1", "js 2b"),
            check: seconds_of!(
                "mov r11, 0x100000000",
                "mov rcx, [{m}]",
                "mov r11, 0x100000000",
                "lea rdx, [rcx + r11]",
                "jrcxz 3f",
                "jmp 2b",
                "3:"
            ),
            cycle: seconds_of!("add rcx, rdx", "xor rdx, rcx") / 2.0,
            // Less a call and a return, which are two of those three branches. As in `Emitter::dispatch` and `Layout::entry`.
            look_up: seconds_of!(
                "mov [{m} + 64], r11",
                "mov [{m} + 72], rcx",
                "mov [{m} + 80], rsp",
                "mov [{m} + 88], rbp",
                "mov r11, [{m}]",
                "mov rcx, [{m} + 8]",
                "mov cx, r11w",
                "lea rdx, [rip + 3f]",
                "jmp rdx",
                "3:",
                "mov rcx, [{m} + 16]",
                "lea rcx, [rcx + r11]",
                "jrcxz 4f",
                "ud2",
                "4:",
                "mov rcx, [{m} + 72]",
                "mov r11, [{m} + 64]"
            ) - seconds_of!("call 3f", "jmp 4f", "3:", "ret", "4:") * 2.0 / 3.0,
        }
    }

    pub fn seconds(&self, overhead: Overhead) -> f64 {
        self.increment * overhead.increments as f64
            + self.guard * overhead.guards as f64
            + self.look_up * overhead.look_ups as f64
            + CHECK_EXPOSED * self.check * overhead.checks as f64
            + self.cycle * overhead.fetch_cycles as f64
            + AFTER_WAIT_CYCLES * self.cycle * overhead.waits as f64
    }
}
