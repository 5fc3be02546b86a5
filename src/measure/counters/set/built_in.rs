//! The files under `events/`, by name.

macro_rules! files {
    ($directory:literal: $($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../../", $directory, "/", $name, ".toml")))),*]
    };
}

pub const SETS: &[(&str, &str)] = files! { "events":
    "amd-zen1",
    "amd-zen2",
    "amd-zen3",
    "amd-zen4",
    "amd-zen5",
    "amd-zen6",
    "intel-alder-lake",
    "intel-broadwell",
    "intel-broadwell-server",
    "intel-clearwater-forest",
    "intel-diamond-rapids",
    "intel-granite-rapids",
    "intel-haswell",
    "intel-ice-lake",
    "intel-ice-lake-server",
    "intel-lunar-lake",
    "intel-meteor-lake",
    "intel-nova-lake",
    "intel-panther-lake",
    "intel-sandy-bridge",
    "intel-sandy-bridge-server",
    "intel-sapphire-rapids",
    "intel-sierra-forest",
    "intel-skylake",
    "intel-skylake-server",
};

/// What a section can `include`.
pub const PARTS: &[(&str, &str)] = files! { "events/parts":
    "amd-common",
    "amd-data-fabric",
    "amd-fp",
    "amd-umc",
    "intel-caches-coyote-cove",
    "intel-caches-crestmont",
    "intel-caches-golden-cove",
    "intel-caches-ice-lake",
    "intel-caches-lion-cove",
    "intel-caches-sandy-bridge",
    "intel-caches-skylake",
    "intel-client-imc",
    "intel-client-imc-data",
    "intel-client-imc-free-running",
    "intel-common",
    "intel-fp",
    "intel-fp-512",
    "intel-fp-half",
    "intel-fp-issued",
    "intel-fp-small",
    "intel-server-imc",
    "intel-server-imc-sub-channels",
};
