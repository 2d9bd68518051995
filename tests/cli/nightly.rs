//! `crashlane run`, night after night.

use std::{fs, sync::mpsc};

use crashlane_testkit::{
    model::{Answer, FakeModel},
    slack::{FakeSlack, transcript},
};
use serde_json::Value;

use crate::support::{
    assert_says, item, jdk,
    model::{competent, give_up, is_patching, solve},
    shop::{Bug, CART, Shop},
    stored,
};

#[test]
fn a_night_fills_both_lanes_and_a_second_night_repeats_nothing() {
    let (shop, model, slack) = (Shop::new(), competent(), FakeSlack::start());
    shop.crashes(&[Bug::LastPrice, Bug::Quantity, Bug::Sdk, Bug::Recursion]);
    shop.repo.git(&["checkout", "--quiet", "-b", "feature"]);
    shop.repo.write(CART, "unsaved work");
    let night = || {
        shop.call(&["run", "--json"])
            .model(&model)
            .env("SLACK_WEBHOOK_URL", slack.url())
            .run()
            .expect(0)
            .json()
    };

    let queue = night();

    assert_eq!(item(&queue, "lastPrice")["lane"], "auto_approve_candidate", "{queue:#}");
    assert_eq!(item(&queue, "quantity")["lane"], "human_review_required");
    assert_says(&item(&queue, "quantity")["lane_reasons"], "only skips the work");
    assert_eq!(item(&queue, "Uploader")["bucket"], "external");
    assert_says(&item(&queue, "depth")["reason"], "must not share");
    assert_says(transcript(&slack.messages()[0]), "Cart.lastPrice");
    assert_eq!(shop.repo.read(CART), "unsaved work");

    let candidate = item(&queue, "lastPrice");
    let branch = candidate["branch"].as_str().unwrap();
    assert_says(shop.repo.git(&["diff", "main", branch]), "prices.size() - 1");
    assert_eq!(
        shop.repo.git(&["rev-parse", &format!("{branch}^")]),
        shop.repo.git(&["rev-parse", "main"])
    );
    let description = fs::read_to_string(candidate["description_file"].as_str().unwrap()).unwrap();
    assert_says(&description, "crashlane verify");
    // The description alone is enough of a report for a reviewer to repeat the proof.
    shop.call(&[
        "verify",
        "-",
        "--branch",
        branch,
        "--test",
        "shop.CrashTest#crashes",
        "--at",
        "v1.2.3",
    ])
    .input(&description)
    .run()
    .expect(0);

    let everything = [
        String::from_utf8_lossy(&fs::read(shop.folder().join(".crashlane/crashlane.db")).unwrap())
            .into_owned(),
        model.requests().iter().map(|seen| seen.body.to_string()).collect(),
        slack.messages()[0].to_string(),
    ];
    for text in everything {
        assert!(!text.contains("buyer@") && !text.contains(FakeModel::KEY));
    }

    let (requests, steps) =
        (model.requests().len(), stored(shop.folder(), "SELECT digest FROM journal"));
    assert_eq!(requests, 7);
    assert_eq!(night()["items"].as_array().unwrap().len(), 4);
    assert_eq!(
        (model.requests().len(), stored(shop.folder(), "SELECT digest FROM journal")),
        (requests, steps)
    );
    assert_eq!(shop.fix_branches().len(), 2);
    assert_eq!(model.violations(), [""; 0]);

    shop.call(&["queue", "--html", "queue.html"]).run().expect(0);
    assert_says(fs::read_to_string(shop.folder().join("queue.html")).unwrap(), "prices.size() - 1");
}

/// A payload without what differs between two runs: times, and the folders of the fixtures.
fn essence(json: &str) -> Value {
    let mut payload: Value = serde_json::from_str(json).unwrap();
    let varying = [
        "/run",
        "/time",
        "/settings/apps/shop/source",
        "/repro/model/seconds",
        "/patch/model/seconds",
        "/decision/review/model/seconds",
        "/proposal/commit",
        "/proposal/repository",
        "/proposal/description_file",
    ];
    for pointer in varying {
        payload.pointer_mut(pointer).map(Value::take);
    }
    payload
}

#[test]
fn the_stages_piped_together_store_what_a_run_stores() {
    let (whole, piped, model) = (Shop::new(), Shop::new(), competent());
    whole.crashes(&[Bug::LastPrice, Bug::Sdk]).call(&["run"]).model(&model).run().expect(0);
    piped.crashes(&[Bug::LastPrice, Bug::Sdk]);
    let stages = ["fetch", "classify", "repro", "patch", "pr"]
        .map(|name| format!("\"$0\" stage {name}"))
        .join(" | ");
    let output = std::process::Command::new("bash")
        .args(["-o", "pipefail", "-c", &stages, env!("CARGO_BIN_EXE_crashlane")])
        .current_dir(piped.folder())
        .env_clear()
        .envs([("PATH", jdk::path()), ("OPENAI_BASE_URL", format!("{}/v1", model.url()))])
        .env("OPENAI_API_KEY", FakeModel::KEY)
        .env("HOME", piped.folder())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let schemas = stored(piped.folder(), "SELECT schema FROM payloads ORDER BY id");
    assert_eq!(
        schemas,
        ["crash-batch-v1", "triage-batch-v1", "repro-v1", "patch-v1", "decision-v1", "proposal-v1"]
    );
    let payloads = |shop: &Shop| -> Vec<Value> {
        let mut payloads: Vec<Value> =
            stored(shop.folder(), "SELECT json FROM payloads ORDER BY id")
                .iter()
                .map(|json| essence(json))
                .collect();
        // The second conversation is cheaper, as the same server has cached the first.
        for pointer in ["/repro/model", "/patch/model", "/decision/review/model"] {
            payloads
                .iter_mut()
                .filter_map(|payload| payload.pointer_mut(pointer))
                .for_each(|bill| *bill = bill["requests"].take());
        }
        payloads
    };
    assert_eq!(payloads(&piped), payloads(&whole));
    assert_eq!(piped.fix_branches(), whole.fix_branches());

    let slack = FakeSlack::start();
    let proposals = String::from_utf8(output.stdout).unwrap();
    piped
        .call(&["stage", "queue"])
        .input(&proposals)
        .env("SLACK_WEBHOOK_URL", slack.url())
        .run()
        .expect(0);
    assert_says(transcript(&slack.messages()[0]), "Cart.lastPrice");
}

#[test]
fn each_night_takes_the_top_unfinished_crashes_across_apps() {
    let (shop, model) = (Shop::new(), FakeModel::start(|_| give_up("third_party", "No.")));
    let tests =
        "[app_defaults.tests]\ncommand = [\"./run-tests\"]\nreports = \"build/reports/*.xml\"\n";
    shop.write(
        "crashlane.toml",
        &format!("top = 3\n{tests}{}{}weight = 1.5\n", shop.app_table("a"), shop.app_table("b")),
    );
    shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Sdk]);
    let planned = || -> Vec<String> {
        let plan = shop.call(&["run", "--dry-run", "--json"]).model(&model).run().expect(0).json();
        plan["selected"]
            .as_array()
            .unwrap()
            .iter()
            .map(|key| key["app"].as_str().unwrap().to_owned())
            .collect()
    };

    assert_eq!(planned(), ["b", "b", "a"]);
    assert_eq!(stored(shop.folder(), "SELECT schema FROM payloads"), [""; 0]);
    shop.call(&["run"]).model(&model).run().expect(0);
    assert_eq!((planned(), model.requests().len()), (vec!["a".to_owned()], 3));
}

#[test]
fn a_crash_without_a_fix_is_tried_again_only_when_something_changed() {
    let (shop, model) = (Shop::new(), competent());
    shop.crashes(&[Bug::Recursion]);

    let queue = shop.call(&["run", "--json"]).run().expect(0).json();
    assert_says(&item(&queue, "depth")["reason"], "no model");

    let requests_after_a_night = || {
        shop.call(&["run"]).model(&model).run().expect(0);
        model.requests().len()
    };
    assert_eq!(requests_after_a_night(), 1);
    shop.repo.write("README.md", "Unrelated.").commit("Add a readme");
    assert_eq!(requests_after_a_night(), 1);
    shop.repo.replace(CART, "int sum = 0;", "int sum = 0 + 0;").commit("Touch the cart");
    assert_eq!(requests_after_a_night(), 2);
    shop.configure("[limits]\nturns = 20", "");
    assert_eq!(requests_after_a_night(), 3);
}

#[test]
fn killed_during_patch_the_next_run_pays_for_no_reply_twice() {
    let shop = Shop::new();
    shop.crashes(&[Bug::LastPrice]);
    let (asked, is_asked) = mpsc::channel();
    let stalling = FakeModel::start(move |seen| {
        if is_patching(seen) && asked.send(()).is_ok() { Answer::hang() } else { solve(seen) }
    });
    let mut first = shop.call(&["run"]).model(&stalling).start();
    is_asked.recv_timeout(std::time::Duration::from_secs(300)).unwrap();
    first.kill().unwrap();
    first.wait().unwrap();

    let model = competent();
    let queue = shop.call(&["run", "--json"]).model(&model).run().expect(0).json();

    assert_eq!(item(&queue, "lastPrice")["patch_status"], "patched");
    assert_eq!(model.requests().iter().map(is_patching).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_partial_clone_gets_its_branch_too() {
    let (shop, model) = (Shop::new(), competent());
    let (origin, clone) =
        (format!("file://{}", shop.repo.path().display()), shop.folder().join("clone"));
    shop.repo.git(&["config", "uploadpack.allowFilter", "true"]);
    shop.repo.git(&["clone", "--quiet", "--filter=blob:none", &origin, clone.to_str().unwrap()]);
    shop.write("report.txt", &Bug::LastPrice.report());

    let outcome = shop
        .call(&["fix", "report.txt", "--repo", "clone", "--json"])
        .model(&model)
        .run()
        .expect(0)
        .json();

    let branch = outcome["proposal"]["branch"].as_str().unwrap();
    assert_says(
        shop.repo.git(&["-C", clone.to_str().unwrap(), "show", branch]),
        "prices.size() - 1",
    );
}

#[test]
fn triage_needs_no_configuration_and_writes_nothing() {
    let shop = Shop::new();
    let report = shop.crashes(&[Bug::Coupon]).folder().join("crashes/0.txt");
    let files = || {
        shop.repo.git(&["status", "--porcelain", "--ignored"]) + &shop.repo.git(&["count-objects"])
    };
    let before = files();

    let triaged = crate::support::crashlane(
        shop.repo.path(),
        &["triage", report.to_str().unwrap(), "--json"],
    )
    .run()
    .expect(0)
    .json();

    let crash = &triaged["crashes"][0];
    assert_eq!(crash["crash"]["first_app_frame"]["line"], 29);
    assert_eq!(
        (&crash["suspects"][0]["path"], &crash["suspects"][0]["line"]),
        (&CART.into(), &32.into())
    );
    assert_eq!(crash["suspect_commits"][0]["commit"], shop.repo.git(&["rev-parse", "v1.2.3"]));
    assert_eq!(files(), before);

    let nowhere = tempfile::tempdir().unwrap();
    let alone = crate::support::crashlane(nowhere.path(), &["triage", report.to_str().unwrap()])
        .run()
        .expect(0);
    assert_says(alone.stdout, "ArrayIndexOutOfBoundsException");
}
