//! Apple crashes as text: crash logs, Crashlytics' downloads and pages, the console and lldb.
//!
//! People paste any part of these, and mix them. So there is one reader, to which each line says
//! something of the crash at hand, or shows that the next has begun.

mod draft;
mod heading;
mod labelled;

use crashlane_schema::{CrashKind, Frame};
use crashlane_trace::{
    Language, MAX_FRAMES, TooLarge,
    apple::{self, Call, Piece},
    jvm,
};

use super::{
    console::{self, Said},
    images::Image,
};
use crate::report::{Found, header};
use draft::{Draft, LONGEST_WRAPPED, Open, Target, ends_quote};
use heading::Heading;
use labelled::Label;

pub fn crashes(text: &str) -> Result<Vec<Found>, TooLarge> {
    let mut reader = Reader::default();
    for piece in apple::pieces(text) {
        let (line, piece) = piece?;
        reader.line = line;
        match piece {
            Piece::Call(index, call) => reader.draft.call(line, index, call),
            Piece::Words(words) => reader.words(words)?,
        }
    }
    reader.next_crash();
    Ok(reader.found)
}

fn is_java_frame(line: &str) -> bool {
    jvm::frame(line).is_some_and(|frame| Language::of(&frame) == Language::Jvm)
}

#[derive(Default)]
struct Reader {
    found: Vec<Found>,
    draft: Draft,
    line: usize,
    /// Those that were listed without a line each, which the grammar has not counted.
    addresses: usize,
}

impl Reader {
    fn next_crash(&mut self) {
        self.found.extend(std::mem::take(&mut self.draft).finish());
    }

    fn words(&mut self, words: &str) -> Result<(), TooLarge> {
        self.draft.after_words |= !words.is_empty();
        let open = std::mem::take(&mut self.draft.open);
        if let Open::Image(entry) = &open {
            if !words.is_empty() && !words.starts_with("0x") && !entry.contains(" /") {
                let entry = format!("{entry} {words}");
                if entry.len() < LONGEST_WRAPPED {
                    self.draft.open = Open::Image(entry);
                    return Ok(());
                }
            }
            self.draft.report.binaries.images.extend(Image::parse(entry));
        }
        if self.draft.awaits_thrown() && is_java_frame(words) {
            // The heading was a Java exception's, and says nothing of what comes later.
            self.draft = Draft::default();
        } else if header::is_title(words) {
            self.next_crash();
            self.draft.is_download = true;
        } else if let Some(heading) = heading::parse(words) {
            self.heading(heading);
        } else if let Open::QuotedReason(lines) = open {
            self.draft.quoted_reason(words, lines);
        } else if let Open::Sentence(start) = &open {
            self.last_words(&format!("{start} {words}"), false);
        } else if let Some((label, value)) = labelled::parse(words) {
            self.labelled(label, value);
        } else if words.starts_with("0x") && words.contains(['-', '–']) {
            self.draft.open = Open::Image(words.to_owned());
        } else if self.draft.awaits_thrown() && words.trim_matches('(').starts_with("0x") {
            self.address_list(words)?;
        } else if matches!(open, Open::Reason(_)) || !self.last_words(words, true) {
            self.draft.go_on(open, words, self.line);
        }
        Ok(())
    }

    fn heading(&mut self, heading: Heading<'_>) {
        let draft = &self.draft;
        let has_crash = !draft.report.thrown.is_empty() || !draft.report.crashed.is_empty();
        let is_next = match heading {
            Heading::Exception { .. } => has_crash,
            Heading::Thrown => !draft.report.thrown.is_empty() && draft.labels.is_empty(),
            Heading::Crashed { .. } => !draft.report.crashed.is_empty(),
            _ => false,
        };
        if is_next && !draft.is_download {
            self.next_crash();
        }
        let draft = &mut self.draft;
        draft.last = None;
        draft.target = Target::Other;
        match heading {
            // A download holds one crash, and that comes first.
            Heading::Exception { .. } | Heading::Crashed { .. } if is_next && draft.is_download => {
            }
            Heading::Exception { name, is_fatal } => {
                draft.report.exception = Some(name.to_owned());
                draft.report.kind = (!is_fatal).then_some(CrashKind::Nonfatal);
                (draft.target, draft.open) = (Target::Thrown, Open::Reason(0));
                // Java's exceptions have the same heading.
                if name.starts_with("NS") {
                    draft.prove(self.line);
                }
            }
            Heading::Thrown if draft.report.thrown.is_empty() => draft.target = Target::Thrown,
            Heading::Thrown | Heading::Other => {}
            Heading::Name { number, name } => draft.thread_name = Some((number, name.to_owned())),
            Heading::Crashed { number, name } => {
                draft.crashed(number, name);
                draft.open = if number.is_none() { Open::Notes } else { Open::Nothing };
            }
            Heading::Thread { number, name } if draft.crashed_thread == Some(number) => {
                if draft.report.crashed.is_empty() {
                    draft.crashed(Some(number), name);
                }
            }
            // Where no thread is marked, the main one is the best there is.
            Heading::Thread { number: 0, .. } if draft.crashed_thread.is_none() => {
                if draft.backtraces == 0 {
                    draft.target = Target::Unheaded;
                }
            }
            // Xcode marks the line at fault with the thread and why it stopped.
            Heading::Thread { name, .. } => {
                if self.last_words(name, false) {
                    self.draft.prove(self.line);
                    self.draft.target = Target::Unheaded;
                }
            }
            Heading::Stopped { name, reason } => {
                // lldb shows the top frame as it stops, and again in the backtrace.
                if self.draft.report.crashed.len() > 1 {
                    self.next_crash();
                }
                self.draft.report.crashed.clear();
                if let Some(words) = console::last_words(reason) {
                    words.tell(&mut self.draft.report);
                }
                self.draft.crashed(None, name);
            }
        }
    }

    fn labelled(&mut self, label: Label, value: &str) {
        let draft = &self.draft;
        let is_repeat = draft.labels.contains(&label);
        let is_next = if draft.is_download {
            matches!(label, Label::Incident | Label::ExceptionType)
        } else {
            label.is_in_header() && (is_repeat || draft.backtraces > 0)
        };
        if is_next {
            self.next_crash();
        }
        self.draft.read(label, value, self.line);
    }

    /// Whether the line was something that a dying process prints.
    fn last_words(&mut self, line: &str, may_be_wrapped: bool) -> bool {
        let Some(words) = console::last_words(line) else {
            let is_wrapped = may_be_wrapped
                && line.split_once("*** Terminating").is_some_and(|(_, rest)| !rest.contains('\''));
            if is_wrapped {
                self.draft.open = Open::Sentence(line.to_owned());
            }
            return is_wrapped;
        };
        if self.draft.is_over(&words) {
            self.next_crash();
        }
        if words.is_proof() {
            self.draft.prove(self.line);
        }
        self.draft.open = match words.said {
            Said::Exception { .. } if !ends_quote(line) => Open::QuotedReason(1),
            Said::Trap { place: None, .. } => Open::Trap(line.to_owned()),
            _ => Open::Nothing,
        };
        words.tell(&mut self.draft.report);
        true
    }

    /// An exception's backtrace that nobody has symbolicated: `(0x1a2b 0x1a3c …)`.
    fn address_list(&mut self, words: &str) -> Result<(), TooLarge> {
        let digits = words.split(['(', ')', ' ']).filter_map(|word| word.strip_prefix("0x"));
        for address in digits.map(|digits| u64::from_str_radix(digits, 16).ok()) {
            self.addresses += 1;
            if self.addresses > MAX_FRAMES {
                return Err(TooLarge::Frames);
            }
            self.draft.report.thrown.push(Call { frame: Frame::default(), address });
        }
        Ok(())
    }
}
