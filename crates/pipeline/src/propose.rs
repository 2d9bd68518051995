//! The last checks before a fix is published.

use anyhow::Result;
use crashlane_schema::{Decided, Obstacle, Proposed};
use serde_json::json;

use crate::{Pipeline, Run, rework::Need};

impl Pipeline {
    pub(crate) async fn proposed(&self, run: &Run, mut decided: Decided) -> Result<Proposed> {
        let workspace = self.workspace(&decided.triage.app)?;
        let Decided { triage, repro, patch, .. } = &decided;
        let held = |decided, why| Ok(Proposed { held: Some(why), ..Proposed::new(decided, None) });
        let base = patch.fix.as_ref().and_then(|fix| fix.target(triage));
        match repro.findings.obstacle {
            Some(Obstacle::Capped) => return held(decided.clone(), repro.reason.clone()),
            Some(Obstacle::AlreadyProposed) => {}
            _ if base.is_some() => {}
            _ => return Ok(Proposed::new(decided, None)),
        }
        if let Some(shared) = self.shared_proposal(triage)? {
            return Ok(Proposed::new(decided, Some(shared)));
        }
        let to = workspace.destination()?;
        let existing = crashlane_pr::find_existing(triage, &to).await?;
        let Some(base) = base else { return Ok(Proposed::new(decided, existing)) };

        workspace.files_at(&base.commit)?;
        if existing.is_none() {
            if let Some(why) = self.cap(&run.id, &triage.app).await? {
                return held(decided, why);
            }
            // Hours may have passed since the run fetched its target.
            let target = workspace.head_of(base)?;
            if self.is_stale(&decided, &target)? {
                decided = match self.reworked(run, &decided, Need::Carry(target)).await? {
                    Some(Ok(anew)) => anew,
                    None => {
                        let why = "The target moved on, so a worker must check the fix again.";
                        return held(decided, why.to_owned());
                    }
                    Some(Err(why)) => {
                        let why = format!("The target moved on. {why} The next run starts again.");
                        decided.patch.fix = None;
                        return held(decided, why);
                    }
                };
                // Or a run that is killed just after publishing leaves the next one the old fix,
                // and that takes the pull request for someone else's.
                self.store.save(&run.payload(json!(workspace.app.lanes), decided.clone()))?;
            }
        }
        let proposal = crashlane_pr::publish(&decided, &to, &self.store, run.time).await?;
        Ok(Proposed::new(decided, proposal))
    }
}
