//! Stacks and diffs as markup. They are most of a page's lines, too many for a template to loop over.

use crashlane_schema::Stack;
use minijinja::Value;

use crate::{
    text::{is_plain, printable, spelled_out},
    wording::count,
};

/// A longer run of frames outside the app is folded away, but for its start.
const MOST_LIBRARY_FRAMES: usize = 4;
const UNFOLDED_FRAMES: usize = 2;

#[derive(Default)]
pub(super) struct Markup(String);

impl Markup {
    /// Only the program's own words are `'static`.
    pub fn tag(&mut self, tag: &'static str) -> &mut Self {
        self.0 += tag;
        self
    }

    /// Between tags, never in an attribute.
    pub fn text(&mut self, text: &str) -> &mut Self {
        if is_plain(text) && !text.contains(['&', '<', '>']) {
            self.0 += text;
        } else {
            self.0 +=
                &printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        }
        self
    }

    pub fn finish(self) -> Value {
        Value::from_safe_string(self.0)
    }
}

/// When abridged, the frames that would be folded away are only counted.
pub(super) fn stacks(stacks: &[Stack], is_abridged: bool) -> Value {
    let mut markup = Markup::default();
    for (index, stack) in stacks.iter().enumerate() {
        markup.tag(if index == 0 { "<p><b>" } else { "<p>Caused by <b>" });
        markup.text(stack.exception_type.as_deref().unwrap_or("Thread")).tag("</b>");
        if let Some(message) = &stack.message {
            markup.text(": ").text(message);
        }
        markup.tag("</p>\n");
        let mut start = 0;
        for run in stack.frames.chunk_by(|a, b| a.in_app == b.in_app) {
            let is_long = !run[0].in_app && run.len() > MOST_LIBRARY_FRAMES;
            let end = start + run.len();
            let fold = if is_long { start + UNFOLDED_FRAMES } else { end };
            (start..fold).for_each(|at| frame(&mut markup, stack, at));
            if is_long {
                let rest = format!("{} more frames outside the app", end - fold);
                if is_abridged {
                    markup.tag("<div>… ").text(&rest).tag("</div>\n");
                } else {
                    markup.tag("<details><summary>").text(&rest).tag("</summary>");
                    (fold..end).for_each(|at| frame(&mut markup, stack, at));
                    markup.tag("</details>\n");
                }
            }
            start = end;
        }
    }
    markup.finish()
}

fn frame(markup: &mut Markup, stack: &Stack, at: usize) {
    let frame = &stack.frames[at];
    let (open, close) = if frame.in_app { ("<mark>", "</mark>") } else { ("<div>", "</div>") };
    markup.tag(open).text(&frame.to_string());
    for cycle in stack.cycles.iter().filter(|cycle| cycle.start == at) {
        let (frames, times) =
            (count(cycle.len, "frame", "frames"), count(cycle.times, "time", "times"));
        markup.text(&format!("  ↻ {frames} from here, {times}"));
    }
    markup.tag(close);
}

pub(super) fn diff(diff: &str) -> Value {
    let mut markup = Markup::default();
    // Inside a hunk, `--- x` is a removed line and no file's name.
    let mut in_hunk = false;
    for line in diff.lines() {
        let open = match line.bytes().next() {
            _ if line.starts_with("diff --git ") => {
                in_hunk = false;
                r#"<div class="file">"#
            }
            Some(b'@') => {
                in_hunk = true;
                r#"<div class="meta">"#
            }
            _ if !in_hunk => r#"<div class="meta">"#,
            Some(b'+') => r#"<div class="added">"#,
            Some(b'-') => r#"<div class="removed">"#,
            _ => "<div>",
        };
        markup.tag(open).text(&spelled_out(line)).tag("</div>\n");
    }
    markup.finish()
}
