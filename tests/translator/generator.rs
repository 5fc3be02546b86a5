//! Writes random instruction sequences, in assembly, for `programs/sequences.c`.

use std::fmt::Write;

use fastrand::Rng;

/// By number, in widths of 64, 32, 16 and 8 bits.
const NAMES: [[&str; 4]; 8] = [
    ["rax", "eax", "ax", "al"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rbx", "ebx", "bx", "bl"],
    ["rsp", "esp", "sp", "spl"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
];
const RSP: usize = 4;
/// No instruction here uses these unless it names them.
const LOOP_REGISTERS: [usize; 8] = [5, 8, 9, 10, 12, 13, 14, 15];
const CONDITIONS: [&str; 12] = [
    "o", "no", "c", "nc", "z", "nz", "s", "p", "a", "be", "l", "g",
];

// Offsets in `struct Machine`.
const FLAGS: usize = 128;
const VECTORS: usize = 192;
const MEMORY: usize = VECTORS + 1024;
const STACK_TOP: usize = MEMORY + 8192 + 1024;

fn name(register: usize, width: usize) -> String {
    match NAMES.get(register) {
        Some(names) => names[width].into(),
        None => format!("r{register}{}", ["", "d", "w", "b"][width]),
    }
}

pub fn program(seed: u64, sequences: usize, has_avx512: bool) -> String {
    let mut g = Generator {
        random: Rng::with_seed(seed),
        text: String::new(),
        labels: 0,
        reserved: vec![RSP],
        has_avx512,
    };
    g.line(".intel_syntax noprefix; .text");
    for number in 0..sequences {
        g.line(&format!("sequence{number}: call enter"));
        for _ in 0..30 {
            g.fragment(2);
        }
        g.line("jmp leave");
    }
    g.entry_and_exit();
    g.line(".data; host_stack: .quad 0; .globl sequences; sequences:");
    for number in 0..sequences {
        g.line(&format!(".quad sequence{number}"));
    }
    g.line(".quad 0; .balign 16; flops: .set n, 0; .rept 17; .quad n, 0; .set n, n + 1; .endr");
    g.line(".section .note.GNU-stack, \"\", @progbits");
    g.text
}

struct Generator {
    random: Rng,
    text: String,
    labels: usize,
    /// Registers that must keep their values.
    reserved: Vec<usize>,
    has_avx512: bool,
}

impl Generator {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!(".L{}", self.labels)
    }

    fn free_register(&mut self) -> usize {
        let free: Vec<_> = (0..16)
            .filter(|register| !self.reserved.contains(register))
            .collect();
        self.pick(&free)
    }

    /// Pairs each register with its place in `struct Machine`.
    fn places(&self) -> Vec<(&'static str, String, String)> {
        let place = |offset| format!("[rip + machine + {offset}]");
        let (vector, masks) = if self.has_avx512 {
            ("zmm", 1..8)
        } else {
            ("ymm", 0..0)
        };
        let general = (0..16)
            .filter(|&n| n != RSP)
            .map(|n| ("mov", name(n, 0), place(8 * n)));
        let vectors = (0..16).map(|n| ("vmovups", format!("{vector}{n}"), place(VECTORS + 64 * n)));
        general
            .chain(vectors)
            .chain(masks.map(|n| ("kmovq", format!("k{n}"), place(FLAGS + 8 * n))))
            .collect()
    }

    fn entry_and_exit(&mut self) {
        self.line("enter: pop rax; push rbx; push rbp; push r12; push r13; push r14; push r15");
        self.line(&format!(
            "mov [rip + host_stack], rsp; lea rsp, [rip + machine + {STACK_TOP}]; push rax"
        ));
        for (mov, register, place) in self.places() {
            self.line(&format!("{mov} {register}, {place}"));
        }
        self.line(&format!("push [rip + machine + {FLAGS}]; popf; ret"));
        self.line(&format!(
            "leave: pushf; pop [rip + machine + {FLAGS}]; mov [rip + machine + {}], rsp",
            8 * RSP
        ));
        for (mov, register, place) in self.places() {
            self.line(&format!("{mov} {place}, {register}"));
        }
        self.line("mov rsp, [rip + host_stack]; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; vzeroupper; ret");
    }

    /// An operand with at least 64 bytes behind it. Setting it up leaves the flags alone.
    fn memory(&mut self) -> String {
        let offset = MEMORY + self.random.usize(..4096);
        let (base, index) = (name(self.free_register(), 0), self.free_register());
        match self.random.u8(..5) {
            0 => format!("[rip + machine + {offset}]"),
            1 => format!("[machine + {offset}]"),
            2 => format!("[rsp - {}]", self.random.usize(64..=128)),
            3 => {
                self.line(&format!("lea {base}, [rip + machine]"));
                format!("[{base} + {offset}]")
            }
            _ => {
                self.line(&format!("movzx {}, {}", name(index, 1), name(index, 3)));
                format!("[machine + {offset} + {} * 8]", name(index, 0))
            }
        }
    }

    fn fragment(&mut self, depth: u8) {
        match self.random.u8(..if depth == 0 { 8 } else { 12 }) {
            0..4 => self.integer(),
            4..7 => self.vector(),
            7 => self.special(),
            8..10 => self.branch(depth - 1),
            _ => self.repeat(depth - 1),
        }
    }

    fn some_fragments(&mut self, depth: u8) {
        for _ in 0..self.random.u8(..5) {
            self.fragment(depth);
        }
    }

    fn integer(&mut self) {
        let (width, register, other) = (
            self.random.usize(..4),
            self.free_register(),
            self.free_register(),
        );
        let (to, from) = (name(register, width), name(other, width));
        let (wide, other_wide) = (name(register, 0), name(other, 0));
        let binary = self.pick(&[
            "add", "adc", "sub", "sbb", "and", "or", "xor", "cmp", "test", "mov", "xchg", "xadd",
        ]);
        let shift = self.pick(&["shl", "sar", "rol", "rcr"]);
        let condition = self.pick(&CONDITIONS);
        let line = match self.random.u8(..11) {
            0 | 1 => format!("{binary} {to}, {from}"),
            2 => format!("{binary} {}, {from}", self.memory()),
            3 => format!(
                "{} {to}, {}",
                self.pick(&["adc", "cmp", "mov"]),
                self.memory()
            ),
            4 => format!("{} {to}", self.pick(&["inc", "dec", "neg", "not", "mul"])),
            5 => format!("{shift} {to}, {}", self.pick(&["cl", "0", "1", "7"])),
            6 => format!("cmov{condition} {wide}, {}", self.memory()),
            7 => format!("set{condition} {}", name(register, 3)),
            8 => format!(
                "{} {wide}, {other_wide}",
                self.pick(&["imul", "popcnt", "bt"])
            ),
            9 => format!(
                "{binary} [rip + machine + {MEMORY}], {}",
                self.pick(&["ah", "bh", "ch", "dh"])
            ),
            _ => format!("{binary} fs:local@tpoff, {from}"),
        };
        self.line(&line);
    }

    fn vector(&mut self) {
        let [a, b, c] = [(); 3].map(|()| self.random.u8(..13));
        let memory = self.memory();
        let (line, flops) = match self.random.u8(..if self.has_avx512 { 9 } else { 7 }) {
            0 => (format!("vaddsd xmm{a}, xmm{b}, {memory}"), 1),
            1 => (format!("vmulps ymm{a}, ymm{b}, ymm{c}"), 8),
            2 => (format!("vfmadd231pd ymm{a}, ymm{b}, {memory}"), 8),
            3 => (format!("vucomisd xmm{a}, {memory}"), 0),
            4 => (format!("vmovups {memory}, ymm{a}"), 0),
            5 => (format!("vmaskmovps ymm{a}, ymm{b}, {memory}"), 0),
            6 => {
                let indices = format!("vpsrld ymm13, ymm{b}, 22; vmovaps ymm14, ymm{c}");
                (
                    format!(
                        "{indices}; vgatherdps ymm{a}, [machine + {MEMORY} + ymm13 * 4], ymm14"
                    ),
                    0,
                )
            }
            7 => (
                format!("vmovdqu8 {memory}{{k{}}}, zmm{a}", self.random.u8(2..8)),
                0,
            ),
            _ => {
                let bits = self.random.u16(..);
                let mask = format!("push rax; mov eax, {bits}; kmovw k1, eax; pop rax");
                (
                    format!("{mask}; vsubpd zmm{a}{{k1}}, zmm{b}, {memory}"),
                    (bits as u8).count_ones(),
                )
            }
        };
        self.line(&line);
        if flops > 0 {
            self.line(&format!(
                "vpaddq xmm15, xmm15, [rip + flops + {}]",
                16 * flops
            ));
        }
    }

    fn special(&mut self) {
        let register = name(self.free_register(), 0);
        let line = match self.random.u8(..12) {
            0..4 => self.pick(&["lahf", "sahf", "stc", "cmc", "cqo"]).into(),
            4..7 => format!("pushf; pop {register}"),
            7..9 => format!("push qword ptr {}; pop {register}", self.memory()),
            9..11 => {
                let [from, to] = [(); 2].map(|()| MEMORY + self.random.usize(2048..6000));
                let string = self.pick(&[
                    "rep movsb",
                    "rep stosq",
                    "std; rep movsd; cld",
                    "repne scasb",
                    "repe cmpsw",
                    "lodsq",
                ]);
                format!(
                    "lea rsi, [machine + {from}]; lea rdi, [machine + {to}]; mov ecx, {}; {string}",
                    self.random.u8(..40)
                )
            }
            // `getpid` or `rt_sigaction`, which the runtime looks at. RCX and R11 are undefined after.
            _ => format!(
                "mov eax, {}; mov edi, 0; mov esi, 0; syscall; mov eax, 0; mov ecx, 1; mov r11d, 2",
                self.pick(&[39, 13])
            ),
        };
        self.line(&line);
    }

    fn branch(&mut self, depth: u8) {
        let (inner, after, register) = (self.label(), self.label(), name(self.free_register(), 0));
        let place = format!("qword ptr [rip + machine + {MEMORY}]");
        let (before, last) = match self.random.u8(..9) {
            0..3 => (format!("j{} {after}", self.pick(&CONDITIONS)), ""),
            3 => (format!("jrcxz {inner}; jmp {after}"), ""),
            4 => (
                format!("lea {register}, [rip + {inner}]; jmp {register}; ud2"),
                "",
            ),
            5 => (
                format!("mov {place}, offset {inner}; jmp {place}; .byte 6"),
                "",
            ),
            6 => (format!("call {inner}; jmp {after}"), "ret"),
            7 => (
                format!("push {register}; push offset {inner}; call [rsp]; jmp {after}"),
                "ret 16",
            ),
            _ => (
                format!("lea {register}, [rip + {inner}]; call {register}; jmp {after}"),
                "ret",
            ),
        };
        self.line(&format!("{before}; {inner}:"));
        self.some_fragments(depth);
        self.line(&format!("{last}; {after}:"));
    }

    fn repeat(&mut self, depth: u8) {
        let free: Vec<_> = LOOP_REGISTERS
            .into_iter()
            .filter(|register| !self.reserved.contains(register))
            .collect();
        let (register, head, rounds) = (self.pick(&free), self.label(), self.random.u8(1..20));
        let counter = name(register, 0);
        if self.random.u8(..6) == 0 {
            return self.line(&format!(
                "mov ecx, {rounds}; {head}: adc {counter}, rcx; loop {head}"
            ));
        }
        self.reserved.push(register);
        self.line(&format!("mov {counter}, {rounds}; {head}:"));
        if self.random.bool() {
            self.line(&format!(
                "adc [machine + {MEMORY} + {counter} * 8], {counter}"
            ));
        }
        self.some_fragments(depth);
        let step = if self.random.bool() {
            format!("dec {counter}")
        } else {
            format!("sub {counter}, 1")
        };
        self.line(&format!("{step}; jnz {head}"));
        self.reserved.pop();
    }
}
