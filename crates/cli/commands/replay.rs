use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use crashlane_pipeline::{Estimate, Override, Replay, ReplayChoice, ReplayOptions};
use crashlane_queue::{Comparison, comparison_html, comparison_text};
use crashlane_schema::{AppName, CrashId, RunId, Stage};
use jiff::civil::Date;

use super::{Context, status};
use crate::{output::report, progress};

const CASES: &str = "replay";
const CHOICE: &str = "What to replay [default: the last run that worked on a crash]";
const CHANGE: &str = "What to change [each of these may ask a model and run tests]";

/// Run stored work again, as it was or with other prompts, model or settings, and compare
///
/// With no change it is offline and free, and either gives the same result or names the first thing
/// that differs. It publishes nothing, and leaves the ledger alone.
#[derive(Args)]
pub struct ReplayArgs {
    /// Estimate the cost, and stop
    #[arg(long, conflicts_with_all = ["html", "export"])]
    dry_run: bool,
    /// The most to spend, in US dollars
    #[arg(long, value_name = "USD", default_value_t = 10.0, value_parser = dollars)]
    budget: f64,
    /// Also write the comparison as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write each case there, with its expected outcome [default: that of --cases, or replay]
    #[arg(long, value_name = "DIR", conflicts_with = "repeat")]
    export: Option<Option<PathBuf>>,

    /// That run's work; the start of its id is enough
    #[arg(long, value_name = "ID", help_heading = CHOICE)]
    run: Option<RunId>,
    /// The runs of that day (UTC) and later
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = CHOICE)]
    since: Option<Date>,
    /// The runs of that day and earlier
    #[arg(long, value_name = "YYYY-MM-DD", help_heading = CHOICE)]
    until: Option<Date>,
    /// Every run's work
    #[arg(long, conflicts_with_all = ["run", "since", "until"], help_heading = CHOICE)]
    all: bool,
    /// The curated cases in that folder [default: replay]
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = CASES)]
    #[arg(conflicts_with_all = ["run", "since", "until", "all"], help_heading = CHOICE)]
    cases: Option<PathBuf>,
    /// Only these apps
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = CHOICE)]
    app: Vec<AppName>,
    /// Only these crashes, from any run; the start of an id is enough
    #[arg(long, value_name = "ID,ID", value_delimiter = ',', help_heading = CHOICE)]
    crash: Vec<CrashId>,
    /// Start at that stage, and keep what those before it found [default: repro]
    #[arg(long, value_name = "NAME", value_parser = stage_parser(), help_heading = CHOICE)]
    stage: Option<Stage>,

    /// Use the prompts in that folder
    #[arg(long, value_name = "DIR", help_heading = CHANGE)]
    prompts: Option<String>,
    /// Use that model
    #[arg(long, value_name = "NAME", help_heading = CHANGE)]
    model: Option<String>,
    /// Set a key of crashlane.toml, such as limits.turns=6; may be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = CHANGE)]
    set: Vec<Override>,
    /// Use today's configuration, environment and release, whatever has changed in them
    #[arg(long, help_heading = CHANGE)]
    live: bool,
    /// Ask that many times, to show the noise. With no change, it asks afresh
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100))]
    #[arg(help_heading = CHANGE)]
    repeat: Option<u32>,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    let stages = [Stage::Classify, Stage::Repro, Stage::Patch, Stage::Decide];
    PossibleValuesParser::new(stages.map(Stage::as_str))
        .try_map(|name| serde_json::from_value(name.into()))
}

fn dollars(text: &str) -> Result<f64> {
    let usd: f64 = text.trim_start_matches('$').parse()?;
    ensure!(usd.is_finite() && usd >= 0.0, "give an amount of 0 or more");
    Ok(usd)
}

pub async fn cmd_replay(context: &Context, args: ReplayArgs) -> Result<ExitCode> {
    let mut overrides = args.set;
    for (key, text) in [("prompts", &args.prompts), ("model.name", &args.model)] {
        overrides.extend(text.as_deref().map(|text| Override::text(key, text)).transpose()?);
    }
    ensure!(
        args.export.is_none() || args.stage.is_none_or(|stage| stage <= Stage::Repro),
        "a case is exported whole, so --export cannot start later than --stage repro"
    );
    let usual = || args.cases.clone().unwrap_or_else(|| CASES.into());
    let export = args.export.map(|folder| folder.unwrap_or_else(usual));
    let choice = ReplayChoice {
        cases: args.cases,
        every_run: args.all,
        run: args.run,
        since: args.since,
        until: args.until,
        apps: args.app,
        crashes: args.crash,
    };
    let options = ReplayOptions {
        is_live: args.live || args.repeat.is_some() || !overrides.is_empty(),
        overrides,
        stage: args.stage,
        repeat: args.repeat,
        budget_usd: args.budget,
        export,
    };
    let replay = Replay::start(&context.config, &context.assets, &choice, options).await?;
    let estimate = replay.estimate();
    if args.dry_run {
        context.output.print(estimate, |_| estimate_text(estimate))?;
        let skipped = replay.skipped();
        skipped.iter().for_each(|case| report(&format!("{}: {}", case.name, case.reason)));
        return Ok(status(!skipped.is_empty()));
    } else if estimate.live_cases > 0 {
        eprintln!("{}", estimate_text(estimate));
    }

    let comparison = Comparison::new(progress::during(replay.finish()).await?);
    context.output.print(&comparison, |style| comparison_text(&comparison, style))?;
    if let Some(path) = &args.html {
        fs::write(path, comparison_html(&comparison)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(status(comparison.has_failed()))
}

fn estimate_text(estimate: &Estimate) -> String {
    let Estimate { cases, live_cases, estimated_usd, budget_usd, .. } = estimate;
    let Some(stage) = estimate.from_stage else {
        return format!("Nothing needs a model or a test run: {cases} of {cases} are on record.");
    };
    let enough = if estimated_usd > budget_usd { ", which will not be enough" } else { "" };
    format!(
        "To run live, from {stage} on: {live_cases} of {cases}. That should cost about \
         ${estimated_usd:.2}. The budget is ${budget_usd:.2}{enough}."
    )
}
