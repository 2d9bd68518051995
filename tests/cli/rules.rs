//! A team's rules and CODEOWNERS, from the repository to the screen, the agents and the queue.

use crate::support::{
    assert_says, item,
    model::competent,
    shop::{Bug, Shop},
};

const RULES: &str = r##"
conventions = ["Prices are whole yen."]

[[modules]]
paths = ["shop/", "legacy/"]
channel = "#cart"

[[known]]
when.message = ["index=1"]
note = "Printed coupons have no dash."

[classes.bounds]
example = { before = "parts[9]", after = "Coupon.parse(text)" }

[classes.null]
example = { before = "cart.get()", after = "cart.orEmpty()" }
"##;

fn shop_with(rules: &str) -> Shop {
    let shop = Shop::new();
    shop.repo.write("crashlane-rules.toml", rules).write("CODEOWNERS", "* @example/cart\n");
    shop.repo.commit("Add the team's rules");
    shop
}

#[test]
fn many_crashes_are_a_list_with_one_warning_and_each_can_be_opened() {
    let shop = shop_with(RULES);
    shop.crashes(&[Bug::Coupon, Bug::Quantity, Bug::Recursion]);
    let list = shop.call(&["triage", "crashes"]).run().expect(0);
    assert_eq!(list.stderr.matches("crashlane-rules.toml:5: `legacy/` fits no file").count(), 1);
    assert_eq!(list.stdout.matches("owner @example/cart").count(), 3, "{}", list.stdout);

    let line = list.stdout.lines().find(|line| line.contains("known to the team")).unwrap();
    let one = shop.call(&["triage", "crashes", "--crash", &line.trim()[..6]]).run().expect(0);
    assert_says(&one.stdout, "> 32 │     int amount = parts[1].length();");
    assert_says(&one.stdout, "@example/cart in #cart (CODEOWNERS:1, crashlane-rules.toml:5)");
    let none = shop.call(&["triage", "crashes", "--crash", "zz"]).run().expect(2);
    assert_says(none.stderr, "no crash has the id");
}

#[test]
fn broken_rules_are_an_error_and_the_triage_still_comes() {
    let shop = shop_with("\n[[modules]]\npath = []\n");
    let ran = shop.crashes(&[Bug::Coupon]).call(&["triage", "crashes", "--json"]).run().expect(1);
    assert_says(&ran.stderr, "crashlane-rules.toml:3: unknown field `path`");
    let triage = &ran.json()["crashes"][0];
    assert_eq!(triage["class"]["name"], "bounds");
    assert_eq!(triage["owner"]["names"][0], "@example/cart");
}

#[test]
fn the_agents_read_the_conventions_and_only_their_own_class_and_the_owner_is_told() {
    let (shop, model) = (shop_with(RULES), competent());
    shop.crashes(&[Bug::Coupon]).call(&["run"]).model(&model).run().expect(0);
    for request in model.requests() {
        let evidence = &request.texts[1];
        for words in ["- Prices are whole yen.", "have no dash", "Coupon.parse(text)", "clamping"] {
            assert_says(evidence, words);
        }
        assert!(!evidence.contains("orEmpty"), "{evidence}");
    }
    let queue = shop.call(&["queue", "--json"]).run().expect(0).json();
    let item = item(&queue, "discount");
    assert_eq!((&item["class"], &item["channel"]), (&"bounds".into(), &"#cart".into()));
    let description = std::fs::read_to_string(item["description_file"].as_str().unwrap()).unwrap();
    assert_says(description, "example/cart in #cart");
}

#[test]
fn a_crash_in_the_release_that_holds_its_fix_is_back() {
    let (shop, model) = (Shop::new(), competent());
    shop.crashes(&[Bug::Coupon]).call(&["run"]).model(&model).run().expect(0);
    let queue = shop.call(&["queue", "--json"]).run().expect(0).json();
    shop.repo.git(&["merge", "--squash", item(&queue, "discount")["branch"].as_str().unwrap()]);
    shop.repo.commit("Fix coupons");
    shop.repo.git(&["tag", "v1.2.4"]);
    let reason = || {
        let batch = shop.call(&["run", "--dry-run", "--json"]).run().expect(0).json();
        batch["crashes"][0]["bucket_reason"].to_string()
    };
    assert_says(reason(), "A lone report");
    shop.write("crashes/1.txt", &Bug::Coupon.report().replace("1.2.3 (12)", "1.2.4 (13)"));
    assert_says(reason(), "Back in a release that holds its fix");
}
