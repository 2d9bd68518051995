//! A bump takes a reviewer's time as a fix does, so it is held to its repository's caps.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_pr::DraftState;
use crashlane_schema::{AppName, CascadeStep, RunId};
use crashlane_versions::Step;

use super::{
    Pass,
    members::Member,
    route::{Need, Stop},
};
use crate::Pipeline;

const LOST_IN_CI: &str = "It has no `forge`, so its bump would be lost with the job's checkout.";

impl Pipeline {
    /// Of the bumps in these repositories: how many are open local branches, and how many are new.
    pub(crate) fn bumps_in(&self, names: &[AppName], run: &RunId) -> Result<(usize, usize)> {
        if self.config.settings.libraries.is_empty() {
            return Ok((0, 0));
        }
        let steps = self.store.cascades()?.into_iter().flat_map(|it| it.body.steps);
        let bumps = steps.filter(|it| it.opened_in.is_some() && names.contains(&it.repository));
        // Cascades may share a draft, and the last word on it counts.
        let bumps = BTreeMap::from_iter(bumps.map(|it| (it.branch.clone(), it)));
        let is_new = |step: &&CascadeStep| {
            let time = step.opened_in.as_ref().and_then(RunId::time);
            let is_recent = time.zip(self.new_since.get()).is_some_and(|(at, since)| at > since);
            is_recent || step.opened_in.as_ref() == Some(run)
        };
        let local = bumps.values().filter(|it| it.state.is_open() && it.url.is_none());
        Ok((local.count(), bumps.values().filter(is_new).count()))
    }
}

impl Pass<'_> {
    /// Why a draft that is due is not opened now. `held` are the repositories that lack theirs.
    pub(super) async fn reason_to_hold(
        &self,
        stop: &Stop,
        member: &Member,
        planned: Option<&Step>,
        held: &[&str],
    ) -> Result<Option<String>> {
        let is_absent = stop.draft.as_ref().is_some_and(|it| *it.state() == DraftState::Absent);
        let Some(step) = planned.filter(|_| is_absent && stop.need == Need::Draft) else {
            return Ok(None);
        };
        let why = match step.after.iter().find(|name| held.contains(&name.as_str())) {
            Some(name) => Some(format!("It waits for {name}.")),
            None if self.pipeline.role.has_workers() && member.place()?.0.app.forge.is_none() => {
                Some(LOST_IN_CI.to_owned())
            }
            None => self.pipeline.cap(&self.run.id, &member.name).await?,
        };
        Ok(why.map(|why| format!("{why} {}", super::drafts::changes(step).join(" "))))
    }
}
