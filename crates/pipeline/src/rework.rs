//! A fix that exists, made anew: for a target that has moved on, or for a red CI.

use anyhow::{Context, Result};
use crashlane_patch::{Check, FailedJob};
use crashlane_pr::CiFailure;
use crashlane_proof::Prover;
use crashlane_schema::{Decided, Lane, Origin, Patch, Patched, Reproduced, Stage, Target};
use serde::{Deserialize, Serialize};

use crate::{Pipeline, Run, approach::Plan};

const MAX_JOBS: usize = 3;

/// Why a fix is made anew.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Need {
    /// The target moved before it was published.
    Carry(Target),
    /// The target moved under its proposal.
    Refresh(Target),
    Repair(Vec<CiFailure>),
}

impl Need {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Carry(target) | Self::Refresh(target) => Some(target),
            Self::Repair(_) => None,
        }
    }
}

/// Another reading of a fix that was made anew must not outvote an earlier objection.
pub(crate) fn keep_objection(decided: &mut Decided, earlier: &Decided) {
    if decided.decision.lane == Lane::AutoApproveCandidate
        && earlier.decision.lane == Lane::HumanReviewRequired
    {
        decided.decision.lane = Lane::HumanReviewRequired;
        decided.decision.reasons =
            vec!["It needed a person's review before it was moved to this commit.".to_owned()];
    }
}

impl Pipeline {
    /// Whether `target` has changed a file that the fix changes or that the crash runs through.
    pub(crate) fn is_stale(
        &self,
        Decided { triage, patch, .. }: &Decided,
        target: &Target,
    ) -> Result<bool> {
        let Some((fix, base)) = patch.fix.as_ref().and_then(|fix| Some((fix, fix.target(triage)?)))
        else {
            return Ok(false);
        };
        let workspace = self.workspace(&triage.app)?;
        let (old, new) = (workspace.files_at(&base.commit)?, workspace.files_at(&target.commit)?);
        let on_stack = triage.on_stack().map(|place| &place.path);
        for path in fix.files.iter().map(|file| &file.path).chain(on_stack) {
            if old.blob_id(path)? != new.blob_id(path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As [`Self::rework`], here or by a worker. `None` means that a worker has yet to do it, or a
    /// run that may ask a model.
    pub(crate) async fn reworked(
        &self,
        run: &Run,
        earlier: &Decided,
        need: Need,
    ) -> Result<Option<Result<Decided, String>>> {
        if self.role.has_workers() {
            return Ok(self.role.ask_worker(earlier, need));
        }
        // Carrying asks no model for a new fix, and its review is mostly in the journal.
        if !matches!(need, Need::Carry(_)) && self.is_halted(&earlier.triage.app, true) {
            return Ok(None);
        }
        self.rework(run, earlier, &need).await.map(Some)
    }

    /// The fix made anew and with its lane, or why it cannot be.
    pub(crate) async fn rework(
        &self,
        run: &Run,
        earlier: &Decided,
        need: &Need,
    ) -> Result<Result<Decided, String>> {
        let patched = match need {
            Need::Carry(target) => self.carried(run, earlier, target).await?,
            Need::Refresh(target) => self.refreshed(run, earlier, target).await?,
            Need::Repair(failures) => self.repaired(run, earlier, failures).await?,
        };
        let mut decided = match patched {
            Ok(patched) => self.decided(run, patched).await?,
            Err(why) => return Ok(Err(why)),
        };
        keep_objection(&mut decided, earlier);
        Ok(Ok(decided))
    }

    /// The same fix on `target`, checked again, or why it cannot be. No model is asked.
    async fn carried(
        &self,
        run: &Run,
        Decided { triage, repro, patch, .. }: &Decided,
        target: &Target,
    ) -> Result<Result<Patched, String>> {
        let fix = patch.fix.as_ref().context("there is no fix to carry")?;
        let old = &fix.target(triage).context("the fix has no target")?.commit;
        let there = self.triage_at(run, triage, target.clone())?;
        let Plan { target: files, approach } = self.plan(&there)?;
        let journal = self.journal(run, &there, &repro.basis)?;
        let prover = approach.prover(&journal, &there, &files)?;
        let check = Check::with(&prover);
        let fix = crashlane_patch::recheck(fix, check, (&there, repro), (old, &files)).await?;
        Ok(fix.map(|mut fix| {
            let triage = match &mut fix.origin {
                Origin::Backport { release, .. } => {
                    *release = target.clone();
                    triage.clone()
                }
                Origin::Model | Origin::Revert { .. } => there.clone(),
            };
            let patch = Patch { fix: Some(fix), revert: None, ..patch.clone() };
            Patched { triage, repro: repro.clone(), patch }
        }))
    }

    /// As [`Self::carried`], but where that fails, the agents start again on `target`.
    async fn refreshed(
        &self,
        run: &Run,
        decided: &Decided,
        target: &Target,
    ) -> Result<Result<Patched, String>> {
        let why = match self.carried(run, decided, target).await? {
            Ok(patched) => return Ok(Ok(patched)),
            Err(why) => why,
        };
        let Some(old) = decided
            .patch
            .fix
            .as_ref()
            .filter(|fix| fix.branch(&decided.triage) == decided.triage.branch())
        else {
            return Ok(Err(why));
        };
        let triage = self.triage_at(run, &decided.triage, target.clone())?;
        let hint = decided.repro.evidence.as_ref().and_then(|evidence| evidence.hint.as_deref());
        let repro = self.attempt_repro(run, &triage, hint, false).await?;
        let reproduced = Reproduced { triage, repro };
        let patch = self.attempt_patch(run, &reproduced).await?;
        let patched = Patched { triage: reproduced.triage, repro: reproduced.repro, patch };
        self.store.save(&run.payload(self.work_settings(&patched.triage)?, patched.clone()))?;

        // A proven fix is never replaced by one that is not.
        let is_as_good = patched.patch.fix.as_ref().is_some_and(|new| {
            new.branch(&patched.triage) == patched.triage.branch()
                && (new.proof.verdict.passed() || !old.proof.verdict.passed())
        });
        let Patched { repro, patch, .. } = &patched;
        let ending = if repro.already_fixed.is_some() || patch.model.is_none() {
            &repro.reason
        } else {
            &patch.reason
        };
        Ok(if is_as_good {
            Ok(patched)
        } else {
            Err(format!("{why} A new attempt ended: {ending}"))
        })
    }

    /// The fix, mended for the CI jobs that failed on it and proven again, or why it is not.
    async fn repaired(
        &self,
        run: &Run,
        Decided { triage, repro, patch, .. }: &Decided,
        failures: &[CiFailure],
    ) -> Result<Result<Patched, String>> {
        let fix = patch.fix.as_ref().context("there is no fix to repair")?;
        let test = fix.regression_test.as_ref().context("the fix has no test")?;
        let Plan { target, approach } = self.plan(triage)?;
        let journal = self.journal(run, triage, &repro.basis)?;
        let (rig, agent) = match (approach.rig(), self.agent(Stage::Patch, &journal)) {
            (Ok(rig), Some(agent)) => (rig, agent),
            (Err(why), _) => return Ok(Err(format!("No repair could be proven: {why}"))),
            (_, None) => return Ok(Err("There is no model to repair it.".to_owned())),
        };
        let jobs = failures.iter().take(MAX_JOBS).map(|job| FailedJob {
            name: job.name.clone(),
            log: crashlane_fetcher::scrub(&job.log),
        });
        let evidence = crashlane_repro::gather(triage, &target, None, None)?;
        let prover = Prover::new(rig, &journal, triage, &target)?;
        let jobs = Vec::from_iter(jobs);
        let repair = crashlane_patch::repair(agent, &prover, (fix, test), &evidence, &jobs).await?;

        let is_repaired = repair.fix.is_some();
        let fix = repair.fix.or_else(|| patch.fix.clone());
        let patch = Patch { fix, repair: repair.model, ..patch.clone() };
        let patched = Patched { triage: triage.clone(), repro: repro.clone(), patch };
        self.store.save(&run.payload(self.work_settings(triage)?, patched.clone()))?;
        Ok(if is_repaired { Ok(patched) } else { Err(repair.reason) })
    }
}
