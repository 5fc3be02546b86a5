//! SpMV as a reference kernel, on a matrix of 4x4 blocks.

use super::generate::{BLOCKS_IN_A_ROW, block};
use super::{Input, Layout, Matrix, Options, Product};
use crate::{Cost, Error, Instance, Kernel, Parameter, Settings, Setup, Size, Step, host};

const SIDE: usize = 4;
const ROW_LENGTH: usize = SIDE * BLOCKS_IN_A_ROW;

pub struct Spmv;

impl Kernel for Spmv {
    fn name(&self) -> &'static str {
        "spmv"
    }

    fn summary(&self) -> &'static str {
        "y = A x, for a sparse matrix of 4x4 blocks"
    }

    fn size(&self) -> Size {
        Size {
            unit: "rows",
            default: (host().beyond_cache() / (8 * ROW_LENGTH)).next_multiple_of(100_000),
            least: 1,
            power_of_two: false,
        }
    }

    fn parameters(&self) -> Vec<Parameter> {
        let distances = [0, 1 << 10, 4 << 10, 16 << 10, 64 << 10];
        vec![
            Parameter::choice("format", "how A is stored", &["csr", "sell", "bcsr"]),
            Parameter::choice("side", "rows and columns in a block of bcsr", &[4, 3, 2]),
            Parameter::choice("index-bits", "the size of a column index", &[32, 16]),
            Parameter::number(
                "prefetch",
                "bytes to prefetch ahead, or 0",
                &distances,
                0..=1 << 20,
            ),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        vec![
            Step::threads(),
            Step::affinity(),
            Step::huge_pages(),
            Step::simd().set("format", "sell"),
            Step::new("prefetch").set("prefetch", Options::tuned().prefetch),
            Step::new("short-indices").set("index-bits", 16),
            Step::new("register-blocks").set("format", "bcsr"),
        ]
    }

    fn default_variant(&self) -> &'static str {
        crate::LADDER
    }

    /// The matrix as generated and as stored, and the vectors.
    fn memory(&self, size: f64, _: &Settings) -> f64 {
        size * (28.0 * ROW_LENGTH as f64 + 32.0)
    }

    fn effort(&self, size: f64) -> f64 {
        size * 8.0 * ROW_LENGTH as f64
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let (settings, rows) = (&setup.settings, setup.size as u64);
        super::check_size(rows, rows, rows.saturating_mul(ROW_LENGTH as u64), u64::MAX)
            .map_err(|error| Error::Usage(format!("{error}. Give a smaller --size")))?;
        let layout = match (settings.text("format"), settings.number("side")) {
            ("sell", _) => Layout::Sell,
            ("bcsr", 2) => Layout::Bcsr2,
            ("bcsr", 3) => Layout::Bcsr3,
            ("bcsr", _) => Layout::Bcsr4,
            _ => Layout::Csr,
        };
        let options = Options {
            isa: setup.isa,
            compress: settings.number("index-bits") == 16,
            prefetch: settings.number("prefetch"),
            huge_pages: settings.is_on("huge-pages"),
            first_touch: settings.is_on("first-touch"),
        };
        let matrix = block(setup.size, SIDE);
        Ok(Box::new(Prepared {
            product: Product::new(&matrix, layout, options, &setup.team)?,
            x: Input::new(matrix.cols(), &options)?,
            matrix,
            setup,
        }))
    }
}

struct Prepared<'a> {
    matrix: Matrix,
    product: Product,
    x: Input,
    setup: &'a Setup,
}

impl Instance for Prepared<'_> {
    fn cost(&self, _: usize) -> Cost {
        Cost {
            flops: self.product.flops(),
            bytes: self.product.bytes(),
            pattern: "load".into(),
        }
    }

    fn run(&mut self, _: usize) {
        self.product.multiply(&self.x, &self.setup.team, 1);
    }

    fn check(&mut self, _: u64) -> Result<(), String> {
        self.product.check(&self.matrix)
    }
}
