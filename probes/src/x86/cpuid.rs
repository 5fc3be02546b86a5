//! Asks CPUID what the CPU can do, and XCR0 which of that the OS allows.

use raw_cpuid::{CacheType, CpuId, CpuIdReaderNative};

use crate::kernel::{Isa, Precision};
use crate::processor::CpuCache;
use crate::{Error, Processor};

const XCR0_AVX: u64 = 0b110;
const XCR0_AVX512: u64 = 0b1110_0110;
const XCR0_TILES: u64 = 0b11 << 17;

pub fn processor() -> Result<Processor, Error> {
    let cpuid = CpuId::new();
    let basic = cpuid.get_feature_info().ok_or(Error::Architecture)?;
    let extended = cpuid.get_extended_feature_info();
    let has = |test: fn(&raw_cpuid::ExtendedFeatures) -> bool| extended.as_ref().is_some_and(test);
    let xcr0 = match basic.has_oxsave() {
        // SAFETY: OSXSAVE says that XGETBV is enabled, and register 0 always exists.
        true => unsafe { std::arch::x86_64::_xgetbv(0) },
        false => 0,
    };
    let saved = |state: u64| xcr0 & state == state;
    let avx = basic.has_avx() && saved(XCR0_AVX);
    let fma = avx && basic.has_fma();
    let avx2 = fma && has(|e| e.has_avx2());
    let avx512 = avx2 && has(|e| e.has_avx512f()) && saved(XCR0_AVX512);
    let amx = has(|e| e.has_amx_tile()) && saved(XCR0_TILES);
    let amx_fp16 = amx && raw_cpuid::cpuid!(7, 1).eax & (1 << 21) != 0;

    let vendor = cpuid.get_vendor_info();
    let vendor = vendor.as_ref().map_or("", |vendor| vendor.as_str());
    let (family, model) = (basic.family_id(), basic.model_id());
    let brand = cpuid.get_processor_brand_string();
    Ok(Processor {
        name: brand.map(|brand| brand.as_str().trim().to_owned()),
        signature: format!("{vendor} {family}-{model}-{}", basic.stepping_id()),
        is_amd: is_amd(vendor),
        isas: those_present([
            (Isa::Scalar, true),
            (Isa::Sse, true),
            (Isa::Avx, avx && !avx2),
            (Isa::Avx2, avx2),
            (Isa::Avx512, avx512),
        ]),
        fma,
        half_vectors: those_present([
            (Precision::F16, avx512 && has(|e| e.has_avx512_fp16())),
            (Precision::Bf16, avx512 && has(|e| e.has_avx512_bf16())),
        ]),
        tiles: those_present([
            (Precision::F16, amx_fp16),
            (Precision::Bf16, amx && has(|e| e.has_amx_bf16())),
        ]),
        victim_l3: has_victim_l3(vendor, family, model),
        caches: caches(&cpuid),
    })
}

fn those_present<T>(items: impl IntoIterator<Item = (T, bool)>) -> Vec<T> {
    let present = items.into_iter().filter(|item| item.1);
    present.map(|item| item.0).collect()
}

/// By model, since hypervisors make up CPUID's bit for inclusive caches.
fn has_victim_l3(vendor: &str, family: u8, model: u8) -> bool {
    // Skylake to Cooper Lake; Ice Lake; Sapphire, Emerald and Granite Rapids; Sierra and
    // Clearwater Forest. Family 19 starts with Diamond Rapids.
    const XEONS: [u8; 9] = [0x55, 0x6a, 0x6c, 0x8f, 0xcf, 0xad, 0xae, 0xaf, 0xdd];
    match vendor {
        "GenuineIntel" => family == 19 || family == 6 && XEONS.contains(&model),
        _ => is_amd(vendor),
    }
}

fn is_amd(vendor: &str) -> bool {
    matches!(vendor, "AuthenticAMD" | "HygonGenuine")
}

fn caches(cpuid: &CpuId<CpuIdReaderNative>) -> Vec<CpuCache> {
    let leaves = cpuid.get_cache_parameters().into_iter().flatten();
    leaves
        .filter(|leaf| matches!(leaf.cache_type(), CacheType::Data | CacheType::Unified))
        .map(|leaf| {
            let (ways, line) = (leaf.associativity(), leaf.coherency_line_size());
            CpuCache {
                level: leaf.level(),
                bytes: (ways * line * leaf.physical_line_partitions() * leaf.sets()) as u64,
                ways: ways as u32,
                line_bytes: line as u32,
                instance: 0,
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::has_victim_l3;

    #[test]
    fn zen_and_xeons_since_skylake_have_a_victim_l3() {
        assert!(has_victim_l3("AuthenticAMD", 25, 1));
        assert!(has_victim_l3("GenuineIntel", 6, 0x55));
        assert!(!has_victim_l3("GenuineIntel", 6, 0x3f), "Haswell-EP");
        assert!(!has_victim_l3("GenuineIntel", 6, 0x5e), "Skylake client");
    }
}
