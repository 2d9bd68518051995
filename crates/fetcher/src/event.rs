//! One occurrence of a crash, from any source. It may still hold personal data.

use crashlane_schema::{CrashKind, Platform, Release, Stack};
use jiff::Timestamp;

pub struct Event {
    /// Never empty. The outermost exception first, the root cause last.
    pub stacks: Vec<Stack>,
    pub kind: CrashKind,
    pub platform: Platform,
    pub details: Details,
}

/// What a source may say of an event besides its stacks.
#[derive(Default)]
pub struct Details {
    /// The application id or bundle identifier.
    pub application: Option<String>,
    pub release: Option<Release>,
    pub issue: Option<String>,
    /// Tells a second copy of an event from a second event. It never leaves this crate.
    pub session: Option<String>,
    pub time: Option<Timestamp>,
}

impl Event {
    /// The root cause's type.
    pub fn exception_type(&self) -> Option<&str> {
        self.stacks.last()?.exception_type.as_deref()
    }

    /// The innermost stack that passes through the app's code, or else the innermost with frames.
    pub fn telling_stack(&self) -> Option<&Stack> {
        let in_app = self.stacks.iter().rfind(|stack| stack.app_frames().next().is_some());
        in_app.or_else(|| self.stacks.iter().rfind(|stack| !stack.frames.is_empty()))
    }
}
