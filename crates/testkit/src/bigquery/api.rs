//! The routes, held to BigQuery's published contract.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Path, Query, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{Fault, Job, PROJECT, Project, TOKEN, engine};

/// Not one of the two in which a job is found without its location.
const LOCATION: &str = "asia-northeast1";
/// Small, so that every test pages.
const PAGE_ROWS: usize = 2;

type Shared = State<Arc<Mutex<Project>>>;
type Parameters = Query<HashMap<String, String>>;

pub fn router(project: Arc<Mutex<Project>>) -> Router {
    let routes = Router::new()
        .route("/datasets/{dataset}/tables", get(list_tables))
        .route("/datasets/{dataset}/tables/{table}", get(get_table))
        .route("/queries", post(query))
        .route("/queries/{job}", get(results))
        .route("/jobs/{job}/cancel", post(cancel));
    Router::new()
        .nest(&format!("/bigquery/v2/projects/{PROJECT}"), routes)
        .fallback(async || refusal(404, "notFound", "Not found: Project"))
        .layer(middleware::from_fn(authenticate))
        .with_state(project)
}

async fn authenticate(request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    if given.is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
        return refusal(401, "authError", "Request had invalid authentication credentials.");
    }
    next.run(request).await
}

async fn list_tables(State(project): Shared, Path(dataset): Path<String>) -> Response {
    let (project, prefix) = (project.lock().unwrap(), format!("{PROJECT}.{dataset}."));
    let names = project.tables.keys().filter_map(|name| name.strip_prefix(&prefix));
    let tables: Vec<Value> =
        names.map(|name| json!({ "tableReference": reference(&dataset, name) })).collect();
    Json(json!({ "tables": tables })).into_response()
}

async fn get_table(State(project): Shared, Path(path): Path<(String, String)>) -> Response {
    let (project, (dataset, name)) = (project.lock().unwrap(), path);
    if project.closed_datasets.contains(&dataset) {
        return refusal(
            403,
            "accessDenied",
            "Access Denied: Permission bigquery.tables.get denied",
        );
    }
    let Some(table) = project.tables.get(&format!("{PROJECT}.{dataset}.{name}")) else {
        return refusal(404, "notFound", "Not found: Table");
    };
    let schema = json!({ "fields": table["fields"] });
    let reference = reference(&dataset, &name);
    Json(json!({ "tableReference": reference, "location": LOCATION, "schema": schema }))
        .into_response()
}

async fn query(State(project): Shared, Json(request): Json<Value>) -> Response {
    let mut project = project.lock().unwrap();
    if request["useLegacySql"] != false || request["parameterMode"] != "NAMED" {
        return refusal(400, "invalidQuery", "Legacy SQL has no named parameters");
    }
    if request["requestId"].as_str().is_some_and(|id| id.len() > 36) {
        return refusal(400, "invalid", "requestId is too long");
    }
    let fault = project.faults.pop_front();
    match fault {
        Some(Fault::Refusal { status, reason }) => return refusal(status, reason, "Refused."),
        Some(Fault::GatewayPage) => {
            return (StatusCode::BAD_GATEWAY, "<h1>Bad Gateway</h1>").into_response();
        }
        _ => {}
    }
    let rows = match engine::run(&request, &project.tables.clone().into()) {
        Ok(rows) => rows,
        Err(message) => return refusal(400, "invalidQuery", &message),
    };
    let id = project.jobs.len();
    project.jobs.push(Job { request, rows, is_cancelled: false, fault });
    match fault {
        Some(Fault::JobFails { .. }) => unfinished(id),
        _ => page(&mut project.jobs[id], id, 0),
    }
}

async fn results(State(project): Shared, Path(id): Path<usize>, query: Parameters) -> Response {
    if query.get("location").is_none_or(|location| location != LOCATION) {
        return refusal(404, "notFound", "Not found: Job");
    }
    let start = query.get("pageToken").map_or(0, |token| token.parse().unwrap());
    page(&mut project.lock().unwrap().jobs[id], id, start)
}

async fn cancel(State(project): Shared, Path(id): Path<usize>, query: Parameters) -> Response {
    project.lock().unwrap().jobs[id].is_cancelled = query["location"] == LOCATION;
    Json(json!({ "kind": "bigquery#jobCancelResponse" })).into_response()
}

fn page(job: &mut Job, id: usize, start: usize) -> Response {
    let mut rows = &job.rows[start..];
    match &mut job.fault {
        Some(Fault::Unfinished { answers: answers @ 1.. }) => {
            *answers -= 1;
            return unfinished(id);
        }
        Some(Fault::JobFails { reason }) => return refusal(400, reason, "The job failed."),
        Some(Fault::RowMissing) => rows = &rows[..rows.len() - 1],
        _ => {}
    }
    let mut answer = json!({
        "jobReference": job_reference(id),
        "jobComplete": true,
        "schema": { "fields": [{ "name": "f0_", "type": "STRING" }] },
        "totalRows": job.rows.len().to_string(),
        "errors": [{ "reason": "invalid", "message": "Only a warning." }],
    });
    if !rows.is_empty() {
        let cells = rows.iter().take(PAGE_ROWS).map(|row| json!({ "f": [{ "v": row }] }));
        answer["rows"] = cells.collect();
    }
    if rows.len() > PAGE_ROWS {
        answer["pageToken"] = (start + PAGE_ROWS).to_string().into();
    }
    Json(answer).into_response()
}

fn unfinished(id: usize) -> Response {
    Json(json!({ "jobReference": job_reference(id), "jobComplete": false })).into_response()
}

fn job_reference(id: usize) -> Value {
    json!({ "projectId": PROJECT, "jobId": id.to_string(), "location": LOCATION })
}

fn reference(dataset: &str, table: &str) -> Value {
    json!({ "projectId": PROJECT, "datasetId": dataset, "tableId": table })
}

fn refusal(status: u16, reason: &str, message: &str) -> Response {
    let errors = json!([{ "reason": reason, "domain": "global", "message": message }]);
    let body = json!({ "error": { "code": status, "message": message, "errors": errors } });
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}
