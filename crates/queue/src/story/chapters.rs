//! What each stored payload adds to a crash's story.

use crashlane_schema::{Decision, Findings, ModelUse, Patch, Proposal, Repro, Triage, grouped};

use crate::wording::{self, count, place, spoken};

/// A kind, a line, and what more there is to say.
pub(super) type Chapter = (&'static str, String, Vec<String>);

pub(super) fn repro(triage: &Triage, repro: &Repro) -> Chapter {
    let mut details = vec![
        format!("Taken up as {}: {}", spoken(triage.bucket.as_str()), triage.bucket_reason),
        format!(
            "Priority {}, with {}.",
            triage.priority,
            wording::impact(&triage.crash.impact).join(", ")
        ),
    ];
    details.extend(triage.focus().map(|site| format!("At {}", place(site))));
    details.extend(
        triage.suspect_commits.first().map(|suspect| {
            format!("Suspect commit {}: {}", suspect.commit.short(), suspect.subject)
        }),
    );
    details.extend(repro.test.as_ref().map(|test| format!("Test {}", test.id)));
    details.extend(findings(&repro.findings).chain(repro.model.as_ref().map(bill)));
    ("repro", format!("{}: {}", spoken(repro.status.as_str()), repro.reason), details)
}

pub(super) fn patch(patch: &Patch) -> Vec<Chapter> {
    let mut details = Vec::new();
    if let Some(fix) = &patch.fix {
        details.push(fix.summary.clone());
        details.extend(
            fix.files.iter().map(|it| format!("{} +{} -{}", it.path, it.added, it.removed)),
        );
        details.push(format!("Risk {}: {}", fix.risk, fix.risk_reason));
    }
    details.extend(findings(&patch.findings).chain(patch.model.as_ref().map(bill)));
    let proof = patch.fix.as_ref().map(|fix| {
        let gates = fix.proof.gates.iter().map(|it| {
            format!("{} ({}). {}", it.gate.claim(), spoken(it.status.as_str()), it.detail)
        });
        let cautions = wording::cautions(&fix.proof).map(|caution| format!("Caution: {caution}"));
        let details = gates.chain(fix.proof.reasons.clone()).chain(cautions).collect();
        ("proof", fix.proof.verdict.label().to_owned(), details)
    });
    let summary = format!("{}: {}", spoken(patch.status.as_str()), patch.reason);
    [("patch", summary, details)].into_iter().chain(proof).collect()
}

pub(super) fn lane(decision: &Decision) -> Chapter {
    let mut details = decision.reasons.clone();
    if let Some(review) = &decision.review {
        let findings = review.findings.iter();
        details
            .extend(findings.map(|it| format!("Review, {}:{}: {}", it.path, it.line, it.problem)));
        details.extend(review.model.as_ref().map(|used| format!("Review: {}", bill(used))));
    }
    let runbook = decision.runbook.as_ref().and_then(|runbook| runbook.model.as_ref());
    details.extend(runbook.map(|used| format!("Runbook: {}", bill(used))));
    ("lane", spoken(decision.lane.as_str()), details)
}

pub(super) fn proposal(proposal: &Proposal) -> Chapter {
    let Proposal { status, branch, commit, url, description_file, .. } = proposal;
    let details = url.iter().chain(description_file).cloned().collect();
    ("proposal", format!("{status}: {branch} at {}", commit.short()), details)
}

fn findings(findings: &Findings) -> impl Iterator<Item = String> {
    let cause = findings.hypothesis.iter().map(|cause| format!("In the model's view: {cause}"));
    cause.chain(findings.next_evidence.iter().map(|wanted| format!("To collect: {wanted}")))
}

fn bill(used: &ModelUse) -> String {
    let cost =
        if used.recorded { "played from a recording".into() } else { format!("${:.2}", used.usd) };
    let (requests, output) =
        (count(used.requests, "request", "requests"), grouped(used.tokens.output));
    format!(
        "{} · prompts {} · {requests} · {output} tokens written · {cost}",
        used.model, used.prompt_version
    )
}
