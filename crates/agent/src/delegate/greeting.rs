//! One start of the agent in an empty folder, to see that it runs and reaches its model.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{
    Delegate,
    presets::{End, Report, last_object},
};
use crate::provider::Greeting;

/// As a real task can end, so that a team's own command needs no special case.
const PROMPT: &str = r#"This is a test of the connection. Read and change nothing. End your message with this JSON object: {"give_up": {"reason": "Only a test.", "cause": "low_confidence"}}"#;
const MOST_USD: f64 = 0.25;

impl Delegate {
    pub async fn greet(&self, limit: Duration) -> Result<Greeting> {
        self.keys.require(&self.variables)?;
        let folder = self.host.folder()?;
        let exit = self.host.run(self.launch((*folder).as_ref(), PROMPT, limit, MOST_USD)?).await?;
        let Report { end, usage } = self.kind.read(&exit.stdout);
        let has_complied = match (end, exit.status) {
            (End::Answered(message), Some(0)) => last_object(&message, &["give_up"]).is_some(),
            (End::OutOfTurns | End::OutOfMoney, _) => false,
            (end, Some(status)) => return Err(self.no_result(&end, status, &exit)),
            (_, None) => bail!(
                "{} did not finish in {} seconds{}",
                self.name(),
                limit.as_secs(),
                self.quote(&exit.stderr)
            ),
        };
        Ok(Greeting { has_complied, usd: self.cost(&usage) })
    }
}
