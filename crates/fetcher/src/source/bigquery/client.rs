//! BigQuery's REST API. The library makes single calls; waiting, paging and retrying are here.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcp_bigquery_client::{
    auth::Authenticator,
    client_builder::ClientBuilder,
    error::{BQError, NestedResponseError},
    model::{
        get_query_results_parameters::GetQueryResultsParameters,
        get_query_results_response::GetQueryResultsResponse, job_reference::JobReference,
        query_parameter::QueryParameter, query_request::QueryRequest,
        table_field_schema::TableFieldSchema, table_row::TableRow,
    },
    table::ListOptions,
};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::BigQuery;
use crate::source::{Env, google::Google};

const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";
/// Doubled after each try, which makes half a minute in all.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MOST_RETRIES: u32 = 7;
const MOST_RERUNS: u32 = 2;
/// BigQuery holds a call for ten seconds while the job runs.
const SILENCE: Duration = Duration::from_secs(60);
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

/// The status misleads: a rate limit is 403, and a query over its cap can be 500.
const RETRY_THE_CALL: [&str; 4] =
    ["rateLimitExceeded", "backendError", "internalError", "badGateway"];
const RERUN_THE_JOB: [&str; 3] = ["jobBackendError", "jobInternalError", "jobRateLimitExceeded"];

pub struct Client<'a> {
    api: gcp_bigquery_client::Client,
    google: Google,
    settings: &'a BigQuery,
}

/// An error that BigQuery gave a reason for.
#[derive(Debug)]
pub struct Refusal {
    pub reason: String,
    message: String,
}

impl<'a> Client<'a> {
    pub async fn new(settings: &'a BigQuery, env: Env<'_>) -> Result<Self> {
        let google = Google::new(settings.key_file.as_deref(), SCOPE, env)?;
        let api = ClientBuilder::new()
            .with_v2_base_url(settings.api_url.trim_end_matches('/').to_owned())
            .with_client(reqwest012::Client::builder().read_timeout(SILENCE).build()?)
            .build_from_authenticator(Arc::new(google.clone()))
            .await?;
        Ok(Self { api, google, settings })
    }

    /// None if there is no such table.
    pub async fn columns(
        &self,
        dataset: &str,
        table: &str,
    ) -> Result<Option<Vec<TableFieldSchema>>> {
        let get = || self.api.table().get(&self.settings.project, dataset, table, None);
        match self.in_time(self.call(get)).await {
            Ok(table) => Ok(Some(table.schema.fields.unwrap_or_default())),
            Err(error) if reason(&error) == Some("notFound") => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The first few, to help with a misspelt name.
    pub async fn table_names(&self, dataset: &str) -> Result<Vec<String>> {
        let options = || ListOptions::default().max_results(20);
        let list = || self.api.table().list(&self.settings.project, dataset, options());
        let tables = self.in_time(self.call(list)).await?.tables.unwrap_or_default();
        Ok(tables.into_iter().map(|table| table.table_reference.table_id).collect())
    }

    /// Every row of a query whose one column is JSON, or an error: never a part of them.
    pub async fn rows<T: DeserializeOwned>(
        &self,
        sql: String,
        parameters: Vec<QueryParameter>,
    ) -> Result<Vec<T>> {
        let request = QueryRequest {
            use_legacy_sql: false,
            parameter_mode: Some("NAMED".to_owned()),
            query_parameters: Some(parameters),
            maximum_bytes_billed: Some((u64::from(self.settings.max_gib_billed) << 30).to_string()),
            labels: Some([("tool".to_owned(), "crashlane".to_owned())].into()),
            ..QueryRequest::new(sql)
        };
        let mut running = None;
        let rows = self.in_time(self.run_again_if_lost(request, &mut running)).await;
        if let Some(JobReference { job_id: Some(id), location, .. }) = running {
            // Nobody will read its result. Failing to stop it adds nothing to the first error.
            let cancel =
                self.api.job().cancel_job(&self.settings.project, &id, location.as_deref());
            let _ = timeout(CANCEL_PATIENCE, cancel).await;
        }
        let decode = |row: TableRow| {
            let cell = row.columns?.into_iter().next()?.value?;
            serde_json::from_str(cell.as_str()?).ok()
        };
        let rows: Option<Vec<T>> = rows?.into_iter().map(decode).collect();
        rows.context("BigQuery answered with other rows than were asked for; check `api_url`")
    }

    async fn run_again_if_lost(
        &self,
        mut request: QueryRequest,
        running: &mut Option<JobReference>,
    ) -> Result<Vec<TableRow>> {
        let is_lost = |error: &_| reason(error).is_some_and(|it| RERUN_THE_JOB.contains(&it));
        let mut reruns = 0;
        loop {
            // A retried call keeps its id, so that BigQuery can answer it from the same job.
            let mut id = crashlane_schema::digest(&(&request, Timestamp::now()));
            id.truncate(32);
            request.request_id = Some(id);
            match self.run(&request, running).await {
                Err(error) if reruns < MOST_RERUNS && is_lost(&error) => reruns += 1,
                result => return result,
            }
            sleep(FIRST_PAUSE * 2_u32.pow(reruns)).await;
        }
    }

    /// `running` names the job for as long as it is unfinished.
    async fn run(
        &self,
        request: &QueryRequest,
        running: &mut Option<JobReference>,
    ) -> Result<Vec<TableRow>> {
        let (jobs, project) = (self.api.job(), &self.settings.project);
        let first = self.call(|| jobs.query(project, request.clone())).await?;
        let job = first.job_reference.unwrap_or_default();
        let mut page = GetQueryResultsResponse {
            job_complete: first.job_complete,
            errors: first.errors,
            rows: first.rows,
            page_token: first.page_token,
            total_rows: first.total_rows,
            ..GetQueryResultsResponse::default()
        };
        let mut rows = Vec::new();
        loop {
            if page.job_complete == Some(true) {
                *running = None;
                rows.extend(page.rows.take().unwrap_or_default());
                if page.page_token.is_none() {
                    return whole(rows, page);
                }
            } else {
                *running = Some(job.clone());
                sleep(FIRST_PAUSE).await;
            }
            let id = job.job_id.as_deref().context("BigQuery named no job; check `api_url`")?;
            let next = GetQueryResultsParameters {
                location: job.location.clone(),
                page_token: page.page_token,
                ..GetQueryResultsParameters::default()
            };
            page = self.call(|| jobs.get_query_results(project, id, next.clone())).await?;
        }
    }

    async fn call<T, F: Future<Output = Result<T, BQError>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            // The library would drop the reason why there is no token.
            self.google.token().await?;
            let (is_passing, error) = match call().await {
                Ok(answer) => return Ok(answer),
                Err(BQError::ResponseError { error }) => {
                    let is_busy = matches!(error.error.code, 429 | 500 | 502..=504);
                    let refusal = Refusal::from(error.error);
                    let reason = refusal.reason.as_str();
                    let is_passing =
                        RETRY_THE_CALL.contains(&reason) || (reason.is_empty() && is_busy);
                    (is_passing, anyhow!(refusal))
                }
                // A gateway's error page arrives as a body that cannot be decoded.
                Err(BQError::RequestError(error)) => {
                    let cause = anyhow!(error.without_url());
                    let way_out = "check the network and the source's `api_url`";
                    (true, anyhow!("no usable answer from BigQuery: {cause:#}; {way_out}"))
                }
                Err(error) => (false, error.into()),
            };
            if !is_passing || retries == MOST_RETRIES {
                return Err(error);
            }
            sleep(FIRST_PAUSE * 2_u32.pow(retries)).await;
            retries += 1;
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let seconds = self.settings.timeout_seconds;
        timeout(Duration::from_secs(seconds.into()), work).await.map_err(|_| {
            anyhow!("BigQuery did not finish in {seconds} s; raise the source's `timeout_seconds`")
        })?
    }
}

/// Beside a result, `errors` are only warnings.
fn whole(rows: Vec<TableRow>, last: GetQueryResultsResponse) -> Result<Vec<TableRow>> {
    let Some(total) = last.total_rows else {
        let error = last.errors.into_iter().flatten().next();
        let error = error.context("BigQuery finished the job without a result; run again")?;
        let (reason, message) = (error.reason, error.message);
        bail!(Refusal { reason: reason.unwrap_or_default(), message: message.unwrap_or_default() });
    };
    let sent = rows.len();
    ensure!(total == sent.to_string(), "BigQuery sent {sent} of {total} rows; run again");
    Ok(rows)
}

pub fn reason(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.reason.as_str())
}

impl From<NestedResponseError> for Refusal {
    fn from(error: NestedResponseError) -> Self {
        let reason = error.errors.into_iter().find_map(|mut error| error.remove("reason"));
        Self { reason: reason.unwrap_or_default(), message: error.message }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let way_out = match self.reason.as_str() {
            "bytesBilledLimitExceeded" => {
                "raise the source's `max_gib_billed`, or shorten `window_days`"
            }
            "accessDenied" => {
                "grant BigQuery Job User on the project and BigQuery Data Viewer on the dataset"
            }
            "authError" | "required" => "renew the Google credentials",
            "quotaExceeded" => "raise the project's quota, or run again later",
            "invalid" | "invalidQuery" | "notFound" => {
                "check that `project`, `dataset` and `table` name a Crashlytics export"
            }
            _ => "run again later",
        };
        let message = crate::scrub(self.message.trim_end_matches('.'));
        write!(f, "BigQuery refused ({}): {message}; {way_out}", self.reason)
    }
}

impl std::error::Error for Refusal {}

#[async_trait::async_trait]
impl Authenticator for Google {
    async fn access_token(&self) -> Result<String, BQError> {
        let token = self.token().await.map_err(|_| BQError::NoToken)?;
        Ok(token.expose_secret().to_owned())
    }
}
