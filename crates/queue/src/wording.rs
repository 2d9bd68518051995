//! Phrases that every view shares.

use crashlane_schema::{
    AppName, Crash, EventKind, Failure, Impact, Location, ModelUse, Proof, Proposed, Suspect,
    Triage, Verdict, grouped,
};

use crate::Section;

pub(crate) const RECORDED: &str = "played from a recording, not a live model; git, the compiler and the tests always run for real";

/// `1 crash`, `1,200 crashes`.
pub(crate) fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {}", grouped(number), if number == 1 { one } else { many })
}

/// What is new in the lanes and among the analyses, then `others`, such as `2 failures`.
pub(crate) fn tally<const N: usize>(
    new_in: impl Fn(Section) -> usize,
    others: [(usize, &str, &str); N],
) -> Vec<String> {
    let new = [
        (Section::AutoApproveCandidate, "new candidate", "new candidates"),
        (Section::HumanReviewRequired, "new fix for human review", "new fixes for human review"),
        (Section::Analysis, "new analysis", "new analyses"),
    ];
    let all =
        new.map(|(section, one, many)| (new_in(section), one, many)).into_iter().chain(others);
    all.filter(|(number, ..)| *number > 0)
        .map(|(number, one, many)| count(number, one, many))
        .collect()
}

/// A word of the schema, such as `not_reproduced`, as prose.
pub(crate) fn spoken(word: &str) -> String {
    word.replace('_', " ")
}

/// `128 events`, `97 users`, `in 2.4.1, 2.4.2`, as far as they are known.
pub(crate) fn impact(impact: &Impact) -> Vec<String> {
    let mut facts = vec![format!(
        "{}{}",
        if impact.estimated { "about " } else { "" },
        count(impact.events, "event", "events")
    )];
    facts.extend(impact.users.map(|users| count(users, "user", "users")));
    let versions: Vec<_> = impact.versions.iter().map(|share| share.name.as_str()).collect();
    match versions.len() {
        0 => {}
        1..=3 => facts.push(format!("in {}", versions.join(", "))),
        many => facts.push(format!("in {many} versions")),
    }
    facts
}

/// Such as `3fa9c41d07be · android crash · 128 events`.
pub(crate) fn particulars(crash: &Crash) -> String {
    let mut facts = vec![crash.id.to_string(), format!("{} {}", crash.platform, crash.kind)];
    facts.extend(impact(&crash.impact));
    facts.extend((!crash.symbolicated).then(|| "no symbols".to_owned()));
    facts.join(" · ")
}

/// Such as `P1 · Null dereference · owner @example/checkout in #checkout`.
pub(crate) fn labels(triage: &Triage) -> String {
    let apps = triage.library.as_ref().map(|it| Vec::from_iter(it.names().map(AppName::as_str)));
    let labels = [
        apps.map(|apps| format!("library crash in {}", apps.join(", "))),
        triage.team.level.as_ref().map(|level| level.name.clone()),
        Some(triage.class.title.clone()),
        triage.team.known.as_ref().map(|_| "known to the team".to_owned()),
        triage.owner.as_ref().map(|owner| format!("owner {owner}")),
    ];
    labels.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// Where each app calls the library that crashed, as suspects in those apps.
pub(crate) fn calls(triage: &Triage) -> impl Iterator<Item = Suspect> {
    triage.library.iter().flat_map(|library| &library.apps).filter_map(|app| {
        let mut caller = app.caller.clone()?;
        caller.location.path = format!("{}: {}", app.app, caller.location.path);
        Some(caller)
    })
}

pub(crate) fn place(location: &Location) -> String {
    format!("{}:{}", location.path, location.line)
}

/// What happened to a proposal, in at most nine letters.
pub(crate) fn event(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Ready => "Ready",
        EventKind::CiFailed => "CI failed",
        EventKind::Repair => "Repair",
        EventKind::Refreshed => "Refreshed",
        EventKind::Demoted => "Demoted",
        EventKind::HandsOff => "Hands off",
        EventKind::Merged => "Merged",
        EventKind::Rejected => "Rejected",
        EventKind::Effect => "Shipped",
        EventKind::Reopened => "Reopened",
    }
}

/// Where a failure happened, such as `fetch, shop`.
pub(crate) fn failed_step(failure: &Failure) -> String {
    let app = failure.app.as_ref().map(|app| app.as_str());
    let crash = failure.crash.as_ref().map(|crash| crash.as_str());
    [Some(failure.stage.as_str()), app, crash].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What a person should weigh although the gates allow it.
pub(crate) fn cautions(proof: &Proof) -> impl Iterator<Item = &str> {
    let no_sandbox = (!proof.sandboxed && proof.verdict != Verdict::Skipped)
        .then_some("The tests ran outside a sandbox, on a machine declared disposable or trusted.");
    proof.cautions.iter().map(|caution| caution.detail.as_str()).chain(no_sandbox)
}

pub(crate) fn model_uses(outcome: &Proposed) -> impl Iterator<Item = &ModelUse> {
    outcome.bills().map(|(_, bill)| bill)
}

/// Such as `$0.06 · 2 requests · 13,900 tokens · 48 s · some-model`. None if no model was asked.
pub(crate) fn cost(outcome: &Proposed) -> Option<String> {
    let (mut usd, mut seconds, mut requests, mut tokens) = (0.0, 0.0, 0, 0_u64);
    let mut models = Vec::new();
    for used in model_uses(outcome) {
        usd += used.usd;
        seconds += used.seconds;
        requests += u64::from(used.requests);
        let counts = used.tokens;
        tokens = [counts.input, counts.cache_read, counts.cache_write, counts.output]
            .into_iter()
            .fold(tokens, u64::saturating_add);
        models.push(used.model.as_str());
    }
    models.dedup();
    let when = if model_uses(outcome).any(|used| used.recorded) { " when recorded" } else { "" };
    let (requests, tokens) =
        (count(requests, "request", "requests"), count(tokens, "token", "tokens"));
    (!models.is_empty()).then(|| {
        format!("${usd:.2}{when} · {requests} · {tokens} · {seconds:.0} s · {}", models.join(", "))
    })
}
