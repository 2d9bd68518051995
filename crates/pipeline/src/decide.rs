//! Gives a fix its lane.

use anyhow::Result;
use crashlane_schema::{Decided, Patched};

use crate::{Pipeline, Run};

impl Pipeline {
    pub(crate) async fn decided(&self, _run: &Run, patched: Patched) -> Result<Decided> {
        let workspace = self.workspace(&patched.triage.app)?;
        let decision = crashlane_pr::decide(&patched, &workspace.app.lanes);
        let Patched { triage, repro, patch } = patched;
        Ok(Decided { triage, repro, patch, decision })
    }
}
