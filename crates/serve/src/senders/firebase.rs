//! A Firebase Alerts CloudEvent, as a team's function forwards it.

use crashlane_fetcher::IssueRef;
use crashlane_pipeline::{Apps, Job};
use serde_json::Value;

use super::{Asked, Refusal, parse};

/// The alerts that are about one issue. The daily digest is the nightly run's business.
const TYPES: [&str; 5] =
    ["newFatalIssue", "newNonfatalIssue", "newAnrIssue", "regression", "velocity"];

pub fn read(body: &[u8], apps: &Apps) -> Result<Asked, Refusal> {
    let event: Value = parse(body, "a Firebase alert in JSON")?;
    // The Node SDK adds the second spelling.
    let attribute = |name: &str, other: &str| {
        let found = event[name].as_str().or(event[other].as_str());
        found.ok_or_else(|| Refusal::malformed(format!("no `{name}`; forward the whole event")))
    };
    let kind = attribute("alerttype", "alertType")?.strip_prefix("crashlytics.");
    if !kind.is_some_and(|kind| TYPES.contains(&kind)) {
        return Ok(Asked::Nothing("this type of alert is not about one crash issue".into()));
    }
    let app_id = attribute("appid", "appId")?;
    let issue = event["data"]["payload"]["issue"]["id"].as_str().and_then(IssueRef::parse);
    let issue = issue.filter(|issue| issue.service() == "Crashlytics").ok_or_else(|| {
        Refusal::malformed("`data.payload.issue.id` must be a Crashlytics issue's id")
    })?;

    let jobs = Vec::from_iter(apps.of_firebase(app_id).map(|app| Job::alert(app, &issue)));
    Ok(if jobs.is_empty() {
        Asked::Nothing("no app has this alert's app id; set the app's `firebase_app_id`".into())
    } else {
        Asked::Work(jobs)
    })
}
