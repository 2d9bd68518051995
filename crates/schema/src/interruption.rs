//! Errors that are no fault of the crash in hand. Each is found in an error's chain by its type.

/// A quota or a spending limit is used up, or a credential was refused. Asking again in this run
/// cannot help, so all work that needs the same service is left for a later one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Halt(pub String);

/// A service is down, or is not where the configuration says. It may answer the next request.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(pub String);
