//! Crash services as sources: naming an issue, and what never leaves them.

use crashlane_testkit::crash_service::{Event, FakeService, Issue, Service, TOKEN};
use serde_json::Value;

use crate::support::{
    Call, assert_says,
    model::competent,
    shop::{Bug, Shop},
};

/// The shop's crash in `lastPrice`.
fn last_price(message: &str) -> Issue {
    let report = Bug::LastPrice.report();
    let line = report.split_once("Cart.java:").unwrap().1.split_once(')').unwrap().0;
    let event = Event {
        exception: "IndexOutOfBoundsException",
        message: message.into(),
        calls: vec![("lastPrice".into(), line.parse().unwrap())],
        ..Event::in_method("")
    };
    Issue::open(41, vec![event])
}

fn inline_table(settings: &Value) -> String {
    let pairs = settings.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}"));
    format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
}

/// Puts `source` and `more` in place of the folder in a configuration.
fn with_source(config: &str, source: &Value, more: &str) -> String {
    let source = format!("{}\n{more}", inline_table(source));
    config.replace(r#"{ kind = "files", path = "crashes" }"#, &source)
}

fn signed_in(call: Call) -> Call {
    let variables = [Service::Crashlytics, Service::Sentry].map(Service::token_variable);
    variables.into_iter().fold(call, |call, name| call.env(name, TOKEN))
}

#[test]
fn fix_finds_an_issues_app_from_its_id_or_link_and_ignores_the_thresholds() {
    let (shop, model) = (Shop::new(), competent());
    let [crashlytics, sentry] = [Service::Crashlytics, Service::Sentry]
        .map(|service| FakeService::start(service, vec![last_price("Index: 1")]));
    let mut till = sentry.settings();
    till["project"] = "till".into();
    let config = std::fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    let config = [
        with_source(&config, &crashlytics.settings(), "thresholds = { events = 100 }"),
        with_source(&shop.app_table("web"), &sentry.settings(), ""),
        with_source(&shop.app_table("till"), &till, ""),
    ];
    shop.write("crashlane.toml", &config.concat());
    let fix = |args: &[&str]| signed_in(shop.call(&[&["fix", "--json"], args].concat()));

    let id = Service::Crashlytics.issue_id(41);
    let link = format!(
        "https://console.firebase.google.com/project/shop/crashlytics/app/android:shop/issues/{id}"
    );
    let fixed = fix(&[&link]).model(&model).run().expect(0).stdout;
    assert_says(&fixed, "\"proven\"");
    assert_eq!(shop.fix_branches().len(), 1);
    assert_says(fix(&[&id]).model(&model).run().expect(0).stderr, "already finished");

    for args in
        [&["SHOP-41"][..], &["41", "--app", "web"], &["https://sentry.io/team/shop/issues/41/"]]
    {
        assert_says(fix(args).run().expect(0).stdout, "\"app\": \"web\"");
    }
    for (args, words) in [
        (&["41"][..], "add --app with one of till, web"),
        (&["SHOP-42"], "has no event of Sentry issue SHOP-42"),
        (&["41", "--app", "shop"], "no source for shop that could hold Sentry issue 41"),
        (&["https://other.sentry.io/issues/41/"], "no source for any app"),
        (&["https://team.sentry.io/issues/"], "no link to a Crashlytics or Sentry issue"),
        (&["crahs.txt"], "crahs.txt: No such file"),
    ] {
        assert_says(fix(args).run().expect(2).stderr, words);
    }
    assert_says(shop.call(&["fix", "SHOP-41"]).run().expect(2).stderr, "set SENTRY_AUTH_TOKEN");
}

#[test]
fn a_file_wins_over_an_issue_of_its_name_and_a_missing_one_is_called_missing() {
    let shop = Shop::new();
    assert_says(shop.call(&["fix", "CRASH-1"]).run().expect(2).stderr, "CRASH-1: No such file");
    shop.write("CRASH-1", &Bug::LastPrice.report());
    assert_says(shop.call(&["fix", "CRASH-1"]).run().expect(0).stdout, "lastPrice");
}
