//! Two texts side by side, with what differs marked and long unchanged stretches folded.

use std::{
    ops::Range,
    sync::LazyLock,
    time::{Duration, Instant},
};

use minijinja::Value;
use regex::Regex;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::code::Markup;
use crate::{text::spelled_out, wording::count};

/// Unchanged lines that stay in sight on each side of a change.
const CONTEXT: usize = 2;
const LEAST_FOLDED: usize = 3;
/// Past this, more is marked than strictly differs.
const PATIENCE: Duration = Duration::from_millis(200);

pub(super) fn sides(before: &str, after: &str) -> Value {
    // Split so that a carriage return or a last line break is a difference that shows.
    let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (old, new) = (lines(before), lines(after));
    let deadline = Instant::now() + PATIENCE;
    let mut markup = Markup::default();
    for step in differences(&old, &new, deadline) {
        let (tag, left, right) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            let head = if left.start + right.start == 0 { 0 } else { CONTEXT };
            let tail = if (left.end, right.end) == (old.len(), new.len()) { 0 } else { CONTEXT };
            unchanged(&mut markup, &old[left], head, tail);
            continue;
        }
        let (left, right) = (&old[left], &new[right]);
        for at in 0..left.len().max(right.len()) {
            changed(&mut markup, left.get(at).copied(), right.get(at).copied(), deadline);
        }
    }
    markup.finish()
}

fn differences(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

fn unchanged(markup: &mut Markup, lines: &[&str], head: usize, tail: usize) {
    let rows = |markup: &mut Markup, lines: &[&str]| {
        for line in lines.iter().map(|line| shown(line)) {
            markup.tag("<div><p>").text(&line).tag("</p><p>").text(&line).tag("</p></div>\n");
        }
    };
    if lines.len() < head + LEAST_FOLDED + tail {
        return rows(markup, lines);
    }
    let folded = &lines[head..lines.len() - tail];
    rows(markup, &lines[..head]);
    markup.tag("<details><summary>").text(&count(folded.len(), "line", "lines"));
    markup.tag(" unchanged</summary><p>").text(&shown(&folded.concat())).tag("</p></details>\n");
    rows(markup, &lines[lines.len() - tail..]);
}

fn changed(markup: &mut Markup, old: Option<&str>, new: Option<&str>, deadline: Instant) {
    let [old_words, new_words] = [old, new].map(|line| words(line.unwrap_or_default()));
    let steps = differences(&old_words, &new_words, deadline);
    let kept = steps.iter().filter(|step| step.tag() == DiffTag::Equal);
    let kept: usize = kept.map(|step| step.old_range().len()).sum();
    // Between lines with little in common, marks on words are only clutter.
    let is_edit = kept > 0 && kept * 2 >= old_words.len().min(new_words.len());
    markup.tag("<div>");
    let mut cell = |open, words: &[&str], range: fn(&DiffOp) -> Range<usize>| {
        markup.tag(if words.is_empty() { "<p>" } else { open });
        for step in steps.iter().filter(|step| !range(step).is_empty()) {
            let text = shown(&words[range(step)].concat());
            match is_edit && step.tag() != DiffTag::Equal {
                true => markup.tag("<mark>").text(&text).tag("</mark>"),
                false => markup.text(&text),
            };
        }
        markup.tag("</p>");
    };
    cell(r#"<p class="was">"#, &old_words, DiffOp::old_range);
    cell(r#"<p class="now">"#, &new_words, DiffOp::new_range);
    markup.tag("</div>\n");
}

/// Runs of letters and digits, runs of spaces, and each other character alone.
fn words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\w+| +|.").expect("it is valid"));
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

fn shown(text: &str) -> String {
    spelled_out(text.strip_suffix('\n').unwrap_or(text))
}
