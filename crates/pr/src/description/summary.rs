//! The first screen: enough to decide how closely to read the rest.

use crashlane_schema::{
    CommitId, Decided, Fix, GateResult, GateStatus, Impact, Lane, Origin, Proof, Triage, Verdict,
    grouped,
};

use super::{
    bullets,
    inert::{code, one_line, prose},
};
use crate::wording::{counted, first_few};

const MESSAGE_CHARS: usize = 200;

pub fn blocks(decided: &Decided, fix: &Fix, commit: &CommitId) -> Vec<String> {
    let Decided { triage, decision, .. } = decided;
    let lane = match decision.lane {
        Lane::AutoApproveCandidate => "auto-approve candidate",
        Lane::HumanReviewRequired => "human review required",
    };
    let speaker = if fix.origin == Origin::Model { "In the model's words: " } else { "" };
    let limit = match fix.proof.verdict.passed() {
        true => "The proof covers only what these tests reach. It does not check",
        false => "Nothing shows that this fixes the crash, and nothing checks",
    };
    vec![
        crash(triage),
        impact(&triage.crash.impact),
        class_and_owner(triage),
        format!("**Risk: {}.** {speaker}{}", fix.risk, prose(&fix.risk_reason)),
        format!("**Lane: {lane}.**"),
        bullets(decision.reasons.iter().map(|reason| prose(reason))),
        verdict(&fix.proof, commit),
        findings(&fix.proof),
        format!("{limit} the model's account of the cause, or its estimate of the risk."),
    ]
}

fn crash(triage: &Triage) -> String {
    let crash = &triage.crash;
    let what = crash.headline().0.unwrap_or(crash.kind.as_str());
    let mut line = format!("**Crash in {}:** {}", prose(triage.app.as_str()), code(what));
    if let Some(frame) = &crash.first_app_frame {
        line += &format!(" at {}", code(&frame.to_string()));
    }
    if let Some(message) = crash.headline().1 {
        line += &format!(": {}", code(&one_line(message, MESSAGE_CHARS)));
    }
    line
}

/// Owners are named and not mentioned: a draft should wake nobody.
fn class_and_owner(triage: &Triage) -> String {
    let mut line = format!("**Class:** {}.", prose(&triage.class.title));
    if let Some(advice) = triage.class.advice.as_ref().filter(|it| !it.non_fixes.is_empty()) {
        line += &format!(" Not a fix: {}.", prose(&advice.non_fixes.join("; ")));
    }
    if let Some(owner) = &triage.owner {
        let evidence = first_few(owner.evidence.iter().map(|place| code(place)));
        line += &format!("\n\n**Owner:** {}, by {evidence}.", code(&owner.to_string()));
    }
    if let Some(note) = &triage.team.known {
        line += &format!("\n\n**Known to the team:** {}", prose(note));
    }
    line
}

fn impact(impact: &Impact) -> String {
    let users = impact.users.map_or("users unknown".into(), |users| counted(users, "user"));
    let versions = impact.versions.iter().map(|version| {
        format!("{} ({})", prose(&one_line(&version.name, 40)), grouped(version.events))
    });
    let versions = match impact.versions.len() {
        0 => "versions unknown".into(),
        1 => format!("version {}", first_few(versions)),
        _ => format!("versions {}", first_few(versions)),
    };
    let last_seen = impact.last_seen.map(|time| format!(" Last seen {}.", time.strftime("%F")));
    let events = format!(
        "{}{}",
        if impact.estimated { "about " } else { "" },
        counted(impact.events, "event")
    );
    format!("**Impact:** {events}, {users}, {versions}.{}", last_seen.unwrap_or_default())
}

/// Names the commit, since the verdict does not hold for any that is pushed after it.
fn verdict(proof: &Proof, commit: &CommitId) -> String {
    let commit = commit.short();
    match (proof.verdict, proof.sandboxed) {
        (Verdict::Proven, true) => format!("**Proven** for commit {commit}, in a sandbox."),
        (Verdict::Proven, false) => format!("**Proven** for commit {commit}, with no sandbox."),
        (Verdict::Proxy, _) => {
            format!("**Not proven: tested by proxy.** Try commit {commit} on a device.")
        }
        (Verdict::Skipped, _) => {
            format!("**Not proven, and not built.** Commit {commit} has never been compiled.")
        }
        _ => format!("**Not proven.** Review commit {commit} as an untested change."),
    }
}

fn findings(proof: &Proof) -> String {
    let is_new = |reason: &&String| proof.gates.iter().all(|gate| gate.detail != **reason);
    let reasons = proof.reasons.iter().filter(is_new).map(|reason| format!("❌ {}", prose(reason)));
    let cautions =
        proof.cautions.iter().map(|caution| format!("⚠️ **Caution.** {}", prose(&caution.detail)));
    bullets(proof.gates.iter().map(gate).chain(reasons).chain(cautions))
}

fn gate(result: &GateResult) -> String {
    let claim = result.gate.claim();
    let finding = match result.status {
        GateStatus::Passed => format!("✅ **{claim}.**"),
        GateStatus::Failed => format!("❌ **{claim}? Not shown.**"),
        GateStatus::NotReached => format!("➖ **{claim}? Not checked.**"),
    };
    format!("{finding} {}", prose(&result.detail)).trim_end().to_owned()
}
