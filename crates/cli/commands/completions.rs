use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::output::print_line;

/// Print the script that completes crashlane's commands and options in a shell
#[derive(Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

pub fn cmd_completions(mut command: Command, args: &CompletionsArgs) -> Result<ExitCode> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "crashlane", &mut script);
    print_line(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
