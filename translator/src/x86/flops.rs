//! How many floating-point operations an instruction does, from its mnemonic.

use std::sync::LazyLock;

use iced_x86::{Instruction, Mnemonic};

use crate::cost::{FlopKind, Operation, Precision, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flops {
    pub kind: FlopKind,
    pub per_lane: u32,
    /// As many as a mask for the instruction has bits.
    pub lanes: u32,
}

#[derive(Clone, Copy)]
enum Shape {
    Scalar,
    Packed {
        lane_bytes: u32,
    },
    /// `dpps` and `dppd`, whose immediate picks the products.
    Selected {
        elements: u32,
    },
    Tile,
}

#[derive(Clone, Copy)]
struct Rule {
    operation: Operation,
    precision: Precision,
    shape: Shape,
    per_lane: u32,
}

#[derive(Clone, Copy)]
struct Traits {
    rule: Option<Rule>,
    moves_lanes: bool,
}

static TRAITS: LazyLock<Vec<Traits>> = LazyLock::new(|| {
    let traits = |mnemonic| {
        let name = format!("{mnemonic:?}").to_lowercase();
        Traits {
            rule: x87_rule(&name).or_else(|| simd_rule(&name)),
            moves_lanes: moves_lanes(&name),
        }
    };
    Mnemonic::values().map(traits).collect()
});

pub fn flops(instruction: &Instruction) -> Option<Flops> {
    let Rule {
        operation,
        precision,
        shape,
        mut per_lane,
    } = TRAITS[instruction.mnemonic() as usize].rule?;
    let vector_bytes = instruction.op0_register().size() as u32;
    let vector = Width::Bits(vector_bytes as u16 * 8);
    let (width, lanes) = match shape {
        Shape::Scalar => (Width::Scalar, 1),
        Shape::Packed { lane_bytes } => (vector, vector_bytes / lane_bytes),
        Shape::Selected { elements } => {
            let products = (u32::from(instruction.immediate8()) >> 4) & ((1 << elements) - 1);
            per_lane = products.count_ones() + elements - 1;
            (vector, vector_bytes / 16)
        }
        // 16 rows by 16 columns of results.
        Shape::Tile => (Width::Tile, 256),
    };
    Some(Flops {
        kind: FlopKind {
            precision,
            width,
            operation,
        },
        per_lane,
        lanes,
    })
}

/// Whether a mask bit governs one element of the memory operand. A shuffle reads all of it.
pub fn masks_memory(instruction: &Instruction) -> bool {
    !instruction.is_broadcast() && !TRAITS[instruction.mnemonic() as usize].moves_lanes
}

fn moves_lanes(name: &str) -> bool {
    const PARTS: [&str; 17] = [
        "perm",
        "shuf",
        "unpck",
        "align",
        "insert",
        "broadcast",
        "pack",
        "dup",
        "conflict",
        "pmadd",
        "pdp",
        "muldq",
        "muludq",
        "sad",
        "multishift",
        "affine",
        "cvtne2",
    ];
    PARTS.iter().any(|part| name.contains(part))
}

fn x87_rule(name: &str) -> Option<Rule> {
    let operation = match name {
        "fadd" | "faddp" | "fiadd" | "fsub" | "fsubp" | "fsubr" | "fsubrp" | "fisub" | "fisubr" => {
            Operation::Add
        }
        "fmul" | "fmulp" | "fimul" => Operation::Multiply,
        "fdiv" | "fdivp" | "fdivr" | "fdivrp" | "fidiv" | "fidivr" => Operation::Divide,
        "fsqrt" => Operation::Sqrt,
        "fsin" | "fcos" | "fsincos" | "fptan" | "fpatan" | "f2xm1" | "fyl2x" | "fyl2xp1" => {
            Operation::Transcendental
        }
        _ => return None,
    };
    Some(Rule {
        operation,
        precision: Precision::X87,
        shape: Shape::Scalar,
        per_lane: 1,
    })
}

fn simd_rule(name: &str) -> Option<Rule> {
    let name = name.strip_prefix('v').unwrap_or(name);
    product_rule(name).or_else(|| elementwise_rule(name))
}

fn product_rule(name: &str) -> Option<Rule> {
    let pairs = Shape::Packed { lane_bytes: 4 };
    let (precision, shape, per_lane) = match name {
        "dpps" => (Precision::F32, Shape::Selected { elements: 4 }, 0),
        "dppd" => (Precision::F64, Shape::Selected { elements: 2 }, 0),
        "dpbf16ps" => (Precision::Bf16, pairs, 4),
        // A complex product is four multiplies and two adds.
        "fmulcph" | "fcmulcph" => (Precision::F16, pairs, 6),
        "fmulcsh" | "fcmulcsh" => (Precision::F16, Shape::Scalar, 6),
        "fmaddcph" | "fcmaddcph" => (Precision::F16, pairs, 8),
        "fmaddcsh" | "fcmaddcsh" => (Precision::F16, Shape::Scalar, 8),
        // Each result takes 32 multiplies and 32 adds.
        "tdpbf16ps" => (Precision::Bf16, Shape::Tile, 64),
        "tdpfp16ps" | "tcmmimfp16ps" | "tcmmrlfp16ps" => (Precision::F16, Shape::Tile, 64),
        _ => return None,
    };
    Some(Rule {
        operation: Operation::Dot,
        precision,
        shape,
        per_lane,
    })
}

/// Reads names such as `fmadd231pd`: an operation, perhaps digits, then shape and precision.
fn elementwise_rule(name: &str) -> Option<Rule> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let (precision, lane_bytes) = match &suffix[1..] {
        "d" => (Precision::F64, 8),
        "s" => (Precision::F32, 4),
        "h" => (Precision::F16, 2),
        _ => return None,
    };
    let shape = match &suffix[..1] {
        "s" => Shape::Scalar,
        "p" => Shape::Packed { lane_bytes },
        _ => return None,
    };
    let operation = match stem.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "add" | "sub" | "addsub" | "hadd" | "hsub" => Operation::Add,
        "mul" => Operation::Multiply,
        "fmadd" | "fmsub" | "fnmadd" | "fnmsub" | "fmaddsub" | "fmsubadd" => Operation::Fma,
        "div" => Operation::Divide,
        "sqrt" => Operation::Sqrt,
        "min" | "max" | "range" => Operation::MinMax,
        "rcp" | "rsqrt" => Operation::Estimate,
        _ => return None,
    };
    let per_lane = if operation == Operation::Fma { 2 } else { 1 };
    Some(Rule {
        operation,
        precision,
        shape,
        per_lane,
    })
}
