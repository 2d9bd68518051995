//! What the Fetcher knows of a crash. Every text here has had personal data removed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AppName, Census, CommitId, CrashId, Impact, InLibrary};

/// The one exception whose top frame is chance, so that its cycle stands for it.
pub const STACK_OVERFLOW: &str = "java.lang.StackOverflowError";

/// The crashes of every app in one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrashBatch {
    pub apps: Vec<AppCrashes>,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppCrashes {
    pub app: AppName,
    pub crashes: Vec<Crash>,
    /// Null unless the app's whole source was read.
    pub census: Option<Census>,
}

impl AppCrashes {
    /// With those that were set aside.
    pub fn all(&self) -> impl Iterator<Item = &Crash> {
        self.crashes.iter().chain(self.census.iter().flat_map(|census| &census.set_aside))
    }

    pub fn find(&self, id: &CrashId) -> Option<&Crash> {
        self.all().find(|crash| crash.id == *id)
    }
}

/// A file, an app or a crash that a stage could not handle. The rest of the run went on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub stage: Stage,
    pub app: Option<AppName>,
    pub crash: Option<CrashId>,
    /// What failed, why, and the way out.
    pub message: String,
}

worded_enum! {
    pub enum Stage {
        Fetch = "fetch",
        Follow = "follow",
        Classify = "classify",
        Repro = "repro",
        Patch = "patch",
        Decide = "decide",
        Pr = "pr",
        Queue = "queue",
    }
}

worded_enum! {
    pub enum Platform {
        Android = "android",
        Ios = "ios",
        Macos = "macos",
        Jvm = "jvm",
        Flutter = "flutter",
        ReactNative = "react-native",
    }
}

worded_enum! {
    pub enum CrashKind {
        Crash = "crash",
        Nonfatal = "nonfatal",
        Anr = "anr",
        Hang = "hang",
        Native = "native",
        Oom = "oom",
    }
}

impl CrashKind {
    /// Whether the app stopped answering, rather than dying of an exception or a signal.
    pub fn is_stall(self) -> bool {
        matches!(self, Self::Anr | Self::Hang)
    }
}

/// One bug, with every event that was grouped under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Crash {
    pub id: CrashId,
    /// The source's own ids for it. A source may split one bug into several issues.
    pub issues: Vec<String>,
    /// A hash of the exception type and app frames that survives line shifts.
    pub fingerprint: String,
    pub platform: Platform,
    pub kind: CrashKind,
    /// The root cause's type.
    pub exception_type: Option<String>,
    /// The root cause's message.
    pub message: Option<String>,
    /// False when the app's frames need a mapping file or dSYM.
    pub symbolicated: bool,
    /// Which mapping file or dSYM is missing, one sentence each.
    pub missing_symbols: Vec<String>,
    /// The topmost app frame of the innermost stack that has one.
    pub first_app_frame: Option<Frame>,
    /// One event's stacks: the outermost exception first, the root cause last.
    pub stacks: Vec<Stack>,
    /// At most eight frames of the root cause, the app's own first.
    pub top_frames: Vec<Frame>,
    /// The thread that holds the lock which a blocked main thread waits for.
    pub lock_holder: Option<Stack>,
    /// A few events that differ, the one that `stacks` came from first.
    pub samples: Vec<Sample>,
    /// The commit that the report says its build was made from.
    pub revision: Option<CommitId>,
    /// The release that `stacks` came from, whose line numbers they hold.
    pub release: Option<Release>,
    pub impact: Impact,
    /// The report that `stacks` came from, relative to its source.
    pub report: Option<String>,
    /// The crash's page at its source.
    pub link: Option<String>,
    /// Present when it is the bug of one of the app's libraries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<InLibrary>,
}

impl Crash {
    /// One event, of which nothing more is known.
    pub fn empty(platform: Platform) -> Self {
        Self {
            id: CrashId::new(""),
            issues: Vec::new(),
            fingerprint: String::new(),
            platform,
            kind: CrashKind::Crash,
            exception_type: None,
            message: None,
            symbolicated: true,
            missing_symbols: Vec::new(),
            first_app_frame: None,
            stacks: Vec::new(),
            top_frames: Vec::new(),
            lock_holder: None,
            samples: Vec::new(),
            revision: None,
            release: None,
            impact: Impact { events: 1, ..Impact::default() },
            report: None,
            link: None,
            library: None,
        }
    }

    /// The innermost stack that passes through the app's code.
    pub fn app_stack(&self) -> Option<&Stack> {
        self.stacks.iter().rfind(|stack| stack.app_frames().next().is_some())
    }

    /// The type of what was thrown on [`Self::app_stack`].
    pub fn app_exception(&self) -> Option<&str> {
        self.app_stack()?.exception_type.as_deref()
    }

    /// Why its frames cannot be read, if they cannot. It quotes crash text: escape it.
    pub fn lack_of_symbols(&self) -> Option<String> {
        (!self.symbolicated).then(|| match self.missing_symbols.as_slice() {
            [] => "The app's frames need this release's mapping file, dSYM or source map.".into(),
            sentences => sentences.join(" "),
        })
    }

    /// The exception type and message to show first. They are the root cause's, unless that only
    /// says where the exception before it came from.
    pub fn headline(&self) -> (Option<&str>, Option<&str>) {
        let is_misleading = self.stacks.last().is_some_and(|root| !root.is_cause());
        match self.stacks.iter().rfind(|stack| is_misleading && stack.is_cause()) {
            Some(cause) => (cause.exception_type.as_deref(), cause.message.as_deref()),
            None => (self.exception_type.as_deref(), self.message.as_deref()),
        }
    }

    /// A one-line name, such as `NullPointerException in Cart.total`. It is crash text: escape it.
    pub fn title(&self) -> String {
        let what = match self.headline().0 {
            Some(name) if last_names(name, 1).starts_with(char::is_uppercase) => {
                last_names(name, 1)
            }
            // The end of an error domain such as `com.example.sync` says nothing alone.
            Some(name) => name,
            None => self.kind.as_str(),
        };
        let top = self.stacks.last().and_then(|stack| stack.frames.first());
        let is_written = |frame: &&Frame| !frame.is_swift_support();
        let written = self.app_stack().and_then(|stack| stack.app_frames().find(is_written));
        match self
            .first_app_frame
            .as_ref()
            .filter(is_written)
            .or(written)
            .or(top)
            .and_then(|frame| frame.symbol.as_deref())
        {
            Some(symbol) if symbol.contains([' ', '(']) => format!("{what} in {symbol}"),
            Some(symbol) => format!("{what} in {}", last_names(symbol, 2)),
            None => what.to_owned(),
        }
    }
}

fn last_names(qualified: &str, count: usize) -> &str {
    let dot = qualified.rmatch_indices('.').nth(count - 1);
    dot.map_or(qualified, |(at, _)| &qualified[at + 1..])
}

/// One exception, or one thread, with its frames.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    pub thread: Option<String>,
    pub exception_type: Option<String>,
    pub message: Option<String>,
    /// Innermost first. Recursion is folded: each cycle's frames stand once.
    pub frames: Vec<Frame>,
    pub cycles: Vec<Cycle>,
}

impl Stack {
    /// False for what Binder and coroutines attach to say where an exception came from.
    pub fn is_cause(&self) -> bool {
        let signs = ["Remote stack trace", "DiagnosticCoroutineContextException"];
        let mut texts = self.exception_type.iter().chain(&self.message);
        !texts.any(|text| signs.iter().any(|sign| text.contains(sign)))
    }

    pub fn app_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().filter(|frame| frame.in_app)
    }

    /// Without the frames of a crash reporter's signal handler, which is linked into the app.
    pub fn interrupted_frames(&self) -> &[Frame] {
        let is_trampoline =
            |frame: &Frame| frame.symbol.as_deref().is_some_and(|name| name.ends_with("sigtramp"));
        &self.frames[self.frames.iter().position(is_trampoline).map_or(0, |at| at + 1)..]
    }

    /// The frames of the cycle that fills most of the stack; none without recursion.
    pub fn main_cycle(&self) -> &[Frame] {
        let cycle = self.cycles.iter().max_by_key(|cycle| cycle.len.saturating_mul(cycle.times));
        cycle.and_then(|cycle| self.frames.get(cycle.start..)?.get(..cycle.len)).unwrap_or_default()
    }
}

/// The `len` frames from index `start` stood `times` times in a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cycle {
    pub start: usize,
    pub len: usize,
    pub times: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// As printed, without a module or loader prefix: `com.example.Cart$1.run`.
    pub symbol: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The binary that holds a native frame.
    pub library: Option<String>,
    /// That binary's UUID or build id, in lower-case hex without dashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library_id: Option<String>,
    /// The instruction's distance from that binary's load address, or from its Android method's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    pub in_app: bool,
}

/// Generic types and protocols of Swift's standard library, which are compiled into their users.
const SWIFT_GENERICS: &str = "Array ArraySlice ContiguousArray Dictionary Set Optional Result Range \
    ClosedRange Slice String Substring StringProtocol Sequence Collection MutableCollection \
    BidirectionalCollection RandomAccessCollection RangeReplaceableCollection IndexingIterator \
    BinaryInteger FixedWidthInteger UnsafeBufferPointer UnsafeMutableBufferPointer Swift";

impl Frame {
    /// A trap, thunk or piece of the standard library that Swift put in the app's binary.
    pub fn is_swift_support(&self) -> bool {
        let symbol = self.symbol.as_deref().unwrap_or_default();
        let starts = ["Swift runtime", "thunk for ", "protocol witness ", "outlined "];
        let is_generic = |name: &str| {
            let owner = name.trim_start_matches("static ").split(['.', '<']).next();
            name.starts_with('_') || SWIFT_GENERICS.split(' ').any(|known| Some(known) == owner)
        };
        // An app's own extension of such a type has a line.
        let is_library = self.line.is_none_or(|line| line == 0)
            && symbol.split_once("specialized ").is_some_and(|(_, name)| is_generic(name));
        is_library
            || starts.iter().any(|start| symbol.starts_with(start))
            || self.file.as_deref() == Some("<compiler-generated>")
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.symbol.as_ref().or(self.library.as_ref());
        f.write_str(name.map_or("?", String::as_str))?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "({file}:{line})"),
            (Some(file), None) => write!(f, "({file})"),
            (None, _) => Ok(()),
        }
    }
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Release {
    /// The version that users see, such as `2.4.1`.
    pub version: String,
    pub build: Option<String>,
}

/// What sets one event apart from the others of its crash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub message: Option<String>,
    pub release: Option<Release>,
    pub device: Option<String>,
    pub system: Option<String>,
    /// The app's frames, where they differ from the first sample's.
    pub app_frames: Vec<Frame>,
    /// These three are empty unless the configuration allows them.
    pub custom_keys: BTreeMap<String, String>,
    pub logs: Vec<String>,
    pub breadcrumbs: Vec<String>,
}
