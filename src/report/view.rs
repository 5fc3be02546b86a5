//! Which level's intensity places a row's dot.

/// Which intensity places a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// One dot, at the level that binds, as in the tables
    #[default]
    Bound,
    /// A dot for each level, to be read against that level's roof
    Hierarchical,
    /// One dot, at the L1 intensity, to be read against all roofs
    CacheAware,
}
