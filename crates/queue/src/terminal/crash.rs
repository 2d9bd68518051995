//! What `verify` and `fix` print about one crash.

use crashlane_schema::{GateStatus, Origin, Proof, Proposed, Triage, Verdict};

use super::screen::{Screen, Style, Tone};
use crate::{
    Section,
    standing::{Standing, findings, own_fix},
    wording::{self, RECORDED, model_uses, place, spoken},
};

/// What `crashlane verify` prints.
pub fn proof_text(proof: &Proof, style: Style) -> String {
    let mut screen = Screen::new(style);
    write_proof(&mut screen, proof);
    screen.finish()
}

/// What `crashlane fix` prints.
pub fn outcome_text(outcome: &Proposed, style: Style) -> String {
    let Proposed { triage, repro, patch, proposal, .. } = outcome;
    let mut screen = Screen::new(style);
    write_title(&mut screen, triage);
    screen.field(0, "Repro", &format!("{}: {}", spoken(repro.status.as_str()), repro.reason));
    let findings = findings(triage, Some(outcome));
    if let Some(hypothesis) = &findings.hypothesis {
        screen.field(0, "Cause", &format!("In the model's view: {hypothesis}"));
    }
    screen.fields(0, "Checks", findings.checks.as_slice());
    let fix = own_fix(outcome);
    if patch.fix.is_some() && fix.is_none() {
        screen.field(0, "Patch", "A fix was made, but not published.");
    } else {
        screen.field(0, "Patch", &format!("{}: {}", spoken(patch.status.as_str()), patch.reason));
    }
    if let Some(fix) = fix {
        screen.field(0, "Fix", &fix.summary);
        let files = fix.files.iter();
        let files = files.map(|file| format!("{} +{} -{}", file.path, file.added, file.removed));
        screen.fields(0, "Files", &files.collect::<Vec<_>>());
        let view = if fix.origin == Origin::Model { ", in the model's view" } else { "" };
        screen.field(0, "Risk", &format!("{}{view}: {}", fix.risk, fix.risk_reason));
        screen.fields(0, "By hand", &fix.manual_steps);
        screen.gap();
        write_proof(&mut screen, &fix.proof);
    } else {
        let suspect = triage.suspects.first().map(|suspect| place(&suspect.location));
        screen.copyable(0, "Suspect", suspect.as_deref());
        screen.fields(0, "Collect", &findings.next_evidence);
    }

    screen.gap();
    write_standing(&mut screen, outcome);
    if let Some(proposal) = proposal {
        screen.copyable(0, "Branch", Some(&proposal.branch));
        screen.copyable(0, "In", proposal.repository.as_deref());
        screen.copyable(
            0,
            "Read",
            proposal.url.as_deref().or(proposal.description_file.as_deref()),
        );
    }
    if let Some(cost) = wording::cost(outcome) {
        screen.field(0, "Cost", &cost);
    }
    if model_uses(outcome).any(|used| used.recorded) {
        screen.paragraph(0, Tone::Caution, &format!("The model's replies were {RECORDED}."));
    }
    screen.finish()
}

fn write_title(screen: &mut Screen, triage: &Triage) {
    let crash = &triage.crash;
    screen.paragraph(0, Tone::Strong, &crash.title());
    screen.paragraph(0, Tone::Faint, &wording::particulars(crash));
    screen.paragraph(0, Tone::Faint, &wording::labels(triage));
    screen.gap();
}

fn write_proof(screen: &mut Screen, proof: &Proof) {
    match proof.verdict {
        Verdict::Proven => screen.paragraph(0, Tone::Good, "Proven"),
        Verdict::Skipped => screen.paragraph(0, Tone::Bad, "Not proven: not built"),
        other => screen.paragraph(0, Tone::Bad, &format!("Not proven: {}", spoken(other.as_str()))),
    }
    let is_told_by_a_gate =
        |reason: &&String| proof.gates.iter().any(|gate| gate.detail == **reason);
    for reason in proof.reasons.iter().filter(|reason| !is_told_by_a_gate(reason)) {
        screen.bullet(0, Tone::Plain, reason);
    }
    for result in &proof.gates {
        let (label, tone) = match result.status {
            GateStatus::Passed => ((Tone::Good, "passed"), Tone::Plain),
            GateStatus::Failed => ((Tone::Bad, "FAILED"), Tone::Plain),
            GateStatus::NotReached => ((Tone::Faint, "unchecked"), Tone::Faint),
        };
        screen.toned_field(0, label, tone, result.gate.claim());
        if !result.detail.is_empty() {
            screen.remark(tone, &result.detail);
        }
    }
    for caution in wording::cautions(proof) {
        screen.toned_field(0, (Tone::Caution, "caution"), Tone::Plain, caution);
    }
}

fn write_standing(screen: &mut Screen, outcome: &Proposed) {
    let Some(Standing { section, no_fix, reasons }) = Standing::of_outcome(outcome) else {
        return screen.paragraph(0, Tone::Good, "Already merged");
    };
    match (section, no_fix) {
        (_, Some(no_fix)) => {
            let title = format!("{}: {}", section.title(), no_fix.label().to_lowercase());
            screen.paragraph(0, Tone::Strong, &title);
        }
        (Section::AutoApproveCandidate, _) => {
            screen.paragraph(0, Tone::Good, "Auto-approve candidate");
        }
        _ => screen.paragraph(0, Tone::Caution, section.title()),
    }
    let already_told = [&outcome.repro.reason, &outcome.patch.reason];
    for reason in reasons.iter().filter(|reason| !already_told.contains(reason)) {
        screen.bullet(0, Tone::Plain, reason);
    }
}
