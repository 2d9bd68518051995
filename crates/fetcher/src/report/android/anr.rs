//! Thread dumps of an app that stopped responding: ART's, Dalvik's, Play's and Crashlytics'.

use std::{mem, sync::LazyLock};

use crashlane_schema::{CrashKind, Frame, Platform, Stack};
use crashlane_trace::{
    FrameCount, TooLarge, android, folded, jvm,
    paste::{self, Line},
};
use jiff::{SignedDuration, civil::DateTime};
use regex::Regex;

use super::{Candidate, Certainty, Found};
use crate::{
    regex,
    report::header::{self, Header},
};

/// The processes of one dump are written within this time of each other.
const LONGEST_DUMP: SignedDuration = SignedDuration::from_secs(60);

pub(super) fn crashes(text: &str) -> Result<Vec<Candidate>, TooLarge> {
    if !["\"main\"", "main (", "ANR in ", "----- pid "].iter().any(|mark| text.contains(mark)) {
        return Ok(Vec::new());
    }
    let mut count = FrameCount::default();
    let dumps = paste::read_by_writer(text, |dump: &mut Dump, line| count.add(dump.read(line)))?;
    let finish = |mut dump: Dump| {
        dump.close_process();
        dump.close_notice();
        dump.found
    };
    Ok(dumps.into_iter().flat_map(finish).collect())
}

/// The first line of a thread: its name, and the rest.
pub(super) fn thread_heading(line: &str) -> Option<(&str, &str)> {
    static CRASHLYTICS: LazyLock<Regex> = LazyLock::new(|| {
        regex(r" \((?i-u:blocked|native|runnable|(?:timed )?waiting|unknown)\)(?: ?:? ?tid=|:?$)")
    });
    if let Some(state) = CRASHLYTICS.find(line) {
        let (name, rest) = line.split_at(state.start());
        return (!name.starts_with("at ")).then_some((name.trim_start_matches('"'), rest));
    }
    let (name, rest) = line.strip_prefix('"')?.split_once("\" ")?;
    ["tid=", "sysTid=", "prio="].iter().any(|mark| rest.contains(mark)).then_some((name, rest))
}

#[derive(Default)]
struct Dump<'a> {
    found: Vec<Candidate>,
    notice: Option<Notice<'a>>,
    process: Process<'a>,
    /// The process that last gave a crash. The others of its dump are bystanders.
    culprit: Option<(&'a str, Option<DateTime>)>,
}

/// What the system said of an ANR, above the dump or in a log.
#[derive(Default)]
struct Notice<'a> {
    line: usize,
    application: Option<&'a str>,
    reason: Option<&'a str>,
}

#[derive(Default)]
struct Process<'a> {
    id: Option<u32>,
    name: Option<&'a str>,
    time: Option<DateTime>,
    header: Option<Box<Header>>,
    threads: Vec<Thread<'a>>,
    /// Whether frames still belong to the last thread.
    in_thread: bool,
}

struct Thread<'a> {
    heading: Line<'a>,
    name: &'a str,
    id: Option<u32>,
    /// The kernel's id, which is all that a dump of native stacks gives.
    system_id: Option<u32>,
    state: &'a str,
    /// What follows `waiting to lock`.
    lock: Option<&'a str>,
    frames: Vec<Frame>,
}

impl<'a> Dump<'a> {
    /// Gives the number of frames that the line added.
    fn read(&mut self, line: Line<'a>) -> usize {
        let text = line.unmarked();
        if let Some((name, rest)) = thread_heading(text) {
            self.thread(line, name, rest);
        } else if let Some(rest) = text.strip_prefix("----- pid ") {
            self.close_process();
            self.process.id = number(rest);
            let time = rest.split_once(" at ").map(|(_, time)| time.trim_end_matches([' ', '-']));
            self.process.time = time.and_then(|time| time.parse().ok());
            self.process.header.get_or_insert_default().read_time(time.unwrap_or_default());
        } else if text.starts_with("----- end ") || header::is_title(text) {
            self.close_process();
        } else if let Some(name) = text.strip_prefix("Cmd line: ") {
            self.process.name = Some(name);
        } else if let Some(rest) = text.strip_prefix("ANR in ") {
            self.close_process();
            self.close_notice();
            let application = rest.split(' ').next();
            self.notice = Some(Notice { line: line.number, application, reason: None });
        } else if let Some(reason) = reason(text, self.notice.is_some()) {
            self.close_process();
            self.notice.get_or_insert_default().reason = Some(reason);
        } else {
            return self.process.read(line);
        }
        0
    }

    fn thread(&mut self, heading: Line<'a>, name: &'a str, rest: &'a str) {
        // The Play Console announces each thread twice.
        self.process.threads.pop_if(|last| last.name == name && last.frames.is_empty());
        if name == "main" && self.process.threads.iter().any(|one| one.name == name) {
            self.close_process();
        }
        let after_id = rest.split_once("tid=").map_or("", |(_, rest)| rest);
        let state = match rest.strip_prefix(" (") {
            Some(bracketed) => bracketed.split(')').next(),
            None => after_id.split(' ').nth(1),
        };
        let (id, state, frames) = (number(after_id), state.unwrap_or_default(), Vec::new());
        let system_id = rest.strip_prefix("sysTid=").and_then(number);
        self.process.threads.push(Thread {
            heading,
            name,
            id,
            system_id,
            state,
            lock: lock(rest),
            frames,
        });
        self.process.in_thread = true;
    }

    fn close_process(&mut self) {
        let process = mem::take(&mut self.process);
        let Some(main) = process.main().filter(|_| self.is_culprit(&process)) else { return };
        self.culprit = process.name.map(|name| (name, process.time));
        let notice = self.notice.take().unwrap_or_default();

        let holder = main.lock.and_then(holder_id);
        let holder = holder.and_then(|id| process.threads.iter().find(|one| one.id == Some(id)));
        let mut stack = main.stack();
        stack.message = notice.reason.map(str::to_owned).or(stack.message);
        let mut found =
            Found::new(main.heading.number, vec![stack], CrashKind::Anr, Platform::Android);
        found.event.details.lock_holder = holder.map(Thread::stack);
        found.event.details.application = process.name.and_then(header::application);
        // ART also logs the threads when it aborts, and when it is asked to.
        let is_logged = main.heading.is_logged() && process.name.is_none();
        process.header.unwrap_or_default().fill(&mut found.event);
        self.found.push(found.with(if is_logged { Certainty::Printed } else { Certainty::Stated }));
    }

    /// A dump starts with the process that hung, and goes on to others that may be to blame.
    fn is_culprit(&self, process: &Process) -> bool {
        let Some(name) = process.name else { return true };
        if let Some(named) = self.notice.as_ref().and_then(|notice| notice.application) {
            return name == named;
        }
        let Some((culprit, time)) = self.culprit.filter(|_| self.notice.is_none()) else {
            return name != "system_server";
        };
        // The same process may be dumped again, with native stacks alone.
        if process.main().is_some_and(|main| main.system_id.is_some()) {
            return false;
        }
        let gap = time.zip(process.time).map(|(then, now)| now.duration_since(then).abs());
        name == culprit || (gap.is_some_and(|gap| gap > LONGEST_DUMP) && name != "system_server")
    }

    /// A notice that no dump followed is all that is known of its ANR.
    fn close_notice(&mut self) {
        let Some(Notice { line, application: Some(name), reason }) = self.notice.take() else {
            return;
        };
        let stack = Stack { message: reason.map(str::to_owned), ..Stack::default() };
        let mut found = Found::new(line, vec![stack], CrashKind::Anr, Platform::Android);
        found.event.details.application = header::application(name);
        self.found.extend(name.contains('.').then(|| found.with(Certainty::Announced)));
    }
}

impl<'a> Process<'a> {
    fn read(&mut self, line: Line<'a>) -> usize {
        let text = line.text;
        let Some(thread) = self.threads.last_mut().filter(|_| self.in_thread) else {
            self.header.iter_mut().for_each(|header| header.read(text));
            return 0;
        };
        let native = || android::frame(text).map(|(_, frame)| frame);
        if let Some(frame) = jvm::frame(text).or_else(native) {
            thread.frames.push(frame);
            return 1;
        }
        thread.lock = thread.lock.or_else(|| lock(text));
        thread.id = thread.id.or_else(|| number(text.strip_prefix("tid=")?));
        let is_note = text.is_empty() || text.starts_with(['-', '|', '(', '.', '*']);
        // The end of a frame that was wrapped.
        let is_rest = text.ends_with(')');
        self.in_thread =
            is_note || is_rest || text.starts_with("native:") || thread.frames.is_empty();
        0
    }

    /// A JDK's dump gives an address for the id, and is no ANR.
    fn main(&self) -> Option<&Thread<'a>> {
        let is_app = self.name.and_then(header::application).is_some();
        self.threads.iter().find(|thread| match (thread.id, thread.system_id) {
            (_, Some(id)) => is_app && self.id == Some(id),
            (Some(0), _) => false,
            // An app may rename its main thread.
            (id, None) => {
                (thread.name == "main" || (is_app && id == Some(1))) && !thread.state.is_empty()
            }
        })
    }
}

impl Thread<'_> {
    fn stack(&self) -> Stack {
        let mut message = format!("Thread state: {}", self.state.to_lowercase());
        // The lock's address and the holder's id differ in every event.
        let class = self.lock.and_then(|lock| Some(lock.split_once('(')?.1.split_once(')')?.0));
        if let Some(class) = class {
            message += &format!(", waiting to lock {}", class.trim_start_matches("a "));
        }
        let message = Some(message).filter(|_| !self.state.is_empty());
        let thread = Some(self.name.to_owned());
        Stack { thread, message, ..folded(self.frames.clone()) }
    }
}

fn reason(line: &str, is_expected: bool) -> Option<&str> {
    const REASONS: [&str; 5] = [
        "Input dispatching timed out",
        "Broadcast of Intent",
        "executing service",
        "Context.startForegroundService() did not",
        "No response to onSt",
    ];
    // An e-mail has a subject too.
    let unlabelled = line.trim_start_matches("Subject: ").trim_start_matches("ANR ");
    let is_reason = REASONS.iter().any(|start| unlabelled.starts_with(start));
    line.strip_prefix("Reason: ").filter(|_| is_expected).or(is_reason.then_some(unlabelled))
}

fn lock(line: &str) -> Option<&str> {
    Some(line.split_once("waiting to lock")?.1)
}

/// `held by thread 5`, or Dalvik's `held by tid=5 (Worker)`.
fn holder_id(lock: &str) -> Option<u32> {
    number(lock.split_once("held by ")?.1.trim_start_matches(|c: char| !c.is_ascii_digit()))
}

fn number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
