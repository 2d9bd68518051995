//! The variables of the evidence message, which opens every conversation about a crash.

use crashlane_schema::{
    Advice, Crash, CrashKey, Evidence, FailedFix, Location, Sample, Share, Stack, SuspectCommit,
    TeamGuidance, Triage,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

/// Frames shown from the top of a stack; below them, the app's own and what called those.
const TOP_FRAMES: usize = 4;
const MAX_FRAMES: usize = 14;
const MAX_SHARES: usize = 4;

#[derive(Serialize, JsonSchema)]
pub struct Briefing<'a> {
    #[serde(skip)]
    pub(crate) key: CrashKey,
    crash: &'a Crash,
    stacks: Vec<StackSummary<'a>>,
    lock_holder: Vec<String>,
    /// Each as one line of JSON. Empty when they would add nothing to the stack.
    samples: Vec<String>,
    /// Who meets it, such as `versions 2.4.1 (90), 2.4.2 (12)`. Empty for a single event.
    spread: Vec<String>,
    suspect_commit: Option<&'a SuspectCommit>,
    failed_fix: Option<&'a FailedFix>,
    site: Option<&'a Location>,
    failing_line: Option<&'a str>,
    evidence: &'a Evidence,
    /// For the crash's own class.
    advice: Option<&'a Advice>,
    team: &'a TeamGuidance,
}

#[derive(Serialize, JsonSchema)]
struct StackSummary<'a> {
    exception_type: Option<&'a str>,
    message: Option<&'a str>,
    lines: Vec<FrameLine>,
    left_out: usize,
}

#[derive(Serialize, JsonSchema)]
struct FrameLine {
    frame: String,
    /// How often the cycle that holds it stood.
    repeats: Option<usize>,
}

impl<'a> Briefing<'a> {
    pub fn new(triage: &'a Triage, evidence: &'a Evidence) -> Self {
        let site = triage.focus();
        let failing_line = site.and_then(|site| {
            let spans = &evidence.code.iter().find(|file| file.path == site.path)?.spans;
            let span = spans
                .iter()
                .find(|span| (span.first_line..=span.last_line).contains(&site.line))?;
            Some(span.text.lines().nth((site.line - span.first_line) as usize)?.trim())
        });
        let stacks = triage.crash.stacks.iter().map(summarise).collect();
        let crash = &triage.crash;
        let lock_holder = crash
            .lock_holder
            .iter()
            .flat_map(|stack| summarise(stack).lines)
            .map(|line| line.frame)
            .collect();
        Self {
            key: triage.key(),
            crash,
            stacks,
            lock_holder,
            samples: samples(crash),
            spread: spread(crash),
            suspect_commit: triage.suspect_commits.first(),
            failed_fix: triage.failed_fix.as_ref(),
            site,
            failing_line,
            evidence,
            advice: triage.class.advice.as_ref(),
            team: &triage.team,
        }
    }
}

fn spread(crash: &Crash) -> Vec<String> {
    let impact = &crash.impact;
    let listed = |(what, shares): (&str, &Vec<Share>)| {
        let named = shares.iter().map(|share| format!("{} ({})", share.name, share.events));
        let named: Vec<_> = named.take(MAX_SHARES).collect();
        let more = if shares.len() > MAX_SHARES { ", …" } else { "" };
        (impact.events > 1 && !named.is_empty())
            .then(|| format!("{what} {}{more}", named.join(", ")))
    };
    [("versions", &impact.versions), ("systems", &impact.systems), ("devices", &impact.devices)]
        .into_iter()
        .filter_map(listed)
        .collect()
}

fn samples(crash: &Crash) -> Vec<String> {
    let has_extras = |sample: &Sample| {
        !(sample.custom_keys.is_empty() && sample.logs.is_empty() && sample.breadcrumbs.is_empty())
    };
    if crash.samples.len() < 2 && !crash.samples.iter().any(has_extras) {
        return Vec::new();
    }
    let line = |sample: &Sample| {
        let mut facts = json!({
            "message": sample.message.as_ref().filter(|_| sample.message != crash.message),
            "version": sample.release.as_ref().map(|release| &release.version),
            "device": sample.device,
            "system": sample.system,
            "app_frames": sample.app_frames.iter().take(TOP_FRAMES).map(ToString::to_string).collect::<Vec<_>>(),
            "custom_keys": sample.custom_keys,
            "logs": sample.logs,
            "breadcrumbs": sample.breadcrumbs,
        });
        if let Some(facts) = facts.as_object_mut() {
            facts.retain(|_, fact| ![Value::Null, json!([]), json!({})].contains(fact));
        }
        facts.to_string()
    };
    crash.samples.iter().map(line).collect()
}

fn summarise(stack: &Stack) -> StackSummary<'_> {
    let frames = &stack.frames;
    let telling = frames
        .iter()
        .enumerate()
        .filter(|&(index, frame)| index < TOP_FRAMES || frame.in_app || frames[index - 1].in_app);
    let lines: Vec<FrameLine> = telling
        .take(MAX_FRAMES)
        .map(|(index, frame)| {
            let cycle = stack
                .cycles
                .iter()
                .find(|cycle| index.checked_sub(cycle.start).is_some_and(|at| at < cycle.len));
            FrameLine { frame: frame.to_string(), repeats: cycle.map(|cycle| cycle.times) }
        })
        .collect();
    StackSummary {
        exception_type: stack.exception_type.as_deref(),
        message: stack.message.as_deref(),
        left_out: stack.frames.len() - lines.len(),
        lines,
    }
}
