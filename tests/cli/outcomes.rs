//! What shipped fixes did. The proposals are samples, and the releases and reports are real.

use std::fs;

use crashlane_schema::{CommitId, Fate, FollowUp, Payload, Proposed, RunId, TriageBatch};
use crashlane_store::Store;
use crashlane_testkit::samples;
use serde_json::{Value, json};

use crate::support::{
    assert_says, crashlane,
    shop::{Bug, CART, Shop},
};

const FAULT: &str = "int amount = parts[1].length();";
const REMEDY: &str = "int amount = parts.length > 1 ? parts[1].length() : 0;";

/// A shop whose coupon crash has a proposal, which a squash has merged.
pub struct Night {
    pub shop: Shop,
    pub store: Store,
    pub outcome: Payload<Proposed>,
    merged_as: CommitId,
}

impl Night {
    pub fn after_a_merge(prepare: impl FnOnce(&Shop)) -> Self {
        let shop = Shop::new();
        prepare(&shop);
        report(&shop, "coupon", &Bug::Coupon.report(), "1.2.3", 6);
        report(&shop, "other", &Bug::Quantity.report(), "1.2.3", 6);
        let batch = classify(&shop, &stage(&shop, "fetch", ""));
        let is_coupon = |it: &&crashlane_schema::Triage| it.crash.title().contains("discount");
        let triage = batch.body.crashes.iter().find(is_coupon).unwrap().clone();

        let mut body = Proposed { triage, ..samples::proposed() };
        let merged_as = shop.repo.replace(CART, FAULT, REMEDY).commit("Squash the fix");
        body.patch.fix.as_mut().unwrap().diff = shop.repo.git(&["diff", "HEAD~"]) + "\n";
        body.proposal.as_mut().unwrap().branch = body.triage.branch();
        let store = Store::open(&shop.folder().join(".crashlane/crashlane.db")).unwrap();
        let outcome = Payload::new(batch.run, batch.time, json!({}), body);
        store.finish(&outcome).unwrap();
        let night = Self { shop, store, outcome, merged_as };
        night.end(Fate::Merged);
        night
    }

    fn end(&self, fate: Fate) {
        let Payload { time, body: Proposed { triage, .. }, .. } = &self.outcome;
        let story = FollowUp {
            fate,
            ended: Some(*time),
            merged_as: fate.is_merged().then(|| self.merged_as.clone()),
            ..FollowUp::new(triage.key(), triage.branch())
        };
        self.store
            .follow(&Payload::new(RunId::starting_at(*time), *time, json!({}), story))
            .unwrap();
    }

    /// The batch, and the proposal's story after it.
    fn follow(&self) -> (String, Value) {
        let crashes = crashlane(self.shop.folder(), &["stage", "fetch"]).run().stdout;
        stage(&self.shop, "follow", &crashes);
        (crashes, json!(self.store.proposals(None).unwrap()[0].follow_up))
    }

    #[track_caller]
    fn expect(&self, kind: &str, words: &str) -> Value {
        let (_, story) = self.follow();
        assert_eq!(story["effect"]["kind"], kind, "{story:#}");
        assert_says(&story["effect"]["reason"], words);
        story
    }
}

pub fn report(shop: &Shop, name: &str, text: &str, version: &str, times: usize) {
    for number in 0..times {
        shop.write(&format!("crashes/{name}-{version}-{number}"), &text.replace("1.2.3", version));
    }
}

fn stage(shop: &Shop, name: &str, input: &str) -> String {
    crashlane(shop.folder(), &["stage", name]).input(input).run().expect(0).stdout
}

fn classify(shop: &Shop, crashes: &str) -> Payload<TriageBatch> {
    serde_json::from_str(&stage(shop, "classify", crashes)).unwrap()
}

fn kinds(story: &Value) -> Vec<&str> {
    story["events"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_fix_is_gone_only_on_evidence_and_its_crash_is_reopened_when_it_returns() {
    let night = Night::after_a_merge(|_| {});
    let Night { shop, .. } = &night;
    assert_eq!(night.follow().1["effect"], Value::Null);

    shop.repo.git(&["tag", "v1.2.4"]);
    report(shop, "other", &Bug::Quantity.report(), "1.2.4", 2);
    night.expect("too_little_data", "no event beside 2 events of other crashes");
    report(shop, "other", &Bug::Quantity.report(), "1.2.4", 12);
    shop.write("crashes/broken", "half a repo");
    night.expect("too_little_data", "not read in full");
    fs::remove_file(shop.folder().join("crashes/broken")).unwrap();
    report(shop, "coupon", &Bug::Coupon.report(), "9.9", 1);
    night.expect("too_little_data", "1 event from builds that may or may not");
    fs::remove_file(shop.folder().join("crashes/coupon-9.9-0")).unwrap();

    report(shop, "coupon", &Bug::Coupon.report(), "1.2.3", 7);
    let story = night.expect("gone", "against 7 events beside 6");
    assert_eq!((kinds(&story), &story["effect"]["release"]), (vec!["effect"; 2], &json!("1.2.4")));

    let successor = Bug::Coupon.report().replace("ArrayIndexOutOfBounds", "NullPointer");
    report(shop, "successor", &successor, "1.2.4", 2);
    assert!(night.expect("moved", "with 2 events")["effect"]["moved_to"].is_string());

    report(shop, "coupon", &Bug::Coupon.report(), "1.2.4", 1);
    night.expect("persists", "It has 1 event");
    let (crashes, story) = night.follow();
    assert_eq!(kinds(&story), ["effect", "effect", "effect", "effect", "reopened"]);
    let batch = classify(shop, &crashes).body;
    let again = batch.crashes.iter().find(|it| it.recurrence == 1).unwrap();
    assert_eq!(
        (again.bucket.as_str(), again.key()),
        ("regression", night.outcome.body.triage.key())
    );
    assert_eq!(again.branch(), night.outcome.body.triage.branch() + "-2");
    assert!(batch.selected.contains(&again.key()));
    assert_says(again.failed_fix.as_ref().unwrap().diff.as_ref().unwrap(), REMEDY);
}

#[test]
fn a_hotfix_holds_the_fix_a_revert_does_not_and_a_refusal_is_never_reopened() {
    let night = Night::after_a_merge(|_| {});
    let Night { shop, merged_as, .. } = &night;
    shop.repo.git(&["revert", "--no-edit", "HEAD"]);
    shop.repo.git(&["tag", "v2.0"]);
    report(shop, "coupon", &Bug::Coupon.report(), "2.0", 3);
    assert_eq!(night.follow().1["effect"], Value::Null);

    shop.repo.git(&["checkout", "--quiet", "v1.2.3"]);
    shop.repo.git(&["cherry-pick", merged_as.as_str()]);
    shop.repo.git(&["tag", "v1.2.4"]);
    report(shop, "coupon", &Bug::Coupon.report(), "1.2.4", 1);
    night.end(Fate::Rejected);
    let (crashes, story) = night.follow();
    assert_eq!(story["effect"], Value::Null);
    assert!(!classify(shop, &crashes).body.selected.contains(&night.outcome.body.triage.key()));

    night.end(Fate::MergedWithEdits);
    let mut crashes = classify(shop, &night.follow().0).body.crashes.into_iter();
    let again = crashes.find(|it| it.key() == night.outcome.body.triage.key()).unwrap();
    assert_eq!((again.recurrence, again.crash.release.unwrap().version.as_str()), (1, "1.2.4"));
}

#[test]
fn the_old_rate_outlasts_its_reports_and_a_version_file_names_the_release() {
    let gradle = |version| format!("android {{ defaultConfig {{ versionName \"{version}\" }} }}\n");
    let night = Night::after_a_merge(|shop| {
        shop.repo.git(&["tag", "--delete", "v1.2.3"]);
        shop.repo.write("build.gradle", gradle("1.2.3")).commit("Release 1.2.3");
    });
    let Night { shop, .. } = &night;
    shop.repo.write("build.gradle", gradle("1.3.0")).commit("Release 1.3.0");
    fs::remove_dir_all(shop.folder().join("crashes")).unwrap();
    fs::create_dir(shop.folder().join("crashes")).unwrap();
    report(shop, "other", &Bug::Quantity.report(), "1.3.0", 10);
    night.expect("gone", "against 6 events beside 6");

    shop.configure("", "[apps.shop.thresholds]\nevents = 5");
    report(shop, "coupon", &Bug::Coupon.report(), "1.3.0", 1);
    night.expect("persists", "It has 1 event");
}
