//! Which of a row's exceptions, errors and threads is the crash, and what it is called.
//!
//! The records are generic in their text `T` and frames `F`, so that a reader of extracts can ask
//! the same question of borrowed text and of frames that it has not parsed.

use crashlane_schema::{CrashKind, Stack};
use serde::Deserialize;

use super::{filled, frames::Frames, values::flag};

#[derive(Debug, Deserialize)]
pub struct Exception<T = String, F: Default = Frames> {
    #[serde(rename = "type")]
    class: Option<T>,
    #[serde(alias = "exceptionMessage")]
    exception_message: Option<T>,
    #[serde(default)]
    frames: F,
}

/// An `NSError` that the app recorded.
#[derive(Debug, Deserialize)]
pub struct NonFatal<T = String, F: Default = Frames> {
    #[serde(alias = "queue")]
    queue_name: Option<T>,
    subtitle: Option<T>,
    #[serde(default, deserialize_with = "flag")]
    blamed: Option<bool>,
    #[serde(default)]
    frames: F,
}

#[derive(Debug, Deserialize)]
pub struct Thread<T = String, F: Default = Frames> {
    #[serde(default, deserialize_with = "flag")]
    crashed: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    blamed: Option<bool>,
    #[serde(alias = "name")]
    thread_name: Option<T>,
    #[serde(alias = "queue")]
    queue_name: Option<T>,
    #[serde(alias = "signal")]
    signal_name: Option<T>,
    #[serde(alias = "signalCode")]
    signal_code: Option<T>,
    title: Option<T>,
    subtitle: Option<T>,
    #[serde(default)]
    frames: F,
}

/// The columns that say what crashed.
pub struct Outline<'a, T, F: Default> {
    pub on_apple: bool,
    pub error_type: Option<&'a str>,
    pub is_fatal: Option<bool>,
    pub issue_subtitle: Option<&'a str>,
    pub swift_message: Option<&'a str>,
    pub exceptions: &'a [Exception<T, F>],
    pub errors: &'a [NonFatal<T, F>],
    pub threads: &'a [Thread<T, F>],
}

/// One stack of the crash.
pub struct Part<'a, F> {
    pub thread: Option<&'a str>,
    pub exception_type: Option<&'a str>,
    pub message: Option<&'a str>,
    pub frames: &'a F,
}

impl<'a, T: AsRef<str>, F: Default> Outline<'a, T, F> {
    /// Its kind and its stacks, the root cause last. None if the row has no stack.
    pub fn crash(&self) -> Option<(CrashKind, Vec<Part<'a, F>>)> {
        let kind = match (filled(self.error_type), self.is_fatal) {
            (Some("ANR"), _) => CrashKind::Anr,
            (Some("FATAL"), _) | (None, Some(true) | None) => CrashKind::Crash,
            _ => CrashKind::Nonfatal,
        };
        let is_crash = kind == CrashKind::Crash;
        if kind == CrashKind::Anr
            && let Some(thread) = self.telling_thread(kind)
        {
            return Some((kind, vec![thread.part(None, None)]));
        }
        if let Some(root) = self.exceptions.last() {
            let is_oom = is_crash && text(&root.class) == Some("java.lang.OutOfMemoryError");
            let parts = self.exceptions.iter().map(Exception::part).collect();
            return Some((if is_oom { CrashKind::Oom } else { kind }, parts));
        }
        if let Some(error) = self.errors.iter().rev().max_by_key(|it| it.blamed == Some(true)) {
            return Some((kind, vec![error.part(filled(self.issue_subtitle))]));
        }
        let part = self.signalled(self.telling_thread(kind)?);
        Some((if is_crash && !self.on_apple { CrashKind::Native } else { kind }, vec![part]))
    }

    /// The thread that crashed, or in an ANR the one that was blocked.
    fn telling_thread(&self, kind: CrashKind) -> Option<&'a Thread<T, F>> {
        self.threads.iter().rev().max_by_key(|thread| {
            // An uncaught NSException crashes the reporter's own thread, and another is blamed.
            let is_reporter = || thread.name().is_some_and(|name| name.contains("crashlytics"));
            let crashed = thread.crashed == Some(true) && kind != CrashKind::Anr && !is_reporter();
            (crashed, thread.blamed == Some(true), thread.name() == Some("main"))
        })
    }

    /// Names the crash as a Crashlytics download does, so that the two are one bug.
    fn signalled(&self, thread: &'a Thread<T, F>) -> Part<'a, F> {
        let subtitle = text(&thread.subtitle);
        let raised = text(&thread.title).and_then(|title| title.strip_prefix("Fatal Exception: "));
        if raised.is_some() {
            return thread.part(raised, subtitle);
        }
        let (signal, code) = (text(&thread.signal_name), text(&thread.signal_code));
        let said = [signal, code, subtitle, self.issue_subtitle];
        let names = said.into_iter().flatten().filter_map(|text| text.split(' ').next());
        let starting = |start: &str| names.clone().find(|name| name.starts_with(start));
        let name = starting("EXC_").or(starting("SIG")).or(signal);
        thread.part(name, filled(self.swift_message).or(code.filter(|_| code != name)))
    }
}

impl<T: AsRef<str>, F: Default> Exception<T, F> {
    fn part(&self) -> Part<'_, F> {
        let (exception_type, message) = (text(&self.class), text(&self.exception_message));
        Part { thread: None, exception_type, message, frames: &self.frames }
    }
}

impl<T: AsRef<str>, F: Default> NonFatal<T, F> {
    /// The issue's subtitle reads `com.example.sync (7) - Upload failed`.
    fn part<'a>(&'a self, issue_subtitle: Option<&'a str>) -> Part<'a, F> {
        let domain = text(&self.subtitle).and_then(|text| text.strip_prefix("Domain: "));
        let domain = domain.and_then(|text| text.split(" Code:").next()?.lines().next());
        Part {
            thread: text(&self.queue_name),
            exception_type: domain.or_else(|| Some(issue_subtitle?.split_once(" (")?.0)),
            message: issue_subtitle.or(text(&self.subtitle)),
            frames: &self.frames,
        }
    }
}

impl<T: AsRef<str>, F: Default> Thread<T, F> {
    fn name(&self) -> Option<&str> {
        text(&self.thread_name).or(text(&self.queue_name))
    }

    fn part<'a>(&'a self, name: Option<&'a str>, message: Option<&'a str>) -> Part<'a, F> {
        Part { thread: self.name(), exception_type: name, message, frames: &self.frames }
    }
}

impl Part<'_, Frames> {
    pub(super) fn into_stack(self, on_apple: bool) -> Stack {
        let stack = self.frames.stack(on_apple);
        Stack {
            thread: self.thread.map(String::from),
            exception_type: self.exception_type.map(String::from),
            message: stack.message.or(self.message.map(String::from)),
            ..stack
        }
    }
}

/// A column's text, unless it is null or empty.
pub fn text<T: AsRef<str>>(column: &Option<T>) -> Option<&str> {
    filled(column.as_ref().map(T::as_ref))
}
