//! One unresolved crash.

use crashlane_schema::{
    AffectedApp, AppName, Bucket, CiState, ClassName, CommitId, CrashId, Event, Failure, Fate,
    Findings, Fix, Lane, PatchStatus, Proposed, ReleaseAdvice, ReleaseVerdict, ReproStatus,
    ReviewFinding, Risk, RunId, Triage, Verdict,
};
use crashlane_store::CrashRecord;
use jiff::civil::Date;
use serde::Serialize;

use crate::{
    standing::{NoFix, Section, Standing, findings, has_gone_quiet, is_proven, own_fix},
    text::one_line,
    wording::{self, model_uses},
};

/// Flat, for scripts. `docs/queue.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub app: AppName,
    /// Where `app` is a library, the apps that have the crash.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<AffectedApp>,
    pub crash_id: CrashId,
    pub title: String,
    pub section: Section,
    pub lane: Option<Lane>,
    pub no_fix: Option<NoFix>,
    pub reason: String,
    pub lane_reasons: Vec<String>,
    pub class: ClassName,
    pub bucket: Bucket,
    pub priority: u8,
    pub priority_level: Option<String>,
    pub owners: Vec<String>,
    pub channel: Option<String>,
    pub events: u64,
    pub users: Option<u64>,
    pub versions: Vec<String>,
    pub first_suspect: Option<String>,
    pub repro_status: Option<ReproStatus>,
    pub patch_status: Option<PatchStatus>,
    #[serde(flatten)]
    pub findings: Findings,
    pub fixed_by: Option<CommitId>,
    pub proven: bool,
    pub verdict: Option<Verdict>,
    pub risk: Option<Risk>,
    pub release_verdict: Option<ReleaseVerdict>,
    pub release_reason: Option<String>,
    pub review_findings: Vec<ReviewFinding>,
    pub fate: Option<Fate>,
    pub ci: Option<CiState>,
    pub branch: Option<String>,
    pub url: Option<String>,
    pub analysis_url: Option<String>,
    pub repository: Option<String>,
    pub description_file: Option<String>,
    pub cost_usd: Option<f64>,
    pub recorded: bool,
    pub worked_on_in_last_run: bool,
    pub first_seen_in_last_run: bool,
    pub seen_in_last_run: bool,
    pub last_seen: Option<Date>,
    pub dormant: bool,

    /// The parts of `reason`, with their line breaks.
    #[serde(skip)]
    pub(crate) reasons: Vec<String>,
    #[serde(skip)]
    pub(crate) triage: Triage,
    #[serde(skip)]
    pub(crate) outcome: Option<Box<Proposed>>,
    #[serde(skip)]
    pub(crate) failure: Option<Failure>,
    /// What has happened to its proposal, oldest first.
    #[serde(skip)]
    pub(crate) history: Vec<Event>,
}

impl Item {
    /// None if the crash is resolved. `failures` are those of `last_run`.
    pub(crate) fn new(
        mut record: CrashRecord,
        last_run: &RunId,
        failures: &[Failure],
    ) -> Option<Self> {
        if let (Some(outcome), Some(follow_up)) = (&mut record.outcome, &record.follow_up) {
            follow_up.update(&mut outcome.body);
        }
        let seen_in_last_run = record.last_run == *last_run;
        let Standing { section, no_fix, reasons } = Standing::of_record(&record, seen_in_last_run)?;
        let (last_seen, is_quiet) =
            (record.last_run.day(), has_gone_quiet(&record, last_run, failures));
        let CrashRecord { triage, first_run, outcome, follow_up, failure, .. } = record;
        let finished = outcome.as_ref().is_some_and(|payload| payload.run == *last_run);
        let failed = failure.as_ref().is_some_and(|failure| failures.contains(failure));

        // An attempt that has since been started over says nothing of where the crash stands.
        let outcome = outcome.filter(|_| section != Section::Failed);
        let outcome = outcome.map(|payload| Box::new(payload.body));
        let work = outcome.as_deref();
        let fix = work.and_then(own_fix);
        let proposal = work.and_then(|work| work.proposal.as_ref());
        let bills: Vec<_> = work.into_iter().flat_map(model_uses).collect();
        let lines: Vec<_> = reasons.iter().map(|reason| one_line(reason)).collect();
        // By today's counts: a crash may have grown since its fix was made.
        let release = fix.map(|fix| ReleaseAdvice::new(&triage, fix));
        let review = fix.and(work).and_then(|work| work.decision.review.as_ref());
        let impact = &triage.crash.impact;
        Some(Self {
            app: triage.app.clone(),
            apps: triage.library.clone().map(|it| it.apps).unwrap_or_default(),
            crash_id: triage.crash.id.clone(),
            title: one_line(&triage.crash.title()),
            section,
            lane: section.lane(),
            no_fix,
            reason: lines.join(" "),
            lane_reasons: if section.lane().is_some() { lines } else { Vec::new() },
            class: triage.class.name.clone(),
            bucket: triage.bucket,
            priority: triage.priority,
            priority_level: triage.team.level.as_ref().map(|level| level.name.clone()),
            owners: triage.owner.iter().flat_map(|owner| owner.names.clone()).collect(),
            channel: triage.owner.as_ref().and_then(|owner| owner.channel.clone()),
            events: impact.events,
            users: impact.users,
            versions: impact.versions.iter().map(|share| one_line(&share.name)).collect(),
            first_suspect: triage.suspects.first().map(|first| wording::place(&first.location)),
            repro_status: work.map(|work| work.repro.status),
            patch_status: work.map(|work| work.patch.status),
            findings: findings(&triage, work),
            fixed_by: work.and_then(|work| work.repro.already_fixed.as_ref()?.commit.clone()),
            proven: fix.is_some_and(is_proven),
            verdict: fix.map(|fix| fix.proof.verdict),
            risk: fix.map(|fix| fix.risk),
            release_verdict: release.as_ref().map(|release| release.verdict),
            release_reason: release.map(|release| release.reason),
            review_findings: review.map(|review| review.findings.clone()).unwrap_or_default(),
            fate: follow_up.as_ref().map(|follow_up| follow_up.fate),
            ci: follow_up.as_ref().and_then(|follow_up| follow_up.ci),
            branch: proposal.map(|proposal| proposal.branch.clone()),
            url: proposal.and_then(|proposal| proposal.url.clone()),
            analysis_url: work.and_then(|work| work.analysis_url.clone()),
            repository: proposal.and_then(|proposal| proposal.repository.clone()),
            description_file: proposal.and_then(|proposal| proposal.description_file.clone()),
            cost_usd: bills.iter().map(|bill| bill.usd).reduce(|sum, usd| sum + usd),
            recorded: bills.iter().any(|bill| bill.recorded),
            worked_on_in_last_run: finished || (failed && section == Section::Failed),
            first_seen_in_last_run: first_run == *last_run,
            seen_in_last_run,
            last_seen,
            // A fix stays until a person has dealt with it.
            dormant: is_quiet && section.lane().is_none() && !finished && !failed,
            history: follow_up.map(|follow_up| follow_up.events).unwrap_or_default(),
            reasons,
            triage,
            outcome,
            failure,
        })
    }

    /// Whether the last run has something to tell about it.
    pub(crate) fn is_new(&self) -> bool {
        self.worked_on_in_last_run || self.first_seen_in_last_run
    }

    pub(crate) fn fix(&self) -> Option<&Fix> {
        self.outcome.as_deref().and_then(own_fix)
    }

    /// `reason`, led by why there is no fix.
    pub(crate) fn labelled_reason(&self) -> String {
        match self.no_fix {
            Some(no_fix) => format!("{}: {}", no_fix.label(), self.reason),
            None => self.reason.clone(),
        }
    }

    /// How far an open pull request has come.
    pub(crate) fn forge_facts(&self) -> impl Iterator<Item = String> {
        let is_open = self.lane.is_some();
        let ready = (is_open && self.fate == Some(Fate::Ready)).then(|| "marked ready".to_owned());
        let ci = self.ci.filter(|ci| is_open && *ci != CiState::Absent);
        ci.map(|ci| format!("CI {ci}")).into_iter().chain(ready)
    }

    /// What sizes it up at a glance, the most decisive first.
    pub(crate) fn facts(&self) -> String {
        let mut facts = Vec::new();
        if self.lane.is_some() {
            facts.push(self.verdict.map_or("unproven", Verdict::label).to_owned());
        }
        facts.extend(self.risk.map(|risk| format!("{risk} risk")));
        facts.extend(self.release_verdict.map(|verdict| verdict.label().to_owned()));
        facts.extend(self.forge_facts());
        facts.extend(self.recorded.then(|| "recorded replies".to_owned()));
        facts.extend(wording::impact(&self.triage.crash.impact));
        facts.join(" · ")
    }
}
