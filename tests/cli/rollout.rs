//! Staged rollouts. The proposal is a sample, the repository is real, and the stores are fakes.

use std::fs;

use crashlane_schema::{Baseline, CrashBatch, Payload, Risk};
use crashlane_testkit::{
    app_store::{APP_ID, FakeAppStore, ISSUER_ID, KEY_ID},
    play::{FakePlay, Mishap, PACKAGE, TOKEN, release},
    slack::{FakeSlack, transcript},
};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    outcomes::{Night, report},
    support::{Call, assert_says, shop::Bug},
};

const BOTH: &str = "auto_start = true\nauto_halt = true";

/// A shop whose release 1.2.4 holds a merged fix.
struct Team {
    night: Night,
    play: FakePlay,
}

fn track(status: &str, fraction: Option<f64>) -> Value {
    json!([release(124, "1.2.4", status, fraction), release(123, "1.2.3", "completed", None)])
}

fn shipped() -> Night {
    let night = Night::after_a_merge(|_| {});
    night.shop.repo.git(&["tag", "v1.2.4"]);
    report(&night.shop, "other", &Bug::Quantity.report(), "1.2.4", 1);
    night
}

impl Team {
    fn new(releases: Value, settings: &str) -> Self {
        let team = Self { night: shipped(), play: FakePlay::start(releases) };
        team.configure(settings);
        team
    }

    fn configure(&self, more: &str) {
        let url = self.play.url();
        let table = format!(
            "[apps.shop.rollout]\nkind = \"play\"\npackage = {PACKAGE:?}\napi_url = {url:?}\n\
             reporting_url = {url:?}\n{more}"
        );
        self.night.shop.configure("", &table);
    }

    /// The previous release's is 1%.
    fn set_rate(&self, rate: f64) {
        self.play.set_rate(124, 4, 10_000, rate);
        self.play.set_rate(123, 30, 90_000, 0.01);
    }

    fn call(&self, args: &[&str]) -> Call {
        self.night.shop.call(args).env("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN)
    }

    /// As if crashlane had first seen the release a week ago.
    fn watch_for_a_week(&self) {
        self.call(&["rollout"]).run().expect(0);
        for mut rollout in self.night.store.open_rollouts().unwrap() {
            rollout.body.first_seen -= SignedDuration::from_hours(7 * 24);
            self.night.store.keep_rollout(&rollout).unwrap();
        }
    }

    /// The rollout in the queue after a night.
    #[track_caller]
    fn run(&self, status: i32) -> Value {
        self.call(&["run", "--json"]).run().expect(status).json()["rollouts"][0].clone()
    }

    #[track_caller]
    fn expect(&self, status: i32, verdict: &str, words: &str) {
        let rollout = &self.call(&["rollout", "--json"]).run().expect(status).json()["rollouts"][0];
        assert_eq!(rollout["verdict"], verdict, "{rollout:#}");
        assert_says(&rollout["reasons"], words);
    }
}

#[test]
fn a_run_starts_a_rollout_only_if_asked_and_only_with_mild_fixes() {
    let team = Team::new(track("draft", None), BOTH);
    let repo = &team.night.shop.repo;
    repo.git(&["tag", "--delete", "v1.2.4"]);
    assert_says(&team.run(0)["reasons"], "git cannot tell");
    repo.git(&["tag", "v1.2.4"]);
    team.configure("");
    assert_eq!(team.run(0)["state"], "draft");
    team.configure(BOTH);
    let set_risk = |risk| {
        let mut outcome = team.night.outcome.clone();
        let fix = outcome.body.patch.fix.as_mut().unwrap();
        (fix.risk, fix.risk_reason) = (risk, format!("It is {risk}."));
        team.night.store.finish(&outcome).unwrap();
    };
    set_risk(Risk::High);
    assert_says(&team.run(0)["reasons"], "is of high risk");
    set_risk(Risk::Medium);
    // A fix that the database has lost or forgotten.
    let message = "Fix it\n\nCrash 0123456789ab of till, seen in 3 events.";
    repo.write("notes.txt", "fixed").commit(message);
    repo.git(&["tag", "--force", "v1.2.4"]);
    assert_says(&team.run(0)["reasons"], "0123456789ab is of unknown risk");
    repo.git(&["tag", "--force", "v1.2.4", "HEAD~"]);
    let mut busy = track("draft", None);
    busy[1] = release(123, "1.2.3", "halted", Some(0.2));
    busy.as_array_mut().unwrap().push(release(122, "1.2.3", "completed", None));
    team.play.set_production(busy);
    assert_says(&team.run(0)["reasons"], "another release is still staged");
    team.play.set_production(track("draft", None));
    assert_eq!(team.play.console().commits, 0);

    team.play.console().mishaps.push_back(Mishap::LastWords);
    assert_says(&team.run(1)["reasons"], "not known whether");
    team.play.console().is_down = false;
    team.set_rate(0.01);
    assert_eq!(team.run(0)["moves"][0]["by"], "crashlane");
    assert_eq!(team.play.production(), track("inProgress", Some(0.1)));

    for theirs in
        [track("inProgress", Some(0.03)), track("halted", Some(0.03)), track("draft", None)]
    {
        team.play.set_production(theirs.clone());
        team.run(0);
        assert_eq!(team.play.production(), theirs);
    }
}

#[test]
fn a_healthy_rollout_is_in_every_view_and_goes_on_only_at_a_persons_command() {
    let (team, slack) = (Team::new(track("inProgress", Some(0.1)), BOTH), FakeSlack::start());
    let folder = team.night.shop.folder();
    team.set_rate(0.0095);
    // It may have reached this stage a minute ago.
    team.expect(0, "hold", "0 of 3");
    team.watch_for_a_week();
    let ran = team.call(&["run"]).env("SLACK_WEBHOOK_URL", slack.url()).run().expect(0);
    team.call(&["queue", "--html", "queue.html"]).run().expect(0);
    let page = fs::read_to_string(folder.join("queue.html")).unwrap();
    let report = team.call(&["rollout"]).run().expect(0).stdout;
    for view in [&ran.stdout, &page, &transcript(&slack.messages()[0]), &report] {
        assert_says(view, "shop: 124 (1.2.4) is at 10% on Google Play");
        assert_says(view, "99.05% (380 of 40,000 crashed)");
        assert_says(view, "takes it to 50%");
    }
    assert_eq!(team.play.console().commits, 0);

    // A command that is given twice, even at once, moves it once.
    let errors = std::thread::scope(|scope| {
        let calls = [(); 2].map(|()| team.call(&["rollout", "advance"]));
        calls.map(|call| scope.spawn(|| call.run().stderr)).map(|it| it.join().unwrap())
    });
    assert_says(errors.concat(), "0 of 3");
    team.call(&["rollout", "advance", "--force", "--to", "50"]).run().expect(0);
    team.call(&["rollout", "advance", "--force"]).run().expect(2);
    assert_eq!(team.play.production(), track("inProgress", Some(0.5)));
    assert_eq!(team.play.console().commits, 1);
    let back = team.call(&["rollout", "advance", "--force", "--to", "20"]).run().expect(2);
    assert_says(back.stderr, "must be above 50");
    team.call(&["rollout", "advance", "--force", "--to", "100%", "--app", "shop"]).run().expect(0);
    assert_eq!(team.play.production(), json!([release(124, "1.2.4", "completed", None)]));

    team.set_rate(0.03);
    let rollout = team.run(0);
    assert_eq!((&rollout["verdict"], &rollout["state"]), (&json!("halt"), &json!("completed")));
    let (crash, title) = (&rollout["fixes"][0]["crash"], &rollout["fixes"][0]["title"]);
    team.call(&["forget", crash.as_str().unwrap()]).run().expect(0);
    let database = fs::read(folder.join(".crashlane/crashlane.db")).unwrap();
    for gone in [title.as_str().unwrap(), TOKEN] {
        assert!(!String::from_utf8_lossy(&database).contains(gone), "{gone}");
    }
    team.night.shop.configure("", "");
    assert_eq!(team.run(0), Value::Null);
}

#[test]
fn a_harmful_rollout_is_halted_told_at_once_and_left_alone_after_a_resume() {
    let (team, slack) = (Team::new(track("inProgress", Some(0.1)), ""), FakeSlack::start());
    // A pause for some other reason leaves crashlane on guard.
    team.call(&["rollout", "halt"]).run().expect(0);
    team.call(&["rollout", "resume"]).run().expect(0);
    team.set_rate(0.025);
    // No digest follows this stage.
    let follow = |status| {
        let crashes = team.call(&["stage", "fetch"]).run().stdout;
        let call = team.call(&["stage", "follow"]).env("SLACK_WEBHOOK_URL", slack.url());
        call.input(&crashes).run().expect(status)
    };
    follow(0);
    assert_says(transcript(&slack.messages()[0]), "A rollout should be halted");
    team.configure(BOTH);
    team.play.console().is_in_review = true;
    assert_says(follow(1).stderr, "leaves Google's review alone");
    team.play.console().is_in_review = false;
    assert_says(follow(0).stderr, "decision=rollout");
    assert_eq!(team.play.production(), track("halted", Some(0.1)));
    follow(0);
    assert_says(transcript(&slack.messages()[1]), "A rollout was halted");

    team.play.set_production(track("inProgress", Some(0.1)));
    follow(0);
    assert_says(&team.run(0)["reasons"], "one has chosen to go on with it");
    assert_eq!(
        (team.play.production(), slack.messages().len()),
        (track("inProgress", Some(0.1)), 2)
    );
    for (order, status) in [("halt", "halted"), ("halt", "halted"), ("resume", "inProgress")] {
        team.call(&["rollout", order]).run().expect(0);
        assert_eq!(team.play.production(), track(status, Some(0.1)));
    }
    assert!(team.play.console().damage.is_empty());
}

#[test]
fn a_rollout_does_not_advance_past_broken_data_a_new_crash_or_a_failed_fix() {
    let team = Team::new(track("inProgress", Some(0.1)), "");
    let shop = &team.night.shop;
    team.watch_for_a_week();
    team.expect(0, "too_little_data", "no day yet");
    team.set_rate(0.01);
    team.play.console().lag = 10;
    team.expect(0, "too_little_data", "no day yet");
    team.play.console().lag = 0;
    team.play.console().is_reporting_down = true;
    team.expect(1, "too_little_data", "enable the Google Play Developer Reporting API");
    team.play.console().is_reporting_down = false;
    shop.write("crashes/broken", "half a repo");
    team.expect(0, "too_little_data", "not read in full");
    fs::remove_file(shop.folder().join("crashes/broken")).unwrap();
    team.play.console().lifecycles.insert(124, "IN_REVIEW");
    team.expect(0, "too_little_data", "It is in review.");
    team.play.console().lifecycles.clear();
    team.expect(0, "advance", "at most");
    team.play.console().is_down = true;
    assert_eq!(team.run(1)["verdict"], "too_little_data");
    team.play.console().is_down = false;

    let new = Bug::Coupon.report().replace("ArrayIndexOutOfBounds", "NullPointer");
    report(shop, "new", &new, "1.2.4", 8);
    team.expect(0, "hold", "is new in this release, with 8 events");
    report(shop, "coupon", &Bug::Coupon.report(), "1.2.4", 1);
    team.expect(0, "hold", "outlives its fix");
}

#[test]
fn a_rollout_with_no_fix_of_ours_is_judged_but_never_moved_by_a_run() {
    let releases =
        [release(125, "1.2.5", "inProgress", Some(0.1)), release(124, "1.2.4", "completed", None)];
    let team = Team::new(json!(releases), BOTH);
    team.night.shop.repo.git(&["tag", "v1.2.5"]);
    team.set_rate(0.01);
    team.play.set_rate(125, 4, 10_000, 0.05);
    assert_eq!(team.run(0), Value::Null);
    team.expect(0, "halt", "at least");
    assert_eq!(team.play.console().commits, 0);
}

#[test]
fn an_apple_rollout_is_judged_by_sessions_paused_and_resumed() {
    let (Night { shop, .. }, apple) = (shipped(), FakeAppStore::start());
    let table = format!(
        "[apps.shop.rollout]\nkind = \"app_store\"\napp_id = {APP_ID:?}\nkey_id = {KEY_ID:?}\n\
         issuer_id = {ISSUER_ID:?}\napi_url = {:?}\nauto_halt = true",
        apple.url()
    );
    shop.configure("", &table);
    let call = |args: &[&str]| shop.call(args).env("APP_STORE_CONNECT_PRIVATE_KEY", &apple.key);
    assert_says(
        shop.call(&["rollout"]).run().expect(1).stderr,
        "set APP_STORE_CONNECT_PRIVATE_KEY",
    );
    assert_says(call(&["rollout"]).run().expect(0).stdout, "no sessions");
    assert_says(call(&["rollout", "advance"]).run().expect(2).stderr, "Apple fixes the phases");

    report(&shop, "other", &Bug::Quantity.report(), "1.2.4", 60);
    let mut crashes: Payload<CrashBatch> =
        serde_json::from_str(&call(&["stage", "fetch"]).run().stdout).unwrap();
    for share in crashes.body.apps[0].crashes.iter_mut().flat_map(|it| &mut it.impact.versions) {
        share.user_days = Some(share.events);
    }
    let census = crashes.body.apps[0].census.as_mut().unwrap();
    census.baseline = Baseline::Sessions;
    census.versions = [("1.2.3".into(), 10_000), ("1.2.4".into(), 1_000)].into();
    let mut lagging = json!(crashes);
    lagging["apps"][0]["census"]["is_out_of_step"] = true.into();
    call(&["stage", "follow"]).input(&lagging.to_string()).run().expect(0);
    assert_says(call(&["queue"]).run().stdout, "end at different times");
    let follow = || call(&["stage", "follow"]).input(&json!(crashes).to_string()).run().expect(0);
    apple.phases().paused_days = 12;
    follow();
    assert_eq!(apple.phases().state, "PAUSED");
    assert_says(call(&["queue"]).run().stdout, "Apple allows 18 days more of pause");
    call(&["rollout", "resume"]).run().expect(0);
    follow();
    assert_eq!(apple.phases().state, "ACTIVE");
}

#[test]
fn a_rollouts_settings_and_credentials_are_checked() {
    let team = Team::new(track("draft", None), "");
    let shop = &team.night.shop;
    // With no code to build, the other checks are quick.
    fs::remove_dir_all(shop.repo.path().join(".git")).unwrap();
    let check = |call: Call| {
        let checks = call.run().json()["checks"].take();
        checks.as_array().unwrap().iter().find(|it| it["check"] == "rollout").unwrap().clone()
    };
    assert_eq!(check(team.call(&["doctor", "--json"]))["status"], "ok");
    let refused =
        check(team.call(&["doctor", "--json"]).env("GOOGLE_OAUTH_ACCESS_TOKEN", "a-stale-token"));
    assert_says(&refused["detail"], "invite the account");
    assert_eq!(team.play.console().commits, 0);

    for (setting, words) in [
        ("stages = [50, 10, 100]", "rising percentages"),
        ("auto_stop = true", "auto_stop"),
        ("key_file = '-----BEGIN PRIVATE KEY-----'", "not the key's text"),
    ] {
        team.configure(setting);
        assert_says(team.call(&["rollout"]).run().expect(2).stderr, words);
    }
    shop.configure("", "");
    assert_says(
        team.call(&["rollout", "halt"]).run().expect(2).stderr,
        "has no [apps.NAME.rollout]",
    );
}
