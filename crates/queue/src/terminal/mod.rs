//! Text for a terminal of up to 100 columns.

mod backtest;
mod cascades;
mod checkup;
mod comparison;
mod crash;
mod rollout;
mod screen;
mod stats;
mod story;
mod table;
mod triage;

pub use backtest::backtest_text;
pub use checkup::checkup_text;
pub use comparison::comparison_text;
pub use crash::{outcome_text, proof_text};
pub use rollout::rollout_text;
pub use screen::Style;
pub use stats::stats_text;
pub use story::story_text;
pub use table::run_table;
pub use triage::{triage_list, triage_text};

use crashlane_schema::EventKind;

use self::screen::{Screen, Tone};
use crate::{
    Item, News, Queue, Section,
    text::clip,
    wording::{self, count, failed_step, labels},
};

const MOST_ITEMS: usize = 10;
const MOST_MINOR_ITEMS: usize = 5;

/// What `crashlane queue` prints.
pub fn terminal(queue: &Queue, style: Style) -> String {
    let mut screen = Screen::new(style);
    let run = queue.last_run.as_ref().map(|run| format!("run {run}")).unwrap_or_default();
    screen.heading((Tone::Strong, "Morning queue"), &run);
    if let Some(warning) = queue.source_warning() {
        screen.paragraph(0, Tone::Bad, warning);
    }
    screen.paragraph(0, Tone::Plain, &queue.headline());
    if let Some(notice) = queue.recording_notice() {
        screen.paragraph(0, Tone::Caution, &notice);
    }

    rollout::write_rollouts(&mut screen, &queue.rollouts);
    write_news(&mut screen, &queue.news);
    cascades::write_cascades(&mut screen, &queue.cascades);
    for (section, items) in queue.sections() {
        let (tone, most) = match section {
            Section::AutoApproveCandidate => (Tone::Good, MOST_ITEMS),
            Section::HumanReviewRequired => (Tone::Caution, MOST_ITEMS),
            Section::Analysis => (Tone::Strong, MOST_ITEMS),
            Section::Failed => (Tone::Bad, MOST_MINOR_ITEMS),
            Section::Waiting => (Tone::Strong, MOST_MINOR_ITEMS),
        };
        screen.gap();
        let title = format!("{} ({})", section.title(), items.len());
        screen.heading((tone, &title), section.meaning());
        for item in items.iter().take(most) {
            write_item(&mut screen, item);
        }
        write_rest(&mut screen, items.len(), most);
    }

    if let Some(notice) = queue.dormant_notice() {
        screen.gap();
        screen.paragraph(0, Tone::Faint, &notice);
    }

    let failures = queue.other_failures();
    if !failures.is_empty() {
        screen.gap();
        screen.line(0, &[(Tone::Bad, &format!("Problems in the last run ({})", failures.len()))]);
        for failure in failures.iter().take(MOST_ITEMS) {
            screen.bullet(
                2,
                Tone::Plain,
                &format!("{}: {}", failed_step(failure), failure.message),
            );
        }
        write_rest(&mut screen, failures.len(), MOST_ITEMS);
    }
    screen.finish()
}

fn write_news(screen: &mut Screen, news: &[News]) {
    let stories: Vec<_> =
        news.chunk_by(|a, b| (&a.app, &a.branch) == (&b.app, &b.branch)).collect();
    if stories.is_empty() {
        return;
    }
    screen.gap();
    let title = format!("Earlier proposals ({})", stories.len());
    screen.heading((Tone::Strong, &title), "what happened in the last run");
    for story in stories.iter().take(MOST_ITEMS) {
        let News { app, title, url, .. } = &story[0];
        screen.line(2, &[(Tone::Strong, &clip(&format!("{app}: {title}"), screen.width() - 2))]);
        for news in *story {
            let tone = match news.kind {
                EventKind::Ready | EventKind::Merged => Tone::Good,
                EventKind::CiFailed | EventKind::Reopened => Tone::Bad,
                EventKind::Demoted | EventKind::Rejected => Tone::Caution,
                _ => Tone::Faint,
            };
            screen.toned_field(4, (tone, wording::event(news.kind)), Tone::Plain, &news.detail);
        }
        screen.copyable(4, "Read", url.as_deref());
    }
    write_rest(screen, stories.len(), MOST_ITEMS);
}

fn write_item(screen: &mut Screen, item: &Item) {
    let mark = match item.section {
        Section::Waiting => count(item.events, "event", "events"),
        _ if item.is_new() => "new".to_owned(),
        _ if item.lane.is_some() => "still open".to_owned(),
        _ => String::new(),
    };
    let name = clip(&format!("{}: {}", item.app, item.title), screen.width() - 4 - mark.len());
    if item.section == Section::Waiting {
        return screen.line(2, &[(Tone::Plain, &name), (Tone::Faint, &mark)]);
    }
    screen.line(2, &[(Tone::Strong, &name), (Tone::Faint, &mark)]);
    screen.paragraph(4, Tone::Faint, &format!("priority {} · {}", item.priority, item.facts()));
    screen.paragraph(4, Tone::Faint, &labels(&item.triage));
    if let Some(fix) = item.fix() {
        screen.field(4, "Fix", &fix.summary);
    }
    match item.section {
        Section::AutoApproveCandidate | Section::Waiting => {}
        Section::HumanReviewRequired => screen.fields(4, "Why", &item.lane_reasons),
        Section::Analysis | Section::Failed => {
            screen.field(4, "Why", &item.labelled_reason());
            screen.copyable(4, "Suspect", item.first_suspect.as_deref());
        }
    }
    screen.copyable(4, "Branch", item.branch.as_deref());
    screen.copyable(4, "Read", item.url.as_deref().or(item.description_file.as_deref()));
    screen.copyable(4, "Ticket", item.analysis_url.as_deref());
}

fn write_rest(screen: &mut Screen, total: usize, shown: usize) {
    if total > shown {
        let rest = format!("and {} more: see `crashlane queue --html FILE`", total - shown);
        screen.paragraph(2, Tone::Faint, &rest);
    }
}
