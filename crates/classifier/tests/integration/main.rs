//! The Classifier against real git and, for line numbers, the real JDK.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod apple;
mod buckets;
mod classes;
mod frames;
mod history;
mod jdk;
mod releases;
mod suspects;
mod team;
mod version_files;

use std::{path::Path, sync::LazyLock};

use crashlane_checkout::Repo;
use crashlane_classifier::{ClassTable, Classifier, Code, Rules, Settings};
use crashlane_schema::{Crash, Frame, Impact, Location, Release, Stack, Triage};
use crashlane_testkit::{git::TestRepo, samples};
use tempfile::TempDir;

const NOW: &str = "2026-06-30T03:00:00Z";
const CART_PATH: &str = "app/src/main/java/shop/Cart.java";
const CART: &str = "package shop;

class Cart {
    int total() {
        log();

        return items.get(0).price();
    }

    String summary() {
        return format(total());
    }
}
";
const TOTAL: &str = "shop.Cart.total(Cart.java:7)";
const SUMMARY: &str = "shop.Cart.summary(Cart.java:11)";

/// A lone report from release 1.0, with frames such as `shop.Cart.total(Cart.java:7)`.
fn crash(frames: &[&str]) -> Crash {
    let frame = |text: &&str| {
        let (symbol, place) = text.trim_end_matches(')').rsplit_once('(').unwrap();
        let (file, line) = place.split_once(':').unwrap_or((place, ""));
        Frame {
            symbol: Some(symbol.to_owned()),
            file: Some(file.to_owned()).filter(|file| !file.is_empty()),
            line: line.parse().ok(),
            in_app: symbol.starts_with("shop."),
            ..Frame::default()
        }
    };
    let stack = Stack { frames: frames.iter().map(frame).collect(), ..Stack::default() };
    let first_app_frame = stack.app_frames().next().cloned();
    Crash {
        first_app_frame,
        stacks: vec![stack],
        release: Some(Release { version: "1.0".into(), build: None }),
        impact: Impact { events: 1, ..Impact::default() },
        ..samples::triage().crash
    }
}

fn code(folder: &Path) -> Code {
    let repo = Repo::open(folder).unwrap();
    let target = repo.target(None).unwrap();
    Code { files: repo.snapshot(&target.commit).unwrap(), target, shipped: None }
}

fn classify(settings: &Settings, code: Option<&Code>, crash: Crash) -> anyhow::Result<Triage> {
    let rules = rules(code);
    let mut classifier = classifier(settings, &rules, code);
    classifier.preview(&crash, None);
    classifier.classify(crash)
}

fn rules(code: Option<&Code>) -> Rules<'static> {
    static TABLE: LazyLock<ClassTable> =
        LazyLock::new(|| ClassTable::parse(&crashlane_testkit::class_table()).unwrap());
    Rules::load(&TABLE, None, code.map(|code| &code.files))
}

fn classifier<'a>(
    settings: &Settings,
    rules: &'a Rules<'a>,
    code: Option<&'a Code>,
) -> Classifier<'a> {
    Classifier::new(&"shop".parse().unwrap(), settings, rules, code, NOW.parse().unwrap())
}

fn triage(folder: &Path, crash: Crash) -> Triage {
    classify(&Settings::default(), Some(&code(folder)), crash).unwrap()
}

fn repo_with(files: &[(&str, &str)]) -> TestRepo {
    let repo = TestRepo::default();
    for (path, text) in files {
        repo.write(path, text);
    }
    repo.commit("Start");
    repo
}

/// The cart, tagged as release 1.0.
fn released() -> TestRepo {
    let repo = repo_with(&[(CART_PATH, CART)]);
    repo.git(&["tag", "v1.0"]);
    repo
}

fn clone(origin: &TestRepo, option: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("file://{}", origin.path().display());
    origin.git(&["clone", "--quiet", option, &url, folder.path().to_str().unwrap()]);
    folder
}

/// Such as `Cart.total:7 carried`.
fn brief(location: &Location) -> String {
    let Location { function, line, line_basis, .. } = location;
    format!("{}:{line} {line_basis}", function.as_deref().unwrap_or("?"))
}

fn site(triage: &Triage) -> String {
    triage.crash_site.as_ref().map_or("nowhere".to_owned(), brief)
}

#[track_caller]
fn assert_noted(triage: &Triage, words: &str) {
    assert!(triage.notes.iter().any(|note| note.contains(words)), "{:?}", triage.notes);
}
