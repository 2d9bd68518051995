//! One occurrence of a crash, from any source. It may still hold personal data.

use crashlane_schema::{CommitId, CrashKind, Frame, InLibrary, Platform, Release, Stack};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Event {
    /// Never empty. The outermost exception first, the root cause last.
    pub stacks: Vec<Stack>,
    pub kind: CrashKind,
    pub platform: Platform,
    pub details: Details,
}

/// What a source may say of an event besides its stacks.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// The application id or bundle identifier.
    pub application: Option<String>,
    pub release: Option<Release>,
    pub issue: Option<String>,
    /// The issue's page at its source.
    pub link: Option<String>,
    /// An event or session id that tells a second copy from a second event. It is only counted.
    pub session: Option<String>,
    /// A user, installation or device id. It is only counted.
    pub user: Option<String>,
    pub time: Option<Timestamp>,
    /// The model, such as `Google Pixel 8` or `iPhone15,2`; never a name that its owner gave it.
    pub device: Option<String>,
    /// Such as `Android 15` or `iOS 18.1`.
    pub system: Option<String>,
    /// The commit in the build's version-control stamp.
    pub revision: Option<CommitId>,
    /// The id of the R8 or ProGuard mapping that the build needs.
    pub mapping_id: Option<String>,
    pub lock_holder: Option<Stack>,
    /// Filled in by symbolication: which mapping or dSYM it lacked, one sentence each.
    pub missing_symbols: Vec<String>,
    /// Filled in where it is the bug of one of the app's libraries.
    pub library: Option<InLibrary>,
    /// These three pass only where the configuration allows them. Oldest first.
    pub custom_keys: Vec<(String, String)>,
    pub logs: Vec<String>,
    pub breadcrumbs: Vec<String>,
}

impl Details {
    /// The commit that the build was made from, by its stamp or a custom key.
    pub fn revision(&self) -> Option<CommitId> {
        let mut keys = self.custom_keys.iter();
        self.revision
            .clone()
            .or_else(|| keys.find_map(|(key, value)| crate::stamp::of_key(key, value)))
    }
}

impl Event {
    /// The root cause's type.
    pub fn exception_type(&self) -> Option<&str> {
        self.stacks.last()?.exception_type.as_deref()
    }

    /// Those of the telling stack.
    pub fn app_frames(&self) -> impl Iterator<Item = &Frame> {
        self.telling_stack().into_iter().flat_map(Stack::app_frames)
    }

    /// The innermost stack that passes through the app's code, or else the innermost with frames.
    pub fn telling_stack(&self) -> Option<&Stack> {
        let in_app = self.stacks.iter().rfind(|stack| stack.app_frames().next().is_some());
        in_app.or_else(|| self.stacks.iter().rfind(|stack| !stack.frames.is_empty()))
    }
}
