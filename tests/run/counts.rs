//! FLOPs and L1 bytes are exact.

use std::collections::BTreeMap;
use std::fs;

use libtest_mimic::Trial;

use crate::support::{Case, cpu_has, trial};
use rprof::profile::Level;

/// Neither is a multiple of an unrolling factor.
const FEW: u64 = 1003;
const MANY: u64 = 21_010;

/// One trip of a loop: its assembly, its FLOPs as "COUNT PRECISION WIDTH OPERATION", and the bytes
/// that it loads and stores.
type Loop = (&'static str, &'static str, u64, u64);

const X87: &[Loop] = &[
    ("fadd st, st(1)", "1 x87 scalar add", 0, 0),
    ("fsub qword ptr [rdi]", "1 x87 scalar add", 8, 0),
    ("fmul dword ptr [rdi]", "1 x87 scalar multiply", 4, 0),
    ("fiadd word ptr [rdi]", "1 x87 scalar add", 2, 0),
    ("fdiv st, st(1)", "1 x87 scalar divide", 0, 0),
    ("fsqrt", "1 x87 scalar sqrt", 0, 0),
    ("fsin", "1 x87 scalar transcendental", 0, 0),
    (
        "fld tbyte ptr [rdi]; fabs; fchs; fstp tbyte ptr [rdi + 64]",
        "",
        10,
        10,
    ),
];

const SSE: &[Loop] = &[
    ("addsd xmm0, [rdi]", "1 f64 scalar add", 8, 0),
    ("mulss xmm0, [rdi]", "1 f32 scalar multiply", 4, 0),
    (
        "subpd xmm0, [rdi]; movapd [rdi + 64], xmm0",
        "2 f64 128 add",
        16,
        16,
    ),
    (
        "mulps xmm0, xmm1; movntps [rdi + 64], xmm0",
        "4 f32 128 multiply",
        0,
        16,
    ),
    ("divpd xmm0, xmm1", "2 f64 128 divide", 0, 0),
    ("sqrtps xmm0, [rdi]", "4 f32 128 sqrt", 16, 0),
    (
        "maxsd xmm0, xmm1; minsd xmm0, xmm2",
        "2 f64 scalar minmax",
        0,
        0,
    ),
    ("rcpps xmm0, xmm1", "4 f32 128 estimate", 0, 0),
    ("haddpd xmm0, xmm1", "2 f64 128 add", 0, 0),
    ("dpps xmm0, xmm1, 0xff", "7 f32 128 dot", 0, 0),
    (
        "cmpltpd xmm0, [rdi]; cvtsd2ss xmm1, [rdi]; roundpd xmm0, xmm1, 0",
        "",
        24,
        0,
    ),
    (
        "paddd xmm0, [rdi]; xorps xmm0, xmm1; add dword ptr [rdi + 128], 1",
        "",
        20,
        4,
    ),
    (
        "lea rax, [rdi + 8]; prefetcht0 [rdi]; nop dword ptr [rdi]",
        "",
        0,
        0,
    ),
];

const AVX: &[Loop] = &[
    ("vaddsd xmm0, xmm1, [rdi]", "1 f64 scalar add", 8, 0),
    ("vmulps xmm0, xmm1, [rdi]", "4 f32 128 multiply", 16, 0),
    (
        "vaddpd ymm0, ymm1, [rdi]; vmovupd [rdi + 120], ymm0",
        "4 f64 256 add",
        32,
        32,
    ),
    ("vdivps ymm0, ymm1, ymm2", "8 f32 256 divide", 0, 0),
    ("vsqrtpd ymm0, [rdi]", "4 f64 256 sqrt", 32, 0),
    ("vrsqrtps ymm0, ymm1", "8 f32 256 estimate", 0, 0),
    ("vaddsubps ymm0, ymm1, ymm2", "8 f32 256 add", 0, 0),
    (
        "vbroadcastsd ymm0, [rdi]; vextractf128 [rdi + 64], ymm0, 1",
        "",
        8,
        16,
    ),
];

const AVX2: &[Loop] = &[
    ("vpmulld ymm0, ymm1, [rdi]", "", 32, 0),
    (
        "vpxor ymm1, ymm1, ymm1; vpcmpeqd ymm2, ymm2, ymm2; vgatherdpd ymm0, [rdi + xmm1 * 8], ymm2",
        "",
        32,
        0,
    ),
    (
        "vpcmpeqd xmm2, xmm2, xmm2; vmaskmovpd [rdi + 64], ymm2, ymm0",
        "",
        0,
        16,
    ),
];

const FMA: &[Loop] = &[
    ("vfmadd231sd xmm0, xmm1, [rdi]", "2 f64 scalar fma", 8, 0),
    ("vfnmadd213ss xmm0, xmm1, [rdi]", "2 f32 scalar fma", 4, 0),
    ("vfmsub132pd xmm0, xmm1, xmm2", "4 f64 128 fma", 0, 0),
    ("vfmadd231ps xmm0, xmm1, xmm2", "8 f32 128 fma", 0, 0),
    ("vfmadd231pd ymm0, ymm1, [rdi]", "8 f64 256 fma", 32, 0),
    ("vfmaddsub231ps ymm0, ymm1, [rdi]", "16 f32 256 fma", 32, 0),
];

/// `k1` has three lanes set.
const AVX512: &[Loop] = &[
    (
        "vaddpd zmm0, zmm1, [rdi]; vmovapd [rdi + 64], zmm0",
        "8 f64 512 add",
        64,
        64,
    ),
    ("vmulps zmm0, zmm1, zmm2", "16 f32 512 multiply", 0, 0),
    (
        "vfmadd231pd zmm0, zmm1, [rdi]%{1to8%}",
        "16 f64 512 fma",
        8,
        0,
    ),
    ("vfmadd231ps zmm0, zmm1, [rdi]", "32 f32 512 fma", 64, 0),
    ("vrcp14pd zmm0, zmm1", "8 f64 512 estimate", 0, 0),
    (
        "vfmadd231pd zmm0%{k1%}, zmm1, [rdi]",
        "6 f64 512 fma",
        24,
        0,
    ),
    (
        "vaddps ymm0%{k1%}%{z%}, ymm1, ymm2; vmovups [rdi + 64]%{k1%}, zmm0",
        "3 f32 256 add",
        0,
        12,
    ),
    (
        "vpxor xmm1, xmm1, xmm1; kmovw k2, k1; vscatterdpd [rdi + ymm1 * 8]%{k2%}, zmm0",
        "",
        0,
        24,
    ),
];

const BF16: &[Loop] = &[("vdpbf16ps zmm0, zmm1, [rdi]", "64 bf16 512 dot", 64, 0)];

const FP16: &[Loop] = &[
    ("vaddsh xmm0, xmm1, [rdi]", "1 f16 scalar add", 2, 0),
    ("vfmadd231ph zmm0, zmm1, [rdi]", "64 f16 512 fma", 64, 0),
];

/// The CPU's flag, what to do before each loop, and the loops.
const SETS: [(&str, &str, &[Loop]); 8] = [
    ("fpu", "fninit; fld1; fld1", X87),
    ("sse4_1", "", SSE),
    ("avx", "", AVX),
    ("avx2", "", AVX2),
    ("fma", "", FMA),
    ("avx512vl", "mov eax, 0x15; kmovw k1, eax", AVX512),
    ("avx512_bf16", "", BF16),
    ("avx512_fp16", "", FP16),
];

/// As `benches/workloads.c` states them.
const WORKLOADS: [(&str, u64); 5] = [
    ("triad-l1", 8_000_000_000),
    ("triad-dram", 1_200_000_000),
    ("stencil", 3_932_895_360),
    ("spmv", 999_999_500),
    ("matmul", 536_870_912),
];

pub fn trials() -> Vec<Trial> {
    let loops = SETS.map(|(flag, setup, loops)| {
        let name = format!("counts::{flag}_loops_match_their_formulas");
        trial(&name, cpu_has(flag), move |case| {
            check_loops(case, setup, loops)
        })
    });
    let workloads = WORKLOADS.map(|(workload, flops)| {
        let name = format!("counts::workload_{workload}_has_its_stated_flops");
        trial(&name, true, move |case| {
            // These workloads need no BLAS.
            let flags = ["-O3", "-march=native", "-Wl,--defsym=dgemm_=main", "-lm"];
            let program = case.compile("benches/workloads.c", &flags);
            let run = case
                .finish(case.rprof_run(&[], program).arg(workload))
                .whole();
            assert_eq!(run.profile.total.flops.value(), Some(flops));
        })
    });
    loops.into_iter().chain(workloads).collect()
}

fn check_loops(case: &Case, setup: &str, loops: &[Loop]) {
    let line = |(number, (body, ..)): (usize, &Loop)| {
        format!("LOOP(\"{number}\", \"{setup}\", \"{body}\")\n")
    };
    let lines: String = loops.iter().enumerate().map(line).collect();
    fs::write(case.directory.join("loops.inc"), lines).unwrap();
    let (few, many) = (format!("-DFEW={FEW}"), format!("-DMANY={MANY}"));
    let program = case.program(
        "loops.c",
        &[
            "-masm=intel",
            &few,
            &many,
            "-I",
            case.directory.to_str().unwrap(),
        ],
    );

    // These run a block's counting and its tracing translation.
    for option in ["--no-cache-model", "--twice"] {
        let run = case
            .finish(&mut case.rprof_run(&[option], &program))
            .whole();
        for (number, &(body, flops, loaded, stored)) in loops.iter().enumerate() {
            let [few, many] = ["few", "many"].map(|trips| run.region(&format!("{trips} {number}")));
            let mut words = flops.split_whitespace();
            let flops = MANY * words.next().map_or(0, |count| count.parse().unwrap());
            assert_eq!(many.flops.value(), Some(flops), "{body} {option}");
            for found in [
                &many.flops_by_precision,
                &many.flops_by_width,
                &many.flops_by_operation,
            ] {
                let expected = BTreeMap::from_iter(words.next().map(|key| (key.to_owned(), flops)));
                assert_eq!(*found, expected, "{body} {option}");
            }
            for (few, many, each) in [
                (few.load_bytes, many.load_bytes, loaded),
                (few.store_bytes, many.store_bytes, stored),
                (
                    few.traffic(Level::L1).value(),
                    many.traffic(Level::L1).value(),
                    loaded + stored,
                ),
            ] {
                assert_eq!(
                    many.unwrap() - few.unwrap(),
                    (MANY - FEW) * each,
                    "{body} {option}"
                );
                let markers_own = few.unwrap() - FEW * each;
                assert!(markers_own <= 24, "{body} {option}: {markers_own}");
            }
        }
    }
}
