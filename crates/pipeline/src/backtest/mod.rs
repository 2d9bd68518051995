//! `crashlane backtest`: the pipeline on past crashes, scored against the fixes that they got.
//!
//! It reads the user's repositories, and writes only under `.crashlane/backtest/`. The pipeline is
//! given a copy of each that ends before the fix, and neither a forge nor the ledger.

mod list;
mod score;
mod search;
mod source;
mod trial;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::PathBuf,
    rc::Rc,
};

use anyhow::{Context, Result, bail, ensure};
use crashlane_queue::{Backtested, PlannedCase, Skipped, printable};
use crashlane_schema::{AppName, Halt, TestId};
use crashlane_store::{Budget, Store};
use jiff::{civil::Date, tz::TimeZone};

use self::source::{Moment, Source};
use crate::{
    AppChoice, Assets, Config, Pipeline, config::App, local::choose_app, pipeline::connect,
    progress, spending::USUAL_TOKENS,
};

pub struct BacktestOptions {
    /// Without one, commit messages are searched.
    pub list: Option<PathBuf>,
    /// For the cases that do not say.
    pub app: AppChoice,
    /// Names, or the starts of fixes' hashes. None means all.
    pub cases: Vec<String>,
    pub since: Option<Date>,
    /// The newest are kept.
    pub limit: Option<usize>,
    pub budget_usd: f64,
    pub is_triage_only: bool,
    pub is_dry_run: bool,
}

/// A case as it was listed or found, or why it is damaged.
struct Entry {
    name: String,
    case: Result<Case>,
}

struct Case {
    report: Report,
    fix: String,
    choice: AppChoice,
    tests: Vec<TestId>,
    guards: Vec<TestId>,
}

enum Report {
    File(PathBuf),
    Pasted(String),
    InMessage(String),
}

/// A case whose app and commits have been found.
struct Ready {
    name: String,
    case: Case,
    app_name: AppName,
    app: App,
    source: Rc<Source>,
    moment: Moment,
}

struct Backtest {
    pipeline: Pipeline,
    asks_model: bool,
    budget: Budget,
    folder: PathBuf,
    /// Holds what is deleted at the end.
    copies: PathBuf,
    /// By the app's `repo`.
    sources: BTreeMap<String, Rc<Source>>,
    _alone: File,
}

pub async fn backtest(
    config: Config,
    assets: &Assets,
    options: &BacktestOptions,
) -> Result<Backtested> {
    let listed = options.list.as_ref().map(|path| list::read(path, &options.app)).transpose()?;
    let mut backtest = Backtest::open(config, assets, options)?;
    let entries = listed.map_or_else(|| backtest.search(&options.app), Ok)?;
    let (all, skipped) = backtest.choose(entries, options)?;

    let mut result = Backtested {
        asks_model: backtest.asks_model,
        is_dry_run: options.is_dry_run,
        planned: all.iter().map(|ready| backtest.plan(ready)).collect(),
        budget_usd: options.budget_usd,
        skipped,
        ..Backtested::default()
    };
    let unpaid = result.planned.iter().filter(|case| !case.is_on_record).count();
    let is_recorded = backtest.pipeline.model.as_ref().is_some_and(|model| model.recorded);
    if backtest.asks_model && unpaid > 0 && !is_recorded {
        result.estimated_usd =
            backtest.pipeline.config.settings.model.prices.usd(USUAL_TOKENS) * unpaid as f64;
        tracing::warn!(
            "cases to pay for: {unpaid}, at about ${:.2} in all; the budget is ${:.2}",
            result.estimated_usd,
            result.budget_usd
        );
    }
    for (index, ready) in all.iter().enumerate().filter(|_| !options.is_dry_run) {
        progress::crash(index + 1, result.planned.len());
        match backtest.try_case(ready).await {
            Ok(case) => result.cases.push(case),
            Err(error) => {
                let is_halt = error.is::<Halt>() && !backtest.budget.is_exhausted();
                result.skipped.push(skip(&ready.name, &error));
                if is_halt {
                    let rest = all[index + 1..].iter().map(|case| skip(&case.name, &error));
                    result.skipped.extend(rest);
                    break;
                }
            }
        }
    }
    result.spent_usd = backtest.budget.spent();
    Ok(result.with_totals())
}

impl Backtest {
    fn open(config: Config, assets: &Assets, options: &BacktestOptions) -> Result<Self> {
        let folder = config.make_state_folder()?.join("backtest");
        let model = if options.is_triage_only { None } else { connect(&config)? };
        let mut pipeline = Pipeline::with_store(config, assets, Store::in_memory()?)?;
        pipeline.model = model;
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(folder.join("lock")))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        ensure!(lock.try_lock().is_ok(), "another backtest is at work in this folder; let it end");
        let copies = folder.join("copies");
        // Those of a backtest that was killed.
        if copies.exists() {
            fs::remove_dir_all(&copies)?;
        }
        fs::create_dir(&copies)?;
        let asks_model = pipeline.can_repro() && !options.is_triage_only;
        let budget = Budget::new(options.budget_usd);
        Ok(Self {
            pipeline,
            asks_model,
            budget,
            folder,
            copies,
            sources: BTreeMap::new(),
            _alone: lock,
        })
    }

    /// The cases to run, oldest first, and those that cannot be.
    fn choose(
        &mut self,
        mut entries: Vec<Entry>,
        options: &BacktestOptions,
    ) -> Result<(Vec<Ready>, Vec<Skipped>)> {
        give_folder_names(&mut entries);
        let is_named = |entry: &Entry, name: &String| {
            let is_fix = |Case { fix, .. }: &Case| {
                name.len().min(fix.len()) >= 7 && (fix.starts_with(name) || name.starts_with(fix))
            };
            entry.name == plain_name(name) || entry.case.as_ref().is_ok_and(is_fix)
        };
        for name in &options.cases {
            if !entries.iter().any(|entry| is_named(entry, name)) {
                bail!("no case is called {name:?}; list them with --dry-run");
            }
        }
        if !options.cases.is_empty() {
            entries.retain(|entry| options.cases.iter().any(|name| is_named(entry, name)));
        }

        let (mut ready, mut skipped) = (Vec::new(), Vec::new());
        for Entry { name, case } in entries {
            match case.and_then(|case| self.prepare(&name, case)) {
                Ok(case) => ready.push(case),
                Err(error) => skipped.push(skip(&name, &error)),
            }
        }
        let day = |case: &Ready| TimeZone::UTC.to_datetime(case.moment.fix.committed).date();
        let found = ready.len();
        ready.retain(|case| options.since.is_none_or(|since| day(case) >= since));
        ensure!(found == 0 || !ready.is_empty(), "all {found} fixes are older than --since");
        ready.sort_by_key(|case| case.moment.fix.committed);
        ready.drain(..ready.len().saturating_sub(options.limit.unwrap_or(usize::MAX)));
        Ok((ready, skipped))
    }

    fn prepare(&mut self, name: &str, case: Case) -> Result<Ready> {
        let path = match &case.report {
            Report::File(path) => {
                ensure!(path.exists(), "there is no report {}", path.display());
                path.clone()
            }
            Report::Pasted(text) | Report::InMessage(text) => self.as_file(text)?,
        };
        let (app_name, app) = choose_app(&self.pipeline.config, &case.choice, &[path])?;
        let source = self.source(&app_name, &app)?;
        let moment = source.moment(&case.fix, case.choice.shipped.as_deref())?;
        Ok(Ready { name: name.to_owned(), case, app_name, app, source, moment })
    }

    fn plan(&self, ready: &Ready) -> PlannedCase {
        PlannedCase {
            name: ready.name.clone(),
            app: ready.app_name.clone(),
            fix: ready.moment.fix.id.clone(),
            subject: ready.moment.fix.subject.clone(),
            time: ready.moment.parent.committed,
            is_on_record: self.asks_model && self.is_on_record(ready),
        }
    }

    /// The Fetcher reads files.
    fn as_file(&self, trace: &str) -> Result<PathBuf> {
        let path = self.copies.join("trace");
        fs::write(&path, trace)?;
        Ok(path)
    }
}

impl Drop for Backtest {
    fn drop(&mut self) {
        // Whatever stays is deleted by the next backtest.
        let _ = fs::remove_dir_all(&self.copies);
    }
}

/// Each is a plain word, and no two are the same, even where a disk ignores case.
fn give_folder_names(entries: &mut [Entry]) {
    let mut taken = BTreeSet::new();
    for Entry { name, .. } in entries {
        let plain = plain_name(name);
        let numbered = (2..).map(|number| format!("{plain}-{number}"));
        let mut names = [plain.clone()].into_iter().chain(numbered);
        let free = names.find(|name| !name.is_empty() && taken.insert(name.to_lowercase()));
        *name = free.unwrap_or_default();
    }
}

fn plain_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let plain = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    plain[..plain.floor_char_boundary(100)].to_owned()
}

fn skip(name: &str, error: &anyhow::Error) -> Skipped {
    let reason = format!("{error:#}");
    tracing::error!("{name} is skipped: {}", printable(&reason));
    Skipped { name: name.to_owned(), reason }
}
