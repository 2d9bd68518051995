//! What each tool takes and does. The comments on the arguments are what the calling agent reads.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crashlane_pipeline::{AppChoice, Config, Subject, stored_crash};
use crashlane_schema::{AppName, CrashId, TestId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::answers;

const PAGE: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCrashes {
    #[schemars(with = "Option<String>")]
    app: Option<AppName>,
    /// How many to skip.
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCrash {
    /// Its id, or the start of it.
    #[schemars(with = "String")]
    crash: CrashId,
    #[schemars(with = "Option<String>")]
    app: Option<AppName>,
    /// Add the source of the failing function and its callers.
    #[serde(default)]
    code: bool,
    /// Add the diff of the fix or test that was made for it.
    #[serde(default)]
    diff: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriageReport {
    /// The report's text, not a path.
    report: String,
    #[schemars(with = "Option<String>")]
    app: Option<AppName>,
    /// The revision that the crashing release was built from, if it has no tag.
    at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// A listed crash's id.
    #[schemars(with = "Option<String>")]
    crash: Option<CrashId>,
    /// A report's text.
    report: Option<String>,
    /// The branch or commit with the fix and its test.
    branch: String,
    /// pkg.Class#method
    #[schemars(with = "String")]
    test: TestId,
    /// What it would be merged into, if not the default branch.
    target: Option<String>,
    #[schemars(with = "Option<String>")]
    app: Option<AppName>,
    /// As for triage_report.
    at: Option<String>,
}

pub struct Desk {
    config: Config,
    /// From the server's command line, which alone can name paths.
    choice: AppChoice,
    /// Two builds at once would slow each other into time-outs.
    bench: Mutex<()>,
}

impl Desk {
    pub fn new(config: Config, choice: AppChoice) -> Self {
        Self { config, choice, bench: Mutex::default() }
    }

    pub fn list_crashes(&self, ListCrashes { app, offset }: ListCrashes) -> Result<String> {
        let mut queue = crashlane_pipeline::queue_as_stored(&self.config)?;
        if let Some(app) = app.or(self.choice.app.clone()) {
            queue.items.retain(|item| item.app == app || item.apps.iter().any(|it| it.app == app));
        }
        Ok(answers::list(&queue, offset, PAGE))
    }

    pub fn get_crash(&self, GetCrash { crash, app, code, diff }: GetCrash) -> Result<String> {
        let record = stored_crash(&self.config, self.choose(app, None)?.app.as_ref(), &crash)?;
        Ok(answers::crash(&record, code, diff))
    }

    pub fn triage_report(&self, TriageReport { report, app, at }: TriageReport) -> Result<String> {
        let (choice, pasted) = (self.choose(app, at)?, Pasted::new(&report)?);
        let triaged =
            crashlane_pipeline::triage(&self.config, &[pasted.path()], &choice, Timestamp::now())?;
        let failures: Vec<_> =
            triaged.failures.iter().map(|failure| pasted.unplaced(&failure.message)).collect();
        ensure!(!triaged.crashes.is_empty(), "{}", failures.join("\n"));
        Ok(answers::triaged(&triaged.crashes, &failures))
    }

    pub async fn verify(&self, args: Verify) -> Result<String> {
        let Verify { crash, report, branch, test, target, app, at } = args;
        let mut choice = self.choose(app, at)?;
        choice.target = target.map(revision).transpose()?.or(choice.target);
        let branch = revision(branch)?;
        let verify = async |subject| {
            let _alone = self.bench.lock().await;
            let now = Timestamp::now();
            crashlane_pipeline::verify(&self.config, subject, &choice, &branch, test, now).await
        };
        let verified = match (crash, report) {
            (Some(id), None) => {
                let record = stored_crash(&self.config, choice.app.as_ref(), &id)?;
                verify(Subject::Stored(Box::new(record.triage))).await?
            }
            (None, Some(report)) => {
                let pasted = Pasted::new(&report)?;
                let verified = verify(Subject::Report(pasted.path())).await;
                verified.map_err(|error| anyhow!(pasted.unplaced(&format!("{error:#}"))))?
            }
            _ => {
                bail!("give either `crash`, an id from list_crashes, or `report`, a report's text")
            }
        };
        Ok(answers::verified(&verified))
    }

    fn choose(&self, app: Option<AppName>, at: Option<String>) -> Result<AppChoice> {
        let given = self.choice.clone();
        let shipped = at.map(revision).transpose()?.or(given.shipped);
        Ok(AppChoice { app: app.or(given.app), shipped, ..given })
    }
}

fn revision(text: String) -> Result<String> {
    let is_name = (1..=1000).contains(&text.len()) && !text.contains(char::is_control);
    ensure!(is_name, "{text:?} is not the name of a branch or commit");
    Ok(text)
}

/// A report's text as a file, so that it is read exactly as `crashlane triage` reads one.
struct Pasted(crashlane_pipeline::Scratch);

impl Pasted {
    fn new(text: &str) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "`report` is empty; give the text of a crash report");
        let pasted = Self(crashlane_pipeline::Scratch::new()?);
        fs::write(pasted.path(), text).context("cannot write to the temporary folder")?;
        Ok(pasted)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("report")
    }

    /// `message` without the temporary path, which means nothing to the caller.
    fn unplaced(&self, message: &str) -> String {
        message.replace(&*self.path().to_string_lossy(), "`report`")
    }
}
