//! Runs Linux processes from a code cache, counting what they execute and sampling the cache lines
//! that they touch.
//!
//! The translator lives in the calling process and drives its targets with ptrace. Only generated
//! code, a small runtime and their data are mapped into a target, which carries on natively if the
//! caller dies. Start with [`Tracer`].
#![cfg(target_arch = "x86_64")]
//!
//! This crate is internal to rprof: its API may change in any release.

mod address;
mod config;
mod cost;
mod count;
mod effect;
mod fault_stubs;
mod history;
mod ids;
mod layout;
mod lock;
mod mode;
mod space;
mod trace;
mod tracer;
mod uninstall;
mod x86;

pub use address::GuestAddr;
pub use config::{Config, Hook};
pub use cost::{Cost, FlopKind, Operation, Overhead, Precision, Width};
pub use count::{Count, Instruction, Outline};
pub use effect::{Access, Address, Class, Effect, Register, Step};
pub use history::{History, ProgramHistory};
pub use ids::{BlockId, SpaceId};
pub use mode::{Mode, Order};
pub use rprof_process::maps::Module;
pub use rprof_resident::Labels;
pub use space::{Activity, Space, StackSamples, Uncounted};
pub use trace::behaviour::{Behaviour, Rate};
pub use trace::locality::{Locality, Spacing};
pub use trace::sample::LineSample;
pub use trace::site::AccessKind;
pub use trace::{Batch, Burst, Observer, Sample, Sampling, Touch};
pub use tracer::{Event, Tracer};
pub use uninstall::uninstall;
pub use x86::catalog::KnownBlock;
pub use x86::disassemble;
pub use x86::prices::Prices;
