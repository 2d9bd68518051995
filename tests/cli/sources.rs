//! Naming an issue of a source, and what never leaves any source.

use std::fs;

use crashlane_testkit::{
    bigquery::{self, FakeBigQuery},
    crash_service::{Event, FakeService, Issue, PRIVATE, SCREEN, Service, TOKEN, sentry_event},
    forge::TestForge,
    github::FakeGithub,
    project_root,
    slack::FakeSlack,
};
use serde_json::{Value, json};

use crate::support::{
    Call, assert_says,
    model::competent,
    shop::{Bug, Shop},
};

/// The shop's crash in `lastPrice`.
pub fn last_price(message: &str) -> Issue {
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
pub fn with_source(config: &str, source: &Value, more: &str) -> String {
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
    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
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

/// Stands in free text, which passes masked.
const ADDRESS: &str = "zq7.buyer@example.org";

/// Runs a night on `source`, to a draft pull request and a Slack message, and looks for the markers
/// in all that it kept or sent. Gives what was stored.
fn assert_nothing_leaks(shop: &Shop, source: &Value, token: &str) -> String {
    let (model, slack, github) = (competent(), FakeSlack::start(), crate::github::on_github(shop));
    fs::remove_file(shop.folder().join("crashes/0.txt")).unwrap();
    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    shop.write(
        "crashlane.toml",
        &with_source(&config, source, r#"allow.custom_keys = ["screen"]"#),
    );

    let ran = signed_in(shop.call(&["run"]))
        .env("GOOGLE_OAUTH_ACCESS_TOKEN", token)
        .env("CRASHLANE_LOG", "trace")
        .env("GITHUB_TOKEN", FakeGithub::TOKEN)
        .env("SLACK_WEBHOOK_URL", slack.url())
        .model(&model)
        .run()
        .expect(0);
    let queue = shop.call(&["queue", "--json", "--html", ".crashlane/queue.html"]).run().expect(0);

    let [pull] = &github.pulls()[..] else { panic!("no pull request in {}", queue.stdout) };
    shop.repo.git(&["fetch", "--quiet", "origin"]);
    let files =
        fs::read_dir(shop.folder().join(".crashlane")).unwrap().map(|it| it.unwrap().path());
    let files = files.filter(|path| path.is_file()).flat_map(|path| fs::read(path).unwrap());
    let store = String::from_utf8_lossy(&files.collect::<Vec<u8>>()).into_owned();
    let prompts: String = model.requests().iter().map(|seen| seen.body.to_string()).collect();
    let posted =
        format!("{:?}", github.requests().iter().map(|it| &it.parameters).collect::<Vec<_>>());
    for (place, text) in [
        ("the store", &store),
        ("the logs", &ran.stderr),
        ("the output", &(ran.stdout + &queue.stdout)),
        ("the prompts", &prompts),
        ("the pull request", &posted),
        ("the branch", &shop.repo.git(&["log", "--patch", &pull.head_commit])),
        ("Slack", &Value::from(slack.messages()).to_string()),
    ] {
        assert!(text.contains("lastPrice") || place == "the logs", "{place} is empty: {text}");
        for marker in [PRIVATE, "zq7.buyer", token] {
            let text = text.to_lowercase();
            let leak = text.split(['\n', '\0', ',']).find(|it| it.contains(&marker.to_lowercase()));
            assert_eq!(leak, None, "{marker} reached {place}");
        }
    }
    assert_says(&ran.stderr, "debug: crashlane");
    assert_says(&prompts, "No price for <email>");
    assert!(store.contains(SCREEN) && prompts.contains(SCREEN), "the allowed key did not pass");
    store
}

fn personal_issue() -> Issue {
    last_price(&format!("No price for {ADDRESS}"))
}

/// A row of the export with the marker in every text column but those that are meant to pass.
fn personal_row() -> Value {
    fn filled(fields: &[Value]) -> Value {
        let columns = fields.iter().filter_map(|field| {
            let value = match field["type"].as_str()? {
                "STRING" => PRIVATE.into(),
                "RECORD" => filled(field["fields"].as_array()?),
                _ => return None,
            };
            Some((
                field["name"].as_str()?,
                if field["mode"] == "REPEATED" { json!([value]) } else { value },
            ))
        });
        columns.collect()
    }
    let Event { time, message, calls, .. } = personal_issue().events.remove(0);
    let frames = [("shop.Cart.lastPrice", "Cart.java", calls[0].1)];
    let id = Service::Crashlytics.issue_id(41);
    let passing = bigquery::crash_row(&id, time, "java.lang.IndexOutOfBoundsException", &frames);
    let mut row = filled(&bigquery::crash_fields());
    for (column, value) in passing.as_object().unwrap() {
        if !["event_id", "installation_uuid", "exceptions", "blame_frame"]
            .contains(&column.as_str())
        {
            row[column] = value.clone();
        }
    }
    for column in ["type", "frames"] {
        row["exceptions"][0][column] = passing["exceptions"][0][column].clone();
    }
    row["exceptions"][0]["exception_message"] = message.into();
    row["custom_keys"].as_array_mut().unwrap().push(json!({ "key": "screen", "value": SCREEN }));
    row
}

fn folder_source() -> Value {
    json!({ "kind": "files", "path": "crashes" })
}

#[test]
fn no_personal_data_leaves_crashlytics() {
    let fake = FakeService::start(Service::Crashlytics, vec![personal_issue()]);
    assert_nothing_leaks(&Shop::new(), &fake.settings(), TOKEN);
}

#[test]
fn no_personal_data_leaves_sentry() {
    let fake = FakeService::start(Service::Sentry, vec![personal_issue()]);
    assert_nothing_leaks(&Shop::new(), &fake.settings(), TOKEN);
}

#[test]
fn no_personal_data_leaves_bigquery_whose_issues_can_be_named_too() {
    let (shop, fake) = (Shop::new(), FakeBigQuery::with_crashes(&[personal_row()]));
    let source = json!({
        "kind": "bigquery", "project": bigquery::PROJECT, "table": bigquery::TABLE, "api_url": fake.url(),
    });
    assert_nothing_leaks(&shop, &source, bigquery::TOKEN);

    let fix = |number| {
        let id = Service::Crashlytics.issue_id(number);
        let link = format!(
            "https://console.firebase.google.com/project/example-project/crashlytics/app/android:com.example.shop/issues/{id}"
        );
        let call = shop.call(&["fix", &link]).env("GITHUB_TOKEN", FakeGithub::TOKEN);
        call.env("GOOGLE_OAUTH_ACCESS_TOKEN", bigquery::TOKEN).run()
    };
    assert_says(fix(41).expect(0).stdout, "lastPrice");
    assert_says(fix(42).expect(2).stderr, "has no event of Crashlytics issue");
}

#[test]
fn no_personal_data_leaves_an_extract() {
    let shop = Shop::new();
    shop.write("crashes/events.json", &format!("{}\n", personal_row()));
    assert_nothing_leaks(&shop, &folder_source(), TOKEN);
}

#[test]
fn no_personal_data_leaves_a_report_of_any_format() {
    let (shop, issue) = (Shop::new(), personal_issue());
    shop.write("crashes/sentry.json", &sentry_event(&issue, &issue.events[0]).to_string());
    // Each has a frame named after it, and placeholders for the markers.
    let folder = project_root().join("tests/cli/personal");
    let reports: Vec<_> = fs::read_dir(folder).unwrap().map(Result::unwrap).collect();
    for report in &reports {
        let text = fs::read_to_string(report.path()).unwrap();
        let text = text.replace("PRIVATE", PRIVATE).replace("ADDRESS", ADDRESS);
        shop.write(&format!("crashes/{ADDRESS} {}", report.file_name().display()), &text);
    }
    let store = assert_nothing_leaks(&shop, &folder_source(), TOKEN);
    for report in reports {
        let name = report.path().file_stem().unwrap().display().to_string();
        assert!(store.contains(&format!("from_{name}")), "the {name} report was not read");
    }
}
