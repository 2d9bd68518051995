//! Crashlytics' export to BigQuery, in at most five queries whose rows grow with bugs, not events.
//!
//! 1. The whole app's crashes: whether the export is fresh, and their spread.
//! 2. The signatures in the window, and which of their events to read.
//! 3. Those samples, which show what is one bug.
//! 4. Each bug's counts.
//! 5. The spread of the app's sessions, if they are exported too.

mod bugs;
mod client;
mod counts;
mod queries;
mod settings;
mod table;

use anyhow::{Result, anyhow, bail, ensure};
use crashlane_schema::Baseline;
use jiff::Timestamp;

pub use self::settings::BigQuery;
use self::{
    bugs::Bugs,
    client::Client,
    counts::Counts,
    queries::{Queries, Signature},
    table::Table,
};
use super::Env;
use crate::{
    intake::Intake,
    settings::{TREND_DAYS, days_before},
};

/// The batch table is filled daily, at no fixed hour, so an event can take two days to appear. A
/// shorter window would let it pass between two nightly runs.
const LEAST_BATCH_WINDOW_DAYS: u16 = 3;
/// Sessions outnumber crashes, so the last of them is never much the older.
const SESSIONS_LAG_HOURS: i64 = 6;
/// For each query, while a person is waiting.
const SAMPLE_SECONDS: u32 = 45;

/// Reads every issue in the intake's window, or `only_issue`.
pub async fn read(
    settings: &BigQuery,
    intake: &mut Intake<'_>,
    now: Timestamp,
    env: Env<'_>,
    only_issue: Option<&str>,
) -> Result<()> {
    settings.check()?;
    let most_seconds = if intake.is_sample { SAMPLE_SECONDS } else { u32::MAX };
    let timeout_seconds = settings.timeout_seconds.min(most_seconds);
    let settings = &BigQuery { timeout_seconds, ..settings.clone() };
    let name = format!("{}.{}.{}", settings.project, settings.dataset, settings.batch_table());
    let client = Client::new(settings, env).await?;
    let export = Export { client: &client, settings, name: &name, now };
    export.read(intake, only_issue).await.map_err(|error| anyhow!("cannot read {name}: {error:#}"))
}

struct Export<'a> {
    client: &'a Client<'a>,
    settings: &'a BigQuery,
    name: &'a str,
    now: Timestamp,
}

fn is_streamed(tables: &[Table]) -> bool {
    tables.iter().any(|table| table.name.ends_with("_REALTIME"))
}

impl Export<'_> {
    async fn read(&self, intake: &mut Intake<'_>, only_issue: Option<&str>) -> Result<()> {
        let Self { client, now, .. } = *self;
        let tables = self.crash_tables().await?;
        let mut window = intake.window.unwrap_or(days_before(now, TREND_DAYS));
        if !is_streamed(&tables) {
            window = window.min(days_before(now, LEAST_BATCH_WINDOW_DAYS));
        }
        let queries = Queries { client, tables: &tables, now, window, only_issue };

        let all_crashes = queries.all_crashes().await?;
        let staleness = self.staleness(all_crashes.as_ref());
        let signatures = self.signatures(queries, intake).await?;
        match (signatures.is_empty(), staleness) {
            (true, Some(staleness)) => bail!(staleness),
            (true, None) => return Ok(()),
            (false, Some(staleness)) => intake.fail(format!("{}: {staleness}", self.name)),
            (false, None) => {}
        }

        let variants = signatures.iter().flat_map(|signature| &signature.variants);
        let picks: Vec<_> = variants.flat_map(|variant| &variant.picks).collect();
        let samples = queries.samples(&picks, intake.app.allow).await?;
        let bugs = Bugs::sort(&signatures, samples, &self.settings.project, intake)?;
        if bugs.samples.is_empty() {
            return Ok(());
        }
        let mut counts = queries.counts(&bugs.numbers).await?;
        counts.sort_by_key(|counts| counts.bug);
        let is_complete = counts.iter().map(|counts| counts.bug).eq(0..bugs.samples.len());
        ensure!(is_complete, "events left it while it was being read; run again");
        for (counts, samples) in counts.into_iter().zip(bugs.samples) {
            intake.add_counted(&counts.into_tally(), samples, None)?;
        }

        let sessions = self.sessions(queries).await.unwrap_or_else(|error| {
            let name = &self.settings.sessions_dataset;
            intake.fail(format!("cannot read {name}, so spreads are of crashes alone: {error:#}"));
            None
        });
        intake.is_out_of_step = sessions.as_ref().zip(all_crashes.as_ref()).is_some_and(
            |((sessions, are_streamed), crashes)| {
                let lag = crashes.last_arrived.duration_since(sessions.last_arrived);
                *are_streamed != is_streamed(&tables) || lag.as_hours() >= SESSIONS_LAG_HOURS
            },
        );
        intake.baseline = sessions
            .map(|(counts, _)| (Baseline::Sessions, counts.into_tally().spread))
            .or_else(|| Some((Baseline::Events, all_crashes?.into_tally().spread)));
        Ok(())
    }

    async fn crash_tables(&self) -> Result<Vec<Table>> {
        let dataset = &self.settings.dataset;
        let tables = self.tables(dataset, &["event_id", "issue_id"]).await?;
        if tables.is_empty() {
            let others = self.client.table_names(dataset).await.unwrap_or_default();
            let way_out = if others.is_empty() {
                "check `project` and `dataset`, and link Crashlytics to BigQuery in the Firebase \
                 console; the first export can take two days"
                    .to_owned()
            } else {
                format!("set the source's `table` to one of {}", others.join(", "))
            };
            bail!("there is no such table; {way_out}");
        }
        Ok(tables)
    }

    /// The app's batch and realtime tables in `dataset`, as far as they exist.
    async fn tables(&self, dataset: &str, ids: &[&str]) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for suffix in ["", "_REALTIME"] {
            let name = self.settings.batch_table() + suffix;
            let Some(fields) = self.client.columns(dataset, &name).await? else { continue };
            let table =
                Table { name: format!("{}.{dataset}.{name}", self.settings.project), fields };
            if let Some(column) = ids.iter().chain(&["event_timestamp"]).find(|it| !table.has(it)) {
                bail!("{name} has no column {column}; name a table that Firebase exports");
            }
            tables.push(table);
        }
        Ok(tables)
    }

    async fn signatures(
        &self,
        queries: Queries<'_>,
        intake: &mut Intake<'_>,
    ) -> Result<Vec<Signature>> {
        let most = self.settings.max_signatures;
        let mut signatures = queries.signatures(intake.app.thresholds, u64::from(most) + 1).await?;
        if signatures.get(most as usize).is_some_and(|first_left_out| first_left_out.is_wanted) {
            intake.fail(format!(
                "{}: only the first {most} signatures were read, fatal and frequent ones first; \
                 raise the app's `events` threshold or the source's `max_signatures`",
                self.name
            ));
        }
        if signatures.len() > most as usize {
            intake.gap = Some(format!("it has over {most} signatures; raise `max_signatures`"));
        }
        signatures.truncate(most as usize);
        // Rarer variants are mostly the same bug again, so one sample of each will do.
        let rarer = signatures.iter_mut().flat_map(|it| it.variants.iter_mut().skip(1));
        rarer.for_each(|variant| variant.picks.truncate(1));
        Ok(signatures)
    }

    /// None unless they are exported, readable and fresh. With whether they are streamed.
    async fn sessions(&self, queries: Queries<'_>) -> Result<Option<(Counts, bool)>> {
        let tables = match self.tables(&self.settings.sessions_dataset, &["session_id"]).await {
            // An account that may read the crash dataset alone is not told whether this one exists.
            Err(error) if client::reason(&error) == Some("accessDenied") => return Ok(None),
            Ok(tables) if tables.is_empty() => return Ok(None),
            tables => tables?,
        };
        let sessions = queries.all_sessions(&tables).await?;
        Ok(sessions.filter(|it| self.is_fresh(it)).map(|it| (it, is_streamed(&tables))))
    }

    /// By its rows: a table's time of change also moves when old partitions expire.
    fn is_fresh(&self, whole: &Counts) -> bool {
        let hours = self.now.duration_since(whole.last_arrived).as_hours();
        hours < 24 * i64::from(self.settings.stale_after_days)
    }

    fn staleness(&self, whole: Option<&Counts>) -> Option<String> {
        let finding = match whole {
            Some(whole) if self.is_fresh(whole) => return None,
            Some(whole) => {
                format!("its last event arrived on {}", whole.last_arrived.strftime("%F"))
            }
            None => "it has no recent event".to_owned(),
        };
        Some(format!(
            "{finding}, so crashes may be missing; check the BigQuery link in the Firebase \
             console, or raise the source's `stale_after_days` if the app is this quiet"
        ))
    }
}
