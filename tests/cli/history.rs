//! What the repository's history offers: a fix that is already there, a backport, a revert.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{
    assert_says, item,
    model::{competent, give_up, is_patching, scripted, solve},
    shop::{Bug, CART, COUPON_BUG, COUPON_FIX, NEW_TEST, Shop},
    verify_as_reviewer,
};

#[test]
fn a_crash_fixed_since_the_release_names_the_commit_and_is_backported_with_a_proof() {
    let (shop, model) = (Shop::new(), competent());
    let repo = &shop.repo;
    // The fix leaves the failing line alone, and arrives through a merge among other work.
    repo.git(&["checkout", "--quiet", "-b", "coupons"]);
    let fix = repo
        .replace(CART, "coupon.split(\"-\")", "(coupon + \"-\").split(\"-\", -1)")
        .commit("Read coupons");
    repo.write("NOTES.md", "Coupons").commit("Take notes");
    repo.git(&["checkout", "--quiet", "main"]);
    repo.replace(CART, "return prices.get(prices.size());", "return prices.get(0);")
        .commit("Other work");
    repo.git(&["merge", "--quiet", "--no-edit", "coupons"]);
    repo.write("README.md", "A shop").commit("Add a README");
    shop.configure("[app_defaults]\nrelease_branch = \"release/1.2\"", "");

    let outcome = shop.fix(Bug::Coupon, &model);

    assert_says(&model.requests()[0].texts[1], "+        String[] parts = (coupon + \"-\")");
    assert_eq!(outcome["repro"]["already_fixed"]["commit"], fix.as_str(), "{outcome:#}");
    assert_eq!((model.requests().len(), shop.fix_branches().len()), (1, 0));
    let queue = shop.call(&["queue", "--json"]).run().expect(0).json();
    let item = item(&queue, "discount");
    assert_eq!([&item["no_fix"], &item["fixed_by"]], ["already_fixed", fix.as_str()]);
    assert_says(&item["reason"], "cannot use `release_branch`");

    repo.git(&["branch", "release/1.2", "v1.2.3"]);
    let outcome = shop.fix(Bug::Coupon, &model);

    assert_eq!(outcome["patch"]["fix"]["proof"]["verdict"], "proven", "{outcome:#}");
    assert_eq!(outcome["decision"]["reasons"], json!(["It goes to a release branch."]));
    let [branch] = &shop.fix_branches()[..] else { panic!("{outcome:#}") };
    assert!(branch.ends_with("-backport"));
    assert_eq!(repo.git(&["rev-parse", &format!("{branch}^")]), repo.git(&["rev-parse", "v1.2.3"]));
    assert_eq!(repo.git(&["diff", "--name-only", "v1.2.3", branch]), format!("{CART}\n{NEW_TEST}"));
    let description = outcome["proposal"]["description_file"].as_str().unwrap();
    let description = fs::read_to_string(description).unwrap();
    assert_says(&description, "--target 'release/1.2'");
    verify_as_reviewer(&description, repo.path(), shop.folder()).expect(0);

    let paid = model.requests().len();
    for file in fs::read_dir(shop.folder().join(".crashlane")).unwrap().flatten() {
        if file.file_type().unwrap().is_file() {
            fs::remove_file(file.path()).unwrap();
        }
    }
    let outcome = shop.fix(Bug::Coupon, &model);

    assert_eq!(outcome["proposal"]["branch"], branch.as_str());
    assert_eq!(model.requests().len(), paid, "a lost database costs no second Repro");
}

#[test]
fn a_commit_that_only_changes_the_result_is_not_called_the_fix() {
    let shop = Shop::new();
    shop.repo.replace(CART, COUPON_BUG, "int amount = parts.length;").commit("Stop the crash");
    shop.repo.replace(CART, "int amount = parts.length;", COUPON_FIX).commit("Change discounts");

    let repro = &shop.fix(Bug::Coupon, &competent())["repro"];

    assert_eq!(repro["status"], "already_fixed");
    assert_says(&repro["reason"], "No single commit");
}

/// A shop whose last release brought the coupon bug, in a commit that did other things too.
fn regressed() -> Shop {
    Shop::with(|repo| {
        let released = repo.read(CART);
        let before =
            released.replace(COUPON_BUG, COUPON_FIX).replace("int sum = 0;", "int sum = 1;");
        repo.write(CART, before).commit_at("Open the shop", "2020-01-01T00:00:00Z");
        repo.git(&["tag", "v1.2.2"]);
        repo.write(CART, released);
    })
}

#[test]
fn a_fresh_regression_is_also_offered_a_revert_of_the_hunks_that_bear_on_it() {
    let outcome = regressed().fix(
        Bug::Coupon,
        &scripted(|seen| {
            if is_patching(seen) { give_up("architectural", "Unsure.") } else { solve(seen) }
        }),
    );

    let fix = &outcome["patch"]["fix"];
    assert_eq!(
        [&fix["origin"]["kind"], &fix["proof"]["verdict"]],
        ["revert", "proven"],
        "{outcome:#}"
    );
    assert_eq!(fix["origin"]["commit"], outcome["triage"]["suspect_commits"][0]["commit"]);
    let diff = fix["diff"].as_str().unwrap();
    assert!(diff.contains(COUPON_FIX) && !diff.contains("int sum"), "{diff}");
    assert_eq!(outcome["decision"]["lane"], "human_review_required");

    let shop = regressed();
    let outcome = shop.fix(Bug::Coupon, &competent());

    assert_eq!(outcome["patch"]["fix"]["origin"]["kind"], "model");
    let description = outcome["proposal"]["description_file"].as_str().unwrap();
    let description = fs::read_to_string(description).unwrap();
    let offer = description.split_once("### Or revert").unwrap().1;
    let block = |fence| offer.split_once(fence).unwrap().1.split_once("```").unwrap().0;
    shop.repo.write("revert.diff", block("```text\n"));
    let mut shell = Command::new("sh");
    shell.args(["-c", block("```sh\n")]).current_dir(shop.repo.path());
    assert!(shell.status().unwrap().success() && shop.repo.read(CART).contains(COUPON_FIX));
}
