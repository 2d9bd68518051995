//! What a run ends with: one row for each crash that it took up.

use crashlane_schema::{Proposed, Triage, Verdict};
use textwrap::core::display_width;

use super::screen::{Screen, Style, Tone};
use crate::{Item, Queue, Section, text::one_line, wording::count};

const HEADINGS: [&str; 6] = ["Crash", "Outcome", "Lane", "Proof", "Cost", "Link"];
const NOTHING: &str = "-";
/// A crash's name is cut at the first, and is given a line of its own below the second.
const MOST_NAME_COLUMNS: usize = 80;
const LEAST_NAME_COLUMNS: usize = 40;
const GAP: usize = 2;

struct Row<'a> {
    name: String,
    outcome: (Tone, String),
    lane: (Tone, &'static str),
    proof: (Tone, &'static str),
    cost: String,
    link: Option<&'a str>,
}

/// It opens with a blank line, and is empty if the last run took up nothing.
pub fn run_table(queue: &Queue, style: Style) -> String {
    let items: Vec<_> = queue.items.iter().filter(|item| item.worked_on_in_last_run).collect();
    let rows = items.iter().map(|item| Row::of(item));
    let rows: Vec<_> = rows.chain(queue.found_merged.iter().map(Row::merged)).collect();
    if rows.is_empty() {
        return String::new();
    }
    let mut screen = Screen::new(style);
    let total = items.iter().filter_map(|item| item.cost_usd).reduce(|sum, usd| sum + usd);
    let when = if items.iter().any(|item| item.recorded) { " when recorded" } else { "" };
    let total = total.map(|usd| format!("${usd:.2}{when}")).unwrap_or_default();
    let title = format!("This run took up {}", count(rows.len(), "crash", "crashes"));
    screen.gap();
    screen.heading((Tone::Strong, &title), &total);

    let mut widths = HEADINGS.map(str::len);
    for row in &rows {
        for (width, (_, text)) in widths.iter_mut().zip(row.cells()) {
            *width = display_width(&one_line(text)).max(*width);
        }
    }
    let [name, middle @ .., link] = widths;
    let name = name.min(MOST_NAME_COLUMNS);
    let middle: usize = middle.iter().map(|width| width + GAP).sum();
    let room = style.columns.unwrap_or(usize::MAX).saturating_sub(middle);
    let least = name.min(LEAST_NAME_COLUMNS);
    if room < least {
        rows.iter().for_each(|row| row.write_stacked(&mut screen));
        return screen.finish();
    }
    // A link is never cut, so it moves to a line of its own.
    let beside = room.checked_sub(link + GAP).filter(|room| *room >= least);
    widths[0] = name.min(beside.unwrap_or(room));
    let (shown, widths) = (if beside.is_some() { 6 } else { 5 }, &widths[..5]);
    screen.row(&HEADINGS.map(|heading| (Tone::Faint, heading))[..shown], widths);
    for row in &rows {
        screen.row(&row.cells()[..shown], widths);
        if let (None, Some(link)) = (beside, row.link) {
            screen.line(2, &[(Tone::Faint, link)]);
        }
    }
    screen.finish()
}

impl<'a> Row<'a> {
    fn of(item: &'a Item) -> Self {
        let outcome = match (item.section, item.no_fix, &item.failure) {
            (_, Some(no_fix), _) => (Tone::Plain, no_fix.label().to_lowercase()),
            (Section::Failed, _, Some(it)) => (Tone::Bad, format!("{} failed", it.stage)),
            (Section::Waiting, ..) => (Tone::Plain, "held back".to_owned()),
            _ if item.fix().is_some() => (Tone::Plain, "fix".to_owned()),
            _ => (Tone::Plain, "branch in use".to_owned()),
        };
        let lane = match item.section {
            Section::AutoApproveCandidate => (Tone::Good, "candidate"),
            Section::HumanReviewRequired => (Tone::Caution, "human review"),
            _ => (Tone::Faint, NOTHING),
        };
        let proof = match (item.lane, item.verdict) {
            (None, _) => (Tone::Faint, NOTHING),
            (_, Some(Verdict::Proven)) => (Tone::Good, "proven"),
            (_, Some(Verdict::Proxy)) => (Tone::Caution, "by proxy"),
            (_, Some(Verdict::Skipped)) => (Tone::Caution, "not built"),
            _ => (Tone::Caution, "unproven"),
        };
        let cost = item.cost_usd.map_or(NOTHING.to_owned(), |usd| format!("${usd:.2}"));
        let link =
            [&item.url, &item.branch, &item.analysis_url].into_iter().find_map(Option::as_deref);
        Self { name: name(&item.triage), outcome, lane, proof, cost, link }
    }

    fn merged(outcome: &'a Proposed) -> Self {
        Self {
            name: name(&outcome.triage),
            outcome: (Tone::Good, "already merged".to_owned()),
            lane: (Tone::Faint, NOTHING),
            proof: (Tone::Faint, NOTHING),
            cost: NOTHING.to_owned(),
            link: outcome.proposal.as_ref().map(|it| it.url.as_deref().unwrap_or(&it.branch)),
        }
    }

    fn cells(&self) -> [(Tone, &str); 6] {
        [
            (Tone::Plain, &self.name),
            (self.outcome.0, &self.outcome.1),
            self.lane,
            self.proof,
            (Tone::Plain, &self.cost),
            (Tone::Faint, self.link.unwrap_or(NOTHING)),
        ]
    }

    fn write_stacked(&self, screen: &mut Screen) {
        let [name, facts @ .., _] = self.cells();
        let facts: Vec<_> = facts.into_iter().filter(|(_, text)| *text != NOTHING).collect();
        screen.row(&[(Tone::Strong, name.1)], &[screen.width()]);
        screen.line(2, &facts);
        if let Some(link) = self.link {
            screen.line(2, &[(Tone::Faint, link)]);
        }
    }
}

fn name(triage: &Triage) -> String {
    format!("{}: {}", triage.app, triage.crash.title())
}
