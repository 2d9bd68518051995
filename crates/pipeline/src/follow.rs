//! Before new work: what has become of earlier proposals.

use anyhow::Result;
use crashlane_schema::{CrashBatch, Payload};

use crate::Pipeline;

impl Pipeline {
    pub async fn follow(&self, crashes: &Payload<CrashBatch>) -> Result<()> {
        self.store.save(crashes)
    }
}
