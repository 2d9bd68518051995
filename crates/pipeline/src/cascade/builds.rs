//! Builds and tests the open drafts against the patched library, once for each set of commits.

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use crashlane_proof::{Rig, Tested, test_dependants};
use crashlane_queue::clip;
use crashlane_schema::{BuildResult, Cascade, CascadeStep, StepBuild, StepState, digest};
use crashlane_versions::Step;

use super::{
    Pass,
    members::Member,
    route::{Need, Route},
};
use crate::{pipeline::private_folders, without_secrets};

const IN_CI: &str = "In CI, the jobs that open drafts hold the forge's token, so they run no code.";
const LONGEST_DETAIL: usize = 400;

/// The steps to build, by their place in the cascade, each with the basis that it will have.
pub(super) type Due = Vec<(usize, String)>;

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

        let (mut due, mut commits) = (Due::new(), Vec::new());
        for (index, step) in cascade.steps.iter_mut().enumerate() {
            commits.push(step.commit.clone());
            let mut stops = route.stops.iter().filter(|it| it.member > 0 && it.need == Need::Draft);
            let stop = stops.find(|it| members[it.member].name == step.repository);
            if step.state != StepState::Open {
                step.build = None;
            } else if let Some(stop) = stop {
                let basis = digest(&(&commits, &tools, &members[stop.member].place()?.0.app.tests));
                if step.build.as_ref().is_none_or(|build| build.basis != basis) {
                    let (result, detail) =
                        (BuildResult::NotBuilt, "Its turn has not come yet.".into());
                    step.build = Some(StepBuild { result, detail, basis: String::new() });
                    due.push((index, basis));
                }
            }
        }
        Ok(due)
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
            match self.test(route, members, digest(&due)).await {
                Ok(results) => tested = results,
                Err(error) => {
                    let error = error.context("cannot build its dependants");
                    return self.record(&members[0].name, error).map(drop);
                }
            }
        }
        for (index, basis) in due {
            let mut results = route.plan.steps.iter().skip(1).zip(&tested);
            let own = results.find(|(step, _)| step.repository == steps[index].repository.as_str());
            let (result, detail) =
                own.map_or((BuildResult::NotBuilt, IN_CI.into()), |it| told(it.1));
            let detail = clip(&without_secrets(&detail), LONGEST_DETAIL);
            steps[index].build = Some(StepBuild { result, detail, basis });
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
            trees.push((step, member.place()?, self.patched(route, member, step)?));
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

    /// The member's target as merging its draft would leave it.
    fn patched(&self, route: &Route, member: &Member, step: &Step) -> Result<Snapshot> {
        let (workspace, target) = member.place()?;
        let files = workspace.files_at(&target.commit)?;
        let fix = route.stops[0]
            .draft
            .as_ref()
            .filter(|it| it.is_fix() && member.name == self.before.key.app);
        match fix.and_then(|draft| draft.head()) {
            // One that conflicts is built as it stands.
            Some(head) => files
                .repo()
                .merged(&target.commit, head)?
                .map_or_else(|| files.repo().snapshot(head), Ok),
            None => step.apply(&files),
        }
    }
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
