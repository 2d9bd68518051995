//! What the review and runbook agents post under a pull request. With nothing to say, neither does.

use crashlane_schema::{Decision, Incident, Precedent, PrecedentSource, ReviewFinding};

use super::inert::{code, prose, quote};

pub fn comments(decision: &Decision) -> Vec<String> {
    let findings = decision.review.iter().flat_map(|review| &review.findings);
    let incidents = decision.runbook.iter().flat_map(|runbook| &runbook.incidents);
    let review = comment(
        "### Review\n\nA model read this patch without its author's account of it. \
         The places exist; what it says of them is unchecked.",
        findings.map(finding),
    );
    let runbook = comment(
        "### Similar past incidents\n\nHow each ended is from the record. \
         The quoted notes are a model's.",
        incidents.map(incident),
    );
    review.into_iter().chain(runbook).collect()
}

fn comment(opening: &str, parts: impl Iterator<Item = String>) -> Option<String> {
    let parts: Vec<String> = parts.collect();
    (!parts.is_empty()).then(|| format!("{opening}\n\n{}", parts.join("\n\n")))
}

fn finding(ReviewFinding { path, line, problem }: &ReviewFinding) -> String {
    format!("{}, line {line}:\n\n{}", code(path), quote(problem))
}

fn incident(Incident { precedent, lesson }: &Incident) -> String {
    let Precedent { source, title, likeness, ending } = precedent;
    let source = match source {
        PrecedentSource::Proposal { crash, branch, url } => {
            let link = url.as_deref().filter(|url| is_plain_link(url));
            let place = link.map_or_else(|| code(branch), |url| format!("<{url}>"));
            format!("Crash of {} ({place})", code(crash.app.as_str()))
        }
        PrecedentSource::Commit { commit } => format!("Commit {}", commit.short()),
        PrecedentSource::Runbook { path, line } => format!("Runbook {}, line {line}", code(path)),
    };
    let ending = ending.as_deref().map(prose).unwrap_or_default();
    let facts = format!("{source}: “{}”, with {}. {ending}", prose(title), prose(likeness));
    format!("{}\n\n{}", facts.trim_end(), quote(lesson)).trim_end().to_owned()
}

fn is_plain_link(url: &str) -> bool {
    (url.starts_with("https://") || url.starts_with("http://"))
        && url.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-~%".contains(c))
}
