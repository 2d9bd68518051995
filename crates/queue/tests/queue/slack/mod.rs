mod delivery;
mod digest;
mod fake;

use std::{cell::Cell, collections::HashMap, time::Duration};

use crashlane_queue::{Slack, SlackSettings, Topic};
use crashlane_schema::*;
use crashlane_store::Store;
use crashlane_testkit::slack::{BOT_TOKEN, CHANNEL, FakeSlack, WEBHOOK_SECRET, transcript};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// A team's store and Slack, night after night.
struct Team {
    store: Store,
    fake: FakeSlack,
    slack: Slack,
    day: Cell<i64>,
    read: Cell<usize>,
}

impl Team {
    fn by_webhook(settings: Value) -> Self {
        Self::new(settings, |fake| {
            let own = ("CHECKOUT_HOOK", fake.webhook("#checkout"));
            [("SLACK_WEBHOOK_URL", format!(" \"{}\"\r\n", fake.url())), own].into()
        })
    }

    fn by_bot(mut settings: Value) -> Self {
        settings["channel"] = CHANNEL.into();
        Self::new(settings, |_| [("SLACK_BOT_TOKEN", BOT_TOKEN.to_owned())].into())
    }

    fn new(mut settings: Value, env: impl Fn(&FakeSlack) -> HashMap<&'static str, String>) -> Self {
        let fake = FakeSlack::start();
        fake.add_channel("#checkout", true);
        settings["api_url"] = fake.api_url().into();
        let (settings, env): (SlackSettings, _) =
            (serde_json::from_value(settings).unwrap(), env(&fake));
        let mut slack = Slack::new(&settings, &|name| env.get(name).cloned()).unwrap();
        slack.pace = Duration::ZERO;
        Self { store: Store::in_memory().unwrap(), fake, slack, day: 0.into(), read: 0.into() }
    }

    /// A run with Slack set up, as far as just before it sends.
    fn night(&self, seen: &[Triage], outcomes: &[Proposed]) -> &Self {
        self.night_without_slack(seen, outcomes);
        self.store.announce(&self.run()).unwrap();
        self
    }

    fn night_without_slack(&self, seen: &[Triage], outcomes: &[Proposed]) -> &Self {
        self.day.set(self.day.get() + 1);
        let crashes = seen.iter().chain(outcomes.iter().map(|it| &it.triage)).cloned().collect();
        let batch = TriageBatch { crashes, selected: vec![], failures: vec![] };
        self.store.see(&self.payload(batch)).unwrap();
        for outcome in outcomes {
            self.store.finish(&self.payload(outcome.clone())).unwrap();
        }
        self
    }

    fn fail(&self, stage: Stage, crash: Option<&Triage>, message: &str) -> &Self {
        let (app, crash) = ("shop".parse().ok(), crash.map(|triage| triage.crash.id.clone()));
        self.store
            .fail(&self.run(), &Failure { stage, app, crash, message: message.into() })
            .unwrap();
        self
    }

    fn happen(&self, to: &Proposed, kind: EventKind, detail: &str) -> &Self {
        let key = to.triage.key();
        let record = self.store.crashes().unwrap().into_iter().find(|it| it.triage.key() == key);
        let branch = to.proposal.as_ref().unwrap().branch.clone();
        let mut story = record.unwrap().follow_up.unwrap_or(FollowUp::new(key, branch));
        story.events.push(Event {
            run: self.run(),
            time: self.time(),
            kind,
            detail: detail.into(),
        });
        match kind {
            EventKind::Ready => story.fate = Fate::Ready,
            EventKind::Merged => story.fate = Fate::Merged,
            EventKind::Rejected => story.fate = Fate::Rejected,
            EventKind::Demoted => story.demotions.push(detail.into()),
            EventKind::Effect => {
                let (release, reason) = ("2.5.0".into(), detail.into());
                story.effect =
                    Some(Effect { kind: EffectKind::Gone, release, reason, moved_to: None });
            }
            _ => {}
        }
        self.store.follow(&self.payload(story)).unwrap();
        self
    }

    /// The problems, a line each.
    async fn try_send(&self, topic: Topic<'_>) -> String {
        let problems = self.slack.send(&self.store, topic, &self.run(), self.time()).await.unwrap();
        let all = format!("{problems:#?} {:?}", self.store.unsent().unwrap());
        assert!(!all.contains(WEBHOOK_SECRET) && !all.contains(BOT_TOKEN), "{all}");
        problems.iter().map(|problem| format!("{problem:#}\n")).collect()
    }

    /// The messages that arrive.
    async fn send(&self) -> Vec<Value> {
        assert_eq!(self.try_send(Topic::Digest).await, "");
        self.unread()
    }

    fn unread(&self) -> Vec<Value> {
        let mut messages = self.fake.messages();
        messages.split_off(self.read.replace(messages.len()))
    }

    fn payload<B: Body>(&self, body: B) -> Payload<B> {
        Payload::new(self.run(), self.time(), json!({}), body)
    }

    fn run(&self) -> RunId {
        RunId::starting_at(self.time())
    }

    fn time(&self) -> Timestamp {
        let start: Timestamp = "2026-01-06T03:00:00Z".parse().unwrap();
        start + SignedDuration::from_hours(24 * self.day.get())
    }
}

fn text(messages: &[Value]) -> String {
    messages.iter().map(transcript).collect::<Vec<_>>().join("=====\n")
}

fn channels(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["channel"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
