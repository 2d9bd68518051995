use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use crashlane_pipeline::{Forgotten, forget, readmit};
use crashlane_queue::printable;
use crashlane_schema::AppName;

use super::Context;

/// Delete all that is stored of one crash, and pass it over from now on
#[derive(Args)]
pub struct ForgetArgs {
    /// Its id or six or more of its first characters, its branch, or its issue's id or link
    #[arg(value_name = "CRASH")]
    crash: String,
    /// Which app's, if several have it
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// Let runs take it in again. What was deleted does not come back
    #[arg(long)]
    readmit: bool,
}

pub fn cmd_forget(context: &Context, args: &ForgetArgs) -> Result<ExitCode> {
    if args.readmit {
        let key = readmit(&context.config, args.app.as_ref(), &args.crash)?;
        let text = format!("Runs will take {} of {} in again.", key.crash, key.app);
        context.output.print(&key, |_| text)?;
    } else {
        let forgotten =
            forget(&context.config, args.app.as_ref(), &args.crash, crashlane_serve::forget)?;
        context.output.print(&forgotten, |_| text(&forgotten))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn text(Forgotten { key, left, dropped_messages }: &Forgotten) -> String {
    let mut text = format!("Forgot {} of {}. Runs will pass it over.\n", key.crash, key.app);
    for place in left {
        text += &format!("{} still tells of it, and is no longer followed up.\n", printable(place));
    }
    if *dropped_messages > 0 {
        text += &format!(
            "Unsent Slack messages that went with it: {dropped_messages}. `crashlane queue` \
             shows their other crashes.\n"
        );
    }
    text
}
