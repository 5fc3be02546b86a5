//! The Ginkgo project's times of sparse products (CC BY 4.0), as the input of rprof's model.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rprof_gpu::model::{Hardware, Statistics, Work};
use rprof_gpu::{Format, Kernel};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Data {
    matrix_fields: Vec<String>,
    matrices: Vec<Vec<Value>>,
    pub devices: BTreeMap<String, Device>,
    pub datasets: BTreeMap<String, DataSet>,
    #[serde(skip)]
    pub described: Vec<Matrix>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Device {
    peak_gb_s: f64,
    l2_bytes: f64,
    warp: f64,
}

#[derive(Deserialize)]
pub struct DataSet {
    pub device: String,
    /// For each format, of each matrix.
    pub time_us: BTreeMap<String, Vec<Option<f64>>>,
}

#[derive(Deserialize)]
pub struct Matrix {
    name: String,
    rows: f64,
    cols: f64,
    pub nnz: f64,
    row_q1: f64,
    row_median: f64,
    row_max: f64,
    row_variance: f64,
    /// These are missing where the format did not fit in memory.
    ell_width: Option<f64>,
    sell_slots: Option<f64>,
    hyb_bytes: Option<f64>,
}

impl Data {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = std::fs::read_to_string(path)?;
            let mut data: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            for values in &data.matrices {
                let fields = data.matrix_fields.iter().cloned().zip(values.clone());
                (data.described).push(serde_json::from_value(Value::Object(fields.collect()))?);
            }
            for (name, set) in &data.datasets {
                ensure!(
                    data.devices.contains_key(&set.device),
                    "{name} has no device"
                );
                let is_whole = set
                    .time_us
                    .values()
                    .all(|it| it.len() == data.matrices.len());
                ensure!(is_whole, "{name} lacks a time or null for some matrix");
            }
            Ok(data)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

impl DataSet {
    pub fn seconds(&self, format: &str, matrix: usize) -> Option<f64> {
        let microseconds = self.time_us.get(format)?[matrix];
        microseconds.filter(|&it| it > 0.0).map(|it| 1e-6 * it)
    }

    /// Those that are kernels of Ginkgo's own.
    pub fn formats(&self) -> Vec<&str> {
        let names = self.time_us.keys().map(String::as_str);
        names.filter(|name| format(name).is_some()).collect()
    }
}

impl Device {
    pub fn hardware(self) -> Hardware {
        Hardware {
            cache_bytes: self.l2_bytes,
            gbytes_per_s: self.peak_gb_s,
        }
    }
}

/// A merge path does the work of balanced CSR, at prices of its own.
fn format(name: &str) -> Option<Format> {
    let name = name.replace("csr_merge", "csr_balanced");
    Format::ALL.into_iter().find(|it| it.name() == name)
}

impl Matrix {
    /// In the SuiteSparse collection. Its matrices are often near-copies.
    pub fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn work(&self, name: &str, device: Device) -> Work {
        let (statistics, format) = (self.statistics(), format(name).expect("one of `formats`"));
        let longest = statistics.longest_row;
        // As Ginkgo chooses them.
        let group = match format {
            Format::CsrVector => 1 << (longest.clamp(1.0, device.warp.max(1.0)) as u32).ilog2(),
            Format::Ell if longest > 0.01 * self.rows => 32,
            _ => 1,
        };
        Work::new(
            Kernel { format, group },
            &statistics,
            device.hardware(),
            0.0,
        )
    }

    fn statistics(&self) -> Statistics {
        const SLICE_ROWS: f64 = 64.0;
        let longest_row = self.ell_width.unwrap_or(self.row_max);
        let hyb_bytes = self.hyb_bytes.unwrap_or(16.0 * self.nnz);
        // Ginkgo's width is the length a third of the way up the rows.
        let third = self.row_q1 + (self.row_median - self.row_q1) / 3.0;
        let hyb_width = third.min(hyb_bytes / 12.0 / self.rows).floor();
        Statistics {
            rows: self.rows,
            cols: self.cols,
            entries: self.nnz,
            longest_row,
            variance: self.row_variance,
            slice_slots: (self.sell_slots).unwrap_or(self.nnz + SLICE_ROWS * longest_row),
            hyb_width,
            hyb_rest: (hyb_bytes - 12.0 * hyb_width * self.rows) / 16.0,
            diagonals: None,
            gather: None,
        }
    }
}
