//! Builds and tests the open drafts against the patched library, once for each set of commits.

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_proof::{Rig, Tested, test_dependants};
use crashlane_queue::clip;
use crashlane_schema::{BuildResult, Cascade, CascadeStep, StepBuild, digest};
use crashlane_versions::Step;

use super::{
    Pass,
    members::Member,
    route::{Need, Route},
};
use crate::{pipeline::private_folders, without_secrets};

const IN_CI: &str = "In CI, the jobs that open drafts hold the forge's token, so they run no code.";
const LONGEST_DETAIL: usize = 400;

/// A download or a busy machine may stop a build. So may a lasting fault, which must not cost
/// a build every night.
const RETRIES: u8 = 2;

pub(super) struct Due {
    /// Each by its place in the cascade, with the basis that it will have and the retries after this.
    pub steps: Vec<(usize, String, u8)>,
    /// The same in a retry, so that the journal answers for the tests that have finished.
    attempt: String,
}

impl Pass<'_> {
    /// Takes each result that no longer holds out of `cascade`.
    pub(super) fn builds_due(
        &self,
        route: &Route,
        members: &[Member],
        cascade: &mut Cascade,
    ) -> Result<Due> {
        let (workspace, target) = members[0].place()?;
        let sandbox = &self.pipeline.config.settings.sandbox;
        let path = cascade.paths.first().filter(|_| !self.pipeline.role.has_workers());
        let files = workspace.files_at(&target.commit)?;
        let rig = path.map(|path| Rig::find(&workspace.app.tests, sandbox, &[], &files, path));
        let tools = rig.transpose()?.and_then(Result::ok).map(|rig| rig.identity());

        let (mut due, mut commits, mut bases) = (Vec::new(), Vec::new(), Vec::new());
        for (index, step) in cascade.steps.iter_mut().enumerate() {
            commits.push(step.commit.clone());
            let mut stops = route.stops.iter().filter(|it| it.member > 0 && it.need == Need::Draft);
            let stop = stops.find(|it| members[it.member].name == step.repository);
            if !step.state.is_open() {
                step.build = None;
            } else if let Some(stop) = stop {
                let basis = digest(&(&commits, &tools, &members[stop.member].place()?.0.app.tests));
                bases.push(basis.clone());
                if let Some(build) = step.build.as_ref().filter(|build| build.basis == basis) {
                    due.extend(build.retries.checked_sub(1).map(|left| (index, basis, left)));
                } else {
                    let (result, detail) =
                        (BuildResult::NotBuilt, "Its turn has not come yet.".into());
                    step.build =
                        Some(StepBuild { result, detail, basis: String::new(), retries: 0 });
                    due.push((index, basis, RETRIES));
                }
            }
        }
        Ok(Due { steps: due, attempt: digest(&bases) })
    }

    /// A build that cannot be run is reported, and tried again in the next run.
    pub(super) async fn build(
        &self,
        route: &Route,
        members: &[Member],
        due: Due,
        steps: &mut [CascadeStep],
    ) -> Result<()> {
        let mut tested = Vec::new();
        if !self.pipeline.role.has_workers() {
            match self.test(route, members, due.attempt).await {
                Ok(results) => tested = results,
                Err(error) => {
                    let error = error.context("cannot build its dependants");
                    return self.record(&members[0].name, error).map(drop);
                }
            }
        }
        for (index, basis, retries) in due.steps {
            let mut results = route.plan.steps.iter().skip(1).zip(&tested);
            let own = results.find(|(step, _)| step.repository == steps[index].repository.as_str());
            let (result, detail) =
                own.map_or((BuildResult::NotBuilt, IN_CI.into()), |it| told(it.1));
            let detail = clip(&without_secrets(&detail), LONGEST_DETAIL);
            let retries = if own.is_some_and(|it| was_cut_short(it.1)) { retries } else { 0 };
            steps[index].build = Some(StepBuild { result, detail, basis, retries });
        }
        Ok(())
    }

    async fn test(
        &self,
        route: &Route,
        members: &[Member],
        attempt: String,
    ) -> Result<Vec<Tested>> {
        let (config, mut private, mut trees) = (&self.pipeline.config, Vec::new(), Vec::new());
        for step in &route.plan.steps {
            let member = members.iter().find(|it| it.name.as_str() == step.repository);
            let member = member.context("the plan names a repository that it was not given")?;
            trees.push((step, member.place()?, patched(route, members, step)?));
        }
        for (workspace, _) in members.iter().filter_map(|member| member.place().ok()) {
            private.extend(private_folders(config, &workspace.app));
        }
        let members =
            trees.iter().map(|(step, (workspace, target), files)| crashlane_proof::Member {
                step,
                head: &target.commit,
                files,
                tests: &workspace.app.tests,
            });
        let journal = self.pipeline.journal_of(self.run, self.before.key.clone(), attempt)?;
        test_dependants(&Vec::from_iter(members), &config.settings.sandbox, &private, &journal)
            .await
    }
}

/// A repository's target as merging its draft would leave it, with whatever a person has added.
fn patched(route: &Route, members: &[Member], step: &Step) -> Result<Snapshot> {
    let stop = route.stops.iter().find(|it| members[it.member].name.as_str() == step.repository);
    let stop = stop.context("the plan names a repository that is not on the route")?;
    let (workspace, target) = members[stop.member].place()?;
    let files = workspace.files_at(&target.commit)?;
    let draft = stop.draft.as_ref().filter(|_| stop.need == Need::Draft);
    match draft.and_then(|draft| draft.head()) {
        // One that conflicts is built as it stands.
        Some(head) => files
            .repo()
            .merged(&target.commit, head)?
            .map_or_else(|| files.repo().snapshot(head), Ok),
        None => step.apply(&files),
    }
}

fn was_cut_short(tested: &Tested) -> bool {
    matches!(tested, Tested::NotBuilt { output, .. } if !output.is_empty())
}

fn told(tested: &Tested) -> (BuildResult, String) {
    match tested {
        Tested::Passed { tests: 1 } => (BuildResult::Passed, "1 test passed.".to_owned()),
        Tested::Passed { tests } => (BuildResult::Passed, format!("{tests} tests passed.")),
        Tested::Failed { tests, output } if tests.is_empty() => {
            let error =
                output.lines().find(|line| line.contains("error: ") || line.starts_with("e: "));
            (BuildResult::Failed, format!("It no longer compiles. {}", error.unwrap_or_default()))
        }
        Tested::Failed { tests, .. } => {
            (BuildResult::Failed, format!("These passed before: {}.", tests.join(", ")))
        }
        Tested::NotBuilt { reason, .. } => (BuildResult::NotBuilt, reason.clone()),
    }
}
