//! Which CPU this is, and the patterns with which event sets name CPUs.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu {
    pub vendor: String,
    pub family: u8,
    pub model: u8,
    pub stepping: u8,
}

impl Cpu {
    pub fn this_one() -> Self {
        let cpuid = raw_cpuid::CpuId::new();
        let numbers = cpuid.get_feature_info();
        let (family, model, stepping) = numbers.map_or((0, 0, 0), |it| {
            (it.family_id(), it.model_id(), it.stepping_id())
        });
        Self {
            vendor: cpuid
                .get_vendor_info()
                .map(|it| it.to_string())
                .unwrap_or_default(),
            family,
            model,
            stepping,
        }
    }
}

/// As a [`CpuPattern`].
impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            vendor,
            family,
            model,
            stepping,
        } = self;
        write!(f, "{vendor}-{family:X}-{model:02X}-{stepping:X}")
    }
}

/// `VENDOR-FAMILY-MODEL[-STEPPING]`, in hexadecimal. A number may be a range: `00..2F`.
#[derive(Clone, Debug)]
pub struct CpuPattern {
    vendor: String,
    ranges: Vec<RangeInclusive<u8>>,
}

impl CpuPattern {
    /// How far the CPU's model is from these, if it is of their family.
    pub fn distance_to(&self, cpu: &Cpu) -> Option<u8> {
        let [family, models, ..] = &self.ranges[..] else {
            return None;
        };
        let distances = models.clone().map(|model| model.abs_diff(cpu.model));
        distances
            .min()
            .filter(|_| self.vendor == cpu.vendor && family.contains(&cpu.family))
    }

    pub fn matches(&self, cpu: &Cpu) -> bool {
        let mut pairs = self
            .ranges
            .iter()
            .zip([cpu.family, cpu.model, cpu.stepping]);
        self.vendor == cpu.vendor && pairs.all(|(range, number)| range.contains(&number))
    }
}

impl FromStr for CpuPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |text: &str| {
            let (first, last) = text.split_once("..").unwrap_or((text, text));
            Some(u8::from_str_radix(first, 16).ok()?..=u8::from_str_radix(last, 16).ok()?)
        };
        let mut parts = text.trim().split('-');
        let vendor = parts.next().unwrap_or_default().into();
        match parts.map(range).collect::<Option<Vec<_>>>() {
            Some(ranges) if matches!(ranges.len(), 2 | 3) => Ok(Self { vendor, ranges }),
            _ => Err(format!(
                "\"{text}\" names no CPU. This one is {}",
                Cpu::this_one()
            )),
        }
    }
}
