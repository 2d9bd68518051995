//! Who does a task. A stage does not know which.

use anyhow::Result;
use crashlane_schema::ModelUse;

use crate::{Briefing, Ending, Session, Task, delegate::Delegation};

#[derive(Clone, Copy)]
pub enum Agent<'a> {
    Model(Session<'a>),
    Delegate(Delegation<'a>),
}

impl Agent<'_> {
    pub async fn run<T: Task>(
        &self,
        briefing: &Briefing<'_>,
        task: &mut T,
    ) -> Result<(Ending<T::Accepted>, ModelUse)> {
        match self {
            Self::Model(session) => session.run(briefing, task).await,
            Self::Delegate(delegation) => delegation.run(briefing, task).await,
        }
    }
}
