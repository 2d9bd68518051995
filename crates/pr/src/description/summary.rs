//! The first screen: enough to decide how closely to read the rest.
//!
//! No item runs much past two rendered lines. What is cut here stands in full further down.

use crashlane_schema::{
    Bucket, CommitId, Decided, Decision, Direction, Fix, Frame, Gate, GateStatus, Lane, Origin,
    Proof, ReleaseAdvice, Triage, Verdict, WeeklyTrend, grouped,
};

use super::{
    bullets, doubts,
    inert::{brief, code, one_line, prose},
};
use crate::wording::counted;

/// How many doubts the first screen holds.
pub const DOUBTS: usize = 2;
pub const REASON_CHARS: usize = 150;
const DOUBT_CHARS: usize = 240;

pub fn blocks(decided: &Decided, fix: &Fix, commit: &CommitId) -> Vec<String> {
    let Decided { triage, decision, .. } = decided;
    let release = ReleaseAdvice::new(triage, fix);
    let speaker = if fix.origin == Origin::Model { ", by the model's estimate" } else { "" };
    let risk = brief(&fix.risk_reason, REASON_CHARS);
    let facts = [
        impact(triage),
        class(triage),
        format!("**Regression risk: {}**{speaker}. {risk}", fix.risk),
        format!("**Release: {}.** {}", release.verdict.label(), release.reason),
        lane(decision),
    ];
    let doubts = doubts::ranked(decided, fix);
    let doubts = bullets(doubts.iter().take(DOUBTS).map(|doubt| brief(doubt, DOUBT_CHARS)));
    vec![
        crash(triage),
        bullets(facts),
        verdict(&fix.proof, commit),
        bullets([shown(fix), not_shown(fix)]),
        if doubts.is_empty() { doubts } else { format!("**Worth doubting**\n\n{doubts}") },
    ]
}

pub fn crash(triage: &Triage) -> String {
    let crash = &triage.crash;
    let noun = if crash.kind.is_stall() { "Freeze" } else { "Crash" };
    let app = brief(triage.app.as_str(), 30);
    let mut line = format!("**{noun} in {app}:** {}", code(&one_line(&crash.title(), 80)));
    if let Some(Frame { file: Some(file), line: Some(number), .. }) = &crash.first_app_frame {
        let name = crashlane_checkout::file_name(file);
        line += &format!(" at {}", code(&format!("{}:{number}", one_line(name, 40))));
    }
    if let Some(message) = crash.headline().1 {
        line += &format!(": {}", code(&one_line(message, 100)));
    }
    line
}

pub fn impact(triage: &Triage) -> String {
    let impact = &triage.crash.impact;
    let (least, about) = if impact.estimated { ("at least ", "about ") } else { ("", "") };
    let users = impact.users.map(|users| format!("{least}{}", counted(users, "user")));
    let name = |name: &str| prose(&one_line(name, 20));
    let versions = match impact.versions.as_slice() {
        [] => "versions unknown".into(),
        [only] => format!("in {}", name(&only.name)),
        [first, last] => format!("in {} and {}", name(&first.name), name(&last.name)),
        all @ [first, .., last] => {
            format!("in {} versions from {} to {}", all.len(), name(&first.name), name(&last.name))
        }
    };
    format!(
        "**Impact:** {}, {about}{}, {versions}. {}",
        users.as_deref().unwrap_or("users unknown"),
        counted(impact.events, "event"),
        triage.trend.map_or("No trend is known.".into(), trend),
    )
}

fn trend(WeeklyTrend { direction, this_week, last_week }: WeeklyTrend) -> String {
    let word = match direction {
        Direction::New => "New",
        Direction::Spiking => "Spiking",
        Direction::Rising => "Rising",
        Direction::Steady => "Steady",
        Direction::Falling => "Falling",
        Direction::Quiet => return "**Quiet** for over a week.".into(),
    };
    let (now, before) = (counted(this_week, "event"), grouped(last_week));
    format!("**{word}:** {now} in the last 7 days, {before} in the 7 before.")
}

/// Owners are named and not mentioned: a description should wake nobody.
pub fn class(triage: &Triage) -> String {
    let bucket = match triage.bucket {
        Bucket::Regression => ", a regression",
        Bucket::DeviceSpecific => ", mostly on one device or system",
        Bucket::External => ", outside the app's code",
        Bucket::KnownOpen | Bucket::New => "",
    };
    let mut line = format!("**Class:** {}{bucket}.", brief(&triage.class.title, 60));
    if let Some(owner) = &triage.owner {
        line += &format!(" **Owner:** {}", code(&one_line(&owner.to_string(), 60)));
    }
    line
}

fn lane(decision: &Decision) -> String {
    if decision.lane == Lane::AutoApproveCandidate {
        return "**Lane: auto-approve candidate.** It meets every condition.".into();
    }
    let mut line = String::from("**Lane: human review required.**");
    let mut room = REASON_CHARS;
    for (index, reason) in decision.reasons.iter().enumerate() {
        let size = reason.chars().count();
        if size > room && room < REASON_CHARS / 3 {
            return format!("{line} And {} more, below.", decision.reasons.len() - index);
        }
        line += &format!(" {}", brief(reason, room));
        room = room.saturating_sub(size);
    }
    line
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

fn shown(fix: &Fix) -> String {
    let passed =
        |gate| fix.proof.gates.iter().find(|it| it.gate == gate && it.status == GateStatus::Passed);
    let test = match fix.proof.verdict {
        Verdict::Proven => {
            Some("A new test crashes as production did, and passes with this change.")
        }
        Verdict::Proxy => Some("A new test shows that the slow work leaves its caller's thread."),
        _ => None,
    };
    let others = passed(Gate::NothingBroke).map(|gate| brief(&gate.detail, 100));
    let read = passed(Gate::Sound).map(|_| "Read as text, it breaks no rule of soundness.");
    let claims: Vec<&str> = test.into_iter().chain(others.as_deref()).collect();
    match (claims.is_empty(), read) {
        (false, _) => format!("✅ {}", claims.join(" ")),
        (true, Some(read)) => format!("✅ {read}"),
        (true, None) => "➖ Nothing was shown.".into(),
    }
}

fn not_shown(fix: &Fix) -> String {
    match (fix.proof.verdict, &fix.origin) {
        (Verdict::Proven, Origin::Model) => {
            "➖ Not shown: that users reach the crash only as the test does, or that the model's \
             account of it is right."
                .into()
        }
        (Verdict::Proven, Origin::Revert { commit }) => {
            format!("➖ Not shown: that the app can do without what {} did there.", commit.short())
        }
        (Verdict::Proven, Origin::Backport { commit, .. }) => {
            format!("➖ Not shown: that {} needs no other commit from the target.", commit.short())
        }
        (Verdict::Proxy, _) => "❌ Not shown: that the app has stopped freezing.".into(),
        _ => {
            let why = brief(&fix.proof.reasons.join(" "), REASON_CHARS);
            format!("❌ Not shown: that this fixes the crash. {why}").trim_end().into()
        }
    }
}
