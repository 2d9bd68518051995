//! The call for anything that can sign: n8n, a pager, a script.

use axum::http::StatusCode;
use crashlane_pipeline::{Apps, Job};
use serde::Deserialize;
use serde_json::Value;

use super::{Asked, Refusal, hint, id_text, parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Alert {
    issue: Value,
    app: Option<String>,
    hint: Option<String>,
}

pub fn read(body: &[u8], apps: &Apps) -> Result<Asked, Refusal> {
    let alert: Alert = parse(body, "JSON with `issue`, and no other key than `app` and `hint`")?;
    let unusable = |why| Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, why);
    let app = alert.app.as_deref().map(str::trim).filter(|app| !app.is_empty());
    let job = apps.find(app, &id_text(&alert.issue).unwrap_or_default()).map_err(unusable)?;
    let hint = hint(&alert.hint.unwrap_or_default()).map_err(unusable)?;
    Ok(Asked::Work(vec![Job { hint, ..job }]))
}
