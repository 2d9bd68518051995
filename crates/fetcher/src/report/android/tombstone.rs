//! Native crashes: a tombstone, bare or in a log, and what xCrash, Play and Crashlytics make of one.

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{
    FrameCount, TooLarge, android, folded,
    paste::{self, Line},
};

use super::{Candidate, Certainty, Found, anr};
use crate::report::header::{self, Header};

const BANNER: &str = "*** *** ***";
/// The crashing process logs this itself, before another writes the tombstone.
const NOTICE: &str = "Fatal signal ";
/// In lines. ART puts a whole thread in one.
const LONGEST_ABORT_MESSAGE: usize = 500;

pub(super) fn crashes(text: &str) -> Result<Vec<Candidate>, TooLarge> {
    if ![" pc ", BANNER, NOTICE].iter().any(|mark| text.contains(mark)) {
        return Ok(Vec::new());
    }
    let (mut count, mut notices) = (FrameCount::default(), Vec::new());
    let readers = paste::read_by_writer(text, |reader: &mut Reader, line| {
        if line.text.starts_with(NOTICE) {
            notices.push(line);
            return Ok(());
        }
        count.add(reader.read(line))
    })?;
    let finish = |mut reader: Reader<'_>| {
        reader.close();
        reader.found
    };
    let mut found: Vec<Candidate> = readers.into_iter().flat_map(finish).collect();
    for Candidate { found: Found { line, event }, certainty, .. } in &mut found {
        // A log that was filtered may have kept the notice and lost the tombstone's own line.
        let notice = notices[..notices.partition_point(|notice| notice.number < *line)].last();
        let signal = notice.and_then(|notice| signal(notice.text));
        if let (None, Some((name, _))) = (&event.stacks[0].exception_type, signal) {
            event.stacks[0].exception_type = Some(name.to_owned());
            *certainty = Certainty::Stated;
        }
    }
    for notice in notices {
        let tombstone =
            Tombstone { line: notice.number, signal: signal(notice.text), ..Tombstone::default() };
        found.push(tombstone.found().with(Certainty::Announced));
    }
    Ok(found)
}

#[derive(Default)]
struct Reader<'a> {
    found: Vec<Candidate>,
    open: Option<Box<Tombstone<'a>>>,
    /// Among the threads that did not crash, or in an ANR dump.
    in_other_threads: bool,
}

#[derive(Default)]
struct Tombstone<'a> {
    /// That of its first frame, or else of its signal.
    line: usize,
    is_headed: bool,
    is_logged: bool,
    header: Header,
    process: Option<&'a str>,
    thread: Option<&'a str>,
    /// Its name, and what is said of it.
    signal: Option<(&'a str, &'a str)>,
    cause: Option<&'a str>,
    abort_message: Vec<Line<'a>>,
    frames: Vec<Frame>,
    last_index: u32,
}

impl<'a> Reader<'a> {
    /// Gives the number of frames that the line added.
    fn read(&mut self, line: Line<'a>) -> usize {
        let text = line.unmarked();
        let is_quoting = self.open.as_ref().is_some_and(|open| open.is_in_abort_message());
        if text.starts_with(BANNER) || header::is_title(text) || text.starts_with("Crashed: Thread")
        {
            self.close();
            self.in_other_threads = false;
            let open = self.open.insert(Box::default());
            open.is_headed = !header::is_title(text);
            open.read(line);
        } else if let Some(open) = self.open.as_mut().filter(|_| is_quoting && text != "backtrace:")
        {
            open.abort_message.push(line);
        } else if let Some((index, frame)) = android::frame(line.text) {
            return self.frame(index, frame, line);
        } else if text.starts_with("--- --- ---") || anr::thread_heading(text).is_some() {
            self.close();
            self.in_other_threads = true;
        } else if is_opening(text) {
            // Only the thread that crashed has a signal.
            self.in_other_threads &= !text.starts_with("signal ");
            if self.open.as_ref().is_some_and(|open| !open.frames.is_empty()) {
                self.close();
            }
            let open = self.open.get_or_insert_default();
            open.is_headed = true;
            open.read(line);
        } else if let Some(open) = self.open.as_mut().filter(|open| open.frames.is_empty()) {
            open.read(line);
        } else if self.open.is_some() && text.ends_with(':') {
            // Such as `Thread:` or `allocated by thread 7:`, whose frames are not the crash's.
            self.close();
        }
        0
    }

    fn frame(&mut self, index: u32, frame: Frame, line: Line<'a>) -> usize {
        // Play numbers every frame 0.
        if self.open.as_ref().is_some_and(|open| index == 0 && open.last_index > 0) {
            self.close();
        }
        if self.in_other_threads {
            return 0;
        }
        let open = self.open.get_or_insert_default();
        if open.frames.is_empty() {
            (open.line, open.is_logged) = (line.number, line.is_logged());
        }
        open.process = open.process.or_else(|| android::installed_package(line.text));
        open.last_index = index;
        open.frames.push(frame);
        1
    }

    fn close(&mut self) {
        let Some(open) = self.open.take() else { return };
        if self.in_other_threads || (open.frames.is_empty() && open.signal.is_none()) {
            return;
        }
        let numbers = |(first, last): (&Line, &Line)| first.number..last.number + 1;
        let quoted = open.abort_message.first().zip(open.abort_message.last()).map(numbers);
        // Native code logs its own stack for many reasons.
        let certainty = if open.is_headed { Certainty::Stated } else { Certainty::Fragment };
        if open.is_headed || !open.is_logged || open.process.is_some() {
            let found = open.found();
            self.found.push(Candidate { found, certainty, message: quoted.unwrap_or_default() });
        }
    }
}

fn is_opening(line: &str) -> bool {
    line == "backtrace:"
        || (line.starts_with("pid: ") && line.contains(">>> "))
        || (line.starts_with("signal ") && signal(line).is_some())
}

/// From `signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0`, or Crashlytics' `SIGSEGV 0x0`.
fn signal(line: &str) -> Option<(&str, &str)> {
    let rest = &line[line.find("SIG")?..];
    let (name, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(rest.len()));
    let said = rest.split(" in tid ").next()?.trim_start_matches([')', ',', ' ']);
    (name.len() > 3).then_some((name, said))
}

impl<'a> Tombstone<'a> {
    fn read(&mut self, line: Line<'a>) {
        let text = line.unmarked();
        if ["signal ", "SIG", "Crashed: "].iter().any(|start| text.starts_with(start)) {
            if let (None, Some(signal)) = (self.signal, signal(text).filter(|_| self.is_headed)) {
                (self.line, self.signal) = (line.number, Some(signal));
            }
        } else if let Some((ids, process)) = text.split_once(">>> ") {
            self.process = process.split(" <<<").next();
            self.thread = ids.split_once("name: ").map(|(_, name)| name.trim());
        } else if let Some(cause) = text.strip_prefix("Cause: ") {
            self.cause = Some(cause);
        } else if text.starts_with("Abort message: ") {
            self.abort_message = vec![line];
        } else {
            self.header.read(text);
        }
    }

    fn is_in_abort_message(&self) -> bool {
        let is_closed = |line: &Line| line.text.ends_with('\'');
        // Where the closing quote was lost, the registers end the message.
        let is_register = |line: &Line| {
            ["x0 ", "r0 ", "eax ", "rax "].iter().any(|name| line.text.starts_with(name))
        };
        self.frames.is_empty()
            && self.abort_message.last().is_some_and(|last| !is_closed(last) && !is_register(last))
            && self.abort_message.len() < LONGEST_ABORT_MESSAGE
    }

    fn found(self) -> Found {
        let lines: Vec<&str> = self.abort_message.iter().map(|line| line.text).collect();
        let abort = lines.join("\n");
        let abort =
            abort.strip_prefix("Abort message: ").map(|text| text.trim_matches('\'').trim());
        let message = abort.or(self.cause).or(self.signal.map(|(_, said)| said));
        let stack = Stack {
            thread: self.thread.map(str::to_owned),
            exception_type: self.signal.map(|(name, _)| name.to_owned()),
            message: message.filter(|text| !text.is_empty()).map(str::to_owned),
            ..folded(self.frames)
        };
        let mut found = Found::new(self.line, vec![stack], CrashKind::Native, Platform::Android);
        found.event.details.application = self.process.and_then(header::application);
        self.header.fill(&mut found.event);
        found
    }
}
