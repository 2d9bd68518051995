//! What is told, where, and how often.

use crashlane_testkit::samples;

use super::*;
use crate::nights::{
    HOSTILE, candidate, crash, external, for_a_person, is_active, poisoned, unfixed, with_status,
};

fn analysis(triage: Triage, reason: &str) -> Proposed {
    let mut outcome = unfixed(triage, ReproStatus::Flaky, PatchStatus::Skipped, reason);
    outcome.repro.findings.next_evidence = vec!["The order of the last two syncs.".into()];
    outcome
}

#[tokio::test]
async fn the_digest_tells_new_work_then_earlier_proposals_then_what_still_waits() {
    let team = Team::by_webhook(json!({}));
    let earlier = ["Coupon.apply", "Tax.round", "Menu.open"].map(|name| candidate(crash(name, 90)));
    team.night(&[external("Banner.load")], &earlier).send().await;

    let failing = crash("Search.suggest", 55);
    let held = Some("The repository has 10 open pull requests.".to_owned());
    let outcomes = [
        samples::proposed(),
        for_a_person(crash("Checkout.pay", 81)),
        analysis(crash("Sync.flush", 64), "1 of 3 runs crashed as production did."),
        Proposed { held, proposal: None, ..candidate(crash("Map.zoom", 40)) },
        earlier[0].clone(),
    ];
    team.night(&[failing.clone(), external("Video.play"), crash("Profile.load", 31)], &outcomes)
        .happen(&earlier[0], EventKind::Refreshed, "It was proven again on main.")
        .happen(&earlier[1], EventKind::Merged, "It was merged as it was.")
        .happen(&earlier[2], EventKind::Rejected, "It was closed.")
        .fail(Stage::Repro, Some(&failing), "The model's API answered 529 four times.")
        .fail(Stage::Fetch, None, "crashes/notes.txt holds no crash; move it out of the folder.");
    let digest = text(&team.send().await);

    assert_has(&digest, "1 new candidate, 1 new fix for human review, 2 new analyses");
    assert_has(&digest, "Refreshed: [shop: NullPointerException in Coupon.apply]");
    assert_has(&digest, "Collect next: The order of the last two syncs.");
    assert!(!digest.contains("Banner.load"), "an analysis is told once");
    assert_eq!(digest.matches("Menu.open").count(), 1);
    insta::assert_snapshot!(digest);
    assert!(team.send().await.is_empty(), "sending again repeats nothing");

    team.night(&[], &[]).happen(&earlier[1], EventKind::Effect, "No event in 2.5.0.");
    assert_has(&text(&team.send().await), "Gone: [shop: NullPointerException in Tax.round]");
}

#[tokio::test]
async fn a_quiet_night_and_a_broken_source_look_different() {
    let team = Team::by_webhook(json!({}));
    team.night(&[], &[samples::proposed()]).send().await;
    let quiet = team.night(&[], &[]).send().await;
    let missing = "The folder crashes/ does not exist; set `path` in [apps.shop.source].";
    let broken = team.night(&[], &[]).fail(Stage::Fetch, None, missing).send().await;
    assert_has(quiet[0]["text"].as_str().unwrap(), "quiet night");
    assert_has(broken[0]["text"].as_str().unwrap(), "crashes may be missing");
    assert!(!broken[0].to_string().contains("quiet") && text(&broken).contains(missing));
    insta::assert_snapshot!(text(&[quiet, broken].concat()));
}

#[tokio::test]
async fn each_of_five_hundred_wordy_crashes_is_named_in_one_thread_at_slacks_pace() {
    let mut team = Team::by_bot(json!({}));
    team.slack.pace = Duration::from_millis(5);
    team.fake.hold_to(team.slack.pace);
    let wordy = "\"🛒\" <カート> ".repeat(40);
    let crashes = |kind: char| (0..100).map(move |n| crash(&format!("{kind}.f{n}x"), n));
    let mut outcomes: Vec<_> = crashes('A').map(candidate).collect();
    outcomes.extend(crashes('B').map(for_a_person));
    for outcome in &mut outcomes {
        outcome.patch.fix.as_mut().unwrap().summary.clone_from(&wordy);
        outcome.triage.owner = None;
    }
    outcomes.extend(crashes('C').map(|triage| analysis(triage, &wordy)));
    let mut seen: Vec<_> = crashes('D').collect();
    seen.extend((0..100).map(|n| external(&format!("E.f{n}x"))));
    team.night(&seen, &outcomes);
    for triage in &seen[..100] {
        team.fail(Stage::Patch, Some(triage), &wordy);
    }

    let messages = team.send().await;

    let all = text(&messages);
    for name in "ABCDE".chars().flat_map(|kind| (0..100).map(move |n| format!("in {kind}.f{n}x"))) {
        assert_eq!(all.matches(&name).count(), 1, "{name}");
    }
    assert!(messages[1..].iter().all(|message| message["thread_ts"] == messages[0]["ts"]));
    assert_eq!(team.fake.requests(), messages.len(), "none was too large or too soon");
}

#[tokio::test]
async fn a_killed_runs_crashes_are_told_by_the_next_but_history_is_not() {
    let team = Team::by_webhook(json!({}));
    let old: Vec<_> = (0..12).map(|n| candidate(crash(&format!("Old.f{n}"), 50))).collect();
    team.night_without_slack(&[external("Ancient.ad")], &old).fail(Stage::Fetch, None, "Ancient.");
    let failing = crash("Search.suggest", 55);
    let outcomes = [samples::proposed(), analysis(crash("Sync.flush", 64), "Flaky.")];
    team.night(std::slice::from_ref(&failing), &outcomes)
        .fail(Stage::Repro, Some(&failing), "Overloaded.")
        .happen(&old[0], EventKind::Merged, "");
    team.day.set(30);
    team.night_without_slack(&[], &[analysis(crash("Pause.long", 1), "Slack was off for weeks.")]);
    team.day.set(60);
    team.night_without_slack(&[], &[analysis(crash("Pause.short", 1), "A job had no secret.")]);

    let digest = text(&team.night(&[], &[]).send().await);

    assert_has(&digest, "1 new candidate, 2 new analyses, 1 failure, 1 update on an earlier");
    for words in
        ["Cart.total", "Sync.flush", "Overloaded.", "Pause.short", "review (11)", "and 1 more"]
    {
        assert_has(&digest, words);
    }
    assert!(!digest.contains("Ancient") && !digest.contains("Pause.long"), "{digest}");
}

#[tokio::test]
async fn one_crash_is_told_alone_and_the_rest_keeps_until_morning() {
    let team = Team::by_webhook(json!({}));
    team.night(&[], &[candidate(crash("Coupon.apply", 90))]).send().await;
    team.night(&[], &[analysis(crash("Sync.flush", 64), "Its run was killed.")]);
    let own = samples::proposed();
    team.night(&[], std::slice::from_ref(&own));
    for _ in 0..2 {
        assert_eq!(team.try_send(Topic::Crash(&own.triage.key())).await, "");
    }
    let told = text(&team.unread());
    assert!(told.matches("• ").count() == 1 && told.contains("Cart.total"), "{told}");
    assert_has(&text(&team.night(&[], &[]).send().await), "1 new analysis. 2 earlier fixes");
}

#[tokio::test]
async fn a_pull_request_that_was_there_already_is_not_passed_off_as_a_proven_fix() {
    for (status, words) in
        [(ProposalStatus::Existing, "\nunproven · "), (ProposalStatus::Merged, "Already merged: ")]
    {
        let digest =
            text(&Team::by_webhook(json!({})).night(&[], &[with_status(status)]).send().await);
        assert!(digest.contains(words) && !digest.contains("candidate"), "{digest}");
    }
}

#[tokio::test]
async fn a_fix_goes_to_its_owners_channel_by_bot_or_by_that_channels_webhook() {
    let webhooks = json!({"webhooks": {"Checkout": "CHECKOUT_HOOK"}});
    for team in [Team::by_bot(json!({})), Team::by_webhook(webhooks)] {
        let mut to_a_person = candidate(crash("Tax.round", 1));
        to_a_person.triage.owner.as_mut().unwrap().channel = Some("@someone".into());
        let outcomes = [samples::proposed(), to_a_person, analysis(crash("Sync.flush", 64), "No.")];
        let messages = team.night(&[], &outcomes).send().await;
        assert_eq!(channels(&messages), [CHANNEL, "#checkout"]);
        let own = text(&messages[1..]);
        assert!(own.matches("• ").count() == 1 && own.contains("Cart.total"), "{own}");
    }
}

#[tokio::test]
async fn a_ready_candidate_tags_those_named_for_its_owner_or_else_its_app() {
    let team = Team::by_bot(json!({"mentions": {
        "owners": {"@Example/Checkout": ["S0CHECKOUT", "U0REVIEWER"]},
        "apps": {"shop": ["U0SHOPLEAD"]},
    }}));
    let mut fixes = ["Cart.total", "Tax.round", "Menu.open"].map(|name| candidate(crash(name, 50)));
    fixes[1].triage.owner =
        Some(Owner { names: vec!["U0INTRUDER".into()], channel: None, evidence: vec![] });
    let first = team.night(&[], &fixes).send().await;
    assert!(!Value::from(first).to_string().contains("U0REVIEWER"));

    team.night(&[], &[]);
    for fix in &fixes {
        team.happen(fix, EventKind::Ready, "Its CI is green.");
    }
    let messages = team.happen(&fixes[2], EventKind::Demoted, "Its CI turned red.").send().await;

    assert_eq!(channels(&messages), [CHANNEL, "#checkout", CHANNEL]);
    assert!(!messages[0].to_string().contains("U0"));
    let summary = "A crash fix for shop is ready for review.";
    assert_eq!(messages[1]["text"], format!("{summary} <!subteam^S0CHECKOUT> <@U0REVIEWER>"));
    assert_has(&transcript(&messages[1]), "@S0CHECKOUT @U0REVIEWER");
    assert_eq!(messages[2]["text"], format!("{summary} <@U0SHOPLEAD>"));
    assert!(team.send().await.is_empty());
}

#[tokio::test]
async fn hostile_text_is_only_ever_a_literal_span() {
    fn check(node: &Value) {
        let active = ["mrkdwn", "link", "broadcast", "user", "usergroup"];
        assert!(!active.iter().any(|kind| node["type"] == *kind));
        if let Some(text) = node["text"].as_str() {
            assert!(
                !text.contains(['<', '>']) && !text.contains("://") && !text.contains(is_active)
            );
            assert!(node["type"] == "text" || !text.contains('@'), "{node}");
        }
        node.as_array().into_iter().flatten().for_each(check);
        node.as_object().into_iter().flat_map(|map| map.values()).for_each(check);
    }
    let team = Team::by_bot(json!({}));
    let outcomes = [samples::proposed(), analysis(crash("C.c", 1), "")].map(poisoned);
    // `poisoned` holds every outcome back, too.
    let outcomes = outcomes.map(|outcome| Proposed { held: None, ..outcome });
    team.night(&[], &outcomes).happen(&outcomes[0], EventKind::Ready, HOSTILE).fail(
        Stage::Fetch,
        None,
        HOSTILE,
    );
    team.fake.fail_next(crashlane_testkit::slack::Fault::Refuse("invalid_blocks"));
    let messages = team.send().await;
    assert_has(messages[0]["text"].as_str().unwrap(), "‹!channel›");
    assert_has(&transcript(messages.last().unwrap()), "‹!channel›");
    assert!(channels(&messages).iter().all(|channel| *channel == CHANNEL));
    messages.iter().for_each(check);
}

#[test]
fn a_mistaken_setting_is_explained_without_being_repeated() {
    for (mut settings, words) in [
        (json!({"channel": "https://chat.example/secret"}), "a Slack channel"),
        (json!({"webhooks": {"#a": "https://chat.example/secret"}}), "name of a variable"),
        (json!({"webhooks": "https://chat.example/secret"}), "a table"),
        (json!({"mentions": {"apps": {"shop": ["<!channel> secret"]}}}), "member's id"),
        (json!({"api_url": "http://chat.example/secret"}), "https URL"),
    ] {
        settings.as_object_mut().unwrap().entry("api_url").or_insert("https://chat.example".into());
        let error = serde_json::from_value::<SlackSettings>(settings).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("secret\""), "{error}");
    }
}
