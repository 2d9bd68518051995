use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use crashlane_pipeline::{PromptCheck, Prompts, write_new};
use crashlane_queue::printable;
use serde::Serialize;

use super::{Context, status};

/// Write the built-in prompts out for editing, or check a folder of them
#[derive(Args)]
pub struct PromptsArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Copy the built-in prompts into a folder, and keep any file that is there
    Write(Folder),
    /// Find the mistakes in a folder of prompts, and say which files differ from the built-in ones
    Check(Folder),
}

#[derive(Args)]
struct Folder {
    /// The folder [default: `prompts` of crashlane.toml]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Serialize)]
struct Written<'a> {
    folder: &'a Path,
    written: Vec<&'a str>,
    /// Already there, and left as they are.
    kept: Vec<&'a str>,
}

pub fn cmd_prompts(context: &Context, PromptsArgs { action }: &PromptsArgs) -> Result<ExitCode> {
    let (Action::Write(Folder { folder }) | Action::Check(Folder { folder })) = action;
    let folder = folder.as_deref().or(context.config.prompts_folder()).context(
        "no folder of prompts is named; give one, as in `crashlane prompts write my-prompts`, \
         or set `prompts` in crashlane.toml",
    )?;
    if let Action::Write(_) = action {
        let written = write(context, folder)?;
        context.output.print(&written, |_| written_text(&written, context))?;
        return Ok(ExitCode::SUCCESS);
    }
    let check = Prompts::check(&context.assets.prompts, folder)?;
    context.output.print(&check, |_| check_text(&check))?;
    Ok(status(!check.errors.is_empty()))
}

fn write<'a>(context: &'a Context, folder: &'a Path) -> Result<Written<'a>> {
    fs::create_dir_all(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    let mut result = Written { folder, written: Vec::new(), kept: Vec::new() };
    for (name, text) in &context.assets.prompts {
        let is_new = write_new(&folder.join(name), text)?;
        let list = if is_new { &mut result.written } else { &mut result.kept };
        list.push(name);
    }
    Ok(result)
}

fn written_text(Written { folder, written, kept }: &Written<'_>, context: &Context) -> String {
    let mut lines =
        vec![format!("Wrote {} of the built-in files to {}.", written.len(), folder.display())];
    if !kept.is_empty() {
        lines.push(format!("Kept as they were: {}", kept.join(", ")));
    }
    lines.push("Delete those that you do not change, so that they follow new releases.".to_owned());
    let real = |folder: &Path| folder.canonicalize().ok();
    if context.config.prompts_folder().and_then(real) != real(folder) {
        lines
            .push(format!("To use them, put `prompts = {folder:?}` at the top of crashlane.toml."));
    }
    printable(&lines.join("\n"))
}

fn check_text(check: &PromptCheck) -> String {
    let mut lines = Vec::new();
    for (label, problems) in [("error", &check.errors), ("warning", &check.warnings)] {
        lines
            .extend(problems.iter().map(|it| format!("{label}: {}", it.located_in(&check.folder))));
    }
    lines.push(match check.changed.as_slice() {
        [] => "No file differs from the built-in ones.".to_owned(),
        changed => format!("Changed from the built-in ones: {}", changed.join(", ")),
    });
    lines.push(match &check.version {
        Some(version) => format!("The prompts can be used, as version {version}."),
        None => "The prompts cannot be used until each error is mended.".to_owned(),
    });
    printable(&lines.join("\n"))
}
