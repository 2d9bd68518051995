//! Spending limits, quotas and credentials, going on after them, parking and forced retries.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use crashlane_testkit::model::{Answer, FakeModel};
use serde_json::{Value, json};

use crate::support::{
    assert_says, item,
    model::{give_up, is_reviewing, scripted, solve},
    shop::{Bug, Shop},
};

const ANALYZE: &str = "[app_defaults]\nmode = \"analyze\"\n";
const THREE: [Bug; 3] = [Bug::Coupon, Bug::LastPrice, Bug::Quantity];

fn run(shop: &Shop, model: &FakeModel, status: i32) -> Value {
    shop.call(&["run", "--json"]).model(model).run().expect(status).json()
}

fn sections(queue: &Value) -> Vec<&str> {
    let items = queue["items"].as_array().unwrap().iter();
    let mut sections = Vec::from_iter(items.map(|item| item["section"].as_str().unwrap()));
    sections.sort_unstable();
    sections
}

fn unhelpful() -> FakeModel {
    scripted(|_| give_up("architectural", "Carts must not share each other."))
}

#[test]
fn an_empty_account_stops_the_night_at_once_and_the_next_pays_only_for_the_rest() {
    let (shop, is_empty) = (Shop::new(), Arc::new(AtomicBool::new(true)));
    let still_empty = Arc::clone(&is_empty);
    let model = FakeModel::start(move |seen| {
        match is_reviewing(seen) && still_empty.load(Ordering::Relaxed) {
            true => Answer::http(429, json!({ "error": { "code": "insufficient_quota" } })),
            false => solve(seen),
        }
    });
    shop.configure("top = 2\nat_once = 1", "").crashes(&[Bug::Coupon, Bug::Coupon, Bug::Recursion]);
    shop.write("crashes/1.txt", &Bug::Coupon.report().replace("length=1", "length=0"));

    // However often that happens, the crash is not to blame.
    for nights in 1..=4 {
        let queue = run(&shop, &model, 1);
        assert_eq!(
            (sections(&queue), model.requests().len()),
            (vec!["failed", "waiting"], 2 + nights)
        );
        assert_says(&item(&queue, "discount")["reason"], "out of credit");
    }
    assert_eq!(shop.fix_branches().len(), 0);

    // By then the target and the crash's counts have moved on.
    shop.repo.write("README.md", "A shop").commit("Add a README");
    shop.write("crashes/more.txt", &Bug::Coupon.report().replace("length=1", "length=2"));
    is_empty.store(false, Ordering::Relaxed);
    let asked = model.requests().len();
    let queue = run(&shop, &model, 0);
    assert_eq!(item(&queue, "discount")["lane"], "auto_approve_candidate", "{queue:#}");
    let about_it =
        model.requests().into_iter().skip(asked).filter(|it| it.texts[1].contains("ArrayIndex"));
    assert_eq!(Vec::from_iter(about_it.map(|seen| is_reviewing(&seen))), [true]);
}

#[test]
fn each_spending_limit_holds_and_says_which_it_is() {
    let (shop, model) = (Shop::new(), unhelpful());
    // A request is reckoned at a dollar, and its reply of some thirty tokens costs three cents.
    let prices = "[model.prices]\ninput = 0\ncache_read = 0\ncache_write = 0\noutput = 1000\n";
    let limit = |limit: &str| shop.configure(&format!("{ANALYZE}{prices}[spending]\n{limit}"), "");
    limit("run = 1.01").crashes(&THREE);
    let plan = shop.call(&["run", "--dry-run", "--json"]).model(&model).run().expect(0).json();
    assert_eq!([&plan["estimated_usd"], &plan["limit_usd"]], [1.01, 1.01]);

    let queue = run(&shop, &model, 1);
    assert_eq!(sections(&queue), ["analysis", "failed", "waiting"]);
    assert_says(&queue["failures"], "`spending.run`");
    limit("day = 1.01");
    assert_says(&run(&shop, &model, 1)["failures"], "`spending.day`");
    limit("crash = 0.5");
    assert_says(&run(&shop, &model, 1)["failures"], "Parked, as its next request could pass");
    assert_eq!(sections(&run(&shop, &model, 0)), ["analysis", "failed", "failed"]);
    assert_eq!(model.requests().len(), 1);

    limit("crash = 2");
    assert_eq!(sections(&run(&shop, &model, 0)), ["analysis"; 3]);
    assert_says(limit("day = nan").call(&["run"]).run().expect(2).stderr, "spending");
}

#[test]
fn a_crash_that_keeps_failing_is_parked_and_gives_up_its_place_until_it_is_retried() {
    let shop = Shop::new();
    let model = scripted(|seen| match seen.texts[1].contains("ArrayIndex") {
        true => Answer::http(400, json!({ "error": { "message": "unfit" } })),
        false => give_up("architectural", "Carts must not share each other."),
    });
    shop.configure(&format!("top = 1\n{ANALYZE}"), "").crashes(&[Bug::Coupon, Bug::Quantity]);
    shop.write("crashes/more.txt", &Bug::Coupon.report().replace("length=1", "length=0"));
    for _ in 0..3 {
        assert_eq!(sections(&run(&shop, &model, 1)), ["failed", "waiting"]);
    }
    let queue = run(&shop, &model, 0);
    assert_eq!((sections(&queue), model.requests().len()), (vec!["analysis", "failed"], 4));
    assert_says(&item(&queue, "discount")["reason"], "Parked for a week");

    let model = unhelpful();
    let fix = |args: &[&str]| {
        shop.call(&[&["fix", "crashes/0.txt"], args].concat()).model(&model).run().expect(0);
        model.requests().len()
    };
    assert_eq!([fix(&[]), fix(&[]), fix(&["--retry"]), fix(&[])], [1, 1, 2, 2]);
}
