//! Below the first screen: what a reviewer needs to check the fix for themselves.

use crashlane_schema::{
    AffectedApp, CommitId, Decided, Findings, Fix, GateResult, GateStatus, Location, ModelUse,
    Origin, Proof, Tokens, Triage, grouped,
};

use super::{
    bullets, command, doubts,
    inert::{code, fenced, link, one_line, prose, quote},
    sections, stack,
    summary::{DOUBTS, REASON_CHARS},
};
use crate::wording::{counted, first_few};

const APP_FRAMES: usize = 8;
const APPLY_REVERT: &str =
    r"perl -pe 's/\xe2\x80\x8b//g' revert.diff | git apply --ignore-whitespace";

pub fn blocks(decided: &Decided, fix: &Fix, commit: &CommitId) -> Vec<String> {
    let Decided { triage, repro, patch, decision } = decided;
    let (what, rollback) = match fix.origin {
        Origin::Model => ("Fix, in the model's words", "Rollback, in the model's words"),
        _ => ("Fix", "Rollback"),
    };
    let findings = repro.findings.updated_by(&patch.findings);
    let steps = fix.manual_steps.iter().map(|step| format!("[ ] {}", prose(step)));
    let doubts = doubts::ranked(decided, fix);
    sections([
        ("Root cause, in the model's words", cause(&findings)),
        (what, change(triage, fix)),
        ("Also worth doubting", vec![bullets(doubts.iter().skip(DOUBTS).map(|it| prose(it)))]),
        ("Check it by hand, in the model's words", vec![bullets(steps)]),
        ("Reproduce and verify", [vec![tests(fix)], command::blocks(triage, fix, commit)].concat()),
        (rollback, vec![quote(&fix.rollback)]),
        ("Or revert", patch.revert.as_deref().map(revert).unwrap_or_default()),
        ("Suspect commit", suspect_commit(triage)),
        ("The crash", crash(triage)),
        ("The five gates", vec![gates(&fix.proof)]),
        ("Why this lane", vec![bullets(decision.reasons.iter().map(|reason| prose(reason)))]),
        ("Made by crashlane", bills(decided)),
    ])
}

pub fn cause(findings: &Findings) -> Vec<String> {
    findings.hypothesis.iter().chain(&findings.checks).map(|text| quote(text)).collect()
}

fn change(triage: &Triage, fix: &Fix) -> Vec<String> {
    let mut blocks = vec![quote(&fix.summary)];
    if fix.risk_reason.chars().count() > REASON_CHARS {
        blocks.push(quote(&format!("Risk: {}", fix.risk_reason)));
    }
    if let Some(advice) = triage.class.advice.as_ref().filter(|it| !it.non_fixes.is_empty()) {
        let non_fixes = prose(&advice.non_fixes.join("; "));
        blocks.push(format!("For this class of crash, these are no fix: {non_fixes}."));
    }
    blocks
}

/// Where to read more of it, its counts, and its stack.
pub fn crash(triage: &Triage) -> Vec<String> {
    let (crash, impact) = (&triage.crash, &triage.crash.impact);
    let versions = impact.versions.iter().rev().map(|version| {
        format!("{} ({})", prose(&one_line(&version.name, 40)), grouped(version.events))
    });
    let versions = Some(first_few(versions)).filter(|versions| !versions.is_empty());
    let page = crash.link.as_deref().map(|url| format!(", {}", link(url)));
    let facts = [
        Some(format!("Crash {}{}", code(crash.id.as_str()), page.unwrap_or_default())),
        versions.map(|versions| format!("Events by version: {versions}")),
        impact.last_seen.map(|time| format!("Last seen {}", time.strftime("%F"))),
        triage.team.known.as_deref().map(|note| format!("Known to the team: {}", prose(note))),
        triage.owner.as_ref().map(|owner| {
            format!("Its owner is named by {}", first_few(owner.evidence.iter().map(|it| code(it))))
        }),
    ];
    let apps = triage.library.iter().flat_map(|library| &library.apps).map(affected);
    [vec![bullets(facts.into_iter().flatten().chain(apps))], stack(triage)].concat()
}

fn affected(app: &AffectedApp) -> String {
    let call = app.caller.as_ref().map(|caller| {
        format!(". Its call, which may be at fault instead, is in {}", app_frame(&caller.location))
    });
    let (shipment, events) = (prose(&one_line(&app.shipment(), 200)), counted(app.events, "event"));
    format!("{shipment}: {events}{}", call.unwrap_or_default())
}

fn stack(triage: &Triage) -> Vec<String> {
    let trace = stack::trace(&triage.crash);
    let release = triage.crash.release.as_ref();
    let release = release.map(|release| format!(" by version {}", prose(&release.version)));
    let shortened = if trace.is_shortened { ", shortened" } else { "" };
    let mut blocks = vec![
        format!("As reported{}{shortened}:", release.unwrap_or_default()),
        fenced(&trace.text),
    ];
    if let Some(crash_site) = &triage.crash_site {
        let frames = std::iter::once(crash_site).chain(&triage.callers).take(APP_FRAMES);
        blocks.push("Its app frames, where they stand before this change:".into());
        blocks.push(bullets(frames.map(app_frame)));
    }
    blocks
}

fn app_frame(location: &Location) -> String {
    let place = code(&format!("{}:{}", location.path, location.line));
    match &location.function {
        Some(function) => format!("{} at {place}", code(function)),
        None => place,
    }
}

fn revert(revert: &Fix) -> Vec<String> {
    let told = "It passed the same five gates. To take it instead, save this as `revert.diff`:";
    vec![
        format!("{} {told}", prose(&revert.summary)),
        fenced(&revert.diff),
        "On the target, remove the invisible spaces that keep it inert here, and apply it:".into(),
        format!("```sh\n{APPLY_REVERT}\n```"),
    ]
}

fn tests(fix: &Fix) -> String {
    let Some(regression) = &fix.regression_test else { return String::new() };
    let guards = first_few(fix.guard_tests.iter().map(|test| code(test.as_str())));
    bullets([
        format!("Regression: {}", code(regression.as_str())),
        format!("Guard: {}", if guards.is_empty() { "none" } else { &guards }),
    ])
}

pub fn suspect_commit(triage: &Triage) -> Vec<String> {
    let suspect = triage.suspect_commits.first().map(|suspect| {
        let (commit, day) = (suspect.commit.short(), suspect.date.strftime("%F"));
        format!("{commit} of {day}, “{}”. {}", prose(&suspect.subject), prose(&suspect.reason))
    });
    let later = triage.likely_fixed_by.as_ref().map(|commit| {
        format!("Commit {} changed the failing code after the release.", commit.short())
    });
    suspect.into_iter().chain(later).collect()
}

fn gates(proof: &Proof) -> String {
    let is_new = |reason: &&String| proof.gates.iter().all(|gate| gate.detail != **reason);
    let reasons = proof.reasons.iter().filter(is_new).map(|reason| format!("❌ {}", prose(reason)));
    bullets(proof.gates.iter().map(gate).chain(reasons))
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

pub fn bills(decided: &Decided) -> Vec<String> {
    let paid: Vec<f64> =
        decided.bills().filter(|(_, it)| !it.recorded).map(|(_, it)| it.usd).collect();
    let total =
        (paid.len() > 1).then(|| format!("In all, about \\${:.3}.", paid.iter().sum::<f64>()));
    vec![bullets(decided.bills().map(|(agent, used)| bill(agent, used)).chain(total))]
}

fn bill(agent: &str, used: &ModelUse) -> String {
    let Tokens { input, cache_read, cache_write, output } = used.tokens;
    let tokens = [input, cache_read, cache_write, output].into_iter().fold(0, u64::saturating_add);
    let cost = if used.recorded {
        "**The replies were played from a recording:** no model was called or paid.".into()
    } else {
        format!("About \\${:.3}.", used.usd)
    };
    format!(
        "{agent}: model {}, prompt version {}, {}, {}. {cost}",
        code(&used.model),
        code(&used.prompt_version),
        counted(used.requests.into(), "request"),
        counted(tokens, "token"),
    )
}
