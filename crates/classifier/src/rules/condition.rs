//! A rule's `when`: what must hold of a crash, and the words for why it did.

use std::sync::{LazyLock, OnceLock};

use crashlane_schema::{Crash, CrashKind, Frame, Stack};
use regex::Regex;
use serde::Deserialize;
use toml::Spanned;

use super::paths::PathPattern;

/// Below this, a faulting address is a field of a null object.
const NULL_PAGE: u64 = 0x1000;
/// A shorter recursion is ordinary. Apple's reports stop at some 500 frames, and tombstones at 256.
const RUNAWAY_FRAMES: usize = 200;

/// Every key that is given must hold, and a list holds if any of its members does. Texts are plain
/// and not expressions, so that a table of hundreds costs nothing to load.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    id: Vec<String>,
    kind: Vec<CrashKind>,
    r#type: Vec<String>,
    message: Vec<String>,
    top_frame: Vec<String>,
    frame: Vec<String>,
    app_frame: Vec<String>,
    line: Option<String>,
    #[serde(skip)]
    compiled_line: OnceLock<Result<Regex, regex::Error>>,
    pub paths: Vec<Spanned<PathPattern>>,
    users: Option<u64>,
    recursion: bool,
    near_null: bool,
    has_symbols: bool,
}

/// What conditions are put to.
pub struct Facts<'a> {
    crash: &'a Crash,
    cause: Option<&'a Stack>,
    /// The cause's, in lower case.
    message: String,
    /// The cause's frames above the app's first.
    runtime: &'a [Frame],
    /// The first suspect's file.
    pub path: Option<&'a str>,
    /// The Swift line that trapped, without its strings and comments.
    line: Option<String>,
}

impl<'a> Facts<'a> {
    pub fn new(crash: &'a Crash) -> Self {
        let cause = crash.stacks.iter().rfind(|stack| stack.is_cause()).or(crash.stacks.last());
        let frames = cause.map(Stack::interrupted_frames).unwrap_or_default();
        let message = cause.and_then(|cause| cause.message.as_deref()).unwrap_or_default();
        Self {
            crash,
            cause,
            message: message.to_lowercase(),
            runtime: frames.split(|frame| frame.in_app).next().unwrap_or_default(),
            path: None,
            line: None,
        }
    }

    /// Whether the app's own line trapped, and not a framework that it called.
    pub fn is_in_swift_code(&self) -> bool {
        let is_swift = |name: &String| name.starts_with("libswift");
        self.runtime.iter().all(|frame| frame.library.as_ref().is_none_or(is_swift))
    }

    pub fn read_line(&mut self, line: &str) {
        static PROSE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""(\\.|[^"\\])*"|//.*|/\*.*?\*/"#).expect("it is valid"));
        // A string with an interpolation holds code.
        let keep = |found: &regex::Captures| match &found[0] {
            text if text.starts_with('"') && text.contains(r"\(") => {
                let pieces = text.split(r"\(").skip(1);
                let code = pieces.filter_map(|piece| Some(piece.split_once(')')?.0));
                format!("\"({})\"", code.collect::<Vec<_>>().join(", "))
            }
            text if text.starts_with('"') => "\"…\"".to_owned(),
            _ => String::new(),
        };
        self.line = Some(PROSE.replace_all(line, keep).trim().to_owned());
    }

    fn top_frame(&self) -> Option<&Frame> {
        self.cause?.interrupted_frames().first()
    }

    fn fault_address(&self) -> Option<u64> {
        let (_, rest) = [" at 0x", "fault addr 0x"]
            .into_iter()
            .find_map(|lead| self.message.split_once(lead))?;
        u64::from_str_radix(rest.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
    }
}

impl Condition {
    /// Why it could never mean what its author meant.
    pub fn problem(&self) -> Option<String> {
        let lists =
            [&self.id, &self.r#type, &self.message, &self.top_frame, &self.frame, &self.app_frame];
        let is_empty = lists.iter().all(|list| list.is_empty())
            && (self.kind.is_empty() && self.paths.is_empty())
            && (self.line.is_none() && self.users.is_none())
            && !(self.recursion || self.near_null || self.has_symbols);
        if is_empty || lists.into_iter().flatten().any(|text| text.trim().is_empty()) {
            return Some("an empty `when` or text would fit every crash; fill it in".to_owned());
        }
        let error = self.line_pattern()?.as_ref().err()?;
        Some(format!("`when.line` is no regular expression: {error}"))
    }

    /// What fitted, if all did.
    pub fn fit(&self, facts: &Facts<'_>) -> Option<String> {
        let Facts { crash, cause, .. } = facts;
        let name = cause.and_then(|cause| cause.exception_type.as_deref());
        let mut found = Vec::new();
        found.extend(any(&self.id, |id| {
            (crash.id.as_str() == id || crash.issues.contains(id)).then(|| format!("id {id}"))
        })?);
        let kind = any(&self.kind, |&kind| (kind == crash.kind).then(|| format!("kind {kind}")))?;
        found.extend(any(&self.r#type, |pattern| match name {
            Some(name) => is_type(name, pattern)
                .then(|| format!("type {}", name.rsplit('.').next().unwrap_or(name))),
            None => (pattern == "none").then(|| "no type".to_owned()),
        })?);
        found.extend(any(&self.message, |text| {
            facts.message.contains(&text.to_lowercase()).then(|| format!("\"{text}\""))
        })?);
        let top = any(&self.top_frame, |text| frame_with(text, facts.top_frame()))?;
        found.extend(any(&self.frame, |text| frame_with(text, facts.runtime))?.or(top));
        found.extend(any(&self.app_frame, |text| {
            frame_with(text, crash.stacks.iter().flat_map(Stack::app_frames))
        })?);
        found.extend(any(&self.paths, |pattern| {
            let pattern = pattern.get_ref();
            pattern.fits(facts.path?).then(|| format!("path {}", pattern.text))
        })?);
        if let Some(least) = self.users {
            crash.impact.users.filter(|&users| users >= least)?;
            found.push(format!("{least} users or more"));
        }
        if self.recursion {
            let mut sizes = (*cause)?.cycles.iter().map(|it| it.len.saturating_mul(it.times));
            let frames = sizes.find(|&frames| frames >= RUNAWAY_FRAMES)?;
            found.push(format!("{frames} repeating frames"));
        }
        if self.near_null {
            let address = facts.fault_address().filter(|&address| address < NULL_PAGE)?;
            found.push(format!("address {address:#x}"));
        }
        if self.has_symbols {
            found.push(format!("running {}", facts.top_frame()?.symbol.as_ref()?));
        }
        if self.line.is_some() {
            let line = facts.line.as_ref()?;
            self.line_pattern()?.as_ref().ok()?.find(line)?;
            found.push(format!("the line `{line}`"));
        }
        Some(kind.into_iter().chain(found).collect::<Vec<_>>().join(", "))
    }

    fn line_pattern(&self) -> Option<&Result<Regex, regex::Error>> {
        self.line.as_ref().map(|line| self.compiled_line.get_or_init(|| Regex::new(line)))
    }
}

/// None if the list has members and none fits.
fn any<T>(list: &[T], fit: impl Fn(&T) -> Option<String>) -> Option<Option<String>> {
    if list.is_empty() { Some(None) } else { list.iter().find_map(fit).map(Some) }
}

/// By its end, so that no package is needed and a family such as `…IndexOutOfBoundsException` is
/// one entry. A `*` stands for anything.
fn is_type(name: &str, pattern: &str) -> bool {
    let (start, end) = pattern.split_once('*').unwrap_or(("", pattern));
    name.strip_suffix(end).is_some_and(|rest| rest.contains(start))
}

fn frame_with<'a>(text: &str, frames: impl IntoIterator<Item = &'a Frame>) -> Option<String> {
    let mut symbols = frames.into_iter().filter_map(|frame| frame.symbol.as_deref());
    symbols.find(|symbol| symbol.contains(text)).map(|symbol| format!("frame {symbol}"))
}
