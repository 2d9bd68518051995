//! What `crashlane doctor` prints.

use crashlane_schema::AppName;

use super::screen::{LABEL_WIDTH, Screen, Style, Tone};
use crate::{Check, Checkup, Need, Status};

const MOST_APPS: usize = 3;

pub fn checkup_text(checkup: &Checkup, style: Style) -> String {
    let mut screen = Screen::new(style);
    for Check { check, apps, finding } in &checkup.checks {
        let label = match finding.status {
            Status::Ok => (Tone::Good, "ok"),
            Status::Warning => (Tone::Caution, "warning"),
            Status::Failed => (Tone::Bad, "failed"),
            Status::Skipped => (Tone::Faint, "skipped"),
        };
        let line = format!("{}{}: {}", title(*check), whose(apps), finding.detail);
        screen.toned_field(0, label, Tone::Plain, &line);
        for line in finding.output.iter().flat_map(|output| output.lines()) {
            screen.verbatim(LABEL_WIDTH + 2, Tone::Faint, line);
        }
        if let Some(identity) = &finding.identity {
            screen.paragraph(LABEL_WIDTH, Tone::Faint, &format!("As {identity}."));
        }
        if let Some(remedy) = &finding.remedy {
            screen.paragraph(LABEL_WIDTH, Tone::Strong, &format!("To mend it: {remedy}"));
        }
    }
    let [ok, warnings, failed, skipped] =
        [Status::Ok, Status::Warning, Status::Failed, Status::Skipped].map(|it| checkup.count(it));
    let warnings = crate::wording::count(warnings, "warning", "warnings");
    screen.gap();
    screen.paragraph(
        0,
        if failed > 0 { Tone::Bad } else { Tone::Strong },
        &format!("{failed} failed, {warnings}, {skipped} skipped, {ok} ok."),
    );
    screen.finish()
}

fn whose(apps: &[AppName]) -> String {
    let names: Vec<_> = apps.iter().take(MOST_APPS).map(AppName::as_str).collect();
    match apps.len() - names.len() {
        _ if apps.is_empty() => String::new(),
        0 => format!(" ({})", names.join(", ")),
        more => format!(" ({} and {more} more)", names.join(", ")),
    }
}

fn title(need: Need) -> &'static str {
    match need {
        Need::Configuration => "Configuration",
        Need::Pipeline => "CI pipeline",
        Need::Prompts => "Prompts",
        Need::State => "State",
        Need::Disk => "Disk",
        Need::Git => "git",
        Need::Repository => "Repository",
        Need::Rules => "Team rules",
        Need::Source => "Source",
        Need::Symbols => "Symbols",
        Need::Versions => "Version to commit",
        Need::Model => "Model",
        Need::Agent => "Own agent",
        Need::Forge => "Forge",
        Need::Push => "Push",
        Need::PullRequests => "Pull requests",
        Need::Tickets => "Tickets",
        Need::Ci => "CI",
        Need::Protection => "Protection",
        Need::FixBranches => "Rules on crash-fix/*",
        Need::Rollout => "Rollout",
        Need::Slack => "Slack",
        Need::Mentions => "Mentions",
        Need::Sandbox => "Sandbox",
        Need::Test => "Test",
        Need::Serve => "serve",
    }
}
