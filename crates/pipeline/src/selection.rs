//! Which crashes are unfinished, and which of them a run takes up.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_pr::{is_outage, is_shut_out};
use crashlane_schema::{AppName, Bucket, Stage, Triage, TriageBatch};
use crashlane_store::Progress;

use crate::{
    Pipeline, Run,
    approach::{Approach, Plan},
    pipeline::failure,
    progress::decided,
};

const NO_ROOM: &str = "more urgent crashes may fill its repository's caps";

impl Pipeline {
    /// The most urgent unfinished crashes. One that will only be skipped takes no place in the
    /// top five, and nor does one that is parked or whose forge is down or has shut crashlane out.
    pub(crate) async fn select(&self, run: &Run, batch: &mut TriageBatch) -> Result<()> {
        let TriageBatch { crashes: ranked, selected, failures } = batch;
        let mut places = self.config.settings.top;
        // For each app at a cap, how many of its crashes are held back.
        let mut held: BTreeMap<_, Option<usize>> = BTreeMap::new();
        // For each repository, how many more pull requests this run may open.
        let mut rooms = BTreeMap::new();
        // Those that would find no room if every try before them gave a fix.
        let mut spare = Vec::new();
        let forgotten = self.store.forgotten()?;
        for triage in ranked.iter() {
            let pass_over = |why: &str| decided("passed_over", &triage.key(), why);
            let progress = self.store.progress(&triage.key())?;
            let obstacles = [
                (forgotten.contains(&triage.key()), "it was forgotten"),
                (progress == Progress::Proposed, "it has a proposal"),
                (triage.target.is_none(), "its repository could not be read"),
                (triage.bucket == Bucket::External, "it is not in the app's code"),
                (!triage.crash.symbolicated, "it lacks symbols"),
                (self.is_halted(&triage.app, false), "its forge cannot be used"),
                (places == 0, "more urgent crashes fill `top`"),
            ];
            if let Some((_, why)) = obstacles.into_iter().find(|(is_so, _)| *is_so) {
                pass_over(why);
                continue;
            }
            // An error here comes up again in Repro, which reports it under its crash.
            let plan = self.plan(triage).ok();
            let basis = plan.as_ref().and_then(|plan| self.basis(triage, plan, None).ok());
            if let Some(basis) = basis
                && (progress.is_analysed_on(&basis)
                    || self.is_parked(run, &triage.key(), &basis, failures)?)
            {
                let is_finished = progress.is_analysed_on(&basis);
                pass_over(if is_finished {
                    "nothing has changed since it ended without a fix"
                } else {
                    "it is parked"
                });
                continue;
            }
            let may_propose = plan.as_ref().is_some_and(|plan| self.may_propose(plan));
            if may_propose && !held.contains_key(&triage.app) {
                let room = match self.room(&run.id, &triage.app).await {
                    // One bad answer should not cost an app its night.
                    Err(error) if is_outage(&error) => self.room(&run.id, &triage.app).await,
                    room => room,
                };
                match room {
                    Err(error) if self.is_forge_closed(&triage.app, &error) => {
                        self.halt_forge(&triage.app);
                        failures.push(failure(Stage::Pr, Some(&triage.app), None, &error));
                        continue;
                    }
                    room => {
                        let left = room.as_ref().map_or(usize::MAX, |room| room.left);
                        rooms.entry(self.apps_with(&triage.app)).or_insert(left);
                        let cap = room.ok().filter(|_| left == 0).map(|room| room.why);
                        cap.iter().for_each(|why| decided("capped", &triage.key(), why));
                        held.insert(&triage.app, cap.map(|_| 0))
                    }
                };
            }
            if let Some(Some(held)) = held.get_mut(&triage.app).filter(|_| may_propose) {
                // A proposal that stands already needs no room. Only the most urgent are looked up.
                let stands = *held < self.config.settings.top
                    && self.has_proposal(triage).await.unwrap_or(false);
                // The first to be held back goes on only to say why the others wait.
                if stands || *held == 0 {
                    selected.push(triage.key());
                } else {
                    pass_over("its repository is at a cap");
                }
                *held += usize::from(!stands);
                continue;
            }
            let room = rooms.get_mut(&self.apps_with(&triage.app)).filter(|_| may_propose);
            if room.as_deref() == Some(&0) && spare.len() >= places {
                pass_over(NO_ROOM);
                continue;
            }
            let will_be_skipped = plan.is_some_and(|plan| match plan.approach {
                Approach::Skip(_) => true,
                Approach::Read(_) => !self.can_repro(),
                _ => false,
            }) || (self.can_repro()
                && self.is_already_proposed(triage).await.unwrap_or(false));
            match room.filter(|_| !will_be_skipped) {
                Some(0) => {
                    spare.push(triage.key());
                    continue;
                }
                Some(left) => *left -= 1,
                None => {}
            }
            places -= usize::from(!will_be_skipped);
            selected.push(triage.key());
        }
        let unplaced = spare.split_off(places.min(spare.len()));
        unplaced.iter().for_each(|key| decided("passed_over", key, NO_ROOM));
        selected.extend(spare);
        Ok(())
    }

    fn is_forge_closed(&self, app: &AppName, error: &anyhow::Error) -> bool {
        let has_token = || self.workspace(app).is_ok_and(|it| it.destination().is_ok());
        is_outage(error) || (is_shut_out(error) && (self.is_whole_run.get() || has_token()))
    }

    pub(crate) fn may_propose(&self, plan: &Plan) -> bool {
        self.can_repro() && !matches!(plan.approach, Approach::Skip(_) | Approach::Analyze(_))
    }

    async fn has_proposal(&self, triage: &Triage) -> Result<bool> {
        let workspace = self.workspace(&triage.app)?;
        Ok(self.shared_proposal(triage)?.is_some()
            || crashlane_pr::find_existing(triage, &workspace.destination()?).await?.is_some())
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
