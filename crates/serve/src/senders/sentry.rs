//! The webhook of a Sentry integration. `Sentry-Hook-Resource` is not signed, so only the body is
//! read.

use crashlane_fetcher::IssueRef;
use crashlane_pipeline::{Apps, Job};
use serde::Deserialize;
use serde_json::Value;

use super::{Asked, Refusal, id_text, parse};

#[derive(Deserialize)]
struct Hook {
    action: String,
    data: Value,
}

pub fn read(body: &[u8], apps: &Apps) -> Result<Asked, Refusal> {
    let Hook { action, data } = parse(body, "a Sentry webhook, with `action` and `data`")?;
    let about = ["issue", "event", "error"].into_iter().find(|&key| data[key].is_object());
    let (subject, id, project) = match (about, action.as_str()) {
        (Some("issue"), "created" | "unresolved" | "triggered") => {
            let (issue, project) = (&data["issue"], &data["issue"]["project"]);
            (issue, &issue["id"], [id_text(&project["id"]), id_text(&project["slug"])])
        }
        (Some(key @ ("event" | "error")), "created" | "triggered") => {
            let event = &data[key];
            (event, &event["issue_id"], [id_text(&event["project"]), project_slug(event)])
        }
        _ => return Ok(Asked::Nothing("this is no news of a crash".into())),
    };
    // Messages, feedback and slow screens are issues too.
    let is_error = |key: &str| subject[key].as_str().is_none_or(|kind| kind == "error");
    if !is_error("type") || !is_error("issueCategory") {
        return Ok(Asked::Nothing("this issue is not an error".into()));
    }
    let issue = id_text(id).as_deref().and_then(IssueRef::parse);
    let issue = issue
        .filter(|issue| issue.service() == "Sentry")
        .ok_or_else(|| Refusal::malformed("the webhook has no Sentry issue's id"))?;

    let names = Vec::from_iter(project.into_iter().flatten());
    let jobs = Vec::from_iter(apps.of_sentry(&names).map(|app| Job::alert(app, &issue)));
    Ok(if jobs.is_empty() {
        Asked::Nothing("no app's source is this Sentry project".into())
    } else {
        Asked::Work(jobs)
    })
}

/// An event has its project's slug only in its address: `…/projects/ORG/SLUG/events/ID/`.
fn project_slug(event: &Value) -> Option<String> {
    let (_, rest) = event["url"].as_str()?.split_once("/api/0/projects/")?;
    rest.split('/').nth(1).map(str::to_owned)
}
