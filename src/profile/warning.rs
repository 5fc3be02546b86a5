use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that limits how far a profile can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    pub kind: String,
    pub message: String,
}

impl Warning {
    /// The kind that says that other work shared the CPUs.
    pub const MACHINE_BUSY: &str = "machine-busy";

    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            message: message.into(),
        }
    }
}
