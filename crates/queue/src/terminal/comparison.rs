//! What `crashlane replay` prints. The conclusion comes last, where a terminal leaves it in sight.

use textwrap::core::display_width;

use super::screen::{Screen, Style, Tone};
use crate::{
    Comparison,
    comparison::{Case, Finding, Group},
    text::clip,
};

const MOST_CASES: usize = 20;
const MOST_MINOR_CASES: usize = 5;

pub fn comparison_text(comparison: &Comparison, style: Style) -> String {
    let mut screen = Screen::new(style);
    for (group, cases) in comparison.groups() {
        let (tone, most) = match group {
            Group::Differing | Group::Losses => (Tone::Bad, MOST_CASES),
            Group::Wins => (Tone::Good, MOST_MINOR_CASES),
            Group::ChangedTies => (Tone::Strong, MOST_MINOR_CASES),
            Group::QuietTies | Group::Identical => continue,
        };
        let failing = cases.iter().filter(|case| case.failure.is_some()).count();
        let most = most.max(failing.min(MOST_CASES));
        let (title, meaning) = group.names();
        screen.heading((tone, &format!("{title} ({})", cases.len())), meaning);
        cases.iter().take(most).for_each(|case| write_case(&mut screen, case, group));
        write_rest(&mut screen, cases.len(), most);
    }

    let skipped = &comparison.skipped;
    if !skipped.is_empty() {
        let title = format!("Skipped ({})", skipped.len());
        screen.heading((Tone::Caution, &title), "neither wins nor losses");
        for case in skipped.iter().take(MOST_CASES) {
            screen.bullet(2, Tone::Plain, &format!("{}: {}", case.name, case.reason));
        }
        write_rest(&mut screen, skipped.len(), MOST_CASES);
    }

    screen.paragraph(0, Tone::Strong, &comparison.headline());
    if comparison.is_live || comparison.has_failed() {
        screen.fields(2, "Changed", &comparison.changes);
    }
    if comparison.is_measured() {
        write_totals(&mut screen, comparison);
    }
    if comparison.is_live {
        screen.paragraph(0, Tone::Faint, &comparison.spending());
    }
    if let Some(why) = comparison.why_failed() {
        screen.paragraph(0, Tone::Bad, &why);
    }
    if let Some(advice) = comparison.advice() {
        screen.paragraph(0, Tone::Plain, advice);
    }
    screen.finish()
}

fn write_case(screen: &mut Screen, case: &Case, group: Group) {
    let room = screen.width().saturating_sub(display_width(&case.name) + 4);
    let title = if room > 10 { clip(&case.title, room) } else { String::new() };
    screen.line(2, &[(Tone::Strong, &case.name), (Tone::Faint, &title)]);
    let mut field = |label, text: Option<&str>| {
        text.into_iter().for_each(|text| screen.field(4, label, text));
    };
    if group == Group::Differing {
        field("Run", Some(case.run.as_str()));
        field("Differs", case.difference.as_deref());
    }
    field("Outcome", case.gist().as_deref());
    for row in case.rows().iter().filter(|row| row.has_changed) {
        field(row.label, Some(&format!("{} → {}", row.before, row.after)));
    }
    field("Patch", case.patch_note().filter(|_| case.has_another_patch()).as_deref());
    field("Why", case.new_reason());
    field("Reviewer", case.review_note().as_deref());
    if let Some(note) = case.failure_note() {
        screen.toned_field(4, (Tone::Bad, "Fails"), Tone::Plain, &note);
    }
}

/// It also ends the list.
fn write_rest(screen: &mut Screen, total: usize, shown: usize) {
    if total > shown {
        let rest = format!("and {} more: add `--html FILE` or `--json`", total - shown);
        screen.paragraph(2, Tone::Faint, &rest);
    }
    screen.gap();
}

fn write_totals(screen: &mut Screen, comparison: &Comparison) {
    for (label, finding, text) in comparison.findings() {
        let tone = match finding {
            Finding::Better => Tone::Good,
            Finding::Worse => Tone::Bad,
            Finding::TooSmallToTell => Tone::Caution,
            Finding::Same => Tone::Plain,
        };
        screen.toned_field(2, (Tone::Faint, label), tone, &text);
    }
    screen.gap();
    let after = if comparison.totals.repeats > 1 { "After: mean (range)" } else { "After" };
    let widths = [0, 12, 9];
    screen.row(&["", "", "Before", after].map(|heading| (Tone::Faint, heading)), &widths);
    for row in comparison.rows() {
        let cells = ["", row.label, &row.before, &row.after];
        screen.row(&cells.map(|cell| (Tone::Plain, cell)), &widths);
    }
    screen.gap();
}
