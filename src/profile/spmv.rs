//! What `rprof spmv` adds to a profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MatrixSummary {
    pub rows: u64,
    pub cols: u64,
    /// After mirroring symmetric storage and summing duplicates. Explicit zeros count.
    pub entries: u64,
    /// The sum of A x, where `x[j] = 1 + j mod 7`. `None` if it is not finite.
    pub checksum: Option<f64>,
    /// Of reading or generating it.
    pub read_seconds: Option<f64>,
}

/// One sparse format. Its figures are for one product, and its region has its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SparseFormat {
    /// `csr`, `coo`, `ell`, `dia`, `hyb`, `bcsr`, `sell` or `split`. A GPU has no `bcsr`, and for
    /// CSR it has `csr_scalar`, `csr_vector`, `csr_balanced` and `cusparse`.
    pub name: String,
    /// Such as `4x4`, for people to read.
    pub parameters: String,
    /// Only `split` has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<RowBlock>,
    pub index_bits: u32,
    /// Padding included.
    pub stored_values: u64,
    pub stored_bytes: u64,
    pub predicted_seconds: Option<f64>,
    /// In the fastest round.
    pub seconds: Option<f64>,
    /// In the median round.
    pub median_seconds: Option<f64>,
    /// How many products its region covers.
    pub products: Option<u64>,
    /// Why it was not built, or has no time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// Rows in a format of their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RowBlock {
    /// From 0.
    pub first_row: u64,
    pub rows: u64,
    /// The format.
    pub name: String,
    pub parameters: String,
}

impl SparseFormat {
    /// Of the prediction, relative to the measurement.
    pub fn error(&self) -> Option<f64> {
        Some(self.predicted_seconds? / self.seconds? - 1.0).filter(|error| error.is_finite())
    }
}
