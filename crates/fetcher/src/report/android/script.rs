//! Dart and JavaScript errors as a console prints them: a few lines about the error, then frames.

use std::sync::LazyLock;

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{
    FrameCount, TooLarge, dart, folded, javascript,
    paste::{self, Line},
};
use regex::Regex;

use super::{Candidate, Certainty, Found};
use crate::{regex, report::header};

/// In lines. Flutter explains an error at length before it gives the stack.
const LONGEST_PREAMBLE: usize = 100;

/// An error's type, if its first line names one, and the start of its message.
type Opening<'a> = (Option<&'a str>, &'a str);

/// What differs between the two languages.
struct Dialect {
    platform: Platform,
    frame: fn(&str) -> Option<Frame>,
    /// A line within a stack that gives no frame.
    is_gap: fn(&str) -> bool,
    opening: fn(&str) -> Option<Opening<'_>>,
}

pub(super) fn dart(text: &str) -> Result<Vec<Candidate>, TooLarge> {
    let marks = [".dart", "(dart:", "_kDart", "[ERROR:flutter", " was thrown "];
    if !marks.iter().any(|mark| text.contains(mark)) {
        return Ok(Vec::new());
    }
    let is_gap = |line: &str| {
        ["<asynchronous", "(elided ", "...", "====="].iter().any(|start| line.starts_with(start))
    };
    let dialect =
        Dialect { platform: Platform::Flutter, frame: dart::frame, is_gap, opening: dart_opening };
    read(text, &dialect)
}

pub(super) fn javascript(text: &str) -> Result<Vec<Candidate>, TooLarge> {
    let marks = ["ReactNative", "react-native", "js engine", "bundle:", ".bundle", "@1:"];
    // On iOS the error ends in an Objective-C exception, whose message holds it.
    if !marks.iter().any(|mark| text.contains(mark)) || text.contains("RCTFatal") {
        return Ok(Vec::new());
    }
    let dialect = Dialect {
        platform: Platform::ReactNative,
        frame: javascript::frame,
        is_gap: javascript::is_stack_line,
        opening: javascript_opening,
    };
    let mut errors = read(text, &dialect)?;
    // On Android it ends in a Java one, which says more.
    errors.iter_mut().for_each(|error| error.certainty = error.certainty.min(Certainty::Announced));
    Ok(errors)
}

fn dart_opening(line: &str) -> Option<Opening<'_>> {
    if let Some((_, message)) = line.split_once("Unhandled Exception:") {
        return Some((None, message.trim()));
    }
    if line.ends_with("Unhandled exception:") {
        return Some((None, ""));
    }
    let (name, _) = line.strip_prefix("The following ")?.split_once(" was thrown")?;
    Some((Some(name).filter(|name| !name.starts_with(char::is_lowercase)), ""))
}

fn javascript_opening(line: &str) -> Option<Opening<'_>> {
    let labels = ["ERROR", "Unhandled JS Exception:", "Warning:", "["];
    let error = labels.iter().fold(line, |line, label| line.trim_start_matches(label).trim_start());
    named(error).0.map(|_| (None, error))
}

/// Splits `RangeError (index): …`. Many errors do not start with their type, as `Bad state: …`.
fn named(message: &str) -> (Option<&str>, &str) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(?:[_A-Z][A-Za-z0-9_]*)?(?:Exception|Error|Invariant Violation)(?: ?[:(\[]|$)")
    });
    let Some(name) = NAME.find(message) else { return (None, message) };
    let name = name.as_str().trim_end_matches([':', '(', '[', ' ']);
    (Some(name), message[name.len()..].trim_start_matches([':', ' ']))
}

fn read(text: &str, dialect: &Dialect) -> Result<Vec<Candidate>, TooLarge> {
    let (mut count, mut found) = (FrameCount::default(), Vec::new());
    let left = paste::read_by_writer(text, |error: &mut Error, mut line| {
        // iOS consoles name the framework on every line.
        line.text = line.text.strip_prefix("flutter:").unwrap_or(line.text).trim_start();
        if let Some(frame) = (dialect.frame)(line.text) {
            error.first_frame.get_or_insert(line.number);
            error.frames.push(frame);
            return count.add(1);
        }
        if (dialect.is_gap)(line.text) || (line.text.is_empty() && !error.frames.is_empty()) {
            return Ok(());
        }
        let opening = (dialect.opening)(line.unmarked());
        if opening.is_some() || !error.frames.is_empty() || error.lines > LONGEST_PREAMBLE {
            found.extend(std::mem::take(error).finish(dialect));
        }
        error.read(line, opening);
        Ok(())
    })?;
    found.extend(left.into_iter().filter_map(|error| error.finish(dialect)));
    Ok(found)
}

#[derive(Default)]
struct Error<'a> {
    opening: Option<Line<'a>>,
    name: Option<&'a str>,
    /// The first paragraph after the opening. Without one, the last line above the frames.
    message: Vec<&'a str>,
    is_message_over: bool,
    /// Whether the opening is a sentence that was wrapped.
    is_opening_cut: bool,
    lines: usize,
    build_id: Option<String>,
    first_frame: Option<usize>,
    frames: Vec<Frame>,
}

impl<'a> Error<'a> {
    fn read(&mut self, line: Line<'a>, opening: Option<Opening<'a>>) {
        let text = line.unmarked();
        self.lines += usize::from(self.opening.is_some());
        let is_furniture = text.is_empty()
            || [
                "When the exception",
                "The relevant",
                "This error is",
                "*** ***",
                "Warning: This VM",
                "══",
            ]
            .iter()
            .any(|start| text.starts_with(start));
        if let Some((name, message)) = opening {
            (self.opening, self.name) = (Some(line), name);
            self.message = Vec::from_iter(Some(message).filter(|message| !message.is_empty()));
            self.is_opening_cut = text.starts_with("The following") && !text.ends_with(':');
        } else if let Some(id) = text.strip_prefix("build_id: ") {
            self.build_id = header::word(id.trim_matches('\''), "");
        } else if self.is_opening_cut {
            self.is_opening_cut = !text.ends_with(':') && !is_furniture;
        } else if is_furniture {
            self.is_message_over |= self.opening.is_some() && !self.message.is_empty();
        } else if self.opening.is_none() {
            self.message.clear();
            self.message.extend(named(text).0.map(|_| text));
        } else if !self.is_message_over {
            self.message.push(text);
        }
    }

    fn finish(mut self, dialect: &Dialect) -> Option<Candidate> {
        let opening = self.opening.map(|line| line.number);
        let line = opening.or(self.first_frame)?;
        if self.frames.is_empty() {
            // Nothing says where such a message ends, and other languages open errors alike.
            self.message.truncate(1);
            let marks = ["[ERROR:flutter", "The following ", "js engine: "];
            self.opening.filter(|line| marks.iter().any(|mark| line.text.contains(mark)))?;
        }
        self.frames.iter_mut().for_each(|frame| frame.library_id.clone_from(&self.build_id));
        let whole = self.message.join("\n");
        let (name, message) = named(&whole);
        let is_headed = opening.is_some() || name.is_some();
        let stack = Stack {
            exception_type: self.name.or(name).map(str::to_owned),
            message: Some(message.to_owned()).filter(|message| !message.is_empty()),
            ..folded(self.frames)
        };
        // Flutter goes on after an error that nothing handled. React Native does not.
        let is_dart = dialect.platform == Platform::Flutter;
        let kind = if is_dart { CrashKind::Nonfatal } else { CrashKind::Crash };
        let certainty = match (is_headed, stack.frames.is_empty()) {
            (false, _) => Certainty::Fragment,
            (true, true) => Certainty::Announced,
            (true, false) => Certainty::Stated,
        };
        let found = Found::new(line, vec![stack], kind, dialect.platform);
        // A plugin's error quotes the Java exception behind it.
        let quoted = self.first_frame.filter(|_| is_dart).map_or(0..0, |frame| line + 1..frame);
        Some(Candidate { found, certainty, message: quoted })
    }
}
