use crashlane_classifier::{EarlierFix, Settings, rank};
use crashlane_schema::{Bucket, Crash, DailyEvents, Impact, Share, Triage};
use crashlane_testkit::{git::TestRepo, samples};

use crate::{
    CART, CART_PATH, TOTAL, assert_noted, classifier, classify, code, crash, released, repo_with,
    rules, triage,
};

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
    let reason = "A lone report counts as new, and Cart.java changed 30 days ago.";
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
    assert_eq!(spike.priority_reason, "Base 60 × weight 1 × reach 1.25 for 1000 events = 75.");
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

#[test]
fn the_trend_scales_the_priority_and_is_shown() {
    let arithmetic = |days: &[_], users| {
        let mut crash = seen(days);
        crash.impact.users = Some(users);
        without_code(crash).priority_reason
    };
    assert_eq!(
        arithmetic(&[("06-29", 4000)], 1000),
        "Base 40 × weight 1 × reach 1.25 for 1000 users × trend 1.5 for a spike = 75."
    );
    assert_eq!(
        arithmetic(&[("06-29", 4000)], 1),
        "Base 40 × weight 1 × reach 0.5 for 1 user = 20."
    );
    assert_eq!(
        arithmetic(&[("06-10", 400)], 100),
        "Base 40 × weight 1 × reach 1 for 100 users × trend 0.7 for 20 quiet days = 28."
    );
    let young_and_steady = [("06-27", 50), ("06-28", 50), ("06-29", 50)];
    assert_eq!(
        arithmetic(&young_and_steady, 100),
        "Base 30 × weight 1 × reach 1 for 100 users = 30."
    );
}

#[test]
fn an_old_issue_that_was_reopened_or_returns_in_a_newer_release_is_a_regression() {
    let repo = changed_on("06-20");
    repo.git(&["tag", "v1.0"]);
    let bucket = |crash| triage(repo.path(), crash).bucket;
    let mut steady = seen(&[("06-01", 1), ("06-15", 1), ("06-28", 1)]);
    assert_eq!(bucket(steady.clone()), Bucket::KnownOpen);
    steady.impact.reopened = true;
    assert_eq!(bucket(steady), Bucket::Regression);

    let returned = seen(&[("05-01", 9), ("05-02", 9), ("05-03", 9), ("06-28", 9)]);
    assert_eq!(bucket(returned.clone()), Bucket::Regression);
    let always_rare = seen(&[("04-03", 1), ("04-20", 1), ("05-10", 1), ("06-28", 1)]);
    assert_eq!(bucket(always_rare), Bucket::KnownOpen);
    let same_release = changed_on("04-25");
    same_release.git(&["tag", "v1.0"]);
    assert_eq!(triage(same_release.path(), returned).bucket, Bucket::KnownOpen);
}

#[test]
fn an_earlier_fix_counts_only_once_the_crashing_release_holds_it() {
    let repo = released();
    let mut outcome = samples::proposed();
    let bucket = |outcome: &_| {
        let (code, crash) = (code(repo.path()), seen(&[("06-01", 1), ("06-15", 1), ("06-28", 1)]));
        let rules = rules(Some(&code));
        let mut classifier = classifier(&Settings::default(), &rules, Some(&code));
        classifier.preview(&crash, EarlierFix::of(outcome, None));
        classifier.classify(crash).unwrap().bucket
    };
    outcome.proposal.as_mut().unwrap().commit =
        repo.replace(CART_PATH, "log()", "fix()").commit("Fix");
    assert_eq!(bucket(&outcome), Bucket::KnownOpen);
    repo.git(&["tag", "--force", "v1.0"]);
    assert_eq!(bucket(&outcome), Bucket::Regression);

    let squashed = samples::proposed();
    assert_eq!(bucket(&squashed), Bucket::KnownOpen);
    let test = &squashed.patch.fix.as_ref().unwrap().files[1].path;
    repo.write(test, "class CartTest { void emptyCartTotalsZero() {} }").commit("Squash");
    repo.git(&["tag", "--force", "v1.0"]);
    assert_eq!(bucket(&squashed), Bucket::Regression);
}

/// A crash of `events`, with so many on each device or system and that one's share of the app.
fn spread(events: u64, shares: &[(&str, u64, f64)]) -> Crash {
    let shares = shares.iter().map(|&(name, events, of_app)| Share {
        name: name.into(),
        events,
        of_app: Some(of_app).filter(|&share| share > 0.0),
        user_days: None,
    });
    let (devices, systems) = shares.partition(|share| share.name.starts_with("Pixel"));
    Crash { impact: Impact { events, devices, systems, ..Impact::default() }, ..crash(&[TOTAL]) }
}

#[test]
fn device_specific_needs_four_fifths_enough_events_and_more_than_the_apps_share() {
    let is_specific = |crash| without_code(crash).bucket == Bucket::DeviceSpecific;
    assert!(is_specific(spread(100, &[("Pixel 8", 80, 0.1)])));
    assert!(is_specific(spread(100, &[("iOS 18.1", 50, 0.1), ("iOS 18.2", 40, 0.1)])));
    assert!(!is_specific(spread(100, &[("Pixel 8", 79, 0.1)])));
    assert!(!is_specific(spread(9, &[("Pixel 8", 9, 0.1)])));
    assert!(!is_specific(spread(100, &[("iOS 18.1", 88, 0.85)])));
    assert!(!is_specific(spread(100, &[("Pixel 8", 100, 0.0)])));
    let mut one_user = spread(100, &[("Pixel 8", 100, 0.1)]);
    one_user.impact.users = Some(1);
    assert!(!is_specific(one_user));
}

#[test]
fn the_apps_other_crashes_or_the_team_say_which_systems_are_current() {
    let priority = |system, newest, team_rules| {
        let repo = repo_with(&[(CART_PATH, CART), ("crashlane-rules.toml", team_rules)]);
        let (code, crash) = (code(repo.path()), spread(100, &[(system, 100, 0.05)]));
        let rules = rules(Some(&code));
        let mut classifier = classifier(&Settings::default(), &rules, Some(&code));
        classifier.preview(&crash, None);
        classifier.preview(&spread(5, &[(newest, 4, 0.6), ("Android 99", 1, 0.001)]), None);
        classifier.classify(crash).unwrap().priority
    };
    assert_eq!(priority("Android 13", "Android 15", ""), 50);
    assert_eq!(priority("Android 12", "Android 15", ""), 35);
    assert_eq!(priority("iOS 17.4", "iOS 26.0", ""), 50);
    assert_eq!(priority("Android 12", "Android 15", "current_systems = ['Android 10']"), 50);
}

#[test]
fn the_trend_compares_the_last_week_with_the_one_before() {
    use crashlane_schema::Direction::*;
    let weeks = |before, now| {
        without_code(seen(&[("06-01", 5), ("06-20", before), ("06-26", now)])).trend.unwrap()
    };
    let rising = weeks(20, 30);
    assert_eq!((rising.direction, rising.this_week, rising.last_week), (Rising, 30, 20));
    assert_eq!(
        [(20, 29), (2, 9), (30, 20)].map(|(a, b)| weeks(a, b).direction),
        [Steady, Steady, Falling]
    );
    let alone = |day| without_code(seen(&[(day, 40)])).trend.unwrap().direction;
    assert_eq!(["06-10", "06-26", "06-29"].map(alone), [Quiet, New, Spiking]);
    assert_eq!(without_code(seen(&[("06-29", 1)])).trend, None);
}
