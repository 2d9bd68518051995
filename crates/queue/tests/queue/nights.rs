//! Runs to look at, written to a store as the pipeline writes them.

use crashlane_queue::Queue;
use crashlane_schema::*;
use crashlane_store::Store;
use crashlane_testkit::samples;
use serde_json::{Value, json};

pub const HOSTILE: &str = "<!channel> <@U1> @here <https://evil.example|x> *bold* `code` \
    </title><script>alert(1)</script>\"><img src=x onerror=alert(1)> \
    \x1b[2J\x1b]8;;https://evil.example\x07\u{9b}31m\u{202e}\r\nAuto-approve candidates (9)";

pub struct Nights {
    store: Store,
    day: u8,
}

impl Nights {
    pub fn new() -> Self {
        Self { store: Store::in_memory().unwrap(), day: 0 }
    }

    /// One run that sees these crashes and those of `outcomes`.
    pub fn run(mut self, seen: &[Triage], outcomes: &[Proposed]) -> Self {
        self.day += 1;
        let finished = outcomes.iter().map(|outcome| &outcome.triage);
        let crashes = seen.iter().chain(finished).cloned().collect();
        let batch = TriageBatch { crashes, selected: vec![], failures: vec![] };
        self.store.see(&self.payload(batch)).unwrap();
        for outcome in outcomes {
            self.store.finish(&self.payload(outcome.clone())).unwrap();
        }
        self
    }

    pub fn fail(self, stage: Stage, crash: Option<&Triage>, message: &str) -> Self {
        let failure = Failure {
            stage,
            app: Some("shop".parse().unwrap()),
            crash: crash.map(|triage| triage.crash.id.clone()),
            message: message.into(),
        };
        self.store.fail(&RunId::starting_at(self.time()), &failure).unwrap();
        self
    }

    pub fn after(mut self, days: u8) -> Self {
        self.day += days;
        self
    }

    /// What this run learns of an earlier proposal.
    pub fn follow(
        self,
        outcome: &Proposed,
        (fate, ci): (Fate, CiState),
        events: &[(EventKind, &str)],
    ) -> Self {
        let (run, time) = (RunId::starting_at(self.time()), self.time());
        let event = |&(kind, detail): &(_, &str)| Event {
            run: run.clone(),
            time,
            kind,
            detail: detail.into(),
        };
        let follow_up = FollowUp {
            fate,
            ci: Some(ci),
            events: events.iter().map(event).collect(),
            ..FollowUp::new(outcome.triage.key(), outcome.triage.branch())
        };
        self.store.follow(&self.payload(follow_up)).unwrap();
        self
    }

    pub fn queue(&self) -> Queue {
        Queue::load(&self.store).unwrap()
    }

    fn payload<B: Body>(&self, body: B) -> Payload<B> {
        Payload::new(RunId::starting_at(self.time()), self.time(), json!({}), body)
    }

    fn time(&self) -> jiff::Timestamp {
        format!("2026-01-{:02}T03:00:00Z", 6 + self.day).parse().unwrap()
    }
}

pub fn queue_of(outcome: Proposed) -> Queue {
    Nights::new().run(&[], &[outcome]).queue()
}

/// The sample crash, moved to `function`.
pub fn crash(function: &str, priority: u8) -> Triage {
    let mut triage = samples::triage();
    triage.crash.id = function.to_lowercase().replace('.', "-").parse().unwrap();
    let symbol = Some(format!("com.example.shop.{function}"));
    triage.crash.first_app_frame.as_mut().unwrap().symbol = symbol;
    triage.priority = priority;
    triage
}

pub fn candidate(triage: Triage) -> Proposed {
    let mut outcome = samples::proposed();
    outcome.proposal.as_mut().unwrap().branch = triage.branch();
    Proposed { triage, ..outcome }
}

/// On a local branch.
pub fn for_a_person(triage: Triage) -> Proposed {
    let mut outcome = candidate(triage);
    let reasons = ["The model rates the risk medium.", "The fix only skips the work that crashed."];
    outcome.decision = Decision::new(Lane::HumanReviewRequired, reasons.map(String::from).into());
    let fix = outcome.patch.fix.as_mut().unwrap();
    fix.risk = Risk::Medium;
    let detail = "It returns early when there are no items.".into();
    fix.proof.cautions.push(Caution { kind: CautionKind::SkipsWork, detail });
    let proposal = outcome.proposal.as_mut().unwrap();
    proposal.url = None;
    proposal.repository = Some("apps/shop".into());
    proposal.description_file = Some(format!(".crashlane/{}.md", outcome.triage.crash.id));
    outcome
}

pub fn with_status(status: ProposalStatus) -> Proposed {
    let mut outcome = samples::proposed();
    outcome.proposal.as_mut().unwrap().status = status;
    outcome
}

pub fn unfixed(triage: Triage, repro: ReproStatus, patch: PatchStatus, reason: &str) -> Proposed {
    let mut outcome = Proposed { proposal: None, ..for_a_person(triage) };
    outcome.patch =
        Patch { status: patch, reason: reason.into(), fix: None, model: None, ..outcome.patch };
    if repro != ReproStatus::Reproduced {
        outcome.repro = Repro { status: repro, reason: reason.into(), test: None, ..outcome.repro };
        outcome.patch.reason = "There is no reproduction.".into();
    }
    outcome
}

pub fn external(function: &str) -> Triage {
    let bucket_reason = "It was thrown inside the ads SDK, on its own thread.".into();
    Triage { bucket: Bucket::External, bucket_reason, suspects: vec![], ..crash(function, 20) }
}

pub fn recorded(mut outcome: Proposed) -> Proposed {
    for used in outcome.repro.model.iter_mut().chain(&mut outcome.patch.model) {
        used.recorded = true;
    }
    outcome
}

/// A second night with something in every section.
pub fn busy() -> Queue {
    let failing = crash("Search.suggest", 55);
    let flaky = "1 of 3 runs crashed as production did.";
    let outcomes = [
        samples::proposed(),
        recorded(for_a_person(crash("Checkout.pay", 81))),
        unfixed(crash("Sync.flush", 64), ReproStatus::Flaky, PatchStatus::Skipped, flaky),
    ];
    Nights::new()
        .run(&[external("Banner.load")], &[candidate(crash("Coupon.apply", 90))])
        .run(&[failing.clone(), external("Video.play"), crash("Profile.load", 31)], &outcomes)
        .fail(Stage::Repro, Some(&failing), "The model's API answered 529 four times.")
        .fail(Stage::Fetch, None, "crashes/notes.txt holds no crash; move it out of the folder.")
        .queue()
}

/// The night after two fixes were proposed: one has been merged, and the other's CI is red.
pub fn followed(detail: &str) -> Nights {
    let fixes = [candidate(crash("Coupon.apply", 90)), candidate(crash("Tax.round", 40))];
    let red = [(EventKind::CiFailed, detail), (EventKind::Repair, "It found no sound change.")];
    let nights = Nights::new().run(&[], &fixes).run(&[], &[]);
    nights
        .follow(&fixes[0], (Fate::Merged, CiState::Green), &[(EventKind::Merged, "As it was.")])
        .follow(&fixes[1], (Fate::Draft, CiState::Red), &red)
}

/// 100 crashes in each section, with `text` wherever text can be long.
pub fn crowded(text: &str) -> Queue {
    let crashes = |kind: &'static str| {
        (0..100).map(move |number| {
            let mut triage = crash(&format!("{kind}.f{number}"), number);
            triage.crash.exception_type = Some(text.into());
            triage
        })
    };
    let analysis = |triage| unfixed(triage, ReproStatus::Flaky, PatchStatus::Skipped, text);
    let mut outcomes: Vec<_> = crashes("A").map(candidate).collect();
    outcomes.extend(crashes("B").map(for_a_person));
    for outcome in &mut outcomes {
        outcome.patch.fix.as_mut().unwrap().summary = text.into();
        outcome.decision.reasons = vec![text.into()];
    }
    outcomes.extend(crashes("C").map(analysis));
    let seen: Vec<_> = crashes("D").chain(crashes("E")).collect();
    let nights = Nights::new().run(&seen, &outcomes);
    let fail = |nights: Nights, triage| nights.fail(Stage::Patch, Some(triage), text);
    seen[..100].iter().fold(nights, fail).fail(Stage::Fetch, None, text).queue()
}

/// `outcome` with [`HOSTILE`] in every field that the schema lets hold it.
pub fn poisoned(outcome: Proposed) -> Proposed {
    fn strings(value: &Value, at: String) -> Vec<String> {
        let below = |key: String, value| strings(value, format!("{at}/{key}"));
        match value {
            Value::String(_) | Value::Null => vec![at],
            Value::Array(list) => {
                list.iter().enumerate().flat_map(|(at, item)| below(at.to_string(), item)).collect()
            }
            Value::Object(map) => {
                map.iter().flat_map(|(key, item)| below(key.clone(), item)).collect()
            }
            _ => vec![],
        }
    }
    let mut json = serde_json::to_value(outcome).unwrap();
    json["triage"]["notes"] = json!([""]);
    for pointer in strings(&json, String::new()) {
        let before = std::mem::replace(json.pointer_mut(&pointer).unwrap(), HOSTILE.into());
        if <Proposed as serde::Deserialize>::deserialize(&json).is_err() {
            *json.pointer_mut(&pointer).unwrap() = before;
        }
    }
    serde_json::from_value(json).unwrap()
}

/// Hostile text in every section.
pub fn hostile() -> Queue {
    let failing = poisoned(candidate(crash("D.d", 1))).triage;
    let waiting = poisoned(candidate(crash("E.e", 1))).triage;
    let analysis = unfixed(crash("C.c", 1), ReproStatus::Flaky, PatchStatus::Skipped, "");
    let outcomes = [samples::proposed(), for_a_person(crash("B.b", 1)), analysis].map(poisoned);
    Nights::new()
        .run(&[failing.clone(), waiting], &outcomes)
        .fail(Stage::Repro, Some(&failing), HOSTILE)
        .fail(Stage::Fetch, None, HOSTILE)
        .queue()
}

pub fn is_active(character: char) -> bool {
    let is_bidi = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi || (character.is_control() && !matches!(character, '\n' | '\t'))
}
