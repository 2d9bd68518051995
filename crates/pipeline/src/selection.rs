//! Which crashes are unfinished, and which of them a run takes up.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{Bucket, CrashKey, RunId, Triage};
use crashlane_store::Progress;

use crate::{Pipeline, approach::Approach};

impl Pipeline {
    /// The most urgent unfinished crashes. One that will only be skipped takes no place in the
    /// top five.
    pub(crate) async fn select(&self, run: &RunId, ranked: &[Triage]) -> Result<Vec<CrashKey>> {
        let (mut selected, mut places) = (Vec::new(), self.config.settings.top);
        let mut is_capped = BTreeMap::new();
        let is_workable = |triage: &&Triage| {
            triage.target.is_some()
                && triage.bucket != Bucket::External
                && triage.crash.symbolicated
        };
        for triage in ranked.iter().filter(is_workable) {
            if places == 0 {
                break;
            }
            let progress = self.store.progress(&triage.key())?;
            if progress == Progress::Proposed {
                continue;
            }
            // An error here comes up again in Repro, which reports it under its crash.
            let plan = self.plan(triage, None).ok();
            if plan.as_ref().is_some_and(|plan| progress.is_analysed_on(&plan.basis)) {
                continue;
            }
            let may_propose = self.can_repro()
                && plan.as_ref().is_some_and(|plan| {
                    !matches!(plan.approach, Approach::Skip(_) | Approach::Analyze(_))
                });
            match is_capped.get(&triage.app).filter(|_| may_propose) {
                Some(true) => continue,
                None if may_propose => {
                    let cap = self.cap(run, &triage.app).await.unwrap_or_default();
                    is_capped.insert(&triage.app, cap.is_some());
                    // The app's first crash goes on only to say why the others wait.
                    if cap.is_some() {
                        selected.push(triage.key());
                        continue;
                    }
                }
                _ => {}
            }
            let will_be_skipped = plan.is_some_and(|plan| match plan.approach {
                Approach::Skip(_) => true,
                Approach::Read(_) => !self.can_repro(),
                _ => false,
            }) || (self.can_repro()
                && self.is_already_proposed(triage).await.unwrap_or(false));
            places -= usize::from(!will_be_skipped);
            selected.push(triage.key());
        }
        Ok(selected)
    }

    /// Whether the crash has a proposal that is not its own in this store: another app's, or one
    /// from before the database was lost.
    pub(crate) async fn is_already_proposed(&self, triage: &Triage) -> Result<bool> {
        if self.shared_proposal(triage)?.is_some() {
            return Ok(true);
        }
        let workspace = self.workspace(&triage.app)?;
        match crashlane_pr::find_existing(triage, &workspace.destination()?).await? {
            Some(found) => {
                Ok(!self.store.was_intended(&triage.key(), &found.branch, &found.commit)?)
            }
            None => Ok(false),
        }
    }
}
