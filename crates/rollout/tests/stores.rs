//! The two clients, against fakes that keep state.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

use anyhow::Result;
use async_trait::async_trait;
use crashlane_rollout::{Apple, Play, Storefront, Tokens, Unconfirmed};
use crashlane_schema::{Position, RolloutState};
use crashlane_testkit::{
    app_store::{APP_ID, FakeAppStore, ISSUER_ID, KEY_ID},
    play::{FakePlay, Mishap, PACKAGE, TOKEN, release},
};
use secrecy::SecretString;
use serde_json::{Value, json};

struct Given;

#[async_trait(?Send)]
impl Tokens for Given {
    async fn token(&self) -> Result<SecretString> {
        Ok(TOKEN.into())
    }
}

fn track(status: &str, fraction: Option<f64>) -> Value {
    let mut new = release(124, "1.2.4", status, fraction);
    new["versionCodes"] = json!(["90", "124"]);
    new["fieldOfTheFuture"] = true.into();
    json!([release(123, "1.2.3", "completed", None), new, release(125, "1.3.0", "draft", None)])
}

fn play(releases: Value) -> (FakePlay, Play) {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let fake = FakePlay::start(releases);
    let settings =
        json!({ "package": PACKAGE, "api_url": fake.url(), "reporting_url": fake.url() });
    let play = Play::new(&serde_json::from_value(settings).unwrap(), |_| Ok(Box::new(Given)));
    (fake, play.unwrap())
}

fn halted(percent: f64) -> Position {
    Position { state: RolloutState::Halted, percent }
}

async fn shift(store: &dyn Storefront, version: &str, to: Position) -> Result<()> {
    let listed = store.releases(true).await?;
    let own = listed.iter().find(|it| it.release.name.contains(version)).unwrap();
    store.shift(&own.release, own.position, to).await
}

#[track_caller]
fn assert_refused(result: Result<()>, words: &str) {
    let error = format!("{:#}", result.unwrap_err());
    assert!(error.contains(words), "{error}");
}

#[tokio::test]
async fn a_play_rollout_changes_only_its_own_status_and_fraction() {
    let (fake, play) = play(track("draft", None));
    for (to, status, fraction) in [
        (Position::served_to(7.0), "inProgress", 0.07),
        (halted(7.0), "halted", 0.07),
        (Position::served_to(50.0), "inProgress", 0.5),
    ] {
        shift(&play, "1.2.4", to).await.unwrap();
        assert_eq!(fake.production(), track(status, Some(fraction)));
        assert_eq!(play.releases(false).await.unwrap()[1].position, to);
    }
    assert_refused(shift(&play, "1.3.0", Position::served_to(10.0)).await, "would replace");
    shift(&play, "1.2.4", Position::served_to(100.0)).await.unwrap();
    assert_eq!(fake.production(), json!(track("completed", None).as_array().unwrap()[1..]));
    assert!(fake.console().edit.is_none());
}

#[tokio::test]
async fn with_no_rollout_no_edit_is_opened() {
    let (fake, play) = play(json!([release(123, "1.2.3", "completed", None)]));
    assert_eq!(play.releases(false).await.unwrap(), []);
    assert_eq!(fake.console().edits_opened, 0);
    fake.set_production(json!([]));
    assert_eq!(play.releases(true).await.unwrap(), []);
}

#[tokio::test]
async fn a_retained_bundle_with_the_highest_code_hides_no_rollout() {
    let with_watch = |status, fraction| {
        let mut releases =
            [release(123, "1.2.3", "completed", None), release(124, "1.2.4", status, fraction)];
        for release in &mut releases {
            release["versionCodes"].as_array_mut().unwrap().push("9000".into());
        }
        json!(releases)
    };
    let (fake, play) = play(with_watch("inProgress", Some(0.1)));
    let own = play.releases(true).await.unwrap().remove(0);
    assert_eq!([own.release.id, own.previous.unwrap().id], ["124", "123"]);
    shift(&play, "1.2.4", halted(10.0)).await.unwrap();
    assert_eq!(fake.production(), with_watch("halted", Some(0.1)));
}

#[tokio::test]
async fn a_rollout_cancels_no_review_and_submits_no_waiting_release() {
    let (fake, play) = play(track("inProgress", Some(0.1)));
    fake.console().is_in_review = true;
    assert_refused(shift(&play, "1.2.4", halted(10.0)).await, "leaves Google's review alone");
    fake.console().is_in_review = false;
    fake.console().tracks.insert("beta".into(), json!([release(130, "2.0", "completed", None)]));
    fake.console().lifecycles.insert(130, "NOT_SENT_FOR_REVIEW");
    assert_refused(shift(&play, "1.2.4", halted(10.0)).await, "on the track beta waits");
    assert_eq!(fake.production(), track("inProgress", Some(0.1)));
    assert!(fake.console().damage.is_empty());
}

#[tokio::test]
async fn a_rollout_survives_a_lost_edit_and_yields_to_the_person_who_caused_it() {
    let (fake, play) = play(track("inProgress", Some(0.1)));
    let renamed = |mut track: Value| {
        track[2]["name"] = "The big one".into();
        track
    };
    fake.console().mishaps.push_back(Mishap::Console(renamed(track("inProgress", Some(0.1)))));
    shift(&play, "1.2.4", Position::served_to(50.0)).await.unwrap();
    assert_eq!(fake.production(), renamed(track("inProgress", Some(0.5))));

    fake.console().mishaps.push_back(Mishap::Console(track("halted", Some(0.5))));
    assert_refused(shift(&play, "1.2.4", Position::served_to(100.0)).await, "now halted at 50%");
    assert_eq!(fake.production(), track("halted", Some(0.5)));
}

#[tokio::test]
async fn a_rollouts_ambiguous_commit_is_looked_up_and_made_once() {
    for mishap in [Mishap::AnswerLost, Mishap::RequestLost, Mishap::LastWords] {
        let (fake, play) = play(track("inProgress", Some(0.1)));
        fake.console().mishaps.push_back(mishap.clone());
        let doubt =
            shift(&play, "1.2.4", halted(10.0)).await.err().map(|it| it.is::<Unconfirmed>());
        assert_eq!(doubt, matches!(mishap, Mishap::LastWords).then_some(true));
        assert_eq!(fake.production(), track("halted", Some(0.1)));
        assert_eq!(fake.console().commits, 1);
    }
}

#[tokio::test]
async fn a_rollouts_rates_leave_out_a_bundle_that_both_releases_have() {
    let mut releases = track("inProgress", Some(0.1));
    releases[0]["versionCodes"] = json!(["90", "122", "123"]);
    let (fake, play) = play(releases);
    for (code, users, rate) in
        [(90, 5000, 0.5), (122, 1000, 0.03), (123, 9000, 0.01), (124, 1234, 0.02)]
    {
        fake.set_rate(code, 9, users, rate);
    }
    let own = play.releases(true).await.unwrap().remove(1);
    let days = play.days(&own.release, &own.previous.unwrap()).await.unwrap().unwrap();
    assert_eq!(days.len(), 9);
    let sides = [days[8].release, days[8].previous].map(|it| (it.crashed.round(), it.of));
    assert_eq!(sides, [(24.0, 1200.0), (120.0, 10_000.0)]);
}

fn apple(fake: &FakeAppStore, key: &str) -> Result<Apple> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let settings = json!({ "app_id": APP_ID, "key_id": KEY_ID, "issuer_id": ISSUER_ID, "api_url": fake.url() });
    Apple::new(&serde_json::from_value(settings)?, Some(key.to_owned()))
}

#[tokio::test]
async fn an_apple_rollout_is_paused_and_resumed_within_its_thirty_days() {
    let fake = FakeAppStore::start();
    let apple = apple(&fake, &fake.key).unwrap();
    let own = apple.releases(true).await.unwrap().remove(0);
    assert_eq!(
        (own.previous.unwrap().name, own.position),
        ("1.2.3".into(), Position::served_to(5.0))
    );
    fake.phases().loses_answer = true;
    shift(&apple, "1.2.4", halted(5.0)).await.unwrap();
    assert_eq!(fake.phases().state, "PAUSED");
    shift(&apple, "1.2.4", Position::served_to(5.0)).await.unwrap();
    assert_eq!(fake.phases().state, "ACTIVE");
    fake.phases().paused_days = 30;
    assert_refused(shift(&apple, "1.2.4", halted(5.0)).await, "30 days of pause are used up");
    fake.phases().state = "COMPLETE".into();
    assert_refused(shift(&apple, "1.2.4", halted(100.0)).await, "no way back");
}

#[tokio::test]
async fn a_rollouts_apple_key_is_read_however_it_was_pasted() {
    let fake = FakeAppStore::start();
    for line_end in ["\r\n", " ", "\\n"] {
        let key = format!("\u{feff}\"{}\"", fake.key.replace('\n', line_end));
        assert_eq!(apple(&fake, &key).unwrap().examine().await.unwrap(), "Version 1.2.4 is at 5%.");
    }
    assert_refused(apple(&fake, &fake.key[..90]).map(drop), "is no App Store Connect key");
    let stranger = apple(&fake, &FakeAppStore::start().key).unwrap();
    assert_refused(stranger.examine().await.map(drop), "check the rollout's `app_id`");
}
