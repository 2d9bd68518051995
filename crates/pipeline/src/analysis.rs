//! A crash with no fix goes to the forge, if its app asks for that.

use anyhow::Result;
use crashlane_pr::{AnalysisPlace, publish_analysis};
use crashlane_schema::Decided;

use crate::{Pipeline, Run};

impl Pipeline {
    /// The address of its ticket or analysis-only draft, which is opened if there is none yet.
    pub(crate) async fn analysis_url(
        &self,
        run: &Run,
        decided: &Decided,
    ) -> Result<Option<String>> {
        let triage = &decided.triage;
        let workspace = self.workspace(&triage.app)?;
        let settings = &workspace.app.pull_requests;
        if settings.analysis == AnalysisPlace::Queue || decided.patch.fix.is_some() {
            return Ok(None);
        }
        // This outlasts a person's new title for the ticket, and a change of the setting.
        let earlier = self.store.outcome(&triage.key())?.map(|outcome| outcome.body);
        let earlier = earlier.filter(|earlier| earlier.triage.branch() == triage.branch());
        if let Some(url) = earlier.and_then(|earlier| earlier.analysis_url) {
            return Ok(Some(url));
        }
        if workspace.app.forge.is_none() {
            tracing::warn!("{}: it has no `forge`, so its analysis stays in the queue", triage.app);
            return Ok(None);
        }
        if let (AnalysisPlace::Draft, Some(target)) = (settings.analysis, &triage.target) {
            workspace.files_at(&target.commit)?;
        }
        publish_analysis(decided, settings, &workspace.destination()?, run.time).await
    }
}
