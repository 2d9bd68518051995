use std::{path::Path, process::ExitCode};

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Assets, Config, Initialised, init};
use crashlane_queue::printable;
use serde_json::json;

use super::ci;
use crate::output::Output;

/// Find this repository's apps, and write crashlane.toml and a file for the team's rules
#[derive(Args)]
pub struct InitArgs {
    /// Also write a scheduled pipeline for this CI engine
    #[arg(long, value_name = "ENGINE")]
    ci: Option<ci::Engine>,
}

pub fn cmd_init(
    folder: &Path,
    assets: &Assets,
    output: Output,
    args: &InitArgs,
) -> Result<ExitCode> {
    let Some(engine) = args.ci else {
        let result = init(folder)?;
        output.print(&result, |_| text(&result))?;
        return Ok(ExitCode::SUCCESS);
    };
    let found = (!folder.join("crashlane.toml").exists()).then(|| init(folder)).transpose()?;
    let (pipeline, advice) = ci::write_pipeline(&Config::load(folder, assets)?, engine)?;
    let before = found.as_ref().map(|found| text(found) + "\n\n").unwrap_or_default();
    output.print(&json!({ "init": found, "pipeline": pipeline }), |_| before + &advice)?;
    Ok(ExitCode::SUCCESS)
}

fn text(result: &Initialised) -> String {
    let Initialised { apps, passed_over, configuration, written, kept, next, .. } = result;
    let mut lines = Vec::new();
    for app in apps {
        let kind = if app.build.is_library { "library" } else { "app" };
        let platform = app.framework.unwrap_or(app.build.platform);
        let folder =
            Some(&*app.build.folder).filter(|it| !it.is_empty()).unwrap_or("the top folder");
        let id = app.build.ids.first().map(|id| format!(", {id}")).unwrap_or_default();
        lines.push(format!("Found {}: {platform} {kind} in {folder}{id}", app.name));
    }
    for (what, names) in
        [("Passed over as samples:", passed_over), ("Wrote", written), ("Left unchanged:", kept)]
    {
        lines.extend((!names.is_empty()).then(|| format!("{what} {}", names.join(", "))));
    }
    if !apps.is_empty() && kept.iter().any(|name| name == "crashlane.toml") {
        lines.push(format!("\nA new crashlane.toml would hold:\n\n{}", configuration.trim_end()));
    }
    lines.push("\nLeft to do:".to_owned());
    lines.extend(next.iter().zip(1..).map(|(step, number)| format!("{number:>3}. {step}")));
    printable(&lines.join("\n"))
}
