//! The contract between stages: payload types, their JSON Schemas and identifiers.
//!
//! This crate does no I/O. A released payload only ever gains optional fields; any other change
//! needs a new schema version.

#[macro_use]
mod words;

mod cascade;
mod census;
mod crash;
mod digest;
mod evidence;
mod findings;
mod follow_up;
mod guidance;
mod hindsight;
mod ids;
mod impact;
mod interruption;
mod library;
mod outline;
mod payload;
mod proof;
mod proposal;
mod review;
mod rollout;
mod shipping;
mod step;
mod triage;
mod version;
mod work;

pub use cascade::*;
pub use census::*;
pub use crash::*;
pub use digest::digest;
pub use evidence::*;
pub use findings::*;
pub use follow_up::*;
pub use guidance::*;
pub use hindsight::*;
pub use ids::*;
pub use impact::*;
pub use interruption::{Halt, Outage};
pub use library::*;
pub use outline::*;
pub use payload::*;
pub use proof::*;
pub use proposal::*;
pub use review::*;
pub use rollout::*;
pub use shipping::*;
pub use step::{Step, StepKind};
pub use triage::*;
pub use version::*;
pub use work::*;
