//! One crash builds while another waits for the model, and the night ends as if it had not.

use std::{
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crashlane_testkit::model::{Answer, FakeModel, Seen};
use serde_json::{Value, json};

use crate::support::{
    assert_says, item,
    model::{is_patching, is_reviewing, solve},
    shop::{Bug, Shop},
    stored,
};

/// The coupon's crash is the more urgent of its two.
fn shop(settings: &str) -> Shop {
    let shop = Shop::new();
    shop.configure(settings, "").crashes(&[Bug::Coupon, Bug::LastPrice]);
    shop.write("crashes/more.txt", &Bug::Coupon.report().replace("length=1", "length=0"));
    shop
}

fn is_urgent(seen: &Seen) -> bool {
    seen.texts[1].contains("ArrayIndex")
}

fn await_both_reproduced(folder: &Path) {
    let started = Instant::now();
    while stored(folder, "SELECT crash FROM payloads WHERE schema = 'repro-v1'").len() < 2 {
        assert!(started.elapsed() < Duration::from_secs(120), "nothing was built meanwhile");
        thread::sleep(Duration::from_millis(50));
    }
}

fn run(shop: &Shop, model: &FakeModel, status: i32) -> Value {
    shop.call(&["run", "--json"]).model(model).run().expect(status).json()
}

#[test]
fn one_crash_builds_while_another_waits_and_both_share_the_targets_test_run() {
    let shop = shop("");
    let folder = shop.folder().to_owned();
    let model = FakeModel::start(move |seen| {
        // The urgent crash gets its patch only once the other has been reproduced.
        if is_urgent(seen) && is_patching(seen) {
            await_both_reproduced(&folder);
        }
        solve(seen)
    });

    let ran = shop.call(&["run", "--json"]).model(&model).run().expect(0);

    let queue = ran.json();
    let builds = |function| {
        let mut crashes = queue["result"]["crashes"].as_array().unwrap().iter();
        &crashes.find(|it| it["crash"] == item(&queue, function)["crash_id"]).unwrap()["builds"]
    };
    assert_eq!(builds("discount"), &json!({ "checkouts": 5, "starts": 12, "reused": 0 }));
    assert_eq!(builds("lastPrice"), &json!({ "checkouts": 4, "starts": 11, "reused": 1 }));
    assert_says(&ran.stderr, "[2/2] pr: builds: 4, test starts: 11, runs reused: 1");
    let published = "SELECT json ->> '$.triage.crash_site.function' FROM payloads
        WHERE schema = 'proposal-v1' ORDER BY id";
    assert_eq!(stored(shop.folder(), published), ["Cart.discount", "Cart.lastPrice"]);
    // Each has the run on record, and as long as it took.
    let baselines = "SELECT crash FROM journal
        WHERE request ->> '$.invocation.args' = '[]' AND milliseconds > 100";
    assert_eq!(stored(shop.folder(), baselines).len(), 4);
    for words in ["[2/2] repro: running shop.CrashTest", "[1/2] patch: running the test with"] {
        assert_says(&ran.stderr, words);
    }
    shop.call(&["replay"]).run().expect(0);
}

#[test]
fn the_last_place_and_the_last_money_go_to_the_more_urgent_crash() {
    // A request is reckoned at a dollar, and a whole fix costs under fifty cents.
    let money = "[model]\nmax_output_tokens = 1000\n[spending]\nrun = 1.5\n\
        [model.prices]\ninput = 0\ncache_read = 0\ncache_write = 0\noutput = 1000\n";
    for (settings, status) in [("[app_defaults.pull_requests]\nmax_new = 1", 0), (money, 1)] {
        let (shop, model) = (shop(settings), FakeModel::start(solve));
        let queue = run(&shop, &model, status);
        assert_eq!(item(&queue, "discount")["lane"], "auto_approve_candidate", "{queue:#}");
        assert_eq!(shop.fix_branches().len(), 1);
        let asked = Vec::from_iter(model.requests().iter().map(is_urgent));
        assert_eq!(asked[..3], [true; 3]);
        assert!(status == 1 || asked.len() == 3, "{asked:?}");
    }
}

#[test]
fn a_quota_stops_the_crash_that_is_building_too_and_it_goes_on_without_blame() {
    let shop = shop("");
    let empty = FakeModel::start(|seen| match is_patching(seen) {
        true => Answer::http(429, json!({ "error": { "code": "insufficient_quota" } })),
        false => solve(seen),
    });

    let queue = run(&shop, &empty, 1);

    let sections = ["discount", "lastPrice"].map(|name| &item(&queue, name)["section"]);
    assert_eq!(sections, ["failed", "waiting"], "{queue:#}");
    assert_eq!((empty.requests().len(), &queue["result"]["failures"]), (3, &json!(1)));
    let open = "SELECT crash FROM efforts WHERE json ->> '$.unfinished.is_open'";
    assert_eq!(stored(shop.folder(), open), [""; 0]);

    let model = FakeModel::start(solve);
    run(&shop, &model, 0);
    assert!(model.requests().iter().all(|seen| is_patching(seen) || is_reviewing(seen)));
    assert_eq!(shop.fix_branches().len(), 2);
}

#[test]
fn after_a_signal_both_crashes_go_on_one_at_a_time_and_pay_for_no_reply_twice() {
    let shop = shop("");
    let stalling =
        FakeModel::start(|seen| if is_patching(seen) { Answer::hang() } else { solve(seen) });
    let mut first = shop.call(&["run"]).model(&stalling).start();
    while stalling.requests().is_empty() {
        assert_eq!(first.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(20));
    }
    await_both_reproduced(shop.folder());
    assert!(Command::new("kill").arg(first.id().to_string()).status().unwrap().success());
    assert_eq!(first.wait().unwrap().code(), Some(143));
    assert!(stalling.requests().len() <= 3, "two requests were on their way at once");

    let model = FakeModel::start(solve);
    assert_eq!(run(&shop, &model, 0)["result"]["failures"], 0);

    let asked = Vec::from_iter(model.requests().iter().map(|it| (is_urgent(it), is_patching(it))));
    assert_eq!(asked, [(true, true), (true, false), (false, true), (false, false)]);
    assert_eq!(shop.fix_branches().len(), 2);
}

#[test]
fn failures_are_listed_by_urgency_whichever_came_first() {
    let shop = shop("");
    let refusing = FakeModel::start(|seen| match is_urgent(seen) && !is_patching(seen) {
        true => solve(seen),
        false => Answer::http(400, json!({ "error": { "message": "bad request" } })),
    });

    let queue = run(&shop, &refusing, 1);

    let stages = "SELECT json ->> '$.stage' FROM failures ORDER BY id";
    assert_eq!(stored(shop.folder(), stages), ["repro", "patch"]);
    assert_eq!([0, 1].map(|index| &queue["failures"][index]["stage"]), ["patch", "repro"]);
}
