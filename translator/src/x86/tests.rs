//! The rules for FLOPs and bytes, on encodings that this processor need not be able to run.

use iced_x86::InstructionInfoFactory;

use super::block::{Block, Untranslatable};
use super::instruction::Repeat;
use crate::Precision::{Bf16, F16, F32, F64, X87};
use crate::{Cost, GuestAddr, Precision};

fn decode(hex: &str) -> Result<Block, Untranslatable> {
    let bytes: Vec<_> = hex
        .split(' ')
        .map(|byte| u8::from_str_radix(byte, 16).unwrap())
        .collect();
    Block::decode(
        GuestAddr(0x1000),
        &bytes,
        &mut InstructionInfoFactory::new(),
    )
}

fn cost(hex: &str) -> Cost {
    let block = decode(hex).unwrap();
    assert_eq!(
        (block.len(), block.bytes.len()),
        (1, hex.split(' ').count()),
        "{hex}"
    );
    block.cost_from(0)
}

fn check_flops(cases: &[(&str, &str, Precision, i64)]) {
    for &(name, hex, precision, flops) in cases {
        let found: Vec<_> = cost(hex)
            .flops
            .iter()
            .map(|&(kind, flops)| (kind.precision, flops))
            .collect();
        assert_eq!(found, [(precision, flops)], "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn arithmetic_counts_once_a_lane_and_fma_twice() {
    check_flops(&[
        ("addsd xmm0, xmm1", "f2 0f 58 c1", F64, 1),
        ("subps xmm0, xmm1", "0f 5c c1", F32, 4),
        ("vmulpd ymm0, ymm1, ymm2", "c5 f5 59 c2", F64, 4),
        ("vdivps zmm0, zmm1, zmm2", "62 f1 74 48 5e c2", F32, 16),
        ("vsqrtss xmm0, xmm1, xmm2", "c5 f2 51 c2", F32, 1),
        ("rcpps xmm0, xmm1", "0f 53 c1", F32, 4),
        ("vrsqrt14pd zmm0, zmm1", "62 f2 fd 48 4e c1", F64, 8),
        ("vminpd ymm0, ymm1, ymm2", "c5 f5 5d c2", F64, 4),
        ("maxss xmm0, xmm1", "f3 0f 5f c1", F32, 1),
        ("vfmadd231sd xmm0, xmm1, xmm2", "c4 e2 f1 b9 c2", F64, 2),
        ("vfnmsub132ps zmm0, zmm1, zmm2", "62 f2 75 48 9e c2", F32, 32),
        ("vfmaddsub213pd ymm0, ymm1, ymm2", "c4 e2 f5 a6 c2", F64, 8),
        ("vfmaddpd ymm0, ymm1, ymm2, ymm3", "c4 e3 f5 69 c3 20", F64, 8),
    ]);
}

#[test]
#[rustfmt::skip]
fn horizontal_and_dot_products_count_their_adds_and_multiplies() {
    check_flops(&[
        ("haddpd xmm0, xmm1", "66 0f 7c c1", F64, 2),
        ("vhsubps ymm0, ymm1, ymm2", "c5 f7 7d c2", F32, 8),
        ("addsubps xmm0, xmm1", "f2 0f d0 c1", F32, 4),
        ("dppd xmm0, xmm1, 0x31", "66 0f 3a 41 c1 31", F64, 3),
        ("vdpps ymm0, ymm1, ymm2, 0xf1", "c4 e3 75 40 c2 f1", F32, 14),
    ]);
}

#[test]
#[rustfmt::skip]
fn x87_operations_count_one() {
    check_flops(&[
        ("faddp", "de c1", X87, 1),
        ("fimul dword ptr [rax]", "da 08", X87, 1),
        ("fsqrt", "d9 fa", X87, 1),
        ("fsincos", "d9 fb", X87, 1),
        ("fyl2x", "d9 f1", X87, 1),
    ]);
}

#[test]
#[rustfmt::skip]
fn half_precision_and_tiles_count_by_their_own_lanes() {
    check_flops(&[
        ("vaddph zmm0, zmm1, zmm2", "62 f5 74 48 58 c2", F16, 32),
        ("vsqrtsh xmm0, xmm1, xmm2", "62 f5 76 08 51 c2", F16, 1),
        ("vrcpph ymm0, ymm1", "62 f6 7d 28 4c c1", F16, 16),
        ("vfmadd231ph zmm0, zmm1, zmm2", "62 f6 75 48 b8 c2", F16, 64),
        ("vfmulcph zmm0, zmm1, zmm2", "62 f6 76 48 d6 c2", F16, 16 * 6),
        ("vfcmaddcsh xmm0, xmm1, xmm2", "62 f6 77 08 57 c2", F16, 8),
        ("vdpbf16ps zmm0, zmm1, zmm2", "62 f2 76 48 52 c2", Bf16, 16 * 4),
        ("tdpbf16ps tmm0, tmm1, tmm2", "c4 e2 6a 5c c1", Bf16, 2 * 16 * 16 * 32),
        ("tdpfp16ps tmm0, tmm1, tmm2", "c4 e2 6b 5c c1", F16, 2 * 16 * 16 * 32),
    ]);
}

#[test]
fn compares_conversions_rounding_moves_logic_and_integers_are_no_flops() {
    #[rustfmt::skip]
    let cases = [
        ("cmppd xmm0, xmm1, 1", "66 0f c2 c1 01"),
        ("ucomisd xmm0, xmm1", "66 0f 2e c1"),
        ("vcmpph k1, zmm0, zmm1, 1", "62 f3 7c 48 c2 c9 01"),
        ("cvtsi2sd xmm0, rax", "f2 48 0f 2a c0"),
        ("vcvtne2ps2bf16 zmm0, zmm1, zmm2", "62 f2 77 48 72 c2"),
        ("roundpd xmm0, xmm1, 0", "66 0f 3a 09 c1 00"),
        ("vrndscaleph zmm0, zmm1, 0", "62 f3 7c 48 08 c1 00"),
        ("movsd xmm0, xmm1", "f2 0f 10 c1"),
        ("xorps xmm0, xmm1", "0f 57 c1"),
        ("pminsd xmm0, xmm1", "66 0f 38 39 c1"),
        ("paddd xmm0, xmm1", "66 0f fe c1"),
        ("vpdpbusd zmm0, zmm1, zmm2", "62 f2 75 48 50 c2"),
        ("tdpbssd tmm0, tmm1, tmm2", "c4 e2 6b 5e c1"),
        ("fchs", "d9 e0"),
        ("fcomip st, st(1)", "df f1"),
    ];
    for (name, hex) in cases {
        assert_eq!(cost(hex).flops, [], "{name}");
    }
}

#[test]
fn bytes_are_those_that_an_instruction_moves() {
    #[rustfmt::skip]
    let cases = [
        ("add [rax], ecx", "01 08", 4, 4),
        ("push qword ptr [rax]", "ff 30", 8, 8),
        ("call [rax]", "ff 10", 8, 8),
        ("ret", "c3", 8, 0),
        ("movsq", "48 a5", 8, 8),
        ("fstp tbyte ptr [rax]", "db 38", 0, 10),
        ("vaddpd zmm0, zmm1, [rax]{1to8}", "62 f1 f5 58 58 00", 8, 0),
        ("vaddph zmm0, zmm1, [rax]{1to32}", "62 f5 74 58 58 00", 2, 0),
        ("vcvtps2pd zmm0, [rax]", "62 f1 7c 48 5a 00", 32, 0),
        ("vpermpd zmm0{k1}, zmm1, [rax]", "62 f2 f5 49 16 00", 64, 0),
        ("vmovntpd [rax], ymm0", "c5 fd 2b 00", 0, 32),
        ("tileloadd tmm0, [rax + rcx]", "c4 e2 7b 4b 04 08", 1024, 0),
        ("tilestored [rax + rcx], tmm0", "c4 e2 7a 4b 04 08", 0, 1024),
        ("lea rax, [rcx]", "48 8d 01", 0, 0),
        ("nop dword ptr [rax]", "0f 1f 00", 0, 0),
        ("prefetcht0 [rax]", "0f 18 08", 0, 0),
        ("clflush [rax]", "0f ae 38", 0, 0),
    ];
    for (name, hex, loads, stores) in cases {
        let cost = cost(hex);
        assert_eq!(
            (cost.load_bytes, cost.store_bytes),
            (loads, stores),
            "{name}"
        );
    }
}

#[test]
fn a_masked_instruction_costs_by_the_active_lane() {
    #[rustfmt::skip]
    let cases = [
        ("vfmadd231pd zmm0{k1}, zmm1, [rax]", "62 f2 f5 49 b8 00", 8, 2, 8),
        ("vmulph zmm0{k1}, zmm1, [rax]", "62 f5 74 49 59 00", 32, 1, 2),
        ("vfmaddcph ymm0{k1}, ymm1, [rax]", "62 f6 76 29 56 00", 8, 8, 4),
        ("vdpbf16ps zmm0{k1}, zmm1, [rax]", "62 f2 76 49 52 00", 16, 4, 4),
        ("vaddss xmm0{k1}, xmm1, [rax]", "62 f1 76 09 58 00", 1, 1, 4),
        ("vmovdqu8 [rax]{k1}, zmm0", "62 f1 7f 49 7f 00", 64, 0, 1),
        ("vcompresspd [rax]{k1}, zmm0", "62 f2 fd 49 8a 00", 8, 0, 8),
        ("vmaskmovps ymm0, ymm1, [rax]", "c4 e2 75 2c 00", 8, 0, 4),
        ("vgatherqps xmm0, [rax + xmm1], xmm2", "c4 e2 69 93 04 08", 2, 0, 4),
        ("vgatherdpd zmm0{k1}, [rax + ymm1]", "62 f2 fd 49 92 04 08", 8, 0, 8),
        ("vscatterdps [rax + zmm1]{k1}, zmm0", "62 f2 7d 49 a2 04 08", 16, 0, 4),
    ];
    for (name, hex, lanes, flops, bytes) in cases {
        let block = decode(hex).unwrap();
        let Some((Repeat::Mask { lanes: found, .. } | Repeat::Signs { lanes: found, .. }, each)) =
            &block.instructions[0].each
        else {
            panic!("{name} is not masked")
        };
        assert_eq!(
            (*found, each.total_flops(), each.bytes()),
            (lanes, flops, bytes),
            "{name}"
        );
        assert_eq!(
            (cost(hex).total_flops(), cost(hex).bytes()),
            (0, 0),
            "{name}"
        );
    }
}

#[test]
fn what_cannot_be_translated_is_refused() {
    #[rustfmt::skip]
    let cases = [
        ("mov rax, gs:[rcx]", "65 48 8b 01", Untranslatable::UsesGs),
        ("wrgsbase rax", "f3 48 0f ae d8", Untranslatable::UsesGs),
        ("iretq", "48 cf", Untranslatable::FarTransfer),
        (".byte 6", "06", Untranslatable::Undecodable),
    ];
    for (name, hex, why) in cases {
        assert_eq!(decode(hex).err(), Some(why), "{name}");
    }
}

#[test]
fn whatever_assumes_full_tiles_says_so() {
    let (tileloadd, tdpbf16ps, addsd) = ("c4 e2 7b 4b 04 08", "c4 e2 6a 5c c1", "f2 0f 58 c1");
    assert_eq!(cost(tileloadd).tile_instructions, 1);
    assert_eq!(cost(tdpbf16ps).tile_instructions, 1);
    assert_eq!(cost(addsd).tile_instructions, 0);
}
