//! Assembles the lines of one writer into traces.

use crashlane_schema::{Frame, Stack};

use super::{
    Severity, Trace,
    grammar::{Heading, Likeness, RawFrame, Token, token},
};
use crate::{MAX_CAUSES, TooLarge, fold::fold, javascript, paste::Line};

/// Other output may fall between two frames, but this many lines of it end the trace.
const LONGEST_INTERRUPTION: usize = 8;

#[derive(Default)]
pub(super) struct Reader<'a> {
    finished: Vec<Trace>,
    /// What is known of the open trace, apart from its stacks.
    trace: Option<Trace>,
    stacks: Vec<RawStack<'a>>,
    suppressed: Vec<Suppressed<'a>>,
    /// A heading whose message may go on. Frames or a cause will confirm it.
    pending: Option<Pending<'a>>,
    skipping: Option<Skipping>,
    /// The indentation of the open trace's first heading.
    margin: usize,
    interruption: usize,
    after_blank: bool,
}

#[derive(Default)]
struct RawStack<'a> {
    name: Option<&'a str>,
    message: Vec<&'a str>,
    frames: Vec<RawFrame<'a>>,
}

struct Suppressed<'a> {
    stack: RawStack<'a>,
    indent: usize,
    /// The one that it shares frames with, unless that is the trace's own stack.
    enclosing: Option<usize>,
}

struct Pending<'a> {
    heading: Heading<'a>,
    line: Line<'a>,
    more_lines: Vec<&'a str>,
}

#[derive(Clone, Copy)]
enum Skipping {
    Suppressed { indent: usize },
    Thread,
}

impl<'a> Reader<'a> {
    /// Gives the number of frames that the line added.
    pub fn read(&mut self, line: Line<'a>) -> Result<usize, TooLarge> {
        let token = token(line.unmarked());
        let is_blank = matches!(token, Token::Blank);
        let mut added = 0;
        match token {
            Token::Frame(frame) => added = self.frame(frame, line),
            Token::More(count) => added = self.more(count),
            Token::Banner { thread, severity, heading } => {
                self.close();
                self.open(line);
                if let Some(trace) = &mut self.trace {
                    trace.uncaught_in = thread.map(str::to_owned);
                    trace.severity = severity;
                }
                if let Some(heading) = heading {
                    self.announce(heading, line);
                }
            }
            Token::Process(name) if self.awaits_heading() => {
                if let Some(trace) = &mut self.trace {
                    trace.process = Some(name.to_owned());
                }
            }
            // The JavaScript error inside a React Native exception is part of its message.
            Token::Heading(heading) if self.is_announced() && !heading.name.contains('.') => {
                self.text(line);
            }
            Token::Heading(heading) => self.heading(heading, line),
            Token::Cause(heading) => self.cause(heading, line),
            Token::Suppressed(heading) => {
                self.confirm();
                self.suppress(heading, line.indent, line.indent);
                self.skipping.get_or_insert(Skipping::Suppressed { indent: line.indent });
            }
            Token::Thread if self.pending.is_none() => self.skip_thread(),
            Token::Thread | Token::Process(_) | Token::Blank | Token::Other => self.text(line),
        }
        self.after_blank = is_blank;
        if self.stacks.len() > MAX_CAUSES { Err(TooLarge::Causes) } else { Ok(added) }
    }

    pub fn finish(mut self) -> Vec<Trace> {
        self.close();
        self.finished
    }

    fn frame(&mut self, frame: RawFrame<'a>, line: Line<'a>) -> usize {
        self.confirm();
        self.interruption = 0;
        match (self.skipping, self.suppressed.last_mut()) {
            (None, _) => {}
            (Some(Skipping::Suppressed { .. }), Some(open)) => {
                open.stack.frames.push(frame);
                return 1;
            }
            _ => return 0,
        }
        self.open(line);
        match self.stacks.last_mut() {
            Some(stack) => stack.frames.push(frame),
            None => self.stacks.push(RawStack { frames: vec![frame], ..RawStack::default() }),
        }
        1
    }

    fn more(&mut self, count: usize) -> usize {
        self.confirm();
        let (outer, inner) = match (self.skipping, &mut self.stacks[..], &mut self.suppressed[..]) {
            (None, [.., outer, inner], _) => (&*outer, inner),
            (Some(Skipping::Suppressed { .. }), [.., own], [earlier @ .., open]) => {
                (open.enclosing.map_or(&*own, |at| &earlier[at].stack), &mut open.stack)
            }
            _ => return 0,
        };
        // An outer stack with fewer frames was trimmed, so which ones are shared is unknown.
        let Some(start) = outer.frames.len().checked_sub(count) else { return 0 };
        inner.frames.extend(&outer.frames[start..]);
        count
    }

    fn heading(&mut self, heading: Heading<'a>, line: Line<'a>) {
        if self.awaits_heading() {
            return self.announce(heading, line);
        }
        let follows_trace = self.trace.is_some() || !self.finished.is_empty();
        let names_thread =
            follows_trace && heading.likeness == Likeness::Dotted && heading.message == Some("");
        let is_message = |pending: &Pending| pending.goes_on_with(heading, line, self.after_blank);
        if names_thread || self.pending.as_ref().is_some_and(is_message) {
            return self.text(line);
        }
        if self.is_announced() {
            self.close();
        }
        self.pending = Some(Pending { heading, line, more_lines: Vec::new() });
    }

    fn cause(&mut self, heading: Heading<'a>, line: Line<'a>) {
        self.pending.take_if(|pending| pending.heading.likeness == Likeness::Mentioned);
        self.confirm();
        // A suppressed exception's own causes are indented as it is. Where a paste has lost all
        // indentation, a cause is taken for the trace's.
        if let Some(Skipping::Suppressed { indent }) = self.skipping
            && indent > self.margin
            && line.indent >= indent
        {
            return self.suppress(Some(heading), line.indent, line.indent + 1);
        }
        self.skipping = None;
        self.open(line);
        self.announce(heading, line);
    }

    /// Starts a suppressed exception, within the last one that is indented less than `within`.
    fn suppress(&mut self, heading: Option<Heading<'a>>, indent: usize, within: usize) {
        let is_nested = matches!(self.skipping, Some(Skipping::Suppressed { .. }));
        let last = self.suppressed.len().checked_sub(1).filter(|_| is_nested);
        let mut chain = std::iter::successors(last, |&at| self.suppressed[at].enclosing);
        let enclosing = chain.find(|&at| self.suppressed[at].indent < within);
        let stack = RawStack {
            name: heading.map(|heading| heading.name),
            message: Vec::from_iter(heading.and_then(|heading| heading.message)),
            frames: Vec::new(),
        };
        self.suppressed.push(Suppressed { stack, indent, enclosing });
    }

    /// A line that is no part of the grammar: more of a message, or something else altogether.
    fn text(&mut self, line: Line<'a>) {
        // Crashlytics lists the other threads as `name:` after a blank line.
        let is_label = self.after_blank && line.text.ends_with(':');
        let from_crashlytics = self.trace.as_ref().is_some_and(|trace| {
            trace.severity != Severity::Unstated && trace.uncaught_in.is_none() && !trace.logged
        });
        if is_label && from_crashlytics {
            self.skip_thread();
        } else if let Some(pending) = &mut self.pending {
            pending.more_lines.push(line.text);
        } else if !line.text.is_empty() && self.trace.is_some() {
            self.interruption += 1;
            let in_suppressed_message = self.skipping.is_some();
            let is_new_paragraph = self.after_blank && !self.awaits_heading();
            if !in_suppressed_message
                && (is_new_paragraph || self.interruption >= LONGEST_INTERRUPTION)
            {
                self.close();
            }
        }
    }

    fn skip_thread(&mut self) {
        self.close();
        self.skipping = Some(Skipping::Thread);
    }

    fn awaits_heading(&self) -> bool {
        self.trace.is_some() && self.stacks.is_empty() && self.pending.is_none()
    }

    fn is_announced(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.heading.likeness == Likeness::Announced)
    }

    fn announce(&mut self, heading: Heading<'a>, line: Line<'a>) {
        let heading = Heading { likeness: Likeness::Announced, ..heading };
        self.pending = Some(Pending { heading, line, more_lines: Vec::new() });
    }

    /// Makes a stack of the pending heading: in the open trace if announced, else in a new one.
    fn confirm(&mut self) {
        let Some(Pending { heading, line, more_lines }) = self.pending.take() else { return };
        if heading.likeness != Likeness::Announced {
            self.close();
            self.open(line);
        }
        if self.stacks.is_empty() {
            self.margin = line.indent;
        }
        let message = heading.message.into_iter().chain(more_lines).collect();
        self.stacks.push(RawStack { name: Some(heading.name), message, frames: Vec::new() });
    }

    fn open(&mut self, line: Line<'a>) {
        let is_mild = matches!(line.level, Some("V" | "D" | "I" | "W"));
        self.trace.get_or_insert_with(|| Trace {
            severity: if is_mild { Severity::Handled } else { Severity::Unstated },
            logged: line.is_logged(),
            line: line.number,
            ..Trace::default()
        });
    }

    fn close(&mut self) {
        // With no frames below it, nothing says where a message ends: only its first line is kept,
        // and any JavaScript stack that it carries.
        if self.is_announced() {
            if let Some(pending) = &mut self.pending {
                pending.more_lines.retain(|line| javascript::is_stack_line(line));
            }
            self.confirm();
        }
        (self.pending, self.skipping, self.interruption) = (None, None, 0);
        let stacks: Vec<Stack> = self.stacks.drain(..).map(Stack::from).collect();
        let suppressed = self.suppressed.drain(..).map(|one| Stack::from(one.stack)).collect();
        if let Some(trace) = self.trace.take().filter(|_| !stacks.is_empty()) {
            self.finished.push(Trace { stacks, suppressed, ..trace });
        }
    }
}

impl Pending<'_> {
    /// Whether a line that looks like a heading is really more of this one's message.
    fn goes_on_with(&self, next: Heading, line: Line, after_blank: bool) -> bool {
        let last_line = self.more_lines.last().copied().or(self.heading.message);
        let was_wrapped = last_line.is_some_and(|text| text.ends_with(':'));
        let is_set_in = line.indent > self.line.indent && next.name != self.heading.name;
        match self.heading.likeness {
            Likeness::Mentioned => next.likeness == Likeness::Mentioned && !after_blank,
            _ if after_blank => next.likeness < Likeness::Throwable || is_set_in,
            likeness => next.likeness < likeness || was_wrapped || is_set_in,
        }
    }
}

impl From<RawStack<'_>> for Stack {
    fn from(raw: RawStack<'_>) -> Self {
        let (frames, cycles) = fold(&raw.frames);
        let message = raw.message.join("\n").trim().to_owned();
        Self {
            thread: None,
            exception_type: raw.name.map(str::to_owned),
            message: (!message.is_empty()).then_some(message),
            frames: frames.into_iter().map(Frame::from).collect(),
            cycles,
        }
    }
}
