//! What happened to earlier proposals in the last run.

use crashlane_schema::{AppName, CrashId, EventKind, RunId};
use crashlane_store::ProposalRecord;
use serde::Serialize;

use crate::text::one_line;

#[derive(Clone, Debug, Serialize)]
pub struct News {
    pub app: AppName,
    pub crash_id: CrashId,
    pub title: String,
    pub kind: EventKind,
    pub detail: String,
    pub branch: String,
    pub url: Option<String>,
    pub owners: Vec<String>,
    pub channel: Option<String>,
}

impl News {
    pub(crate) fn of(record: &ProposalRecord, run: &RunId) -> Vec<Self> {
        let (outcome, Some(follow_up)) = (&record.outcome.body, &record.follow_up) else {
            return Vec::new();
        };
        let (triage, events) = (&outcome.triage, follow_up.events.iter());
        let news = events.filter(|event| event.run == *run).map(|event| Self {
            app: triage.app.clone(),
            crash_id: triage.crash.id.clone(),
            title: one_line(&triage.crash.title()),
            kind: event.kind,
            detail: one_line(&event.detail),
            branch: follow_up.branch.clone(),
            url: outcome.proposal.as_ref().and_then(|proposal| proposal.url.clone()),
            owners: triage.owner.iter().flat_map(|owner| owner.names.clone()).collect(),
            channel: triage.owner.as_ref().and_then(|owner| owner.channel.clone()),
        });
        news.collect()
    }
}
