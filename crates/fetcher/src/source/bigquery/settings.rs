//! Where an app's export is, and what reading it may cost.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::http;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BigQuery {
    /// The Firebase project's id. Queries are billed to it.
    pub project: String,
    /// The batch table, such as `com_example_shop_ANDROID`.
    pub table: String,
    /// The dataset that holds the table.
    #[serde(default = "dataset")]
    pub dataset: String,
    /// The dataset of Firebase's sessions export.
    #[serde(default = "sessions_dataset")]
    pub sessions_dataset: String,
    /// A Google credentials file, in place of the environment's.
    pub key_file: Option<PathBuf>,
    /// The most GiB that one query may scan. BigQuery refuses a dearer one free of charge.
    #[serde(default = "number::<100>")]
    #[schemars(range(min = 1))]
    pub max_gib_billed: u32,
    /// The most places of failure that one run reads, the largest first.
    #[serde(default = "number::<1000>")]
    #[schemars(range(min = 1))]
    pub max_signatures: u32,
    /// An export that has received nothing for this long has stalled.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1))]
    pub stale_after_days: u32,
    /// The time for each query, with its retries and pages.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 1))]
    pub timeout_seconds: u32,
    /// The API's HTTPS address.
    #[serde(default = "api_url")]
    pub api_url: String,
}

fn dataset() -> String {
    "firebase_crashlytics".to_owned()
}

fn sessions_dataset() -> String {
    "firebase_sessions".to_owned()
}

fn api_url() -> String {
    "https://bigquery.googleapis.com/bigquery/v2".to_owned()
}

fn number<const N: u32>() -> u32 {
    N
}

fn plain(name: &str) -> String {
    name.replace(['.', '-'], "_")
}

impl BigQuery {
    #[must_use]
    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Self { key_file: self.key_file.map(|file| base.join(file)), ..self }
    }

    /// The export's own spelling of `table`, which may have been given as `com.example.shop_IOS`
    /// or as the realtime table.
    pub(super) fn batch_table(&self) -> String {
        plain(self.table.trim().trim_end_matches("_REALTIME"))
    }

    /// Whether this is the export of `app`, which a console link gives as `android:com.shop`.
    pub(crate) fn is_of(&self, app: &str) -> bool {
        app.split_once(':').is_some_and(|(platform, bundle)| {
            plain(&format!("{bundle}_{platform}")).eq_ignore_ascii_case(&self.batch_table())
        })
    }

    /// Names cannot be parameters, so only plain ones may reach a query.
    pub(super) fn check(&self) -> Result<()> {
        for (key, name, marks, example) in [
            ("project", &self.project, "-.:", "example-project"),
            ("dataset", &self.dataset, "_", "firebase_crashlytics"),
            ("sessions_dataset", &self.sessions_dataset, "_", "firebase_sessions"),
            ("table", &self.batch_table(), "_", "com_example_shop_ANDROID"),
        ] {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
            ensure!(
                is_plain && !name.is_empty(),
                "the source's `{key}` cannot be {name:?}; give a name such as {example}"
            );
        }
        for (key, limit) in [
            ("max_gib_billed", self.max_gib_billed),
            ("max_signatures", self.max_signatures),
            ("stale_after_days", self.stale_after_days),
            ("timeout_seconds", self.timeout_seconds),
        ] {
            ensure!(limit > 0, "the source's `{key}` must be at least 1");
        }
        http::api_url(&self.api_url)?;
        Ok(())
    }
}
