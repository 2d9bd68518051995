mod choice;
mod native;
mod proguard;
mod retrace;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crashlane_fetcher::{Allow, App, Fetched, Thresholds, read_reports};
use crashlane_schema::{Crash, Stack};

use crate::{folder, only};

/// Reads a report of the app whose package is `com.shop` and whose binary is `Shop`.
fn read(report: &str, symbols: &[PathBuf]) -> Fetched {
    let app = App {
        name: &"shop".parse().unwrap(),
        platform: None,
        prefixes: &["com.shop".into(), "Shop".into(), "libshop".into()],
        code: None,
        thresholds: &Thresholds::default(),
        allow: &Allow::default(),
        symbols,
        libraries: None,
    };
    read_reports(&app, &[folder(&[("report", report)]).path().to_owned()])
}

#[track_caller]
fn crash_with(report: &str, files: &[(&str, &str)]) -> Crash {
    only(read(report, &[folder(files).path().to_owned()]))
}

fn frames(stack: &Stack) -> Vec<String> {
    stack.frames.iter().map(ToString::to_string).collect()
}

/// What a tool prints. `scripts/test` installs the tools.
#[track_caller]
fn run(folder: &Path, program: &str, arguments: &str) -> String {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
