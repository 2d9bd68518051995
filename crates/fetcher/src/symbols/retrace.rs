//! Reads an event through one mapping, and judges whether the two belong together.

use std::{collections::HashSet, sync::LazyLock};

use anyhow::Result;
use crashlane_schema::{Frame, Stack};
use crashlane_trace::{Language, folded};
use regex::{Captures, Regex};

use super::{
    mapping::{Class, Mapping},
    method::{self, Chain, Entry},
    unfolded,
};
use crate::{libraries::is_well_known, ownership::is_obfuscated};

/// ProGuard numbers inlined code from here up, and leaves every other line alone.
pub const FIRST_INLINED_LINE: u32 = 1_000;

/// The exceptions whose messages the VM writes, so that a dotted word in one is a name.
const WORDED_BY_THE_VM: [&str; 7] = [
    "java.lang.AbstractMethodError",
    "java.lang.ArrayStoreException",
    "java.lang.ClassCastException",
    "java.lang.IllegalAccessError",
    "java.lang.IncompatibleClassChangeError",
    "java.lang.NoSuchMethodError",
    "java.lang.NullPointerException",
];

/// The stacks as one mapping reads them, and what it met on the way.
#[derive(Default)]
pub struct Retraced {
    pub stacks: Vec<Stack>,
    /// A frame that this build cannot have printed.
    pub misfit: Option<Frame>,
    /// A frame, perhaps the app's, that stands for any of several methods.
    pub ambiguous: Option<Frame>,
    /// The reported files of the frames whose classes the mapping lists.
    files: HashSet<Option<String>>,
    has_new_name: bool,
    has_original_name: bool,
    /// The highest line that is a position in its method, but no line of that method's source.
    renumbered_line: Option<u32>,
}

impl Retraced {
    /// Whether the stacks were still as the minified build printed them. Retracing twice moves
    /// the lines of every kept class. Low lines alone may be just another release's.
    pub fn was_minified(&self, trusts_low_lines: bool) -> bool {
        let lowest = if trusts_low_lines { 0 } else { FIRST_INLINED_LINE };
        let lost_its_files = !self.files.iter().any(|file| source_name(file.as_deref()).is_some());
        !self.has_original_name
            && (self.has_new_name
                || lost_its_files
                || self.renumbered_line.is_some_and(|line| line >= lowest))
    }
}

/// The class and method of a Java or Kotlin frame.
pub fn call(frame: &Frame) -> Option<(&str, &str)> {
    frame.symbol.as_deref().filter(|_| Language::of(frame) == Language::Jvm)?.rsplit_once('.')
}

pub fn source_name(file: Option<&str>) -> Option<&str> {
    file.filter(|file| file.ends_with(".java") || file.ends_with(".kt"))
}

/// Whether a method's name is one that a minifier makes up.
pub fn is_made_up(method: &str) -> bool {
    method.len() <= 2
}

pub fn retrace(mapping: &Mapping, is_r8: bool, stacks: &[&Stack]) -> Result<Retraced> {
    let mut reader = Reader { mapping, is_r8, found: Retraced::default(), in_outline: None };
    let thrown: HashSet<&str> =
        stacks.iter().filter_map(|stack| stack.exception_type.as_deref()).collect();
    for stack in stacks {
        let retraced = reader.stack(stack, &thrown)?;
        reader.found.stacks.push(retraced);
    }

    // Play services and WebView load minified code of their own, which marks its files otherwise.
    let mut found = reader.found;
    let is_from_this_build = |frame: &Frame| {
        found.files.is_empty()
            || found.files.contains(&frame.file)
            || source_name(frame.file.as_deref()).is_some()
    };
    let unlisted = stacks.iter().flat_map(|stack| &stack.frames).find(|frame| {
        call(frame).is_some_and(|(class, _)| mapping.class(class).is_none())
            && is_obfuscated(frame)
            && !is_well_known(frame)
            && is_from_this_build(frame)
    });
    found.misfit = found.misfit.or(unlisted.cloned());
    Ok(found)
}

struct Reader<'a> {
    mapping: &'a Mapping,
    is_r8: bool,
    found: Retraced,
    /// The position of the frame above, if that was an outline's.
    in_outline: Option<usize>,
}

impl Reader<'_> {
    fn stack(&mut self, stack: &Stack, thrown: &HashSet<&str>) -> Result<Stack> {
        let exception_type = stack.exception_type.as_deref().map(|name| self.class_name(name));
        let mut exception = exception_type.as_deref();
        let mut frames = Vec::new();
        self.in_outline = None;
        for frame in unfolded(stack) {
            frames.extend(self.frame(frame, exception)?);
            exception = exception.filter(|_| self.in_outline.is_some());
        }
        let by_the_vm = exception_type.as_deref().is_some_and(|t| WORDED_BY_THE_VM.contains(&t));
        let message = stack.message.as_deref().map(|text| self.message(text, by_the_vm, thrown));
        Ok(Stack { thread: stack.thread.clone(), exception_type, message, ..folded(frames) })
    }

    /// `exception` is given for the frame that threw it.
    fn frame(&mut self, frame: &Frame, exception: Option<&str>) -> Result<Vec<Frame>> {
        let in_outline = self.in_outline.take();
        let Some((class_name, method)) = call(frame) else { return Ok(vec![frame.clone()]) };
        let Some(class) = self.mapping.class(class_name) else {
            self.found.has_original_name |=
                self.mapping.original_class(class_name).is_some() && !is_obfuscated(frame);
            return Ok(vec![frame.clone()]);
        };
        let entries = self.mapping.entries(class, method)?;
        self.weigh(frame, class, entries);

        // R8 maps the bytecode offsets that Android prints in place of lines. ProGuard cannot.
        let offset = frame.offset.filter(|_| self.is_r8).and_then(|at| usize::try_from(at).ok());
        let mut position = frame.line.map(|line| line as usize).or(offset);
        if method::is_outline(entries) {
            self.in_outline = position;
            return Ok(Vec::new());
        }
        let mut chains = method::chains(entries, position);
        if let (Some(in_outline), [chain]) = (in_outline, chains.as_slice()) {
            position = method::position_before_outlining(chain, in_outline).or(position);
            chains = method::chains(entries, position);
        }

        let restored = |class_name: &str, method: &str, line: Option<u32>| Frame {
            symbol: Some(format!("{class_name}.{method}")),
            file: Some(source_file(self.mapping, class_name, class, frame)),
            line: line.filter(|&line| line > 0),
            ..Frame::default()
        };
        let at_position = |entry: &Entry| {
            let line = entry.original_line(position).and_then(|line| u32::try_from(line).ok());
            restored(
                &entry.class,
                &entry.name,
                if entry.lines.is_some() { line } else { frame.line },
            )
        };
        let mut outermost = chains.iter().filter_map(|chain| chain.last()).map(at_position);
        Ok(match (chains.as_slice(), outermost.next()) {
            // R8 leaves out a method that kept its name and its lines.
            (_, None) if entries.is_empty() && !is_made_up(method) => {
                vec![restored(&class.original, method, frame.line)]
            }
            (_, None) => {
                self.found.misfit.get_or_insert_with(|| frame.clone());
                vec![frame.clone()]
            }
            ([chain], _) => {
                let skipped = exception.map_or(0, |name| method::frames_never_entered(chain, name));
                chain.iter().skip(skipped).map(at_position).collect()
            }
            // Whichever it was, this method was running.
            (_, Some(first)) if outermost.clone().all(|other| other.symbol == first.symbol) => {
                let line = first.line.filter(|_| outermost.all(|other| other.line == first.line));
                vec![Frame { line, ..first }]
            }
            (rivals, _) => {
                let is_a_library =
                    |chain: &Chain| chain.iter().all(|e| is_well_known(&at_position(e)));
                if !rivals.iter().all(is_a_library) {
                    self.found.ambiguous.get_or_insert_with(|| frame.clone());
                }
                vec![restored(&class.original, method, None)]
            }
        })
    }

    /// Notes what a frame of a listed class says about the trace as a whole.
    fn weigh(&mut self, frame: &Frame, class: &Class, entries: &[Entry]) {
        let Some((class_name, method)) = call(frame) else { return };
        let found = &mut self.found;
        found.files.insert(frame.file.clone());
        let kept = || entries.iter().filter(|entry| entry.name == method);
        found.has_new_name |=
            class.original != class_name || (!entries.is_empty() && kept().next().is_none());

        let line = frame.line.map(|line| line as usize);
        let holds = |range: Option<(usize, usize)>| {
            range.zip(line).is_some_and(|((first, last), line)| (first..=last).contains(&line))
        };
        if entries.iter().any(|entry| holds(entry.range()))
            && !kept().any(|entry| holds(entry.original_range()))
        {
            found.renumbered_line = found.renumbered_line.max(frame.line);
        }

        let files =
            source_name(frame.file.as_deref()).zip(source_name(class.source_file.as_deref()));
        if files.is_some_and(|(reported, stated)| reported != stated) {
            found.misfit.get_or_insert_with(|| frame.clone());
        }
    }

    fn class_name(&self, name: &str) -> String {
        self.mapping.class(name).map_or(name, |class| &class.original).to_owned()
    }

    /// An app's own message may hold `a.b` for any reason, so there only a cause's type and an
    /// object as `toString` prints it are restored.
    fn message(&self, text: &str, by_the_vm: bool, thrown: &HashSet<&str>) -> String {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            crate::regex(
                r#"(?<name>[\w$]+(?:\.[\w$]+)+)(?<end>(?<member>[('"])|(?<hash>@[0-9a-f]{5,8}\b)|)"#,
            )
        });
        let restored = NAME.replace_all(text, |found: &Captures| {
            let (name, end) = (&found["name"], &found["end"]);
            match name.rsplit_once('.').filter(|_| found.name("member").is_some()) {
                Some((class, member)) if by_the_vm => {
                    let method = self.only_method(class, member).filter(|_| end == "(");
                    format!("{}.{}{end}", self.class_name(class), method.unwrap_or(member))
                }
                _ if by_the_vm || found.name("hash").is_some() || thrown.contains(name) => {
                    self.class_name(name) + end
                }
                _ => found[0].to_owned(),
            }
        });
        restored.into_owned()
    }

    fn only_method(&self, class: &str, method: &str) -> Option<&str> {
        let entries = self.mapping.entries(self.mapping.class(class)?, method).ok()?;
        let mut names = method::chains(entries, None).into_iter().filter_map(<[_]>::last);
        let first = names.next()?;
        names.all(|other| other.name == first.name).then_some(&first.name)
    }
}

/// The file of `class`, whose code was found in `host` at `frame`.
fn source_file(mapping: &Mapping, class: &str, host: &Class, frame: &Frame) -> String {
    let stated = mapping.original_class(class).and_then(|class| class.source_file.as_deref());
    let reported = source_name(frame.file.as_deref());
    let simple_name = class.rsplit('.').next().unwrap_or(class);
    let outer = simple_name.split('$').next().unwrap_or(simple_name);
    let kotlin_file = simple_name.split('$').find_map(|name| name.strip_suffix("Kt"));
    match (stated.or(reported.filter(|_| class == host.original)), kotlin_file) {
        (Some("R8$$SyntheticClass"), _) => outer.to_owned(),
        (Some(file), _) => file.to_owned(),
        (None, Some(name)) => format!("{name}.kt"),
        // A class that was inlined away is not listed. It is likely in its host's language.
        (None, None) => {
            let is_kotlin =
                host.source_file.as_deref().or(reported).is_some_and(|file| file.ends_with(".kt"));
            format!("{outer}.{}", if is_kotlin { "kt" } else { "java" })
        }
    }
}
