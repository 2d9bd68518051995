//! The proof: five gates that a change must pass, decided by running tests and reading syntax.
//!
//! It reads git trees and writes throwaway checkouts in the temporary folder. The project's code
//! runs only inside the sandbox, unless the configuration vouches for the machine. Only an
//! unmodified commit is built with the network, to download into the build tools' own caches.

mod asserts;
mod audit;
mod bench;
mod dependants;
mod downloads;
mod errand;
mod existing_tests;
mod fixed;
mod gates;
mod hindsight;
mod marker;
mod outcome;
mod planted;
mod process;
mod prover;
mod proxy;
mod rehearsal;
mod reproduction;
mod rig;
mod runner;
mod same_crash;
mod sandbox;
mod scratch;
mod settings;
mod site;
mod soundness;
mod source;
mod toolchain;
mod uncalled;
mod unproven;
mod workshop;

pub use audit::audit;
pub use dependants::{Member, Tested, test_dependants};
pub use errand::{Errand, OnlineSandbox};
use outcome::{Outcome, TestRun};
pub use process::{End, Finished};
pub use prover::{Broken, Prover, Refusal, Trial, unavailable};
pub use rehearsal::{Rehearsal, Rehearsed, sandbox_here};
pub use reproduction::Reproduction;
pub use rig::{Rig, Unavailable};
pub use runner::{BuiltApp, built_apps};
pub use scratch::Scratch;
pub use settings::{Machine, RunnerKind, SandboxSettings, TestSettings};
pub use source::{change::Change, tests::test_methods};
pub use unproven::inspect;
pub use workshop::{Builds, Reserved, Workshop};

fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("built-in patterns are valid")
}
