//! Which exit status an error gives.

/// An error that chooses its exit status. Any other error gives [`Failure::OWN`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: u8,
    pub message: String,
}

/// The statuses of `env`, `time` and `timeout`.
impl Failure {
    pub const USAGE: u8 = 2;
    pub const OWN: u8 = 125;
    pub const CANNOT_EXECUTE: u8 = 126;
    pub const NOT_FOUND: u8 = 127;

    pub fn usage(message: impl Into<String>) -> Self {
        Self {
            code: Self::USAGE,
            message: message.into(),
        }
    }
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    error
        .downcast_ref::<Failure>()
        .map_or(Failure::OWN, |failure| failure.code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_its_status_under_context() {
        let failure = Failure {
            code: Failure::NOT_FOUND,
            message: "no such program".into(),
        };
        assert_eq!(
            exit_status(&anyhow::Error::new(failure).context("launching")),
            127
        );
        assert_eq!(exit_status(&anyhow::anyhow!("anything else")), 125);
    }
}
