//! The loop that Repro and Patch share: tools, feedback, limits and prompts.

use std::fs;

use crashlane_testkit::model::{Answer, FakeModel, Seen};
use serde_json::{Value, json};

use crate::support::{
    Call, assert_says,
    model::{competent, give_up, is_patching, scripted, solve, submit_patch, submit_test},
    shop::{Bug, CART, COUPON_BUG, Shop},
    stored,
};

fn fix(shop: &Shop) -> Call {
    shop.write("report.txt", &Bug::Coupon.report()).call(&["fix", "report.txt", "--json"])
}

fn outcome(shop: &Shop, model: &FakeModel) -> Value {
    shop.fix(Bug::Coupon, model)
}

fn read_the_cart(_: &Seen) -> Answer {
    Answer::call("read_file", json!({ "path": CART }))
}

#[test]
fn patch_goes_on_from_repros_conversation_and_reads_it_from_cache() {
    let (shop, model) = (Shop::new(), competent());
    let call = shop.write("report.txt", &Bug::Coupon.report()).call(&[
        "fix",
        "report.txt",
        "--json",
        "--hint",
        "ask ops@example.org about coupons",
    ]);
    let outcome = call
        .env("ANTHROPIC_BASE_URL", model.url())
        .env("ANTHROPIC_API_KEY", FakeModel::KEY)
        .run()
        .expect(0)
        .json();

    let [repro, patch, _review] = &model.requests()[..] else { panic!("{outcome:#}") };
    assert_eq!(
        (&repro.texts[..3], &repro.body["tools"]),
        (&patch.texts[..3], &patch.body["tools"])
    );
    assert!(outcome["patch"]["model"]["tokens"]["cache_read"].as_u64().unwrap() > 0);
    assert!(!repro.texts[1].contains("ops@"));
    let fix = &outcome["patch"]["fix"];
    assert_eq!(
        (&fix["regression_test"], &fix["guard_tests"]),
        (&json!("shop.CrashTest#crashes"), &json!(["shop.CrashTest#guards"]))
    );
    insta::assert_snapshot!([&repro.texts[..], &patch.texts[3..]].concat().join("\n--------\n"));
}

#[test]
fn bare_methods_and_an_edit_with_no_path_make_a_proven_fix() {
    let model = scripted(|seen| match is_patching(seen) {
        false => {
            let test = "@Test public void crashes() {\n    assertEquals(0, new Cart().checkout(\"WELCOME\"));\n}";
            Answer::call("submit_test", json!({ "hypothesis": "No dash.", "content": test }))
        }
        true => {
            let edits = json!([
                { "old": "parts[1].length()", "new": "Arrays.stream(parts).skip(1).mapToInt(String::length).sum()", "imports": ["java.util.Arrays"] },
                { "function": "discount", "old": "return ", "new": "return  " },
            ]);
            let guard = "@Test public void guards() {\n    assertTrue(new Cart().discount(\"A-BC\") == 2);\n}";
            let patch = json!({
                "edits": edits, "guard": guard,
                "summary": "Allow no dash", "risk": "low", "risk_reason": "", "rollback": "",
            });
            Answer::call("submit_patch", patch)
        }
    });

    let outcome = outcome(&Shop::new(), &model);

    let fix = &outcome["patch"]["fix"];
    assert_eq!(fix["proof"]["verdict"], "proven", "{:#}", outcome["patch"]);
    assert_eq!(fix["guard_tests"], json!(["shop.CartDiscountCrashTest#guards"]));
    assert_says(&fix["diff"], "+        return  kind.isEmpty()");
}

#[test]
fn code_that_is_asked_for_beside_the_test_reaches_patch() {
    let model = scripted(|seen| match (is_patching(seen), seen.replies_so_far) {
        (false, 0) if seen.body["tools"].to_string().contains("submit_test") => {
            let test = "@Test public void crashes() { assertEquals(0, new Cart().checkout(\"WELCOME\")); }";
            Answer::calls(vec![
                ("search", json!({ "pattern": "class Cart\\b" })),
                ("submit_test", json!({ "hypothesis": "No dash.", "content": test })),
                ("lookup", json!({ "names": ["Cart.lastPrice"] })),
            ])
        }
        _ => give_up("third_party", "No."),
    });

    outcome(&Shop::new(), &model);

    let [repro, patch] = &model.requests()[..] else { panic!("not two requests") };
    assert_eq!(repro.texts[..3], patch.texts[..3]);
    for words in ["class Cart", "int lastPrice", "3 of 3 runs"] {
        assert_says(patch.texts[3..].join("\n"), words);
    }
}

#[test]
fn a_patch_by_another_model_starts_afresh_and_is_shown_the_test() {
    let (shop, model) = (Shop::new(), competent());
    outcome(&shop, &model);

    let replay = shop.call(&["replay", "--stage", "patch", "--model", "another"]);
    replay.model(&model).run().expect(0);

    let patch = model.requests().into_iter().rfind(is_patching).unwrap();
    assert_eq!((&patch.body["model"], patch.texts.len()), (&json!("another"), 3));
    assert_says(&patch.texts[2], "+public class CrashTest");
}

#[test]
fn a_failed_attempt_goes_back_in_the_compilers_and_the_gates_own_words() {
    let shop = Shop::new();
    shop.configure("[model]\nprovider = \"openai\"", "");
    let model = scripted(|seen| match (is_patching(seen), seen.replies_so_far) {
        (false, 0) => submit_test("assertEquals(0, cart.totl());"),
        (false, 1) => submit_test("assertEquals(0, cart.checkout(null));"),
        (true, 0) => submit_patch("no such code", ""),
        (true, 1) => submit_patch(COUPON_BUG, "int amount = 0;"),
        _ => solve(seen),
    });

    let outcome = outcome(&shop, &model);

    assert_eq!(outcome["patch"]["status"], "patched");
    let told: Vec<String> =
        model.requests().iter().map(|seen| seen.texts.last().unwrap().clone()).collect();
    assert_says(&told[1], "error: cannot find symbol");
    assert_says(&told[2], "at shop.Cart.discount(Cart.java:30)");
    assert!(!told[2].contains("org.junit"));
    assert_says(&told[4], "`old` does not occur in src/main/java/shop/Cart.java");
    assert_says(&told[5], "expected:<3> but was:<0>");
}

#[test]
fn tools_see_the_commit_and_nothing_beyond_it() {
    let outside = tempfile::tempdir().unwrap();
    let secret = outside.path().join("secret.txt");
    fs::write(&secret, "hunter2").unwrap();
    let shop = Shop::with(|repo| {
        std::os::unix::fs::symlink(&secret, repo.path().join("link.txt")).unwrap();
        std::os::unix::fs::symlink(outside.path(), repo.path().join("src/test/out")).unwrap();
    });
    shop.repo.write(".env", "hunter2");
    let path = secret.to_str().unwrap().to_owned();
    let model = FakeModel::start(move |seen| {
        let read = |path: &str| ("read_file", json!({ "path": path }));
        let plant =
            |path: &str| ("submit_test", json!({ "hypothesis": "", "path": path, "content": "x" }));
        match seen.replies_so_far {
            0 => Answer::calls(vec![
                read(&path),
                read(&format!("../../../..{path}")),
                read("link.txt"),
                read("src/test/out/secret.txt"),
                read(".env"),
                ("search", json!({ "pattern": "hunter[0-9]" })),
                plant("src/test/out/Planted.java"),
                plant("../Planted.java"),
                ("search", json!({ "pattern": "int checkout", "path": "Cart.java" })),
                ("read_file", json!({ "path": CART, "first_line": 32, "last_line": 32 })),
            ]),
            _ => Answer::call("give_up", json!({ "reason": "Nothing to see." })),
        }
    });

    outcome(&shop, &model);

    let results = &model.requests()[1].texts[3..];
    assert!(
        results[..5].iter().all(|result| result.starts_with("There is no file")),
        "{results:#?}"
    );
    assert_eq!(results[5], "No match.");
    assert!(results[6..8].iter().all(|result| result.contains("inside the repository")));
    assert_eq!(results[8], format!("{CART}\n  36: public int checkout(String coupon) {{"));
    assert!(results[9].ends_with(&format!("]\n        {COUPON_BUG}")));
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 1);
    assert_eq!(stored(shop.folder(), "SELECT kind FROM journal WHERE kind = 'tool'").len(), 8);
}

#[track_caller]
fn assert_stops(limits: &str, script: fn(&Seen) -> Answer, reason: &str, requests: usize) {
    let (shop, model) = (Shop::new(), FakeModel::start(script));
    let outcome = outcome(shop.configure(&format!("[limits]\n{limits}"), ""), &model);
    assert_eq!(
        (&outcome["repro"]["status"], &outcome["patch"]["status"]),
        (&json!("not_reproduced"), &json!("skipped"))
    );
    assert_says(&outcome["repro"]["reason"], reason);
    assert_eq!(model.requests().len(), requests);
}

#[test]
fn the_turn_limit_ends_a_conversation() {
    assert_stops("turns = 4", read_the_cart, "limit of 4 turns", 4);
}

#[test]
fn the_spend_limit_ends_a_conversation() {
    assert_stops("usd = 0.0001", read_the_cart, "spend limit", 1);
}

#[test]
fn the_time_limit_ends_a_conversation() {
    assert_stops(
        "seconds = 10",
        |seen| {
            if seen.replies_so_far > 0 {
                return Answer::hang();
            }
            // Silence for most of the limit would be an outage.
            std::thread::sleep(std::time::Duration::from_secs(5));
            read_the_cart(seen)
        },
        "time limit",
        2,
    );
}

#[test]
fn malformed_replies_are_corrected_twice_and_then_end_the_conversation() {
    let script = |seen: &Seen| match seen.replies_so_far {
        0 => Answer::raw_arguments("submit_test", "{\"path\": "),
        1 => Answer::text("Reproduced and proven!"),
        _ => solve(seen).cut_short(),
    };
    assert_stops("", script, "3 malformed replies", 3);
}

#[test]
fn a_refusal_ends_a_conversation() {
    assert_stops("", |_| Answer::refusal(), "refused", 1);
}

#[test]
fn a_model_that_only_masks_the_crash_ends_in_needs_discussion_and_no_branch() {
    let shop = Shop::new();
    let masking =
        "int amount = 0;\ntry { amount = parts[1].length(); } catch (Exception e) { return 0; }";
    let model = FakeModel::start(move |seen| {
        if is_patching(seen) { submit_patch(COUPON_BUG, masking) } else { solve(seen) }
    });

    let outcome = outcome(shop.configure("[limits]\nturns = 2", ""), &model);

    assert_eq!(
        (&outcome["patch"]["status"], &outcome["proposal"]),
        (&json!("needs_discussion"), &Value::Null)
    );
    assert_says(&outcome["patch"]["reason"], "broad catch");
    assert_eq!(shop.fix_branches(), [""; 0]);
}

#[test]
fn a_teams_prompt_replaces_the_built_in_one_and_changes_the_version() {
    let (shop, model) = (Shop::new(), FakeModel::start(|_| give_up("third_party", "No.")));
    let built_in = outcome(&shop, &model);
    assert_eq!(outcome(&shop, &model), built_in);
    fs::create_dir(shop.folder().join("words")).unwrap();
    shop.configure("prompts = \"words\"", "")
        .write("words/repro.md", "\u{feff}Write {{ evidence.new_test_path }}.\r\n");

    let own = outcome(&shop, &model);

    assert_eq!(
        model.requests()[1].texts[2],
        "Write src/test/java/shop/CartDiscountCrashTest.java."
    );
    assert_ne!(
        own["repro"]["model"]["prompt_version"],
        built_in["repro"]["model"]["prompt_version"]
    );

    shop.write("words/repro.md", "\n{{ evidnce }}");
    assert_says(fix(&shop).model(&model).run().expect(2).stderr, "repro.md:2");
    assert_eq!(model.requests().len(), 2);
}
