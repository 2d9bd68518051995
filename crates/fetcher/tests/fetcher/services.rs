//! Crashlytics and Sentry. What they have in common is tested on both.

use crashlane_fetcher::{
    Allow, App, Fetched, IssueRef, Source, Thresholds, Watch, fetch, fetch_issue,
};
use crashlane_schema::{Baseline, Crash, CrashKind, Share};
use crashlane_testkit::crash_service::{
    Event, FakeService, Issue, IssueState, PRIVATE, Service, TOKEN,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::only;

const BOTH: [Service; 2] = [Service::Crashlytics, Service::Sentry];

async fn read(settings: Value, thresholds: Value, issue: Option<&str>) -> Result<Fetched, String> {
    read_watching(settings, thresholds, issue, &[]).await
}

async fn read_watching(
    settings: Value,
    thresholds: Value,
    issue: Option<&str>,
    watches: &[Watch],
) -> Result<Fetched, String> {
    let source: Source = serde_json::from_value(settings).unwrap();
    let thresholds: Thresholds = serde_json::from_value(thresholds).unwrap();
    let app = App {
        name: &"shop".parse().unwrap(),
        platform: None,
        prefixes: &["shop".into()],
        code: None,
        thresholds: &thresholds,
        allow: &Allow::default(),
        symbols: &[],
        libraries: None,
    };
    let is_token = |name: &str| BOTH.iter().any(|service| service.token_variable() == name);
    let (env, now) = (|name: &str| is_token(name).then(|| TOKEN.to_owned()), Timestamp::now());
    let fetched = match issue.map(|text| IssueRef::parse(text).unwrap()) {
        Some(issue) => fetch_issue(&app, &source, &issue, now, &env).await,
        None => fetch(&app, &source, watches, now, &env).await,
    };
    fetched.map_err(|error| format!("{error:#}"))
}

async fn read_all(fake: &FakeService) -> Result<Fetched, String> {
    read(fake.settings(), json!({}), None).await
}

fn with(fake: &FakeService, key: &str, value: impl Into<Value>) -> Value {
    let mut settings = fake.settings();
    settings[key] = value.into();
    settings
}

/// Its events fail in the method `m{number}`.
fn issue(number: u64, users: u64) -> Issue {
    Issue::open(number, Event::in_method(&format!("m{number}")).times(users))
}

fn days_ago(days: i64, event: Event) -> Event {
    Event { time: event.time - SignedDuration::from_hours(24 * days), ..event }
}

fn methods(fetched: &Fetched) -> Vec<&str> {
    let frames = fetched.crashes.iter().map(|crash| crash.first_app_frame.as_ref().unwrap());
    frames.map(|frame| frame.symbol.as_deref().unwrap().trim_start_matches("shop.Cart.")).collect()
}

fn counts(shares: &[Share]) -> Vec<(&str, u64)> {
    shares.iter().map(|share| (share.name.trim_start_matches("Google "), share.events)).collect()
}

#[tokio::test]
async fn an_issue_comes_with_its_counts_trend_spread_samples_and_link() {
    let event = Event::in_method("total");
    let newer = Event { version: "1.10.1", model: "Pixel 9", ..days_ago(2, event.clone()) };
    let old = Event { user: 99, ..days_ago(20, event.clone()) };
    let events = [event.times(2), newer.times(1), vec![old.clone()]].concat();
    let mut ids = Vec::new();
    for service in BOTH {
        let fake = FakeService::start(service, vec![Issue::open(1, events.clone()), issue(2, 1)]);
        let Fetched { crashes, failures, .. } = read_all(&fake).await.unwrap();
        assert_eq!((crashes.len(), failures), (2, Vec::new()));
        let Crash { id, impact, issues, link, release, samples, kind, .. } = &crashes[0];

        assert_eq!((impact.events, impact.users, impact.estimated), (3, Some(2), false));
        assert_eq!(counts(&impact.versions), [("1.2.3", 2), ("1.10.1", 1)]);
        assert_eq!(counts(&impact.devices), [("Pixel 8", 2), ("Pixel 9", 1)]);
        assert_eq!(counts(&impact.systems), [("Android 15", 3)]);
        assert_eq!(
            (impact.baseline, impact.versions[0].of_app),
            (Some(Baseline::Events), Some(0.75))
        );
        assert_eq!(Vec::from_iter(impact.days.iter().map(|day| day.events)), [1, 1, 2]);
        assert_eq!((impact.first_seen, impact.last_seen), (Some(old.time), Some(event.time)));
        assert_eq!((release.as_ref().unwrap().version.as_str(), samples.len()), ("1.10.1", 2));
        assert_eq!((issues, *kind), (&vec![service.issue_id(1)], CrashKind::Crash));
        assert!(link.as_ref().unwrap().contains(&format!("/issues/{}", service.issue_id(1))));
        assert!(!format!("{crashes:?}").contains(PRIVATE));
        ids.push(id.clone());
    }
    assert_eq!(ids[0], ids[1], "one bug is one crash in both services");
}

#[tokio::test]
async fn issues_that_are_set_aside_or_below_the_thresholds_cost_no_request() {
    for service in BOTH {
        let issues = vec![
            issue(1, 3),
            Issue { state: IssueState::Closed, ..issue(2, 9) },
            Issue { state: IssueState::Muted, ..issue(3, 9) },
            Issue { is_fatal: false, ..issue(4, 9) },
            Issue::open(5, vec![Event::in_method("one_user"); 9]),
            Issue::open(6, days_ago(8, Event::in_method("old")).times(9)),
        ];
        let (all, alone) =
            (FakeService::start(service, issues), FakeService::start(service, vec![issue(1, 3)]));
        for fake in [&all, &alone] {
            let fetched =
                read(fake.settings(), json!({ "users": 2, "kinds": ["crash"] }), None).await;
            assert_eq!(methods(&fetched.unwrap()), ["m1"]);
        }
        assert_eq!(all.requests().len(), alone.requests().len());
        let longest = read(all.settings(), json!({ "window_days": 90 }), None).await.unwrap();
        assert_eq!(methods(&longest), ["old", "m1", "one_user", "m4"]);
    }
}

#[tokio::test]
async fn of_many_issues_the_fatal_and_the_new_are_read_and_the_rest_are_counted_aloud() {
    for service in BOTH {
        let known = |number, users| {
            let mut issue = issue(number, users);
            issue.events.push(days_ago(30, issue.events[0].clone()));
            issue
        };
        let mut issues: Vec<Issue> = (10..250).map(|number| known(number, 2)).collect();
        issues.extend([issue(1, 1), known(2, 5), known(3, 4), known(4, 3)]);
        issues.push(Issue { is_fatal: false, ..issue(5, 50) });
        let (fake, other) =
            (FakeService::start(service, issues), FakeService::start(service, Vec::new()));
        fake.point_at(&other);

        let fetched = read(with(&fake, "max_issues", 4), json!({}), None).await.unwrap();

        assert_eq!(methods(&fetched), ["m2", "m3", "m4", "m1"]);
        let [failure] = &fetched.failures[..] else { panic!("{:?}", fetched.failures) };
        assert!(failure.message.starts_with("241 less urgent"), "{failure:?}");
        assert!(failure.message.contains("240 fatal, with at most 50 events"), "{failure:?}");
        assert_eq!(other.requests(), [""; 0]);

        let before = fake.requests().len();
        read(fake.settings(), json!({ "events": 100 }), None).await.unwrap();
        assert!(
            fake.requests()[before..]
                .iter()
                .all(|it| !it.contains("cursor") && !it.contains("pageToken"))
        );
    }
}

#[tokio::test]
async fn two_bugs_under_one_issue_share_its_events_by_their_size() {
    for service in BOTH {
        let events = [Event::in_method("common").times(36), Event::in_method("rare").times(4)];
        let fake = FakeService::start(service, vec![Issue::open(1, events.concat())]);
        let fetched = read_all(&fake).await.unwrap();
        assert_eq!(methods(&fetched), ["common", "rare"]);
        let impacts = fetched.crashes.iter().map(|it| (it.impact.events, it.impact.estimated));
        assert_eq!(Vec::from_iter(impacts), [(36, true), (4, true)]);
    }
}

#[tokio::test]
async fn a_release_with_one_event_among_thousands_is_still_named() {
    for service in BOTH {
        let event = Event::in_method("total");
        let events = [event.times(2000), vec![Event { version: "2.0.0", ..event }]].concat();
        let fake = FakeService::start(service, vec![Issue::open(1, events)]);
        let impact = only(read_all(&fake).await.unwrap()).impact;
        assert_eq!(counts(&impact.versions), [("1.2.3", 2000), ("2.0.0", 1)]);
        assert_eq!((impact.events, impact.estimated), (2001, service == Service::Sentry));
    }
}

#[tokio::test]
async fn a_limit_or_an_outage_that_passes_is_waited_out() {
    for service in BOTH {
        let fake = FakeService::start(service, vec![issue(1, 1)]);
        fake.fail("", 429, 2);
        fake.fail("events", 503, 2);
        assert_eq!(only(read_all(&fake).await.unwrap()).impact.events, 1);
    }
}

#[tokio::test]
async fn a_listing_that_fails_is_an_error_with_a_way_out_and_without_the_token() {
    for service in BOTH {
        let cases = [
            (401, 1, "; "),
            (403, 1, "; "),
            (404, 1, "check the source's"),
            (429, 5, "try again"),
            (500, 5, "try again"),
            (302, 1, "`api_url`"),
        ];
        for (status, requests, way_out) in cases {
            let (fake, other) = (
                FakeService::start(service, vec![issue(1, 1)]),
                FakeService::start(service, Vec::new()),
            );
            fake.point_at(&other);
            fake.fail("", status, u32::MAX);
            let error = read_all(&fake).await.unwrap_err();
            assert!(
                error.contains(&format!("answered {status}")) && error.contains(way_out),
                "{error}"
            );
            assert!(!error.contains(TOKEN), "{error}");
            assert_eq!((fake.requests().len(), other.requests().len()), (requests, 0));
        }
        let quiet = FakeService::start(service, Vec::new());
        let Fetched { crashes, failures, .. } = read_all(&quiet).await.unwrap();
        assert_eq!((crashes, failures), (vec![], vec![]));
    }
}

#[tokio::test]
async fn an_issue_that_fails_is_named_and_an_outage_ends_the_reading() {
    for service in BOTH {
        let fake =
            FakeService::start(service, (701..=706).map(|number| issue(number, 1)).collect());
        let id = service.issue_id(702);
        fake.fail(
            &if service == Service::Sentry { format!("/{id}/") } else { id.clone() },
            404,
            u32::MAX,
        );
        let Fetched { crashes, failures, .. } = read_all(&fake).await.unwrap();
        assert_eq!((crashes.len(), failures.len()), (5, 1));
        assert!(failures[0].message.contains(&format!("issue {id}: ")), "{failures:?}");

        let fake = FakeService::start(service, (1..=6).map(|number| issue(number, 1)).collect());
        fake.fail("/events", 503, u32::MAX);
        let failures = read_all(&fake).await.unwrap().failures;
        assert!(failures[3].message.contains("with 3 more issues to read"), "{failures:?}");
    }
}

#[tokio::test]
async fn a_named_issue_is_read_whatever_its_state_age_and_size() {
    for service in BOTH {
        let old = Issue::open(2, vec![days_ago(40, Event::in_method("old"))]);
        let fake = FakeService::start(
            service,
            vec![issue(1, 5), Issue { state: IssueState::Closed, ..old }],
        );
        let one = async |id: &str| read(fake.settings(), json!({ "events": 5 }), Some(id)).await;
        assert_eq!(methods(&one(&service.issue_id(2)).await.unwrap()), ["old"]);
        assert!(one(&service.issue_id(3)).await.unwrap_err().contains("has no event of"));
    }
}

#[tokio::test]
async fn a_short_id_of_another_project_is_refused() {
    let fake = FakeService::start(Service::Sentry, vec![issue(1, 1)]);
    assert_eq!(methods(&read(fake.settings(), json!({}), Some("SHOP-1")).await.unwrap()), ["m1"]);
    let error = read(with(&fake, "project", "till"), json!({}), Some("SHOP-1")).await.unwrap_err();
    assert!(error.contains("is not of the project till"), "{error}");
}

#[tokio::test]
async fn wrong_settings_are_refused_before_any_request() {
    let fake = FakeService::start(Service::Crashlytics, Vec::new());
    let url = fake.settings()["api_url"].as_str().unwrap().to_owned();
    for (key, value, words) in [
        ("app_id", "com.shop".to_owned(), "must look like 1:"),
        ("api_url", url.replace("http", "ftp"), "must start with https://"),
        ("api_url", url.replace("//", "//me:pass@"), "no credentials"),
    ] {
        let error = read(with(&fake, key, value), json!({}), None).await.unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(fake.requests(), [""; 0]);
}

#[test]
fn ids_and_links_name_an_issue_and_the_sources_that_may_have_it() {
    let source = |settings: Value| serde_json::from_value::<Source>(settings).unwrap();
    let sources = [
        source(json!({ "kind": "crashlytics", "app_id": "1:1:android:a" })),
        source(json!({ "kind": "crashlytics", "app_id": "1:1:ios:b" })),
        source(json!({ "kind": "sentry", "organization": "team", "project": "shop" })),
        source(json!({ "kind": "sentry", "organization": "other", "project": "5" })),
    ];
    let (hex, console) =
        ("0123456789abcdef0123456789abcdef", "https://console.firebase.google.com");
    for (text, id, fitting) in [
        (hex.to_uppercase(), hex, vec![0, 1]),
        (
            format!("{console}/u/0/project/p/crashlytics/app/ios:com.shop/issues/{hex}?time=7d"),
            hex,
            vec![1],
        ),
        (
            format!("<{console}/project/p/crashlytics/app/android%3Acom.shop/issues/{hex}>"),
            hex,
            vec![0],
        ),
        (
            format!("{console}/v1/appid/project/p/crashlytics/app/1:1:ios:b/issues/{hex}"),
            hex,
            vec![1],
        ),
        ("41".into(), "41", vec![2, 3]),
        ("SHOP-APP-4F".into(), "SHOP-APP-4F", vec![2, 3]),
        ("https://team.sentry.io/issues/41/events/latest/?project=5".into(), "41", vec![2]),
        ("https://errors.example/organizations/other/issues/41/?project=5".into(), "41", vec![3]),
        ("https://sentry.io/organizations/other/issues/41/?project=6".into(), "41", vec![]),
        ("https://sentry.io/team/shop/issues/41/".into(), "41", vec![2]),
    ] {
        let issue = IssueRef::parse(&text).unwrap_or_else(|| panic!("{text}"));
        let found: Vec<usize> = (0..4).filter(|&at| issue.may_be_in(&sources[at])).collect();
        assert_eq!((issue.id(), found), (id, fitting), "{text}");
    }
    for text in
        ["", "-", "crash-1", "CRASH-1.txt", "a/41", "https://github.com/team/shop/issues/41"]
    {
        assert_eq!(IssueRef::parse(text), None, "{text}");
    }
}

#[tokio::test]
async fn an_issue_that_came_back_after_being_closed_says_so() {
    for service in BOTH {
        let issues = vec![Issue { state: IssueState::Reopened, ..issue(1, 2) }, issue(2, 1)];
        let fetched = read_all(&FakeService::start(service, issues)).await.unwrap();
        let reopened: Vec<_> = fetched.crashes.iter().map(|it| it.impact.reopened).collect();
        assert_eq!((methods(&fetched), reopened), (vec!["m1", "m2"], vec![true, false]));
    }
}

#[tokio::test]
async fn a_merged_fix_is_watched_past_the_tracker_and_the_thresholds() {
    for service in BOTH {
        let before = FakeService::start(service, vec![issue(1, 9), issue(2, 9)]);
        let merged = Some(Timestamp::now() - SignedDuration::from_hours(72));
        let crashes = read_all(&before).await.unwrap().crashes.into_iter();
        let mut watches = Vec::from_iter(crashes.map(|crash| Watch { crash, merged }));
        watches[1].crash.issues = vec!["of-another-service".into()];

        let mut closed = Issue { state: IssueState::Closed, ..issue(1, 9) };
        closed.events.push(Event { version: "1.3.0", ..days_ago(1, Event::in_method("m1")) });
        let small_and_old = Issue::open(5, vec![days_ago(5, Event::in_method("m5"))]);
        let fake =
            FakeService::start(service, vec![closed, issue(3, 9), issue(4, 1), small_and_old]);
        let read = || read_watching(fake.settings(), json!({ "events": 5 }), None, &watches);
        let fetched = read().await.unwrap();
        assert_eq!(methods(&fetched), ["m3"]);
        let census = fetched.census.unwrap();
        assert_eq!((census.sought, census.gap), (vec![watches[0].crash.id.clone()], None));
        assert_eq!(census.versions["1.3.0"], 1);
        assert_eq!(census.set_aside[0].release.as_ref().unwrap().version, "1.3.0");
        assert_eq!(
            methods(&Fetched { crashes: census.set_aside, ..Fetched::default() }),
            ["m1", "m4"]
        );

        fake.fail(if service == Service::Sentry { "issue.id" } else { "CLOSED" }, 403, 1);
        let census = read().await.unwrap().census.unwrap();
        assert!(census.sought.is_empty() && census.gap.is_some());
    }
}
