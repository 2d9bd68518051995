//! `crashlane backtest`: past crashes, each scored against the fix that it got.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{
    assert_says, crashlane,
    model::competent,
    shop::{Bug, CART, CART_TEST, Shop, fix_coupon},
    stored,
};

const PROSE: &str = "clamp the length";
const REAL_TEST: &str = "    @Test\n    public void takesAPlainCoupon() {\n        assertEquals(0, new Cart().discount(\"HELLO\"));\n    }\n\n    @Test\n    public void addsUp";

fn names(cases: &Value) -> Vec<&str> {
    cases.as_array().unwrap().iter().map(|case| case["name"].as_str().unwrap()).collect()
}

#[test]
fn a_fix_in_a_commit_message_is_made_again_unseen_scored_and_paid_for_once() {
    // The runner prints every object and ref that a sandboxed test can read.
    let shop = Shop::with(|repo| {
        let listing = "git cat-file --batch-all-objects --batch-check; git for-each-ref\nset -eu";
        repo.replace("run-tests", "set -eu", listing);
        let runnable = PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(repo.path().join("run-tests"), runnable).unwrap();
    });
    let parent = shop.repo.git(&["rev-parse", "HEAD"]);
    fix_coupon(&shop.repo);
    shop.repo.replace(CART_TEST, "    @Test\n    public void addsUp", REAL_TEST);
    let trace = Bug::Coupon.report().replace("index=1\n", &format!("index=1\nSo we {PROSE}.\n"));
    let fix =
        shop.repo.commit(&format!("Fix it: {PROSE}\n\nWe {PROSE}.\n\n{trace}\nNow we {PROSE}."));
    shop.repo.git(&["tag", "v1.2.4"]);
    let (refs, model) = (shop.repo.git(&["for-each-ref"]), competent());
    let backtest = |more: &[&str]| shop.call(&[&["backtest"], more].concat()).model(&model).run();

    let plan = backtest(&["--dry-run", "--json"]).expect(0).json();
    assert_eq!(names(&plan["planned"]), [fix.short()]);
    assert!(plan["estimated_usd"].as_f64().unwrap() > 0.0 && model.requests().is_empty());
    let stopped = backtest(&["--budget", "0", "--json"]).expect(1).json();
    assert_says(&stopped["skipped"][0]["reason"], "budget");
    assert_eq!((&stopped["totals"]["proven"]["of"], model.requests().len()), (&json!(0), 0));

    let result = backtest(&["--json"]).expect(0).json();
    let (case, totals) = (&result["cases"][0], &result["totals"]);
    assert_eq!(case["fix_functions"], json!([format!("{CART}::Cart.discount")]));
    for score in ["function_first", "proven", "right_function", "tests_and_guards_pass"] {
        assert_eq!(totals[score], json!({ "count": 1, "of": 1 }), "{score}: {case:#}");
    }
    assert_eq!(totals["repro_and_patch"]["requests"], 2);
    assert!(result["spent_usd"].as_f64().unwrap() > 0.0);
    assert!(case["seconds"]["builds"].as_f64().unwrap() > 0.0);

    let requests = model.requests();
    for told in requests.iter().map(|seen| seen.body.to_string()) {
        assert!(!told.contains(PROSE) && !told.contains("takesAPlainCoupon"), "{told}");
    }
    let folder = shop.folder().join(".crashlane/backtest/cases").join(fix.short());
    let query = "SELECT response FROM journal WHERE kind = 'tests'
        AND attempt = (SELECT attempt FROM journal WHERE kind = 'model' ORDER BY id)";
    let readable = stored(&folder, query).concat();
    assert!(readable.contains(parent.trim()) && readable.contains("refs/tags/v1.2.3"));
    let real_test = shop.repo.git(&["rev-parse", &format!("HEAD:{CART_TEST}")]);
    for later in [fix.as_str(), real_test.trim(), "v1.2.4"] {
        assert!(!readable.contains(later), "{later}");
    }
    assert_eq!(shop.repo.git(&["for-each-ref"]), refs);
    assert!(!shop.folder().join(".crashlane/crashlane.db").exists());
    let story = crashlane(&folder, &["show", case["crash"].as_str().unwrap()]).run().expect(0);
    assert_says(story.stdout, "submit_patch");

    let again = backtest(&["--budget", "0"]).expect(0).stdout;
    assert_says(&again, "$0.00 spent now");
    assert_says(&again, "proven   same function  pass         pass");
    assert_eq!(model.requests().len(), requests.len());
}

#[test]
fn with_no_model_a_list_scores_triage_and_each_bad_case_is_skipped_by_name() {
    let shop = Shop::new();
    fix_coupon(&shop.repo);
    let coupon = shop.repo.commit_at("Fix coupons", "2030-01-01T00:00:00Z");
    shop.repo.git(&["checkout", "--quiet", "-b", "hotfix", "v1.2.3"]);
    fix_coupon(&shop.repo);
    shop.repo.commit_at("Fix coupons", "2030-01-02T00:00:00Z");
    shop.repo.git(&["checkout", "--quiet", "main"]);
    shop.repo.write("src/main/java/shop/Screen.java", "package shop;\nclass Screen {}\n");
    shop.repo.commit_at("Ask for no price", "2030-02-01T00:00:00Z");
    let list = format!(
        "\u{feff}app = 'shop'\n\
         [[case]]\nname = '../elsewhere'\nfix = 'main'\ntrace = '''\n{}'''\n\
         [[case]] # the coupon\nfix = '{coupon}'\nreport = 'coupon.txt'\nshipped = 'v1.2.3'\n\
         [[case]]\nname = 'gone'\nfix = '{}'\nreport = 'coupon.txt'\n\
         [[case]]\nname = 'torn'\nfix = 'main\n\
         [[case]]\nname = 'misspelt'\nfix = 'main'\nreprot = 'coupon.txt'\n\
         [[case]]\nname = 'late'\nfix = 'main~1'\nreport = 'coupon.txt'\nshipped = 'hotfix'\n\
         [[case]]\nname = 'prose'\nfix = 'main'\ntrace = 'It crashed.'\n",
        Bug::LastPrice.report(),
        "1".repeat(40)
    );
    shop.write("coupon.txt", &Bug::Coupon.report()).write("past.toml", &list.replace('\n', "\r\n"));
    let backtest = |more: &[&str]| shop.call(&[&["backtest", "past.toml"], more].concat()).run();

    let result = backtest(&["--json"]).expect(1).json();

    assert_eq!(names(&result["cases"]), [coupon.short(), "elsewhere"]);
    assert_eq!(result["totals"]["file_first"], json!({ "count": 1, "of": 2 }));
    assert_eq!(result["totals"]["function_first"], json!({ "count": 1, "of": 1 }));
    assert_eq!(result["cases"][1]["time"], "2030-01-01T00:00:00Z");
    assert_eq!(names(&result["skipped"]), ["gone", "torn", "misspelt", "late", "prose"]);
    let causes = ["has no revision", "line 26", "`reprot`", "already holds the fix", "trace"];
    for (index, cause) in causes.into_iter().enumerate() {
        assert_says(&result["skipped"][index]["reason"], cause);
    }
    let picked = backtest(&["--case", "elsewhere", "--case", coupon.short(), "--limit", "1"]);
    assert_says(picked.expect(0).stdout, "elsewhere  missed  -");
    assert_says(backtest(&["--case", "other"]).expect(2).stderr, "no case is called");
}
