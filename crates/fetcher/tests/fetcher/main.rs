#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod android;
mod app_frames;
mod apple;
mod bigquery;
mod corpus;
mod extracts;
mod files;
mod grouping;
mod pastes;
mod personal_data;
mod sentry_events;
mod services;
mod symbols;

use std::{fs, path::Path};

use crashlane_checkout::Snapshot;
use crashlane_fetcher::{Allow, App, Fetched, Thresholds, read_reports};
use crashlane_schema::Crash;
use tempfile::TempDir;

const TRACE: &str = "\
java.lang.NumberFormatException: For input string: \"12,5\"
\tat java.lang.Double.parseDouble(Double.java:651)
\tat com.shop.Price.parse(Price.java:14)
\tat com.shop.Cart.lambda$total$0(Cart.java:30)
";

fn download(version: &str, issue: &str, session: &str, day: u8, trace: &str) -> String {
    format!(
        "# Crashlytics - Stack trace\n# Application: com.shop\n# Platform: android\n\
         # Version: {version}\n# Issue: {issue}\n# Session: {session}\n\
         # Date: Thu Mar {day:02} 2026 08:30:00 GMT+0900 (Japan Standard Time)\n\n\
         Fatal Exception: {trace}\nmain:\n       at com.shop.Home.draw(Home.java:5)\n"
    )
}

fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn read_path(path: &Path, prefixes: &[String], code: Option<&Snapshot>) -> Fetched {
    let app = App {
        name: &"shop".parse().unwrap(),
        platform: None,
        prefixes,
        code,
        thresholds: &Thresholds::default(),
        allow: &Allow::default(),
        symbols: &[],
        libraries: None,
    };
    read_reports(&app, &[path.to_owned()])
}

fn read<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Fetched {
    read_path(folder(files).path(), &[], None)
}

#[track_caller]
fn only(mut fetched: Fetched) -> Crash {
    assert_eq!((fetched.crashes.len(), fetched.failures.len()), (1, 0), "{fetched:#?}");
    fetched.crashes.remove(0)
}

#[track_caller]
fn crash(report: impl AsRef<[u8]>) -> Crash {
    only(read(&[("crash.txt", report)]))
}

fn logged(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}
