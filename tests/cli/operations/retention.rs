//! What is deleted, and what never is.

use std::fs::{self, File};

use crashlane_testkit::{model::FakeModel, slack::FakeSlack};
use serde_json::{Value, json};

use super::holding;
use crate::support::{
    assert_says, item,
    model::{give_up, scripted, submit_unproven},
    shop::{Bug, CART, Shop},
    stored,
};

const PRIVATE: &str = "a private remark";

/// A shop with no runner, after a night that proposed for `lastPrice` and gave up on `discount`.
fn after_a_night(slack: &FakeSlack) -> (Shop, FakeModel, Value) {
    let model = scripted(|seen| match seen.texts[1].contains(PRIVATE) {
        true => submit_unproven("high", &[(CART, "get(prices.size())", "get(prices.size() - 1)")]),
        false => give_up("low_confidence", "It takes a test to tell."),
    });
    let shop = Shop::new();
    shop.crashes(&[Bug::Coupon]).write("crashlane.toml", &shop.app_table("shop"));
    shop.write("crashes/own.txt", &Bug::LastPrice.report().replace("Size: 1", PRIVATE));
    let night = shop.call(&["run", "--json"]).model(&model).env("SLACK_WEBHOOK_URL", slack.url());
    let queue = night.run().expect(0).json();
    assert_eq!(shop.fix_branches().len(), 1, "{queue:#}");
    (shop, model, queue)
}

#[test]
fn a_forgotten_crash_is_in_no_file_and_is_never_taken_in_again() {
    let (shop, model, queue) = after_a_night(&FakeSlack::start());
    let id = item(&queue, "lastPrice")["crash_id"].as_str().unwrap();
    let state = shop.folder().join(".crashlane");
    fs::create_dir_all(state.join("backtest/cases/one/.crashlane")).unwrap();
    for copy in ["replays.db", "backtest/cases/one/.crashlane/crashlane.db"] {
        fs::copy(state.join("crashlane.db"), state.join(copy)).unwrap();
    }
    assert_eq!(holding(&state, PRIVATE).len(), 4);
    let title = item(&queue, "lastPrice")["title"].as_str().unwrap();
    let asked = model.requests().len();

    let other = item(&queue, "discount")["crash_id"].as_str().unwrap();
    assert_says(shop.call(&["forget", &other[..4]]).run().expect(2).stderr, "6 characters");
    let forgotten = shop.call(&["forget", &id[..6], "--json"]).run().expect(0).json();
    assert_eq!(forgotten["left"], json!(shop.fix_branches()));
    shop.call(&["forget", id]).run().expect(0);
    shop.repo.git(&["branch", "--delete", "--force", &shop.fix_branches()[0]]);
    let night = shop.call(&["run", "--json"]).model(&model).run().expect(0);
    assert_says(shop.call(&["fix", "crashes/own.txt"]).run().expect(2).stderr, "--readmit");

    assert_says(
        &night.stderr,
        &format!("crash={id} mark=decision decision=passed_over | it was forg"),
    );
    assert_eq!(night.json()["items"].as_array().unwrap().len(), 1);
    assert_eq!((shop.fix_branches().len(), model.requests().len()), (0, asked));
    for text in [PRIVATE, title, "java.lang.IndexOutOfBounds"] {
        assert_eq!(holding(&state, text), Vec::<std::path::PathBuf>::new(), "{text}");
    }
    shop.call(&["replay"]).run().expect(0);
    shop.call(&["forget", id, "--readmit"]).run().expect(0);
    assert_eq!(
        shop.call(&["run", "--json"]).run().expect(0).json()["items"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn pruning_keeps_open_proposals_the_ledger_every_commit_and_folders_in_use() {
    let (shop, model, _) = after_a_night(&FakeSlack::start());
    let night = || shop.call(&["run", "--json"]).model(&model).run().expect(0).json();
    night();
    night();
    let mirror = shop.folder().join(".crashlane/repos/shop.git");
    let git =
        |args: &[&str]| shop.repo.git(&[&["--git-dir", mirror.to_str().unwrap()], args].concat());
    let stray = git(&["hash-object", "-w", shop.folder().join("crashlane.toml").to_str().unwrap()]);
    let proposed = stored(shop.folder(), "SELECT commit_id FROM intents").remove(0);
    let signed =
        |args: &[&str]| git(&[&["-c", "user.name=a", "-c", "user.email=a@b"], args].concat());
    let released = signed(&["commit-tree", "-m", "A release", &format!("{proposed}^{{tree}}")]);
    signed(&["tag", "--message", "Since moved", "moved", released.trim()]);
    git(&["tag", "--delete", "moved"]);
    let temporary = tempfile::tempdir().unwrap();
    let [left, in_use] =
        ["left", "in-use"].map(|name| temporary.path().join(format!("crashlane-scratch-{name}")));
    [&left, &in_use].iter().for_each(|folder| fs::create_dir_all(folder.join("checkout")).unwrap());
    let owner = File::open(&in_use).unwrap();
    owner.lock().unwrap();
    fs::write(mirror.join("packed-refs.lock"), "").unwrap();
    let prune = |more: &[&str]| {
        let call = shop.call(&[&["prune", "--json"], more].concat());
        call.env("TMPDIR", temporary.path()).run().expect(0).json()
    };
    let database = || fs::read(shop.folder().join(".crashlane/crashlane.db")).unwrap();
    let queue = || shop.call(&["queue", "--json"]).run().expect(0).stdout;
    let (before, asked) = ((database(), queue()), model.requests().len());

    let plan = prune(&["--older-than", "0", "--dry-run"]);
    assert!(database() == before.0 && left.exists());
    assert_eq!(prune(&[])["bytes"], 0);
    let done = prune(&["--older-than", "0d"]);

    assert!(done["bytes"] == plan["bytes"] && database().len() < before.0.len(), "{done}");
    assert!(done["payloads"] != 0 && done["journal_steps"] != 0 && done["messages"] == 1, "{done}");
    let with_journal = stored(shop.folder(), "SELECT DISTINCT 'crash-fix/' || crash FROM journal");
    assert_eq!((with_journal, queue()), (shop.fix_branches(), before.1));
    let objects = git(&["cat-file", "--batch-all-objects", "--batch-check"]);
    assert!(objects.contains(&proposed) && objects.contains(released.trim()));
    assert!(!objects.contains(&stray) && !mirror.join("answers").exists());
    assert!(!left.exists() && in_use.exists());
    assert_eq!((&night()["result"]["crashes"], model.requests().len()), (&json!([]), asked));
    shop.call(&["stats"]).run().expect(0);
    shop.call(&["replay"]).run().expect(0);
}
