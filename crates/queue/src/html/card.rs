//! What the templates may know of one crash.

use crashlane_schema::{CiState, EventKind, Fate, Fix, ReleaseVerdict, Risk, Triage, Verdict};
use jiff::Timestamp;
use minijinja::{Value, context, value::Serde};

use super::{chart, code};
use crate::{Item, Section, text::web_link, wording};

/// An abridged card leaves out long runs of library frames, and the reasoning of its triage.
pub(super) fn card(item: &Item, view: usize, is_abridged: bool) -> Value {
    let Triage { crash, suspects, suspect_commits, likely_fixed_by, .. } = &item.triage;
    let calls = Vec::from_iter(wording::calls(&item.triage));
    let suspects = suspects.iter().chain(&calls).map(|it| {
        let (place, code) = (wording::place(&it.location), it.code.as_deref());
        context! { place, code, reason => it.reason.as_str() }
    });
    let commits = suspect_commits.iter().map(|it| {
        let account = format!("{}, {}. {}", it.author, it.date.strftime("%F"), it.reason);
        context! { id => it.commit.short(), subject => it.subject.as_str(), account }
    });
    let links = [
        ("Open the pull request", &item.url),
        ("Open the ticket", &item.analysis_url),
        ("Open the crash", &crash.link),
    ];
    let links = links.into_iter().filter_map(|(label, address)| {
        Some(context! { label, address => web_link(address.as_deref()?)? })
    });
    let mut facts = vec![item.app.to_string()];
    facts.extend(wording::impact(&crash.impact));
    facts.push(wording::labels(&item.triage));
    facts.extend(item.last_seen.filter(|_| item.dormant).map(|day| format!("last shown {day}")));
    let gist = match (item.section, item.fix()) {
        (Section::AutoApproveCandidate, Some(fix)) => fix.summary.as_str(),
        (Section::Waiting, _) if item.outcome.is_none() => "",
        _ => &item.reason,
    };
    context! {
        id => anchor(item),
        view,
        priority => item.priority,
        title => item.title.as_str(),
        tags => tags(item),
        facts => facts.join(" · "),
        no_fix => item.no_fix.map(|no_fix| no_fix.label()),
        gist,
        trend => item.last_seen.and_then(|day| chart::trend(&crash.impact.days, day)),
        links => links.collect::<Vec<_>>(),
        stack => code::stacks(&crash.stacks, is_abridged),
        suspects => suspects.collect::<Vec<_>>(),
        commits => commits.collect::<Vec<_>>(),
        likely_fixed_by => likely_fixed_by.as_ref().map(|commit| commit.short()),
        work => (!is_abridged).then(|| work(item)),
    }
}

pub(super) fn pick(item: &Item) -> Value {
    let reach = wording::impact(&item.triage.crash.impact);
    context! {
        id => anchor(item),
        section => item.section.as_str(),
        priority => item.priority,
        title => item.title.as_str(),
        facts => format!("{} · {}", item.app, reach.join(" · ")),
        release => release_tag(item),
    }
}

pub(super) fn event(kind: EventKind, detail: &str, time: Option<Timestamp>) -> Value {
    let tone = match kind {
        EventKind::Ready | EventKind::Merged => "good",
        EventKind::CiFailed | EventKind::Reopened => "bad",
        EventKind::Demoted | EventKind::Rejected => "caution",
        _ => "plain",
    };
    let day = time.map(|time| time.strftime("%F").to_string());
    context! { tag => tag(tone, wording::event(kind)), detail, day }
}

fn anchor(item: &Item) -> String {
    format!("{}.{}", item.app, item.crash_id)
}

fn tag(tone: &str, text: &str) -> Value {
    context! { tone, text }
}

fn release_tag(item: &Item) -> Option<Value> {
    let verdict = item.release_verdict?;
    let tone = match verdict {
        ReleaseVerdict::Hotfix => "urgent",
        ReleaseVerdict::NextRelease => "plain",
        ReleaseVerdict::Hold => "caution",
    };
    Some(tag(tone, verdict.label()))
}

fn tags(item: &Item) -> Vec<Value> {
    let mut tags = Vec::from_iter(item.is_new().then(|| tag("new", "new")));
    if item.lane.is_none() {
        return tags;
    }
    let proof = item.verdict.map_or("unproven", Verdict::label);
    let findings = wording::count(item.review_findings.len(), "review finding", "review findings");
    let more = [
        (!item.is_new()).then(|| tag("plain", "still open")),
        release_tag(item),
        Some(tag(if item.proven { "good" } else { "caution" }, proof)),
        item.risk.map(|risk| {
            tag(if risk == Risk::Low { "plain" } else { "caution" }, &format!("{risk} risk"))
        }),
        (!item.review_findings.is_empty()).then(|| tag("caution", &findings)),
        item.ci.and_then(|ci| match ci {
            CiState::Absent => None,
            CiState::Pending => Some(tag("plain", "CI pending")),
            CiState::Green => Some(tag("good", "CI green")),
            CiState::Red => Some(tag("bad", "CI red")),
        }),
        (item.fate == Some(Fate::Ready)).then(|| tag("good", "marked ready")),
        item.recorded.then(|| tag("plain", "recorded replies")),
    ];
    tags.extend(more.into_iter().flatten());
    tags
}

fn work(item: &Item) -> Value {
    let outcome = item.outcome.as_deref();
    let test = outcome.and_then(|outcome| outcome.repro.test.as_ref());
    let test = test.filter(|_| item.branch.is_none()).map(|test| &test.diff);
    let history = item.history.iter().map(|it| event(it.kind, &it.detail, Some(it.time)));
    let question = match (item.lane, item.no_fix) {
        (Some(_), _) => "Why this lane",
        (_, Some(_)) => "Why there is no fix",
        _ => "Status",
    };
    context! {
        question,
        reasons => Serde(&item.reasons),
        release => release_tag(item),
        release_reason => item.release_reason.as_deref(),
        review => Serde(&item.review_findings),
        history => history.collect::<Vec<_>>(),
        findings => Serde(&item.findings),
        fix => item.fix().map(fix),
        // The fix, or else a test that reproduces the crash.
        diff => item.fix().map(|fix| &fix.diff).or(test).map(|diff| code::diff(diff)),
        details => details(item),
    }
}

fn fix(fix: &Fix) -> Value {
    let gates = fix.proof.gates.iter().map(|it| {
        context! { status => it.status.as_str(), claim => it.gate.claim(), detail => it.detail.as_str() }
    });
    context! {
        label => fix.proof.verdict.label(),
        reasons => Serde(&fix.proof.reasons),
        gates => gates.collect::<Vec<_>>(),
        cautions => wording::cautions(&fix.proof).map(Value::from).collect::<Vec<_>>(),
        summary => fix.summary.as_str(),
        risk => fix.risk.as_str(),
        risk_reason => fix.risk_reason.as_str(),
        rollback => fix.rollback.as_str(),
        manual_steps => Serde(&fix.manual_steps),
    }
}

fn details(item: &Item) -> Vec<Value> {
    let Triage { class, owner, team, bucket, bucket_reason, priority, priority_reason, .. } =
        &item.triage;
    let advice = class.advice.as_ref();
    let prose = [
        ("Class", Some(format!("{}: {}", class.title, class.matched))),
        ("Sound fix", advice.map(|advice| advice.fix.clone())),
        ("Not a fix", advice.map(|advice| advice.non_fixes.join("; "))),
        ("Owner", owner.as_ref().map(|it| format!("{it}, by {}", it.evidence.join(", ")))),
        ("Known", team.known.clone()),
        ("Bucket", Some(format!("{}: {bucket_reason}", wording::spoken(bucket.as_str())))),
        ("Priority", Some(format!("{priority} of 100: {priority_reason}"))),
        ("Level", team.level.as_ref().map(|it| format!("{}: {}", it.name, it.meaning))),
        ("Cost", item.outcome.as_deref().and_then(wording::cost)),
    ];
    let notes = item.triage.notes.iter().map(|note| ("Note", Some(note.clone())));
    let names = [
        ("Versions", Some(item.versions.join(", "))),
        ("Shipped", item.triage.shipped.as_ref().map(|commit| commit.short().to_owned())),
        ("Crash id", Some(item.crash_id.to_string())),
        ("Report", item.triage.crash.report.clone()),
        ("Branch", item.branch.clone()),
        ("Repository", item.repository.clone()),
        ("Description", item.description_file.clone()),
    ];
    let rows = prose.into_iter().chain(notes).map(|row| (row, false));
    let rows = rows.chain(names.map(|row| (row, true))).filter_map(|((label, text), is_code)| {
        Some(context! { label, text => text.filter(|text| !text.is_empty())?, is_code })
    });
    rows.collect()
}
