//! The crashes whose fixes are being followed. Their silence must mean that they did not happen.

use crashlane_schema::Crash;
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Watch {
    /// As it was when its fix was proposed.
    pub crash: Crash,
    /// None while the fix awaits review. A service is asked for more only after the merge.
    pub merged: Option<Timestamp>,
}
