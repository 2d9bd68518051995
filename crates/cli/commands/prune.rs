use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Pruned, prune};
use jiff::{SignedDuration, Timestamp};

use super::Context;

/// Delete old payloads and journals, but none that an open proposal or the ledger needs
#[derive(Args)]
pub struct PruneArgs {
    /// Delete what is older than this, such as `30` or `30d`
    #[arg(long, value_name = "DAYS", default_value = "90", value_parser = days)]
    older_than: u16,
    /// Say what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

fn days(text: &str) -> Result<u16, &'static str> {
    text.strip_suffix('d').unwrap_or(text).parse().map_err(|_| "give a number of days, such as 30")
}

pub fn cmd_prune(context: &Context, args: &PruneArgs) -> Result<ExitCode> {
    let age = SignedDuration::from_hours(24 * i64::from(args.older_than));
    let before = context.now.checked_sub(age)?.max(Timestamp::UNIX_EPOCH);
    let pruned = prune(&context.config, before, context.now, args.dry_run)?;
    context.output.print(&pruned, |_| text(&pruned))?;
    Ok(ExitCode::SUCCESS)
}

fn text(Pruned { dry_run, before, rows, files }: &Pruned) -> String {
    let verb = if *dry_run { "Would delete" } else { "Deleted" };
    let (megabytes, before) = (rows.bytes as f64 / 1e6, before.strftime("%F %R UTC"));
    let mut text = format!("{verb} {megabytes:.1} MB of the database, from before {before}.\n");
    for (kind, count) in [
        ("Payloads", rows.payloads),
        ("Journal steps", rows.journal_steps),
        ("Failures", rows.failures),
        ("Slack messages", rows.messages),
    ] {
        text += &format!("  {kind:<16}{count:>7}\n");
    }
    text.extend(files.iter().map(|path| format!("{verb} {}\n", path.display())));
    text
}
