use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_queue::story_text;
use crashlane_schema::AppName;

use super::Context;

/// Tell one crash's whole story, with the exact prompts and replies
#[derive(Args)]
pub struct ShowArgs {
    /// Its id or the start of that, its branch, or its issue's id or link
    crash: String,
    /// Which app, where several have the crash
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
}

pub fn cmd_show(context: &Context, ShowArgs { crash, app }: &ShowArgs) -> Result<ExitCode> {
    let story = crashlane_pipeline::stored_story(&context.config, app.as_ref(), crash)?;
    context.output.print(&story, |style| story_text(&story, style))?;
    Ok(ExitCode::SUCCESS)
}
