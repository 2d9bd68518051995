//! Undoes what breaks a report's lines whatever they hold: a mail's transfer encoding, and a
//! terminal's last column.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use quoted_printable::ParseMode;
use regex::Regex;

use crate::{
    javascript, jvm,
    paste::{self, regex},
};

const NARROWEST: usize = 50;
/// At these widths one broken line is evidence enough. Any other takes three.
const USUAL_WIDTHS: [usize; 8] = [60, 72, 76, 78, 80, 100, 120, 132];
/// Wrapping between words leaves most lines short of the width, by up to about this much.
const RAGGED_EDGE: usize = 12;
const TAB_STOP: usize = 8;

/// The text of a mail that was saved as quoted-printable. Any other is given back as it is.
pub fn decoded(text: &str) -> Cow<'_, str> {
    static DECLARED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?mi-u)^content-transfer-encoding: *quoted-printable"));
    static BARE_SIGN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"=(?:[^0-9A-F\r\n]|[0-9A-F][^0-9A-F])"));
    // A body that was copied without its header still has soft breaks, and escapes every `=`.
    let is_soft = |line: &str| line.ends_with('=') && (73..=76).contains(&line.len());
    let is_body = || !BARE_SIGN.is_match(text) && text.lines().any(is_soft) && text.is_ascii();
    let start = DECLARED.find(text).map(|header| header.end()).or_else(|| is_body().then_some(0));
    let decode = |(head, body): (&str, &str)| {
        let body = quoted_printable::decode(body, ParseMode::Robust).ok()?;
        Some([head, &String::from_utf8_lossy(&body)].concat())
    };
    start.and_then(|at| decode(text.split_at(at))).map_or(Cow::Borrowed(text), Cow::Owned)
}

/// A [`plain`](paste::plain) text with the lines joined that were broken at a fixed column.
pub fn unfolded(text: &str) -> Cow<'_, str> {
    let mut repaired = String::new();
    let (mut at, mut copied) = (0, 0);
    // The prose around a fence has lines of any length.
    for block in text.split_inclusive("```") {
        let fold = || Fold::find(block, 1);
        let with_tabs = || block.contains('\t').then(|| Fold::find(block, TAB_STOP))?;
        if let Some(fold) = fold().or_else(with_tabs) {
            repaired.push_str(&text[copied..at]);
            fold.undo(block, &mut repaired);
            copied = at + block.len();
        }
        at += block.len();
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(repaired + &text[copied..]) }
}

struct Fold<'a> {
    width: usize,
    tab_stop: usize,
    /// The quoting or indentation that was added after the lines were broken.
    margin: &'a str,
}

impl<'a> Fold<'a> {
    fn find(block: &'a str, tab_stop: usize) -> Option<Self> {
        let widths = block.split('\n').map(|line| columns(line, tab_stop));
        let width = widths.max().filter(|&width| width >= NARROWEST)?;
        let (mut full, mut ragged, mut margin) = (HashSet::new(), 0, None);
        for (line, next) in block.split('\n').zip(block.split('\n').skip(1)) {
            let short_by = width - columns(line, tab_stop);
            let is_indented = paste::unquoted(next).starts_with("        ");
            if short_by > RAGGED_EDGE || (short_by > 0 && is_indented) || !goes_on(line, next) {
                continue;
            }
            // Apple's frames and a log's prefixes are equally long, so many wrap at the same word.
            let is_prefix = || paste::lines(line).any(|it| it.is_logged() && it.text.is_empty());
            if short_by > 0 || (!next.starts_with(' ') && (line.ends_with(" +") || is_prefix())) {
                ragged += 1;
            } else {
                full.insert(line);
                margin = Some(shared_margin(shared_margin(margin.unwrap_or(line), line), next));
            }
        }
        let margin = margin?;
        let is_usual =
            [width, width - margin.len().min(width)].iter().any(|it| USUAL_WIDTHS.contains(it));
        let is_folded = full.len() > 2 * ragged && (is_usual || full.len() >= 3);
        is_folded.then_some(Self { width, tab_stop, margin })
    }

    fn undo(&self, block: &str, repaired: &mut String) {
        let mut last: Option<&str> = None;
        for line in block.split('\n') {
            let is_full = |last: &str| columns(last, self.tab_stop) == self.width;
            if last.is_some_and(|last| is_full(last) && goes_on(last, line)) {
                repaired.push_str(line.strip_prefix(self.margin).unwrap_or(line));
            } else {
                repaired.extend(last.map(|_| "\n").into_iter().chain([line]));
            }
            last = Some(line);
        }
    }
}

fn columns(line: &str, tab_stop: usize) -> usize {
    if tab_stop == 1 {
        return line.chars().count();
    }
    line.chars().fold(0, |at, c| at + if c == '\t' { tab_stop - at % tab_stop } else { 1 })
}

fn shared_margin<'a>(line: &'a str, other: &str) -> &'a str {
    let pairs = line.bytes().zip(other.bytes());
    &line[..pairs.take_while(|(ours, theirs)| ours == theirs && b"> \t".contains(ours)).count()]
}

/// Whether `next` could be the rest of `line`, since it starts as no line of a report does.
fn goes_on(line: &str, next: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?x-u) ^ (?: at (?:\x20[a-z_$<]|\x20[A-Z][A-Za-z]*[.$]|$) | Caused\x20by | \.\.\.\x20[0-9]
                | native: | \#[0-9]+ \x20+ (?:pc|0x|\x20) | (?:\*\x20)? (?:frame|thread) \x20\# | [-|]\x20[a-z]
                | [0-9]{1,3} (?: \x20\x20+[A-Za-z?] | \t | \x20[!-~]+\s+0x ) | 0x[0-9a-f]+ \s+ -
                | Thread\x20[0-9] | [A-Z][a-z]+ (?:[\x20/][A-Za-z]+)+ : (?:\s|$) | backtrace:
                | (?:[a-z]+\.){2,} [A-Z][A-Za-z$]* (?:Exception|Error) (?::|$) | ```
                | "[A-Za-z_]+" \x20? : | [{}\]] ,? $ )"#,
        )
    });
    let text = paste::unquoted(next).trim_start();
    let is_frame = |line: &str| jvm::frame(line).is_some() || javascript::frame(line).is_some();
    // Web consoles and JavaScriptCore put nothing before a frame.
    let are_frames = || {
        !text.starts_with(|c: char| c.is_ascii_digit() || c == ':')
            && line.ends_with(|c: char| c == ')' || c.is_ascii_digit())
            && is_frame(text)
    };
    // Deep JSON is indented by more than a line, and C++ names end in what looks like quoting.
    let is_blank = text.is_empty() && next.len() < NARROWEST && !next.ends_with(">>");
    !is_blank
        && !START.is_match(text)
        && !paste::lines(next).any(|line| line.is_logged() && line.text.len() + 2 < text.len())
        && !are_frames()
}
