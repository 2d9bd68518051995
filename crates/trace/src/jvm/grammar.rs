//! What one line of a trace can be.

use std::sync::LazyLock;

use crashlane_schema::Frame;
use regex::Regex;

use super::Severity;
use crate::{dart, javascript, paste::regex};

/// Far above any real name. A longer one is text that only looks like a name.
const LONGEST_NAME: usize = 1_000;

/// What stands in place of a source file in a release build.
const RELEASE_PLACES: [&str; 6] =
    ["SourceFile", "r8-map-id-", "Unknown Source", "Native ", "unavailable", "D8$$"];

pub(super) enum Token<'a> {
    Frame(RawFrame<'a>),
    /// `... N more`.
    More(usize),
    /// Says that an exception comes, on this line or a later one.
    Banner {
        thread: Option<&'a str>,
        severity: Severity,
        heading: Option<Heading<'a>>,
    },
    Process(&'a str),
    Heading(Heading<'a>),
    Cause(Heading<'a>),
    Suppressed(Option<Heading<'a>>),
    /// The first line of a thread in a dump.
    Thread,
    Blank,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RawFrame<'a> {
    symbol: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    offset: Option<u64>,
}

impl From<&RawFrame<'_>> for Frame {
    fn from(raw: &RawFrame<'_>) -> Self {
        let (symbol, file) = (Some(raw.symbol.to_owned()), raw.file.map(str::to_owned));
        Self { symbol, file, line: raw.line, offset: raw.offset, ..Self::default() }
    }
}

/// `pkg.Type: message`.
#[derive(Clone, Copy)]
pub(super) struct Heading<'a> {
    pub name: &'a str,
    /// None without a colon.
    pub message: Option<&'a str>,
    pub likeness: Likeness,
}

/// How surely a line starts an exception.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Likeness {
    /// An exception's name after other words.
    Mentioned,
    /// Any dotted name: minified exceptions look like this, and so do some threads.
    Dotted,
    Throwable,
    /// A banner or `Caused by` says so.
    Announced,
}

pub(super) fn token(line: &str) -> Token<'_> {
    if line.is_empty() {
        return Token::Blank;
    }
    if let Some(rest) = line.strip_prefix("Suppressed: ") {
        return Token::Suppressed(heading(rest));
    }
    let line = line.trim_start_matches(['*', '/', ' ', '\t']);
    let known = frame(line).map(Token::Frame).or_else(|| more(line)).or_else(|| cause(line));
    let known = known.or_else(|| process(line)).or_else(|| banner(line));
    known.or_else(|| unannounced(line)).unwrap_or(Token::Other)
}

fn is_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| !c.is_numeric() && c != '-')
            && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    text.len() <= LONGEST_NAME && text.split('.').all(is_part)
}

pub(super) fn frame(line: &str) -> Option<RawFrame<'_>> {
    let after_at = line.strip_prefix("at ").or_else(|| line.strip_prefix("at\t"));
    let call = after_at.unwrap_or(line).trim_end_matches(';');
    if after_at.is_none() && !call.ends_with(')') {
        return None;
    }
    let (symbol, place) = call.split_once('(').unwrap_or((call, ""));
    let (file, number) = location(place);
    let in_source = file.is_some_and(|file| file.ends_with(".java") || file.ends_with(".kt"));

    // For a while Crashlytics printed `method + 12(File.java:12)`.
    let symbol = without_module(symbol.split(" + ").next()?.trim());
    // Crashlytics lists a Flutter error's frames as if they were Java's.
    if file.is_some_and(dart::is_file) && !symbol.starts_with(|c: char| c.is_ascii_digit()) {
        let symbol = symbol.trim_start_matches('.');
        return (symbol.len() <= LONGEST_NAME).then_some(RawFrame {
            symbol,
            file,
            line: number,
            offset: None,
        });
    }
    let (class, method) = symbol.rsplit_once('.')?;
    let is_part = |c: char| c.is_alphanumeric() || "_$.-/<>".contains(c);
    // Kotlin's backticked names hold spaces and punctuation, also as part of a lambda's class.
    let is_backticked = |c: char| after_at.is_some() && in_source && " ,'!?&=+#%".contains(c);
    let outer_class = class.split(['$', '-']).next()?.trim_end_matches('.');
    let is_symbol = symbol.len() <= LONGEST_NAME
        && !method.is_empty()
        && is_name(outer_class)
        && symbol.chars().all(|c| is_part(c) || is_backticked(c));
    let is_call = match after_at {
        // Web consoles print no `at`.
        None => in_source || RELEASE_PLACES.iter().any(|start| place.starts_with(start)),
        // `at example.com` is prose.
        Some(_) if place.is_empty() => class.contains('.') && class.contains(char::is_uppercase),
        // JavaScript's frames, which a message may quote, look much the same.
        Some(_) => in_source || !javascript::is_stack_line(line),
    };
    (is_symbol && is_call).then_some(RawFrame { symbol, file, line: number, offset: offset(place) })
}

/// Drops `app//` and `java.base@17/`, but not the address in `A$$Lambda/0x1f.run`.
fn without_module(mut symbol: &str) -> &str {
    while let Some((_, rest)) = symbol.split_once('/') {
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            break;
        }
        symbol = rest;
    }
    symbol
}

fn location(place: &str) -> (Option<&str>, Option<u32>) {
    // A line that was cut short may have lost digits.
    let Some((place, _)) = place.split_once(')') else { return (None, None) };
    let (file, line) = place.rsplit_once(':').unwrap_or((place, ""));
    // Android prints a bytecode offset after `Unknown Source`, not a line.
    let unknown = ["Unknown Source", "Native Method", "unavailable"];
    if unknown.iter().any(|name| file.eq_ignore_ascii_case(name)) {
        return (None, None);
    }
    // Google's SDKs name their module and its version: `com.google.android.gms:ads@@23.0.0`.
    let file = file.split_once('@').map_or(file, |(module, _)| module.trim_start_matches(':'));
    let is_file = (1..=LONGEST_NAME).contains(&file.len())
        && file.chars().all(|c| c.is_alphanumeric() || "_$.-: ".contains(c));
    // Dalvik marks a line that it is unsure of with `~`.
    let line = line.trim().trim_start_matches('~').parse().ok();
    (is_file.then_some(file), line.filter(|&line| line > 0))
}

/// What Android prints for a method without lines. An R8 mapping can turn it into one.
fn offset(place: &str) -> Option<u64> {
    place.strip_prefix("Unknown Source:")?.split_once(')')?.0.parse().ok()
}

fn more(line: &str) -> Option<Token<'_>> {
    let rest = line.strip_prefix("...").or_else(|| line.strip_prefix('…'))?;
    let (count, words) = rest.trim_start().split_once(' ')?;
    matches!(words, "more" | "common frames omitted").then_some(Token::More(count.parse().ok()?))
}

fn cause(line: &str) -> Option<Token<'_>> {
    let rest = line.strip_prefix("Caused by")?;
    let heading = heading(rest.trim_start_matches([':', ' ']))?;
    // "Caused by timeout" is prose.
    (heading.likeness > Likeness::Mentioned).then_some(Token::Cause(heading))
}

fn process(line: &str) -> Option<Token<'_>> {
    let name = line.strip_prefix("Process: ")?.split([',', ':']).next()?;
    is_name(name).then_some(Token::Process(name))
}

fn banner(line: &str) -> Option<Token<'_>> {
    let in_system = || line.strip_prefix("FATAL EXCEPTION IN SYSTEM PROCESS:");
    let (thread, severity, rest) = if let Some(rest) = line.strip_prefix("Fatal Exception:") {
        (None, Severity::Fatal, rest)
    } else if let Some(rest) = line.strip_prefix("Non-fatal Exception:") {
        (None, Severity::Handled, rest)
    } else if let Some(thread) = line.strip_prefix("FATAL EXCEPTION:").or_else(in_system) {
        (Some(thread.trim()), Severity::Fatal, "")
    } else {
        // The JVM starts this wherever the last output stopped, even after another thread's.
        let marker = "Exception in thread \"";
        let (before, rest) = line.contains(marker).then(|| line.rsplit_once(marker))??;
        if heading(before).is_some_and(|outer| outer.likeness == Likeness::Throwable) {
            return None;
        }
        let (thread, rest) = rest.split_once('"')?;
        (Some(thread), Severity::Fatal, rest)
    };
    Some(Token::Banner { thread, severity, heading: heading(rest.trim_start()) })
}

fn heading(text: &str) -> Option<Heading<'_>> {
    let (name, message) = match text.split_once(':') {
        Some((name, message)) => (name.trim_end(), Some(message.trim())),
        None => (text, None),
    };
    let is_throwable = ["Exception", "Error", "Throwable", "Failure"]
        .iter()
        .any(|ending| name.ends_with(ending) && name != *ending);
    let likeness = match (is_throwable, name.contains('.')) {
        (true, _) => Likeness::Throwable,
        (false, true) => Likeness::Dotted,
        (false, false) => Likeness::Mentioned,
    };
    is_name(name).then_some(Heading { name, message, likeness })
}

fn unannounced(line: &str) -> Option<Token<'_>> {
    static THREAD: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^"[^"]*" .*(?:tid|prio|Id)=|\) ?: ?tid=[0-9]"#));
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?:[a-z][A-Za-z0-9_]*\.)+[A-Za-z0-9_$]*(?:Exception|Error|Throwable)(?::|$)")
    });
    // The Play Console writes `Exception` before the name.
    let whole = heading(line.strip_prefix("Exception ").unwrap_or(line));
    if let Some(whole) = whole.filter(|whole| whole.likeness > Likeness::Mentioned) {
        return Some(Token::Heading(whole));
    }
    if THREAD.is_match(line) {
        return Some(Token::Thread);
    }
    let mentioned = heading(&line[MENTION.find(line)?.start()..])?;
    Some(Token::Heading(Heading { likeness: Likeness::Mentioned, ..mentioned }))
}
