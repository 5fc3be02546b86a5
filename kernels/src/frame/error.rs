//! Why a kernel did not run, or is not to be believed.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request makes no sense.
    #[error("{0}")]
    Usage(String),
    #[error(
        "{kernel} of size {size} needs {} GB of memory, and {:.1} GB is free. Give a smaller --size",
        gigabytes(*needed), *free as f64 / 1e9
    )]
    TooLarge {
        kernel: &'static str,
        size: usize,
        needed: f64,
        free: u64,
    },
    #[error("cannot {action}")]
    Os {
        action: String,
        source: std::io::Error,
    },
    #[error("{region} gave a wrong result: {fault}. This is a fault in rprof or in the machine")]
    Wrong { region: String, fault: String },
}

fn gigabytes(bytes: f64) -> String {
    match bytes / 1e9 {
        few @ ..1e6 => format!("{few:.1}"),
        many => format!("{many:.1e}"),
    }
}

impl Error {
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = Vec::from_iter(known).join(", ");
        Self::Usage(format!("there is no {kind} {name:?}. Choose from {known}"))
    }
}
