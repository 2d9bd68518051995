//! A crash with no fix, as a ticket or an analysis-only draft.

use crashlane_schema::{Decided, Findings, Obstacle};

use super::{
    Description, TITLE_CHARS, bullets, details, fitted,
    inert::{plain, prose, quote},
    sections, summary,
};

impl Description {
    /// `marker` ends the title, and finds it again.
    pub(crate) fn of_analysis(decided: &Decided, findings: &Findings, marker: &str) -> Self {
        let Decided { triage, repro, patch, .. } = decided;
        let reason = if patch.model.is_some() { &patch.reason } else { &repro.reason };
        let why = format!("**No fix:** {}", obstacle(findings.obstacle));
        let opening = vec![
            summary::crash(triage),
            bullets([summary::impact(triage), summary::class(triage), why]),
            "This is an analysis. It changes no code, and no test has confirmed a fix. Close it if \
             it is of no use: it will not be opened again."
                .into(),
        ];
        let wanted = findings.next_evidence.iter().map(|item| format!("[ ] {}", prose(item)));
        let rest = sections([
            ("Likely cause, in the model's words", details::cause(findings)),
            ("How far it got", vec![quote(reason)]),
            ("What to collect next", vec![bullets(wanted)]),
            ("Suspect commit", details::suspect_commit(triage)),
            ("The crash", details::crash(triage)),
            ("Made by crashlane", details::bills(decided)),
        ]);
        Self {
            title: format!(
                "Analysis of {} {marker}",
                plain(&triage.crash.title(), TITLE_CHARS - 40)
            ),
            body: fitted([opening, rest].concat()),
            comments: Vec::new(),
        }
    }
}

fn obstacle(obstacle: Option<Obstacle>) -> &'static str {
    match obstacle {
        Some(Obstacle::Untestable) => "no test showed the crash.",
        Some(Obstacle::NoToolchain) => "the app could not be built.",
        Some(Obstacle::LowConfidence) => "the cause is not clear enough.",
        Some(Obstacle::ThirdParty) => "the cause seems to lie in a library or the system.",
        Some(Obstacle::Architectural) => "it needs a redesign, or a decision by the team.",
        Some(Obstacle::MissingSymbols) => "a mapping file or dSYM is missing.",
        Some(Obstacle::LikelyFixed) => "the target may not have the fault any more.",
        Some(Obstacle::AnalysisOnly) => "the app's mode, or the code's language, allows no change.",
        Some(Obstacle::AlreadyProposed | Obstacle::Capped) | None => "none was found.",
    }
}
