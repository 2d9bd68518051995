//! BigQuery's REST API on loopback. It runs each query that it receives on ZetaSQL, over the rows
//! that a test gave it.
//!
//! Start it with [`FakeBigQuery::with_crashes`], configure [`FakeBigQuery::source_toml`], and set
//! `GOOGLE_OAUTH_ACCESS_TOKEN` to [`TOKEN`].

mod api;
mod engine;
mod rows;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Map, Value, json};

pub use self::rows::{crash_fields, crash_row, session_fields, session_row};
use crate::server::Server;

pub const TOKEN: &str = "fake-bigquery-token";
pub const PROJECT: &str = "example-project";
pub const CRASHES: &str = "firebase_crashlytics";
pub const SESSIONS: &str = "firebase_sessions";
pub const TABLE: &str = "com_example_shop_ANDROID";

/// What goes wrong with one `jobs.query`.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// No job is started.
    Refusal { status: u16, reason: &'static str },
    /// 502, in HTML.
    GatewayPage,
    /// The job is unfinished in this many answers.
    Unfinished { answers: usize },
    /// The job starts, and asking for its result gives this reason.
    JobFails { reason: &'static str },
    /// The result ends a row early.
    RowMissing,
}

/// A query that was run.
#[derive(Clone, Debug)]
pub struct Job {
    pub request: Value,
    pub rows: Vec<String>,
    pub is_cancelled: bool,
    fault: Option<Fault>,
}

/// Stops when dropped.
pub struct FakeBigQuery {
    server: Server,
    project: Arc<Mutex<Project>>,
}

#[derive(Default)]
struct Project {
    /// The `fields` and `rows` of each `project.dataset.table`.
    tables: Map<String, Value>,
    closed_datasets: Vec<String>,
    faults: VecDeque<Fault>,
    jobs: Vec<Job>,
}

impl FakeBigQuery {
    /// Without any table.
    pub fn start() -> Self {
        engine::start();
        let project = Arc::<Mutex<Project>>::default();
        Self { server: Server::start(api::router(project.clone())), project }
    }

    /// With these rows in the batch table.
    pub fn with_crashes(rows: &[Value]) -> Self {
        let fake = Self::start();
        fake.set_table(CRASHES, TABLE, &crash_fields(), rows);
        fake
    }

    pub fn set_table(&self, dataset: &str, table: &str, fields: &[Value], rows: &[Value]) {
        let content = json!({ "fields": fields, "rows": rows });
        self.project().tables.insert(format!("{PROJECT}.{dataset}.{table}"), content);
    }

    /// Takes away the right to read a dataset.
    pub fn close(&self, dataset: &str) {
        self.project().closed_datasets.push(dataset.to_owned());
    }

    /// The value for the source's `api_url`.
    pub fn url(&self) -> String {
        format!("{}/bigquery/v2", self.server.url)
    }

    /// The value for an app's `source` in `crashlane.toml`.
    pub fn source_toml(&self) -> String {
        let url = self.url();
        format!(
            r#"{{ kind = "bigquery", project = "{PROJECT}", table = "{TABLE}", api_url = "{url}" }}"#
        )
    }

    /// Queues a fault. Each spoils one valid request, in order.
    pub fn fail_next(&self, fault: Fault) {
        self.project().faults.push_back(fault);
    }

    /// Oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.project().jobs.clone()
    }

    fn project(&self) -> MutexGuard<'_, Project> {
        self.project.lock().unwrap()
    }
}
