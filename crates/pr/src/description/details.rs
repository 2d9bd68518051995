//! Below the first screen: what a reviewer needs to check the fix for themselves.

use crashlane_schema::{Decided, Fix, Location, ModelUse, Origin, Target, Tokens, Triage};

use super::{
    bullets,
    inert::{code, fenced, prose, quote, shell_word},
    stack,
};
use crate::wording::{counted, first_few};

const APP_FRAMES: usize = 8;
const APPLY_REVERT: &str =
    r"perl -pe 's/\xe2\x80\x8b//g' revert.diff | git apply --ignore-whitespace";

pub fn blocks(decided: &Decided, fix: &Fix) -> Vec<String> {
    let Decided { triage, repro, patch, .. } = decided;
    let bills = decided.bills().map(|(agent, used)| bill(agent, used));
    let findings = repro.findings.updated_by(&patch.findings);
    let cause = findings.hypothesis.iter().chain(&findings.checks).map(|text| quote(text));
    let (what, rollback) = match fix.origin {
        Origin::Model => ("Fix, in the model's words", "Rollback, in the model's words"),
        _ => ("Fix", "Rollback"),
    };
    let steps = fix.manual_steps.iter().map(|step| format!("[ ] {}", prose(step)));
    let sections = [
        ("Root cause, in the model's words", cause.collect()),
        (what, vec![quote(&fix.summary)]),
        ("Check it by hand, in the model's words", vec![bullets(steps)]),
        ("Or revert", patch.revert.as_deref().map(revert).unwrap_or_default()),
        ("Stack", stack(triage)),
        ("Tests", vec![tests(fix)]),
        ("Verify it yourself", verify(triage, fix)),
        (rollback, vec![quote(&fix.rollback)]),
        ("Suspect commit", suspect_commit(triage)),
        ("Made by crashlane", vec![bullets(bills)]),
    ];
    let sections = sections.into_iter().filter(|(_, blocks)| !blocks.iter().all(String::is_empty));
    sections
        .flat_map(|(name, blocks)| std::iter::once(format!("### {name}")).chain(blocks))
        .collect()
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

fn verify(triage: &Triage, fix: &Fix) -> Vec<String> {
    let Some(test) = &fix.regression_test else { return Vec::new() };
    let (branch, test) = (fix.branch(triage), shell_word(test.as_str()));
    let mut command = format!("crashlane verify crash.txt --branch {branch} --test {test}");
    if let Some(shipped) = &triage.shipped {
        command += &format!(" --at {shipped}");
    }
    // The reviewer's default branch need not be the one that the fix was proven on.
    if let Some(Target { branch, commit }) = fix.target(triage) {
        command +=
            &format!(" --target {}", shell_word(branch.as_deref().unwrap_or(commit.as_str())));
    }
    vec![
        "Save the stack block above as `crash.txt`, then run the five gates in your clone:".into(),
        format!("```sh\n{command}\n```"),
    ]
}

fn suspect_commit(triage: &Triage) -> Vec<String> {
    let suspect = triage.suspect_commits.first().map(|suspect| {
        let (commit, day) = (suspect.commit.short(), suspect.date.strftime("%F"));
        format!("{commit} of {day}, “{}”. {}", prose(&suspect.subject), prose(&suspect.reason))
    });
    let later = triage.likely_fixed_by.as_ref().map(|commit| {
        format!("Commit {} changed the failing code after the release.", commit.short())
    });
    suspect.into_iter().chain(later).collect()
}

fn bill(agent: &str, used: &ModelUse) -> String {
    let Tokens { input, cache_read, cache_write, output } = used.tokens;
    let tokens = [input, cache_read, cache_write, output].into_iter().fold(0, u64::saturating_add);
    let cost = if used.recorded {
        "**The replies were played from a recording:** no model was called or paid.".into()
    } else {
        format!("About ${:.3}.", used.usd)
    };
    format!(
        "{agent}: model {}, prompt version {}, {}, {}. {cost}",
        code(&used.model),
        code(&used.prompt_version),
        counted(used.requests.into(), "request"),
        counted(tokens, "token"),
    )
}
