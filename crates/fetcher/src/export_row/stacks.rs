//! Which of a row's exceptions, errors and threads is the crash.

use anyhow::{Context, Result, ensure};
use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{MAX_CAUSES, TooLarge, folded};
use serde::Deserialize;

use super::{
    Row, SWIFT_MESSAGE_KEY, filled,
    values::{flag, integer, list},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Exception {
    #[serde(rename = "type")]
    class: Option<String>,
    #[serde(alias = "exceptionMessage")]
    exception_message: Option<String>,
    #[serde(deserialize_with = "list")]
    frames: Vec<RowFrame>,
}

/// An `NSError` that the app recorded.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NonFatal {
    #[serde(alias = "queue")]
    queue_name: Option<String>,
    subtitle: Option<String>,
    #[serde(deserialize_with = "flag")]
    blamed: Option<bool>,
    #[serde(deserialize_with = "list")]
    frames: Vec<RowFrame>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Thread {
    #[serde(deserialize_with = "flag")]
    crashed: Option<bool>,
    #[serde(deserialize_with = "flag")]
    blamed: Option<bool>,
    #[serde(alias = "name")]
    thread_name: Option<String>,
    #[serde(alias = "queue")]
    queue_name: Option<String>,
    #[serde(alias = "signal")]
    signal_name: Option<String>,
    #[serde(alias = "signalCode")]
    signal_code: Option<String>,
    title: Option<String>,
    subtitle: Option<String>,
    #[serde(deserialize_with = "list")]
    frames: Vec<RowFrame>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RowFrame {
    symbol: Option<String>,
    file: Option<String>,
    #[serde(deserialize_with = "integer")]
    line: Option<i128>,
    #[serde(deserialize_with = "integer")]
    address: Option<i128>,
    library: Option<String>,
    owner: Option<String>,
}

pub(super) fn of(row: &Row, platform: Platform) -> Result<(CrashKind, Vec<Stack>)> {
    ensure!(row.exceptions.len() <= MAX_CAUSES, TooLarge::Causes);
    let on_apple = platform != Platform::Android;
    let kind = match (filled(row.error_type.as_deref()), row.is_fatal) {
        (Some("ANR"), _) => CrashKind::Anr,
        (Some("FATAL"), _) | (None, Some(true) | None) => CrashKind::Crash,
        _ => CrashKind::Nonfatal,
    };
    let thread = telling_thread(&row.threads, kind);
    let error = row.errors.iter().find(|error| error.blamed == Some(true)).or(row.errors.first());

    if let Some(thread) = thread.filter(|_| kind == CrashKind::Anr) {
        return Ok((kind, vec![thread.stack(on_apple)]));
    }
    if let Some(root) = row.exceptions.last() {
        let is_oom = root.class.as_deref() == Some("java.lang.OutOfMemoryError");
        let kind = if is_oom && kind == CrashKind::Crash { CrashKind::Oom } else { kind };
        return Ok((kind, row.exceptions.iter().map(|raised| raised.stack(on_apple)).collect()));
    }
    if let Some(error) = error {
        return Ok((kind, vec![error.stack(row)]));
    }
    let thread = thread.context("it has no exceptions, errors or threads")?;
    let kind = if kind == CrashKind::Crash && !on_apple { CrashKind::Native } else { kind };
    Ok((kind, vec![thread.with_cause(thread.stack(on_apple), row)]))
}

/// The thread that crashed, or in an ANR the one that was blocked.
fn telling_thread(threads: &[Thread], kind: CrashKind) -> Option<&Thread> {
    let marks = |thread: &Thread| {
        let (crashed, blamed) = (thread.crashed == Some(true), thread.blamed == Some(true));
        // An uncaught NSException crashes the reporter's own thread, and the blame lies elsewhere.
        let is_reporter = thread.name().is_some_and(|name| name.contains("crashlytics"));
        (crashed && kind != CrashKind::Anr && !is_reporter, blamed, thread.name() == Some("main"))
    };
    threads.iter().rev().max_by_key(|thread| marks(thread))
}

impl Exception {
    fn stack(&self, on_apple: bool) -> Stack {
        Stack {
            exception_type: filled(self.class.clone()),
            message: filled(self.exception_message.clone()),
            ..stack(&self.frames, on_apple)
        }
    }
}

impl NonFatal {
    fn stack(&self, row: &Row) -> Stack {
        // The SDK is linked into the app's binary, and would pass for the app's own code.
        let is_sdk = |frame: &&RowFrame| {
            let mut names = [&frame.symbol, &frame.file].into_iter().flatten();
            names.any(|name| name.contains("FIRCLS") || name.contains("FIRCrashlytics"))
        };
        let frames = &self.frames[self.frames.iter().take_while(is_sdk).count()..];
        // The issue's subtitle reads `com.example.sync (7) - Upload failed`.
        let said = filled(row.issue_subtitle.as_deref());
        let domain = self.subtitle.as_deref().and_then(|text| text.strip_prefix("Domain: "));
        let domain = domain.and_then(|text| text.split(" Code:").next()?.lines().next());
        Stack {
            thread: filled(self.queue_name.clone()),
            exception_type: domain.or_else(|| Some(said?.split_once(" (")?.0)).map(String::from),
            message: said.or(filled(self.subtitle.as_deref())).map(String::from),
            ..stack(frames, true)
        }
    }
}

impl Thread {
    fn name(&self) -> Option<&str> {
        filled(self.thread_name.as_deref()).or(filled(self.queue_name.as_deref()))
    }

    fn stack(&self, on_apple: bool) -> Stack {
        Stack { thread: self.name().map(String::from), ..stack(&self.frames, on_apple) }
    }

    /// Names the crash as a Crashlytics download does, so that the two are one bug.
    fn with_cause(&self, mut stack: Stack, row: &Row) -> Stack {
        let title = self.title.as_deref().unwrap_or_default();
        if let Some(exception) = title.strip_prefix("Fatal Exception: ") {
            stack.exception_type = Some(exception.to_owned());
            stack.message = filled(self.subtitle.clone());
            return stack;
        }
        let said = [&self.signal_name, &self.signal_code, &self.subtitle, &row.issue_subtitle];
        let names = said.into_iter().flatten().filter_map(|text| text.split(' ').next());
        let starting = |start: &str| names.clone().find(|name| name.starts_with(start));
        let name = starting("EXC_").or(starting("SIG")).or(filled(self.signal_name.as_deref()));
        let swift = row.custom_keys.iter().find(|it| it.key.as_deref() == Some(SWIFT_MESSAGE_KEY));
        let code = filled(self.signal_code.clone()).filter(|code| Some(code.as_str()) != name);
        stack.message = filled(swift.and_then(|it| it.value.clone())).or(stack.message).or(code);
        stack.exception_type = name.map(String::from);
        stack
    }
}

fn stack(frames: &[RowFrame], on_apple: bool) -> Stack {
    // An optimised Swift trap gives its reason as the name of a frame that does not exist.
    let top = frames.first().and_then(|frame| frame.symbol.as_deref());
    let reason = top.and_then(|name| name.strip_prefix("Swift runtime failure: "));
    let frames = frames.iter().skip(usize::from(reason.is_some()));
    let frames: Vec<Frame> = frames.map(|frame| frame.frame(on_apple)).collect();
    Stack { message: reason.map(String::from), ..folded(frames) }
}

impl RowFrame {
    fn frame(&self, on_apple: bool) -> Frame {
        let known = |text: &Option<String>| {
            let unknown = [
                "(Missing)",
                "<redacted>",
                "<compiler-generated>",
                "Unknown Source",
                "Native Method",
            ];
            filled(text.clone()).filter(|text| !unknown.contains(&text.as_str()))
        };
        let (symbol, file, library) =
            (known(&self.symbol), known(&self.file), known(&self.library));
        let address = self.address.and_then(|at| u64::try_from(at).ok()).filter(|&at| at > 0);
        let ending = |name: &Option<String>, endings: &[&str]| {
            let ending = name.as_deref().and_then(|name| name.rsplit_once('.'));
            ending.is_some_and(|(_, ending)| endings.contains(&ending))
        };
        // On a Java frame, `library` is the app's package.
        let is_native = !ending(&file, &["java", "kt", "dart", "js"])
            && (on_apple || address.is_some() || ending(&library, &["so"]));
        Frame {
            offset: address.filter(|_| is_native && symbol.is_none()),
            symbol,
            // A native file's folders are the build machine's.
            file: match file.as_deref().and_then(|path| path.rsplit_once('/')) {
                Some((_, name)) if is_native => Some(name.to_owned()),
                _ => file,
            },
            line: self.line.and_then(|line| u32::try_from(line).ok()).filter(|&line| line > 0),
            library: is_native.then(|| library.unwrap_or_else(|| "???".to_owned())),
            in_app: self.owner.as_deref() == Some("DEVELOPER"),
            ..Frame::default()
        }
    }
}
