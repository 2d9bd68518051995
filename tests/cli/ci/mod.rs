//! A night on several machines: each job has a fresh checkout, and only its own secrets.

mod engine;
mod pipelines;
mod returns;

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use crashlane_schema::CiState;
use crashlane_testkit::{
    forge::TestForge,
    git::TestRepo,
    github::FakeGithub,
    model::{Answer, FakeModel, Seen},
    project_root, slack,
};
use serde_json::{Value, json};

use self::{
    engine::{Engine, STATE_KEY, WORK_KEY},
    returns::{open_return, rewrite_return, set_fix},
};
use crate::support::{
    assert_says, crashlane, item,
    model::{give_up, is_cautious, is_patching, solve, submit_unproven},
    shop::{Bug, CART},
    stored,
};

const TESTS: &str = "tests = { command = [\"./run-tests\"], reports = \"build/reports/*.xml\" }";
const LAST_PRICE: [&str; 2] = ["prices.get(prices.size())", "prices.get(prices.size() - 1)"];

fn guess(seen: &Seen) -> Answer {
    match &seen.texts[1] {
        _ if !is_cautious(seen) => solve(seen),
        crash if crash.contains("lastPrice") => {
            submit_unproven("high", &[(CART, LAST_PRICE[0], LAST_PRICE[1])])
        }
        _ => give_up("low_confidence", "It takes a test to tell."),
    }
}

#[test]
fn a_dead_worker_is_reported_and_resumed_and_its_fix_is_published_repaired_and_never_doubled() {
    let hangs = Arc::new(AtomicBool::new(true));
    let script = {
        let hangs = Arc::clone(&hangs);
        move |seen: &Seen| {
            if seen.texts[2].contains("CI failed") {
                let edit = json!({ "path": CART, "old": LAST_PRICE[1], "new": "prices.get(-1 + prices.size())" });
                let patch = json!({ "edits": [edit], "summary": "", "risk": "low", "risk_reason": "", "rollback": "" });
                Answer::call("submit_patch", patch)
            } else if is_patching(seen) && hangs.swap(false, Ordering::SeqCst) {
                Answer::hang()
            } else {
                solve(seen)
            }
        }
    };
    let engine = Engine::new(FakeModel::start(script), None);
    engine.configure("", TESTS, &[Bug::LastPrice, Bug::Sdk]);
    let slot = json!({ "runner": "linux", "labels": ["ubuntu-latest"], "slot": 1, "slots": 1 });
    assert_eq!(engine.plan()["workers"], json!([slot]));
    assert!(!engine.carried("orders/shop.code").exists(), "its own checkout has the code");

    let checkout = engine.checkout();
    let mut worker = engine.worker(&checkout, "linux").start();
    let returned = engine.carried("returns/linux-1.return");
    while hangs.load(Ordering::SeqCst) || open_return(&returned).2["payloads"] == json!([]) {
        assert!(worker.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(50));
    }
    worker.kill().unwrap();
    worker.wait().unwrap();
    assert_eq!(engine.publish(1).json()["accepted"], 0);
    assert_says(engine.told(), "died before it finished");
    // However often the job is run again, that was one night.
    let told = engine.told();
    engine.publish(1);
    engine.publish(1);
    assert_eq!(engine.told(), told);

    // The target moves, and the attempt goes on where it began. A second try pays nothing.
    engine.shop.repo.write("README.md", "A shop.").commit("Add a readme");
    engine.shop.repo.git(&["push", "--quiet", "origin", "main"]);
    engine.plan();
    engine.work("linux");
    rewrite_return(&returned, |it| it["ending"] = Value::Null);
    engine.work("linux");
    let finished = fs::read(&returned).unwrap();
    engine.work("linux");
    assert!(fs::read(&returned).unwrap() == finished, "a finished return is left alone");
    assert_eq!(engine.model.requests().len(), 4, "Repro, Patch twice, and the review");
    engine.publish(0);
    let messages = engine.slack.messages().len();
    engine.publish(0);
    assert_eq!((engine.github.pulls().len(), engine.slack.messages().len()), (1, messages));

    let laptop = engine.restored();
    let ask = |args: &[&str]| crashlane(laptop.path(), args).run().expect(0);
    let queue = ask(&["queue", "--json"]).json();
    let fixed = item(&queue, "lastPrice");
    assert_eq!(fixed["lane"], "auto_approve_candidate");
    assert_says(ask(&["show", fixed["crash_id"].as_str().unwrap()]).stdout, "submit_patch");
    assert_eq!(stored(laptop.path(), "SELECT '' || count(*) FROM spending"), ["3"]);
    ask(&["stats"]);
    ask(&["replay"]);
    let again = crashlane(laptop.path(), &["ci", "restore"]).env(STATE_KEY.0, STATE_KEY.1).run();
    assert_says(again.expect(2).stderr, "move it aside");
    fs::remove_dir_all(engine.carried("state")).unwrap();
    fs::remove_dir_all(engine.carried("plan")).unwrap();
    ask(&["prune"]);
    crashlane(laptop.path(), &["ci", "seal"]).env(STATE_KEY.0, STATE_KEY.1).run().expect(0);

    let first = engine.github.pulls().remove(0).head_commit;
    engine.github.report_ci(&first, "lint", CiState::Red, "Cart.java is untidy");
    engine.night(1);
    let pull = engine.github.pulls().remove(0);
    assert!(pull.head_commit != first && pull.comments.concat().contains("Repaired"), "{pull:#?}");

    let requests = engine.model.requests().len();
    fs::remove_dir_all(engine.carried("state")).unwrap();
    engine.night(0);
    assert_eq!((engine.github.pulls().len(), engine.model.requests().len()), (1, requests));
}

#[test]
fn another_private_repository_reaches_the_worker_sealed_and_a_false_return_is_refused() {
    let engine = Engine::new(FakeModel::start(guess), Some(TestRepo::default()));
    let repo = format!("repo = {:?}", engine.github.clone_url());
    engine.configure("", &repo, &[Bug::LastPrice]);
    engine.plan();
    let checkout = engine.checkout();
    for name in ["GITHUB_TOKEN", "GH_TOKEN", "SENTRY_AUTH_TOKEN"] {
        let held = engine.worker(&checkout, "linux").env(name, FakeGithub::TOKEN).run();
        assert_says(held.expect(1).stderr, &format!("a worker may not hold {name}"));
    }
    let header = ["config", "http.https://github.com/.extraheader", "AUTHORIZATION: basic made-up"];
    engine.home().git(&[&["-C", checkout.path().to_str().unwrap()], &header[..]].concat());
    assert_says(engine.worker(&checkout, "linux").run().expect(1).stderr, "keeps a credential");
    assert!(engine.model.requests().is_empty());
    engine.work("linux");

    type Lie = fn(&mut Value);
    fn diff(returned: &mut Value, old: &str, new: &str) {
        set_fix(returned, "/diff", |diff| diff.as_str().unwrap().replace(old, new).into());
    }
    let lies: [(&str, Lie); 9] = [
        ("triage is not the order's", |it| it["payloads"][2]["triage"]["priority"] = 99.into()),
        ("not a valid decision-v1", |it| it["payloads"][2]["decision"] = 1.into()),
        ("cost below zero", |it| it["spending"][0]["usd"] = (-5).into()),
        ("does not apply", |it| diff(it, "lastPrice", "firstPrice")),
        ("it is unsound", |it| {
            diff(
                it,
                "+        return prices.get(prices.size() - 1);",
                "+ try { return prices.get(9); } catch (Exception e) { return 0; }",
            )
        }),
        ("changed files", |it| set_fix(it, "/files/0/added", |_| 0.into())),
        ("called proven", |it| set_fix(it, "/proof/verdict", |_| "proven".into())),
        ("commit that was not ordered", |it| {
            let commit = "1".repeat(40);
            let origin = json!({ "kind": "backport", "commit": commit, "release": { "branch": "live", "commit": commit } });
            set_fix(it, "/origin", |_| origin.clone());
        }),
        ("returned nothing", |it| it["order"] = "last night's".into()),
    ];
    let path = engine.carried("returns/linux-1.return");
    let honest = fs::read(&path).unwrap();
    for (refusal, lie) in lies {
        rewrite_return(&path, lie);
        assert_says(engine.publish(1).stderr, refusal);
        fs::write(&path, &honest).unwrap();
        fs::copy(engine.carried("plan/state"), engine.carried("state/state")).unwrap();
    }
    assert!(engine.github.pulls().is_empty());

    // The target moves under the worker, so another checks the fix there. Its lane is not believed.
    engine.edit_cart("int sum = 0;", "int sum = 0; // in yen");
    rewrite_return(&path, |it| {
        it["payloads"][2]["decision"]["lane"] = "auto_approve_candidate".into()
    });
    engine.publish(0);
    assert!(engine.github.pulls().is_empty());
    let lanes =
        "SELECT DISTINCT json ->> '$.decision.lane' FROM payloads WHERE schema = 'decision-v1'";
    assert_eq!(stored(engine.restored().path(), lanes), ["human_review_required"]);
    engine.night(1);
    let is_on_main = || {
        let head = engine.github.pulls().remove(0).head_commit;
        engine.shop.repo.git(&["fetch", "--quiet", "origin"]);
        engine.shop.repo.git(&["rev-parse", &format!("{head}^")])
            == engine.shop.repo.git(&["rev-parse", "main"])
    };
    assert!(is_on_main());
    engine.edit_cart("in yen", "in cents");
    engine.night(1);
    assert!(is_on_main());
    assert_eq!(engine.model.requests().iter().filter(|seen| is_cautious(seen)).count(), 1);

    let state = fs::read(engine.carried("state/state")).unwrap();
    let call = crashlane(checkout.path(), &["ci", "plan"]).env(STATE_KEY.0, "x".repeat(32));
    assert_says(
        call.env(WORK_KEY.0, WORK_KEY.1).run().expect(2).stderr,
        "another CRASHLANE_STATE_KEY",
    );
    assert_eq!(fs::read(engine.carried("state/state")).unwrap(), state);
    let call = crashlane(checkout.path(), &["ci", "publish"]).env(STATE_KEY.0, "x".repeat(32));
    let call = call.env("SLACK_WEBHOOK_URL", engine.slack.webhook(slack::CHANNEL));
    call.env(WORK_KEY.0, WORK_KEY.1).run().expect(2);
    assert_says(engine.told(), "another CRASHLANE_STATE_KEY");
    fs::remove_dir_all(engine.carried("plan")).unwrap();
    engine.publish(1);
    assert_says(engine.told(), "the plan job did not finish");
}

#[test]
fn a_worker_is_sent_the_shipped_commit_and_the_release_branch_for_a_backport() {
    let engine = Engine::new(FakeModel::start(solve), None);
    let repo = &engine.shop.repo;
    // The branch is on the forge alone, so no job's checkout has its head.
    repo.git(&["checkout", "--quiet", "--detach", "v1.2.3"]);
    let release = repo.write("NOTES.md", "For 1.2.4.").commit("Take notes");
    repo.git(&["push", "--quiet", "origin", "HEAD:refs/heads/release"]);
    repo.git(&["checkout", "--quiet", "main"]);
    repo.git(&["update-ref", "-d", "refs/remotes/origin/release"]);
    engine.edit_cart("coupon.split(\"-\")", "(coupon + \"-\").split(\"-\", -1)");
    engine.configure("", &format!("release_branch = \"release\"\n{TESTS}"), &[Bug::Coupon]);

    engine.night(1);

    assert!(engine.carried("orders/shop.code").exists());
    let [pull] = &engine.github.pulls()[..] else { panic!("{}", engine.told()) };
    repo.git(&["fetch", "--quiet", "origin"]);
    let parent = repo.git(&["rev-parse", &format!("{}^", pull.head_commit)]);
    assert_eq!((pull.base.as_str(), parent.as_str()), ("release", release.as_str()));
}

#[test]
fn a_swift_crash_goes_to_a_mac_once_and_orders_keep_within_caps_and_spending() {
    let engine = Engine::new(FakeModel::start(guess), None);
    let pantry = project_root().join("examples/pantry");
    let layout = "Sources/Pantry/StoreLayout.swift";
    engine.shop.repo.write(layout, fs::read(pantry.join("first-version").join(layout)).unwrap());
    engine.shop.repo.write("ios/crash.txt", fs::read(pantry.join("crash-report.txt")).unwrap());
    let ios = format!(
        "[ci]\nmacos = [\"self-hosted\", \"xcode\"]\n[apps.pantry]\nsource = {{ kind = \"files\", path = \"ios\" }}\n[apps.pantry.forge]\n{}",
        engine.github.settings()
    );
    let bugs = [Bug::Coupon, Bug::Quantity, Bug::Recursion];
    engine.configure(&format!("{ios}\n[app_defaults.pull_requests]\nmax_new = 2"), "", &bugs);
    let orders = engine.plan()["orders"].clone();
    assert_eq!(orders.as_object().unwrap().values().filter_map(Value::as_u64).sum::<u64>(), 2);

    engine.configure(&format!("{ios}\n[spending]\nrun = 0.6"), "", &bugs);
    let poor = engine.with_forge(&["ci", "plan", "--json"]).expect(1);
    assert_eq!(poor.json()["workers"].as_array().unwrap().len(), 1);
    assert_says(poor.stderr, "`spending.run`");

    engine.configure(&ios, "", &bugs);
    let planned = engine.plan();
    assert_eq!(planned["orders"], json!({ "linux": 3, "macos": 1 }));
    assert_eq!(planned["workers"][3]["labels"], json!(["self-hosted", "xcode"]));
    engine.work("linux");
    assert_says(engine.publish(1).stderr, "the worker for macos-1 returned nothing");
    assert_eq!(engine.plan()["orders"], json!({ "macos": 1 }));
    engine.work("macos");
    engine.publish(0);
    assert_eq!(engine.plan()["workers"], json!([]));

    engine.configure(&ios.replace("[ci]", "[ci]\ntoolchain = \"Xcode 27\""), "", &bugs);
    assert_eq!(engine.plan()["orders"]["macos"], 1);
}

#[test]
fn a_cascade_sends_the_worker_the_librarys_code_and_needs_no_shipped_version() {
    let till = TestRepo::default();
    till.write("src/main/java/till/Screen.java", "package till;\nclass Screen {}\n");
    let engine = Engine::new(FakeModel::start(solve), Some(till));
    let (till, url, forge) = (engine.home(), engine.github.clone_url(), engine.github.settings());
    let app =
        "mode = 'cascade'\nlibraries = ['cart']\nsource = { kind = 'files', path = 'crashes' }";
    let library = format!("repo = '{url}'\n{TESTS}\n[libraries.cart.forge]\n{forge}");
    till.write("crashlane.toml", format!("[apps.till]\n{app}\n[libraries.cart]\n{library}"));
    till.write("crashes/coupon.txt", Bug::Coupon.report()).commit("Configure crashlane");
    engine.night(1);
    let queue = crashlane(engine.restored().path(), &["queue", "--json"]).run().expect(0).json();
    let fixed = item(&queue, "Cart.discount");
    assert_eq!((&fixed["app"], &fixed["proven"]), (&json!("cart"), &json!(true)));
    assert_says(&fixed["url"], "team/shop/pull/");
    engine.night(0);
}
