//! `stats` and `show`.

use crashlane_queue::{Stats, Story, Style, stats_text, story_text};
use crashlane_schema::StepKind;
use crashlane_schema::*;
use crashlane_store::Store;
use crashlane_testkit::samples;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const VERSION: &str = "1-8c41d07b";

fn on_day<B: Body>(day: i64, body: B) -> Payload<B> {
    let time = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day);
    Payload::new(RunId::starting_at(time), time, json!({}), body)
}

/// It cost six cents and took 48 seconds.
fn proposed(id: &str) -> Proposed {
    let mut outcome = samples::proposed();
    outcome.triage.crash.id = id.parse().unwrap();
    let proposal = outcome.proposal.as_mut().unwrap();
    (proposal.branch, proposal.url) = (outcome.triage.branch(), None);
    outcome
}

fn end(store: &Store, outcome: &Proposed, fate: Fate, kind: EventKind) {
    let mut story = on_day(5, FollowUp::new(outcome.triage.key(), outcome.triage.branch()));
    let event =
        Event { run: story.run.clone(), time: story.time, kind, detail: "So it ended.".into() };
    (story.body.fate, story.body.events) = (fate, vec![event]);
    store.follow(&story).unwrap();
}

#[test]
fn stats_count_each_proposal_and_each_cent_once() {
    let store = Store::in_memory().unwrap();
    let empty = Stats::load(&store).unwrap().total;
    assert_eq!(
        (empty.reproduction.rate, empty.acceptance.rate, empty.usd_per_merged_fix),
        (None, None, None)
    );

    let merged = proposed("aa1");
    let Proposed { triage, repro, .. } = merged.clone();
    store.save(&on_day(1, Reproduced { triage, repro })).unwrap();
    for refreshed_on in [1, 3] {
        store.finish(&on_day(refreshed_on, merged.clone())).unwrap();
    }
    end(&store, &merged, Fate::MergedWithEdits, EventKind::Merged);
    store.journal(merged.triage.key(), "one".into()).spend(VERSION, 0.06).unwrap();

    let mut shared = merged.clone();
    shared.triage.app = "outlet".parse().unwrap();
    shared.proposal.as_mut().unwrap().status = ProposalStatus::Shared;
    store.finish(&on_day(1, shared.clone())).unwrap();
    end(&store, &shared, Fate::MergedWithEdits, EventKind::Merged);

    let mut recorded = proposed("bb1");
    for used in [&mut recorded.repro.model, &mut recorded.patch.model] {
        used.as_mut().unwrap().recorded = true;
    }
    store.finish(&on_day(1, recorded.clone())).unwrap();
    end(&store, &recorded, Fate::Rejected, EventKind::Rejected);
    store.finish(&on_day(1, proposed("cc1"))).unwrap();

    let Proposed { triage, mut repro, .. } = proposed("dd1");
    repro.status = ReproStatus::NotReproduced;
    store.save(&on_day(1, Reproduced { triage, repro })).unwrap();
    let ended_in_an_error = proposed("ee1").triage.key();
    store.journal(ended_in_an_error, "one".into()).spend("2-new", 1.0).unwrap();

    let stats = Stats::load(&store).unwrap();
    let total = &stats.total;
    assert_eq!((total.reproduction.count, total.reproduction.of, total.recorded), (3, 4, 1));
    assert_eq!((total.acceptance.count, total.acceptance.of, total.proposals), (1, 2, 3));
    assert_eq!(total.time_to_pull_request.median_seconds, Some(48.0));
    assert!((total.usd_per_merged_fix.unwrap() - 1.15).abs() < 1e-9);
    assert_eq!(stats.by_prompt_version["2-new"].usd_per_merged_fix, None);
    insta::assert_snapshot!(stats_text(&stats, Style::default()));
}

#[tokio::test]
async fn a_story_is_in_order_says_each_prompt_once_and_cannot_drive_a_terminal() {
    let store = Store::in_memory().unwrap();
    let mut outcome = proposed("aa1");
    outcome.triage.crash.issues = vec!["4711".into()];
    outcome.repro.reason += "\x1b]0;title\x07";
    let key = outcome.triage.key();
    let batch =
        TriageBatch { crashes: vec![outcome.triage.clone()], selected: vec![], failures: vec![] };
    let batch = on_day(1, batch);
    store.see(&batch).unwrap();
    let (app, crash) = (Some(key.app.clone()), Some(key.crash.clone()));
    store
        .fail(&batch.run, &Failure { stage: Stage::Repro, app, crash, message: "no answer".into() })
        .unwrap();
    store.finish(&on_day(2, outcome.clone())).unwrap();
    end(&store, &outcome, Fate::Merged, EventKind::Merged);
    store.finish(&on_day(2, proposed("aa2"))).unwrap();

    let journal = store.journal(key.clone(), "one".into());
    let mut turns = vec![json!({ "evidence": "The stack." }), json!({ "user": "Write a test." })];
    for text in ["\x1b[2JFirst\r\n#9 forged", "Second"] {
        let request =
            json!({ "agent": "repro", "system": "Be exact.", "tools": [], "turns": turns });
        let calls = json!([{ "name": "search", "arguments": "{}" }]);
        let reply = json!({ "reply": { "text": text, "calls": calls, "stop": "complete" } });
        journal.step::<Value>(StepKind::Model, &request, async { Ok(reply) }).await.unwrap();
        turns.extend([
            json!({ "assistant": text }),
            json!({ "tool_results": [{ "text": "No match." }] }),
        ]);
    }

    let find = |name| Story::load(&store, None, name).map_err(|error| error.to_string());
    for name in ["AA1", "crash-fix/aa1", "4711"] {
        assert_eq!(find(name).unwrap().key, key);
    }
    assert!(find("aa").unwrap_err().contains("aa2 --app shop"));
    assert!(find("").unwrap_err().contains("no stored crash"));
    let story = find("aa1").unwrap();
    let kinds = Vec::from_iter(story.steps.iter().map(|step| step.kind));
    assert_eq!(kinds, ["seen", "failure", "repro", "patch", "proof", "lane", "proposal", "merged"]);
    let text = story_text(&story, Style::default());
    assert_eq!((text.matches("Be exact.").count(), text.contains(['\x1b', '\r'])), (1, false));
    insta::assert_snapshot!(text);
}
