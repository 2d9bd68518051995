//! `crashlane replay`: exact, with other prompts or settings, and over curated cases.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use crashlane_testkit::{
    model::{Answer, FakeModel},
    project_root,
};
use serde_json::{Value, json};

use crate::support::{
    assert_says, crashlane, jdk,
    model::{competent, give_up, is_patching, scripted, solve},
    shop::{Bug, Shop},
    stored,
};

/// Of everything that a replay must leave alone.
fn state(shop: &Shop) -> Vec<Vec<String>> {
    let queries = [
        "SELECT digest FROM payloads",
        "SELECT digest FROM journal",
        "SELECT format('%s %s %s', crash, outcome, failure) FROM ledger",
        "SELECT format('%s', usd) FROM spending",
    ];
    let refs = vec![shop.repo.git(&["for-each-ref"])];
    queries.iter().map(|query| stored(shop.folder(), query)).chain([refs]).collect()
}

/// A folder of prompts in which Patch's has one more sentence.
fn with_sentence(shop: &Shop, sentence: &str) {
    let built_in = fs::read_to_string(project_root().join("prompts/patch.md")).unwrap();
    fs::create_dir_all(shop.folder().join("mine")).unwrap();
    shop.write("mine/patch.md", &format!("{built_in}\n{sentence}\n"));
}

/// It gives up when it is told to be careful.
fn timid() -> FakeModel {
    scripted(|seen| match seen.texts[2..].iter().any(|text| text.contains("Be careful")) {
        true => give_up("architectural", "Better not."),
        false => solve(seen),
    })
}

fn names(cases: &Value) -> Vec<&str> {
    cases.as_array().unwrap().iter().map(|case| case["name"].as_str().unwrap()).collect()
}

#[test]
fn a_night_replays_exactly_then_with_another_patch_prompt_then_as_curated_cases() {
    let shop = Shop::new();
    let model = competent();
    shop.crashes(&[Bug::Coupon, Bug::Recursion]).call(&["run"]).model(&model).run().expect(0);
    let before = state(&shop);
    let replay = |args: &[&str]| shop.call(&[&["replay", "--json"], args].concat());

    // Enough of git's answers that any other command would drop them all.
    let answers = shop.folder().join(".crashlane/repos/shop.git/answers/17");
    fs::create_dir_all(&answers).unwrap();
    (0..50).for_each(|name| fs::write(answers.join(name.to_string()), "").unwrap());

    // With no key, and neither the branches nor the commits left in the repository.
    let moved = shop.repo.path().with_extension("moved");
    fs::rename(shop.repo.path(), &moved).unwrap();
    let exact = replay(&["--stage", "classify"]).run();
    fs::rename(&moved, shop.repo.path()).unwrap();
    let exact = exact.expect(0).json();
    assert!(answers.join("0").exists());
    assert_eq!(
        [&exact["cases"][0]["difference"], &exact["cases"][1]["difference"]],
        [&Value::Null; 2]
    );
    let fixed =
        exact["cases"].as_array().unwrap().iter().find(|it| it["before"]["verdict"] == "proven");
    let name = fixed.unwrap()["name"].as_str().unwrap();
    let id = &name["shop/".len()..][..6];

    // An edit to the configuration is named, and never paid for unasked.
    with_sentence(&shop, "Be careful.");
    shop.configure("prompts = \"mine\"", "");
    let model = timid();
    let edited = replay(&["--crash", id]).model(&model).run().expect(1).json();
    assert_says(&edited["cases"][0]["difference"], "patch's task prompt, line");
    assert_says(&edited["changes"], "prompts: ");
    shop.configure("", "");
    let estimate = replay(&["--prompts", "mine", "--dry-run"]).run().expect(0).json();
    assert_eq!([&estimate["live_cases"], &estimate["from_stage"]], [&json!(1), &json!("patch")]);
    assert!(estimate["estimated_usd"].as_f64().unwrap() > 0.0);
    assert_says(replay(&["--prompts", "mine"]).run().expect(2).stderr, "no model");
    let poor =
        replay(&["--prompts", "mine", "--budget", "0.001"]).model(&model).run().expect(1).json();
    assert_eq!((names(&poor["skipped"]), &poor["totals"]["losses"]), (vec![name], &json!(0)));
    assert_eq!(model.requests().len(), 0);

    // Only Patch is asked, once for each repeat, and nothing twice.
    let args = ["--prompts", "mine", "--repeat", "2", "--html", "page.html"];
    for spends in [true, false] {
        let lost = replay(&args).model(&model).run().expect(1).json();
        assert_eq!([&lost["totals"]["losses"], &lost["totals"]["ties"]], [1, 1], "{lost:#}");
        assert_eq!(lost["spent_usd"].as_f64().unwrap() > 0.0, spends);
        assert_eq!(Vec::from_iter(model.requests().iter().map(is_patching)), [true, true]);
    }
    assert_says(fs::read_to_string(shop.folder().join("page.html")).unwrap(), "careful");

    // A setting that no model reads needs none.
    let strict = replay(&["--crash", id, "--set", "apps.shop.lanes.max_changed_lines=1"]).run();
    assert_eq!(strict.expect(0).json()["cases"][0]["after"][0]["lane"], "human_review_required");
    let heavy = replay(&["--crash", id, "--set", "apps.shop.weight=0.5"]).run().expect(0).json();
    assert_says(&heavy["cases"][0]["difference"], "triage.priority");
    // Neither a machine that cannot run the tests nor a reviewer that is out of reach is a loss.
    let broken = replay(&["--crash", id, "--set", "apps.shop.tests.env.JAVA_TOOL_OPTIONS=-Xbogus"]);
    assert_says(&broken.run().expect(1).json()["skipped"], "cannot be run here today");
    let down = FakeModel::start(|_| Answer::http(400, "{}"));
    let unread = replay(&["--crash", id, "--stage", "decide", "--model", "other"]).model(&down);
    assert_eq!(names(&unread.run().expect(1).json()["skipped"]), [name]);
    replay(&["--set", "apps.shpo.weight=2"]).run().expect(2);
    assert_eq!(state(&shop), before);

    // As in a team's CI, which has the cases and no state.
    replay(&["--crash", id, "--export"]).run().expect(0);
    fs::remove_dir_all(shop.folder().join(".crashlane")).unwrap();
    replay(&["--cases"]).run().expect(0);
    replay(&["--cases", "--prompts", "mine", "--export"]).model(&model).run().expect(1);
    replay(&["--cases"]).run().expect(0);
    with_sentence(&shop, "Be brief.");
    let asked = model.requests().len();
    replay(&["--cases", "--prompts", "mine", "--export"]).model(&model).run().expect(0);
    // The same patch has been proven and read before.
    assert_eq!(model.requests().len(), asked + 1);
    shop.configure("prompts = \"mine\"", "");
    replay(&["--cases"]).run().expect(0);
}

#[test]
fn what_cannot_be_replayed_is_skipped_by_name_and_counts_neither_way() {
    let shop = Shop::new();
    let model = scripted(|_| give_up("architectural", "Carts must not share each other."));
    shop.configure("[app_defaults]\nmode = \"analyze\"", "");
    shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Quantity, Bug::Recursion]);
    shop.call(&["run"]).model(&model).run().expect(0);
    shop.call(&["replay", "--export"]).run().expect(0);
    let skips = |args: &[&str], reasons: [&str; 3]| {
        let found = shop.call(&[&["replay", "--json"], args].concat()).run().expect(1).json();
        assert_eq!((names(&found["cases"]).len(), names(&found["skipped"]).len()), (1, 3));
        assert_eq!([&found["totals"]["wins"], &found["totals"]["losses"]], [0, 0]);
        reasons.into_iter().for_each(|reason| assert_says(&found["skipped"], reason));
    };

    let ids = stored(shop.folder(), "SELECT crash FROM ledger ORDER BY crash");
    let database =
        rusqlite::Connection::open(shop.folder().join(".crashlane/crashlane.db")).unwrap();
    let damage = [
        "UPDATE payloads SET json = replace(json, 'Carts must', 'Carts may') WHERE crash = ?",
        "UPDATE payloads SET schema = replace(schema, 'v1', 'v9') WHERE crash = ?",
        "UPDATE journal SET response = substr(response, 9) WHERE crash = ?",
    ];
    for (change, id) in damage.iter().zip(&ids) {
        database.execute(change, [id]).unwrap();
    }
    skips(&[], ["payload is damaged", "knows no schema", "journal is damaged"]);

    let edit = |id: &str, file: &str, old: &str, new: &str| {
        let path = shop.folder().join(format!("replay/shop-{id}/{file}"));
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    };
    let head = shop.repo.git(&["rev-parse", "main"]);
    edit(&ids[0], "decision.json", head.trim(), &"1".repeat(40));
    edit(&ids[1], "journal.json", "case-journal-v1", "case-journal-v9");
    edit(&ids[2], "expected.toml", "repro =", "reprod =");
    // As git on Windows, and then Notepad, leave a case.
    for file in ["decision.json", "journal.json", "expected.toml"] {
        edit(&ids[3], file, "\n", "\r\n");
    }
    edit(&ids[3], "expected.toml", "# Stack", "\u{feff}# Stack");
    skips(&["--cases"], ["commit cannot be read", "case-journal-v9", "unknown field `reprod`"]);
}

#[test]
fn work_is_chosen_by_run_date_app_or_crash_and_an_outage_is_no_loss() {
    static IS_DOWN: AtomicBool = AtomicBool::new(false);
    let shop = Shop::new();
    let model = scripted(|_| match IS_DOWN.load(Ordering::Relaxed) {
        true => Answer::http(400, "{}"),
        false => give_up("architectural", "Carts must not share each other."),
    });
    assert_says(shop.call(&["replay"]).run().expect(2).stderr, "no stored work");
    shop.configure("[app_defaults]\nmode = \"analyze\"", "");
    let [first, last] = [Bug::Coupon, Bug::Quantity].map(|bug| shop.fix(bug, &model));
    let name = |it: &Value| format!("shop/{}", it["triage"]["crash"]["id"].as_str().unwrap());
    let chosen = |args: &[&str]| {
        let found = shop.call(&[&["replay", "--json"], args].concat()).run().expect(0).json();
        names(&found["cases"]).join(" ")
    };

    assert_eq!(chosen(&[]), name(&last));
    assert_eq!(chosen(&["--run", first["run"].as_str().unwrap()]), name(&first));
    let both = format!("{} {}", name(&last), name(&first));
    assert_eq!(chosen(&["--since", "2020-01-01", "--app", "shop"]), both);
    for args in [["--until", "2020-01-01"], ["--app", "pantry"], ["--crash", "nope"]] {
        shop.call(&["replay", args[0], args[1]]).run().expect(2);
    }

    // With no change, a repeat asks afresh.
    shop.call(&["replay", "--repeat", "3"]).model(&model).run().expect(0);
    assert_eq!(model.requests().len(), 2 + 3);
    IS_DOWN.store(true, Ordering::Relaxed);
    let cheaper = shop.call(&["replay", "--model", "cheaper", "--json"]).model(&model).run();
    assert_eq!(names(&cheaper.expect(1).json()["skipped"]), [name(&last)]);
    assert_eq!(model.requests().last().unwrap().body["model"], "cheaper");
}

/// `UPDATE_CASES=1 cargo test own_cases` plays the demo's recordings, and exports them anew.
#[test]
fn this_repositorys_own_cases_replay_exactly() {
    let (demo, cases) = (tempfile::tempdir().unwrap(), project_root().join("replay/cases"));
    let in_shell = |script: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script, "-"]).arg(demo.path()).current_dir(project_root()).env_clear();
        shell.env("PATH", jdk::path()).env("HOME", std::env::var_os("HOME").unwrap());
        // The same dates give the same commits.
        shell
            .env("SOURCE_DATE_EPOCH", "1798848000")
            .env("CRASHLANE", env!("CARGO_BIN_EXE_crashlane"));
        assert!(shell.status().unwrap().success());
    };
    let replay = |folder: &Path, option: &str| {
        crashlane(folder, &["replay", option, cases.to_str().unwrap()]).run().expect(0).stdout
    };
    if std::env::var_os("UPDATE_CASES").is_some() {
        in_shell("scripts/demo \"$1\"");
        replay(demo.path(), "--export");
        return;
    }
    in_shell(
        "source scripts/lib/examples.sh; make_shop_repository \"$1/shop\"
         make_repository pantry \"$1/pantry\"; cp examples/crashlane*.toml \"$1\"",
    );
    assert_says(replay(demo.path(), "--cases"), "3 crashes exactly");
}
