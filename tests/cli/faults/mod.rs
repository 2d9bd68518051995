//! Each outside service failing in each way: a night with the trouble, and then one without.

mod table;
mod world;

use std::{
    collections::BTreeSet,
    env, fs,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
};

use crashlane_schema::EventKind;
use crashlane_store::Store;
use crashlane_testkit::model::Seen;
use serde_json::{Value, json};

use self::{
    table::{Cell, Moment, Service, Trouble, cells},
    world::World,
};
use crate::support::{
    Ran,
    model::{is_cautious, is_patching, is_reviewing},
};

#[test]
fn a_failing_service_is_told_costs_no_crash_anything_and_the_next_night_finishes() {
    const QUICK: [&str; 10] = [
        "Messages/Review/overloaded",
        "Chat/Refresh/quota",
        "Agent/First/5xx",
        "Sentry/Midway/credential",
        "Github/Create/no-right",
        "GithubApp/First/credential",
        "Gitlab/First/5xx",
        "Git/Push/credential",
        "Git/Refresh/no-right",
        "Bot/First/credential",
    ];
    assert_eq!(try_cells(2, |name| QUICK.contains(&name)), QUICK.len());
}

/// `CELLS` may list parts of names, such as `Git/ /silence`.
#[test]
#[ignore = "it sits out real waits; docs/benchmarks.md says how to run it"]
fn every_cell() {
    let parts = env::var("CELLS").unwrap_or_else(|_| "/".to_owned());
    assert!(try_cells(16, |name| parts.split(' ').any(|part| name.contains(part))) > 0);
}

/// Gives how many were tried.
fn try_cells(at_once: usize, is_wanted: impl Fn(&str) -> bool) -> usize {
    let mut cells = Vec::from_iter(cells().into_iter().filter(|cell| is_wanted(&cell.name())));
    // The longest waits start first.
    cells.sort_by_key(|cell| cell.way.name != "silence");
    let (waiting, failed) = (Mutex::new(cells.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some(cell) = next() {
                    let flaws = catch_unwind(AssertUnwindSafe(|| flaws_of(cell)));
                    let flaws = flaws.unwrap_or_else(|_| vec!["panicked".to_owned()]);
                    println!("{} {}", if flaws.is_empty() { "ok" } else { "FAILED" }, cell.name());
                    flaws.iter().for_each(|flaw| println!("  {}: {flaw}", cell.name()));
                    failed.lock().unwrap().extend(flaws.first().map(|_| cell.name()));
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [""; 0], "of {} cells", cells.len());
    cells.len()
}

fn flaws_of(cell: &Cell) -> Vec<String> {
    let world = World::new(cell);
    if matches!(cell.moment, Moment::Refresh | Moment::Repair) {
        world.night(None).expect(0);
        world.move_on();
    }
    let mut trial = Trial {
        asked_before: world.model.requests().len(),
        told_before: world.slack.messages().len(),
        flaws: Vec::new(),
        world: &world,
        cell,
    };
    let ill = world.night(Some(&cell.way.trouble));
    trial.check_telling(&ill);
    trial.check_crashes(&ill);
    let well = world.night(None);
    trial.check_recovery(&well);
    trial.check_repeats();
    trial.check_secrets([&ill, &well]);
    trial.flaws
}

struct Trial<'a> {
    cell: &'a Cell,
    world: &'a World<'a>,
    asked_before: usize,
    told_before: usize,
    flaws: Vec<String>,
}

impl Trial<'_> {
    fn require(&mut self, holds: bool, flaw: impl ToString) {
        self.flaws.extend((!holds).then(|| flaw.to_string()));
    }

    fn state(&self, file: &str) -> std::path::PathBuf {
        self.world.shop.folder().join(".crashlane").join(file)
    }

    fn store(&self) -> Store {
        Store::open(&self.state("crashlane.db")).unwrap()
    }

    fn messages(&self) -> Vec<Value> {
        self.world.slack.messages().split_off(self.told_before)
    }

    fn check_telling(&mut self, ill: &Ran) {
        let Cell { service, way, .. } = self.cell;
        let (queue, struck) = (ill.json(), self.world.struck());
        let result = fs::read(self.state("last-run.json")).unwrap();
        let result: Value = serde_json::from_slice(&result).unwrap();
        let failures = queue["failures"].as_array().unwrap();
        let said = Value::from_iter(failures.iter().map(|it| it["message"].clone()));
        let status = i32::from(!matches!(way.trouble, Trouble::Passing(_)));
        self.require(ill.status == status, format!("status: {}, with {said}", ill.status));
        let is_counted =
            result["exit_status"] == ill.status && result["failures"] == failures.len();
        self.require(is_counted, format!("result: {result}"));
        if matches!(way.trouble, Trouble::Lasting(_) | Trouble::Passing(_)) {
            self.require(struck > 0 || *service == Service::Agent, "harness: nothing was struck");
        }
        if status == 0 {
            return;
        }
        let has_remedy = |text: String| way.remedy.split('|').any(|words| text.contains(words));
        self.require(has_remedy(said.to_string()), format!("remedy: none in {said}"));
        if !service.is_slack() && has_remedy(said.to_string()) {
            let told = json!(self.messages()).to_string();
            self.require(has_remedy(told), format!("slack: no remedy of {said}"));
        }
        if way.is_final {
            // git asks once without its credential, and once with it.
            let most = if *service == Service::Git { 2 } else { 1 };
            let is_stopped = struck <= most && failures.len() <= 1;
            self.require(is_stopped, format!("stop: {struck} requests, and {said}"));
        }
    }

    fn check_crashes(&mut self, ill: &Ran) {
        let (store, service) = (self.store(), self.cell.service);
        for item in ill.json()["items"].as_array().unwrap() {
            let key = json!({ "app": item["app"], "crash": item["crash_id"] });
            let attempt = store.effort(&serde_json::from_value(key).unwrap()).unwrap().unfinished;
            let is_blamed = attempt.is_some_and(|it| it.failures > 0);
            self.require(!is_blamed, format!("blamed: for {}", item["reason"]));
        }
        if !service.is_model() && service != Service::Agent {
            let proposals = store.proposals(Some(&"till".parse().unwrap())).unwrap();
            self.require(proposals.len() == 1, "other app: unfinished");
        }
    }

    fn check_recovery(&mut self, well: &Ran) {
        let (queue, moment) = (well.json(), self.cell.moment);
        self.require(well.status == 0, format!("next night: {}", queue["failures"]));
        let crashes = if moment == Moment::Repair { 1 } else { 2 };
        let (pulls, records) = (self.world.forge.pulls(), self.store().proposals(None).unwrap());
        let counts = (pulls.len(), records.len());
        let items = queue["items"].as_array().unwrap().iter();
        let reasons = Value::from_iter(items.map(|it| it["reason"].clone()));
        self.require(counts == (crashes, crashes + 1), format!("proposals: {counts:?}, {reasons}"));
        for record in records {
            let outcome = &record.outcome.body;
            let review = &json!(outcome.decision)["review"];
            let is_reviewed = review.is_object() && review["failure"].is_null();
            self.require(is_reviewed, format!("demoted: {}", review["failure"]));
            let events = Vec::from_iter(record.follow_up.iter().flat_map(|it| &it.events));
            let kinds = Vec::from_iter(events.iter().map(|it| it.kind));
            let due: &[_] = match moment {
                _ if outcome.triage.app.as_str() == "till" => &[],
                Moment::Refresh => &[EventKind::Refreshed],
                Moment::Repair => &[EventKind::CiFailed, EventKind::Repair],
                _ => &[],
            };
            let details = Vec::from_iter(events.iter().map(|it| &it.detail));
            self.require(kinds == due, format!("follow-up: {details:?}"));
        }
        let told = json!(self.world.slack.messages()).to_string();
        self.require(pulls.iter().all(|it| told.contains(&it.url)), "slack: a fix is untold");
        let mut asked = self.world.model.requests().into_iter().map(|mut it| it.texts.remove(2));
        let is_blind = asked.any(|it| it.contains("CI failed") && !it.contains("constant first"));
        self.require(!is_blind, "repair: spent without its log");
    }

    fn check_repeats(&mut self) {
        let is_marked = |message: &Value| message.to_string().contains("may be a repeat");
        let unmarked = self.messages().into_iter().filter(|it| !is_marked(it));
        let texts =
            Vec::from_iter(unmarked.map(|it| json!([it["text"], it["blocks"]]).to_string()));
        self.require(BTreeSet::from_iter(&texts).len() == texts.len(), "slack: a repeat");

        let step = |seen: &Seen| {
            let crash =
                ["ArrayIndexOut", "NumberFormatException"].map(|it| seen.texts[1].contains(it));
            (crash, is_cautious(seen), is_patching(seen), is_reviewing(seen), seen.replies_so_far)
        };
        let steps =
            Vec::from_iter(self.world.model.requests()[self.asked_before..].iter().map(step));
        // A reply that never arrived has to be asked for again.
        let is_lost = self.cell.service.is_model() && self.cell.way.name == "lost";
        let lost = if is_lost { self.world.struck() } else { 0 };
        let repeats = steps.len() - BTreeSet::from_iter(&steps).len();
        self.require(
            repeats <= lost,
            format!("paid twice: {} replies", repeats - lost.min(repeats)),
        );
    }

    fn check_secrets(&mut self, [ill, well]: [&Ran; 2]) {
        let stored = ["crashlane.db", "last-run.json"].map(|it| fs::read(self.state(it)).unwrap());
        let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
        let sent = format!("{} {:?}", json!(self.messages()), self.world.forge.pulls());
        let all = [&*ill.stdout, &ill.stderr, &well.stdout, &well.stderr, &stored, &sent].concat();
        for secret in self.world.secrets() {
            self.require(!all.contains(secret), format!("secret: {secret}"));
        }
    }
}
