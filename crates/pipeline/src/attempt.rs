//! One attempt at one crash: which agents run, against which commits.

use anyhow::{Context, Result};
use crashlane_agent::{Agent, Session, delegate::Delegation, provider::NO_MODEL};
use crashlane_checkout::Snapshot;
use crashlane_classifier::Code;
use crashlane_patch::Check;
use crashlane_proof::{Prover, Rig};
use crashlane_schema::{
    CrashKey, Findings, Obstacle, Patch, Repro, ReproStatus, ReproTest, Reproduced, Stage, Target,
    Triage, digest,
};
use crashlane_store::{
    Journal,
    turn::{self, Need},
};

use crate::{
    Pipeline, Run,
    approach::{Approach, Plan},
    ci::Role,
    intake::classify_app,
    manners::Room,
};

/// What the journal calls an attempt.
pub(crate) fn attempt_name(triage: &Triage, basis: &str) -> String {
    digest(&(basis, &triage.target))
}

/// A crash as it stands on another commit than its target, with the means to test it there.
struct Elsewhere {
    triage: Triage,
    files: Snapshot,
    rig: Rig,
}

impl Elsewhere {
    fn prover<'a>(&'a self, journal: &'a Journal) -> Result<Prover<'a>> {
        Prover::new(&self.rig, journal, &self.triage, &self.files)
    }
}

impl Pipeline {
    pub(crate) async fn attempt_repro(
        &self,
        run: &Run,
        triage: &Triage,
        hint: Option<&str>,
        is_new_proposal: bool,
    ) -> Result<Repro> {
        let plan = self.plan(triage)?;
        let basis = self.basis(triage, &plan, hint)?;
        if is_new_proposal
            && let Some((obstacle, why)) = self.hindrance(run, triage, &plan.approach).await?
        {
            return Ok(crashlane_repro::skipped(why, Findings::blocked_by(obstacle), basis));
        }
        let journal = self.journal(run, triage, &basis)?;
        self.run_repro(run, triage, hint, (plan, basis), &journal).await
    }

    /// Why no model should be paid for a crash that it could work on.
    pub(crate) async fn hindrance(
        &self,
        run: &Run,
        triage: &Triage,
        approach: &Approach,
    ) -> Result<Option<(Obstacle, String)>> {
        let is_worker = matches!(self.role, Role::Worker { .. });
        if matches!(approach, Approach::Skip(_)) || is_worker {
            return Ok(None);
        }
        // A library's fix that stands has a cascade to go on with, which needs no model.
        if !self.can_repro()
            && (triage.library.is_none()
                || !self.is_already_proposed(triage).await.unwrap_or(false))
        {
            return Ok(None);
        }
        self.await_same_bug(triage).await;
        loop {
            let pause = turn::take(Need::Pause).await;
            if self.is_already_proposed(triage).await? {
                let why = "a branch or pull request for this crash already exists";
                return Ok(Some((Obstacle::AlreadyProposed, why.to_owned())));
            } else if matches!(approach, Approach::Analyze(_)) || self.is_by_hand.get() {
                return Ok(None);
            }
            let Room { left, why } = self.room(&run.id, &triage.app).await?;
            let rivals = self.rivals_for_room(triage);
            if left > rivals || rivals == 0 {
                return Ok((left == 0).then_some((Obstacle::Capped, why)));
            }
            // Whether there is room depends on how they end.
            drop(pause);
            drop(turn::take(Need::Front).await);
        }
    }

    /// Repro itself, which asks nothing of the ledger or the forge.
    pub(crate) async fn run_repro(
        &self,
        run: &Run,
        triage: &Triage,
        hint: Option<&str>,
        (Plan { target, approach }, basis): (Plan, String),
        journal: &Journal,
    ) -> Result<Repro> {
        let skip = |why: &str, findings| crashlane_repro::skipped(why, findings, basis.clone());
        let agent = match (&approach, self.agent(Stage::Repro, journal)) {
            (Approach::Skip(why), _) => return Ok(skip(why, Findings::by_rules(triage))),
            (Approach::Read(why), None) => return Ok(skip(why, Findings::default())),
            (_, None) => return Ok(skip(NO_MODEL, Findings::default())),
            (_, Some(agent)) => agent,
        };
        let evidence = crashlane_repro::gather(triage, &target, approach.rig().ok(), hint)?;
        let (why, obstacle) = match &approach {
            Approach::Prove(rig) => {
                let prover = Prover::new(rig, journal, triage, &target)?;
                let shipped = self.as_shipped(run, triage)?;
                let shipped = shipped.as_ref().map(|it| it.prover(journal)).transpose()?;
                return crashlane_repro::reproduce(
                    agent,
                    &prover,
                    shipped.as_ref(),
                    evidence,
                    basis,
                )
                .await;
            }
            Approach::Skip(why) | Approach::Analyze(why) => {
                return crashlane_repro::analyze(agent, triage, evidence, &target, why, basis)
                    .await;
            }
            Approach::Read(why) => (why, Obstacle::NoToolchain),
            Approach::Build(_, why) => (why, Obstacle::Untestable),
        };
        Ok(Repro { evidence: Some(evidence), ..skip(why, Findings::blocked_by(obstacle)) })
    }

    pub(crate) async fn attempt_patch(&self, run: &Run, input: &Reproduced) -> Result<Patch> {
        let journal = self.journal(run, &input.triage, &input.repro.basis)?;
        let workspace = self.workspace(&input.triage.app)?;
        self.run_patch(run, input, workspace.release_branch(), &journal).await
    }

    /// Patch itself. `release` is where a backport would go, or why it cannot.
    pub(crate) async fn run_patch(
        &self,
        run: &Run,
        input: &Reproduced,
        release: Option<&Result<Target, String>>,
        journal: &Journal,
    ) -> Result<Patch> {
        let Reproduced { triage, repro } = input;
        let is_shown = matches!(repro.status, ReproStatus::Reproduced | ReproStatus::Proxy);
        let is_cautious =
            matches!(repro.findings.obstacle, Some(Obstacle::Untestable | Obstacle::NoToolchain));
        let evidence = match (&repro.evidence, &repro.test) {
            (_, Some(test)) if repro.status == ReproStatus::AlreadyFixed => {
                return self.attempt_backport(run, input, test, release, journal).await;
            }
            (Some(evidence), _) if is_shown || is_cautious => evidence,
            _ => return Ok(crashlane_patch::skipped(format!("Repro ended {}.", repro.status))),
        };

        let Plan { target, approach } = self.plan(triage)?;
        if let Approach::Skip(why) | Approach::Analyze(why) = approach {
            return Ok(crashlane_patch::skipped(why));
        }
        let agent = match self.agent(Stage::Patch, journal) {
            // Repro alone is handed over, so no key has gone missing.
            None if self.delegate.is_some() => return Ok(crashlane_patch::skipped(NO_MODEL)),
            agent => agent.context(NO_MODEL)?,
        };
        let prover = approach.prover(journal, triage, &target)?;
        if let (true, Some(test)) = (is_shown, &repro.test) {
            let prover = prover.map_err(|why| anyhow::anyhow!("{why}"))?;
            let patch = crashlane_patch::patch(agent, &prover, repro, (test, evidence)).await?;
            return crashlane_patch::with_revert(patch, &prover, test).await;
        }
        crashlane_patch::cautious(agent, Check::with(&prover), input, evidence, &target).await
    }

    async fn attempt_backport(
        &self,
        run: &Run,
        Reproduced { triage, repro }: &Reproduced,
        test: &ReproTest,
        release: Option<&Result<Target, String>>,
        journal: &Journal,
    ) -> Result<Patch> {
        let skip = |why: &str| Ok(crashlane_patch::skipped(why));
        if triage.library.is_some() {
            return skip("The library needs no patch. Its apps need a version that has the fix.");
        }
        let Some(branch) = release else {
            return skip("The target needs no patch. For a backport, set `release_branch`.");
        };
        let Some(commit) = repro.already_fixed.as_ref().and_then(|it| it.commit.as_ref()) else {
            return skip("The target needs no patch, and there is no one commit to backport.");
        };
        // Release branches come and go, and that the crash is fixed holds without one.
        let branch = match branch {
            Ok(branch) => branch,
            Err(why) => return Ok(crashlane_patch::no_backport(why)),
        };
        let release = match self.elsewhere(run, triage, branch.clone())? {
            Ok(release) => release,
            Err(why) => return Ok(crashlane_patch::no_backport(&why)),
        };
        let target = self.workspace(&triage.app)?.target_of(triage)?;
        crashlane_patch::backport(&release.prover(journal)?, branch, &target, commit, test).await
    }

    /// The crash at its shipped commit, if the target has moved on from there.
    fn as_shipped(&self, run: &Run, triage: &Triage) -> Result<Option<Elsewhere>> {
        let target = triage.target.as_ref().map(|target| &target.commit);
        let Some(commit) = triage.shipped.clone().filter(|commit| Some(commit) != target) else {
            return Ok(None);
        };
        Ok(self.elsewhere(run, triage, Target { branch: None, commit })?.ok())
    }

    fn elsewhere(
        &self,
        run: &Run,
        triage: &Triage,
        target: Target,
    ) -> Result<Result<Elsewhere, String>> {
        let triage = self.triage_at(run, triage, target)?;
        let Plan { target: files, approach } = self.plan(&triage)?;
        Ok(match approach {
            Approach::Prove(rig) => Ok(Elsewhere { triage, files, rig }),
            Approach::Skip(why)
            | Approach::Analyze(why)
            | Approach::Read(why)
            | Approach::Build(_, why) => Err(why),
        })
    }

    /// The same crash, located on another commit.
    pub(crate) fn triage_at(&self, run: &Run, triage: &Triage, target: Target) -> Result<Triage> {
        let workspace = self.workspace(&triage.app)?;
        let (app, files) = (&workspace.app, workspace.files_at(&target.commit)?);
        let code = Code { target, files, shipped: triage.shipped.clone().map(Ok) };
        let crashes = vec![triage.crash.clone()];
        let mut triaged =
            classify_app(&self.config, &triage.app, app, Some(&code), crashes, |_| None, run.time);
        let why = triaged.failures.pop().map(|failure| failure.message).unwrap_or_default();
        let Triage { target, crash_site, callers, suspects, listing, .. } =
            triaged.crashes.pop().context(why)?;
        Ok(Triage { target, crash_site, callers, suspects, listing, ..triage.clone() })
    }

    /// Repro and Patch share it, so the test runs that both need happen once.
    pub(crate) fn journal(&self, run: &Run, triage: &Triage, basis: &str) -> Result<Journal> {
        self.journal_of(run, triage.key(), attempt_name(triage, basis))
    }

    pub(crate) fn journal_of(&self, run: &Run, key: CrashKey, attempt: String) -> Result<Journal> {
        let budgets = self.budgets(run, &key)?;
        self.store.journal(key, attempt).paid_by(run.id.clone(), run.time, budgets)
    }

    pub(crate) fn can_repro(&self) -> bool {
        self.role.has_workers()
            || self.model.is_some()
            || self.delegate.as_ref().is_some_and(|it| it.takes(Stage::Repro))
    }

    pub(crate) fn agent<'a>(&'a self, stage: Stage, journal: &'a Journal) -> Option<Agent<'a>> {
        let (prompts, limits) = (&self.prompts, &self.config.settings.limits);
        Some(match self.delegate.as_ref().filter(|delegate| delegate.takes(stage)) {
            Some(delegate) => Agent::Delegate(Delegation { delegate, prompts, limits, journal }),
            None => Agent::Model(Session { model: self.model.as_ref()?, prompts, limits, journal }),
        })
    }
}
