use crashlane_classifier::{Settings, rank};
use crashlane_schema::{Bucket, Crash, DailyEvents, Impact, Triage};
use crashlane_testkit::git::TestRepo;

use crate::{CART, CART_PATH, TOTAL, assert_noted, classify, crash, repo_with, triage};

const SYSTEM: &str = "android.view.View.draw(View.java:1)";

fn without_code(crash: Crash) -> Triage {
    classify(&Settings::default(), None, crash).unwrap()
}

/// A crash with so many events on each of some days of 2026.
fn seen(days: &[(&str, u64)]) -> Crash {
    let day = |&(day, events): &(&str, u64)| DailyEvents {
        day: format!("2026-{day}").parse().unwrap(),
        events,
    };
    let impact = Impact {
        events: days.iter().map(|(_, events)| events).sum(),
        first_seen: Some(format!("2026-{}T12:00:00Z", days[0].0).parse().unwrap()),
        days: days.iter().map(day).collect(),
        ..Impact::default()
    };
    Crash { impact, ..crash(&[TOTAL]) }
}

fn changed_on(day: &str) -> TestRepo {
    let repo = repo_with(&[(CART_PATH, CART)]);
    repo.replace(CART_PATH, "log()", "trace()")
        .commit_at("Trace", &format!("2026-{day}T12:00:00Z"));
    repo
}

#[test]
fn a_crash_is_external_only_when_no_frame_can_be_the_apps() {
    assert_eq!(without_code(crash(&[SYSTEM])).bucket, Bucket::External);
    let mut wrapped = crash(&[TOTAL]);
    wrapped.stacks.extend(crash(&[SYSTEM]).stacks);
    let obfuscated = Crash { symbolicated: false, ..crash(&["a.b.c(SourceFile:1)"]) };
    assert_noted(&without_code(obfuscated.clone()), "mapping file");
    for crash in [crash(&[SYSTEM, TOTAL]), wrapped, obfuscated, crash(&[])] {
        assert_eq!(without_code(crash).bucket, Bucket::New);
    }
}

#[test]
fn a_new_issue_in_a_file_changed_within_thirty_days_is_a_regression() {
    let recent = triage(changed_on("05-31").path(), crash(&[TOTAL]));
    assert_eq!(recent.bucket, Bucket::Regression);
    let reason = format!("A lone report counts as new, and {CART_PATH} changed 30 days ago.");
    assert_eq!(recent.bucket_reason, reason);
    assert_eq!(triage(changed_on("05-30").path(), crash(&[TOTAL])).bucket, Bucket::New);
}

#[test]
fn the_thirty_days_end_at_the_release_when_that_is_known() {
    for (released, bucket) in [("02-10", Bucket::Regression), ("04-10", Bucket::New)] {
        let repo = changed_on("02-01");
        repo.commit_at("Release", &format!("2026-{released}T12:00:00Z"));
        repo.git(&["tag", "v1.0"]);
        repo.replace(CART_PATH, "trace()", "log()").commit_at("Log", "2026-06-29T12:00:00Z");
        assert_eq!(triage(repo.path(), crash(&[TOTAL])).bucket, bucket, "{released}");
    }
}

#[test]
fn only_a_new_issue_can_be_a_regression() {
    let repo = changed_on("06-20");
    let bucket = |days: &[_]| triage(repo.path(), seen(days)).bucket;
    assert_eq!(bucket(&[("06-26", 1), ("06-27", 1), ("06-28", 1)]), Bucket::Regression);
    assert_eq!(bucket(&[("05-01", 1), ("06-27", 1), ("06-28", 1)]), Bucket::KnownOpen);
    assert_eq!(bucket(&[("03-01", 1), ("06-26", 0), ("06-27", 1), ("06-28", 1)]), Bucket::New);
}

#[test]
fn a_spike_outranks_a_steady_issue_and_one_users_regression() {
    let spike = without_code(seen(&[("06-01", 5), ("06-20", 7), ("06-29", 988)]));
    assert_eq!(
        spike.bucket_reason,
        "Seen on 3 of the last 90 days, with a spike of 988 events in a day against a usual 0.5."
    );
    assert_eq!(
        spike.priority_reason,
        "Base 60 for known_open × weight 1 × reach 1.25 for 1000 events = 75."
    );
    let steady = without_code(seen(&[("06-18", 450), ("06-20", 450), ("06-29", 100)]));
    let regression = triage(changed_on("06-20").path(), crash(&[TOTAL]));
    assert_eq!([spike, steady, regression].map(|triage| triage.priority), [75, 38, 35]);
}

#[test]
fn priority_grows_with_users_and_weight_up_to_a_hundred() {
    let priority = |users, weight| {
        let impact = Impact { events: 50_000, users: Some(users), ..Impact::default() };
        let settings = Settings { weight, tag_pattern: None };
        classify(&settings, None, Crash { impact, ..crash(&[TOTAL]) }).unwrap().priority
    };
    let cases = [(1, 1.0), (100, 1.0), (100, 1.5), (u64::MAX, 1.5)];
    assert_eq!(cases.map(|(users, weight)| priority(users, weight)), [20, 40, 60, 100]);
}

#[test]
fn ranking_does_not_depend_on_the_order_given() {
    let ranked =
        [("z", 90, 1), ("y", 40, 9), ("a", 40, 2), ("b", 40, 2)].map(|(id, priority, events)| {
            let impact = Impact { events, ..Impact::default() };
            let crash = Crash { id: id.parse().unwrap(), impact, ..crash(&[TOTAL]) };
            Triage { priority, ..without_code(crash) }
        });
    for turns in 0..ranked.len() {
        let mut crashes = ranked.clone();
        crashes.reverse();
        crashes.rotate_left(turns);
        rank(&mut crashes);
        assert_eq!(crashes, ranked);
    }
}
