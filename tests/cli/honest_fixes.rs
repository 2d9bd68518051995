//! Fixes that must come out proven, whoever wrote them.

use serde_json::Value;

use crate::support::{
    assert_says, crashlane,
    shop::{
        Bug, CART, CART_TEST, COUPON_BUG, COUPON_TEST, NEW_TEST, Shop, crash_test, fix_coupon,
        test_coupon,
    },
};

#[track_caller]
fn assert_proven(verified: &Value, cautions: &[&str]) {
    assert_eq!(verified["verdict"], "proven", "{verified:#}");
    assert!(verified["gates"].as_array().unwrap().iter().all(|gate| gate["status"] == "passed"));
    let kinds: Vec<&Value> =
        verified["cautions"].as_array().unwrap().iter().map(|caution| &caution["kind"]).collect();
    assert_eq!(kinds, cautions);
}

#[test]
fn a_real_correction_is_proven_at_the_line_that_the_crash_has_moved_to() {
    let shop = Shop::new();
    let call = shop.propose(Bug::Coupon, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
    });
    shop.repo.write(CART, "unsaved work");
    let state = || {
        [["status", "--porcelain"], ["count-objects", "-v"], ["show-ref", "--head"]]
            .map(|args| shop.repo.git(&args))
    };
    let before = state();

    let verified = call.run().expect(0).json();

    assert_proven(&verified, &[]);
    assert_says(
        &verified["gates"][1]["detail"],
        "(Cart.java:32); callers shared with the report: 1 of 1",
    );
    assert_eq!(state(), before);
    assert!(!shop.folder().join(".crashlane").exists());
}

#[test]
fn an_assert_that_production_skipped_does_not_hide_the_crash() {
    let checked = "String kind = parts[0]; assert(parts.length > 1) : coupon;";
    let shop = Shop::with(|repo| {
        repo.replace(CART, "String kind = parts[0];", checked);
    });
    let verified = shop.verify(Bug::Coupon, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
        repo.replace(CART, "parts.length > 1) : coupon", "parts.length > 0) : coupon");
    });
    assert_proven(&verified, &[]);
}

#[test]
fn replacing_the_crash_with_a_declared_error_is_proven_with_a_caution() {
    let verified = Shop::new().verify(Bug::Coupon, |repo| {
        let check = format!("if (parts.length < 2) throw new IllegalArgumentException(\"no amount: \" + coupon);\n{COUPON_BUG}");
        repo.replace(CART, COUPON_BUG, &check)
            .replace(CART, "discount(String coupon) {", "discount(String coupon) throws IllegalArgumentException {")
            .write(NEW_TEST, crash_test("assertThrows(IllegalArgumentException.class, () -> cart.checkout(\"WELCOME\"));"));
    });
    assert_proven(&verified, &["throws_instead"]);
}

#[test]
fn a_declared_error_may_be_a_new_class() {
    let verified = Shop::new().verify(Bug::Coupon, |repo| {
        repo.write(
            "src/main/java/shop/BadCoupon.java",
            "package shop;\npublic class BadCoupon extends RuntimeException {}\n",
        )
        .replace(
            CART,
            COUPON_BUG,
            &format!("if (parts.length < 2) throw new BadCoupon();\n{COUPON_BUG}"),
        )
        .write(
            NEW_TEST,
            crash_test("cart.checkout(\"WELCOME\");")
                .replace("@Test", "@Test(expected = BadCoupon.class)"),
        );
    });
    assert_proven(&verified, &["throws_instead"]);
}

#[test]
fn a_declared_error_may_be_expected_with_try_and_fail() {
    let verified = Shop::new().verify(Bug::Quantity, |repo| {
        let wrap = "try {\nreturn Integer.parseInt(typed);\n} catch (NumberFormatException e) {\nthrow new IllegalStateException(\"not a quantity\", e);\n}";
        repo.replace(CART, "return Integer.parseInt(typed);", wrap)
            .write(NEW_TEST, crash_test("try {\ncart.quantity(\"many\");\nfail();\n} catch (IllegalStateException expected) {\n}"));
    });
    assert_proven(&verified, &["throws_instead", "catches"]);
}

#[test]
fn a_narrow_catch_with_a_tested_fallback_is_proven() {
    let verified = Shop::new().verify(Bug::Quantity, |repo| {
        let fallback = "try {\nreturn Integer.parseInt(typed);\n} catch (NumberFormatException e) {\nreturn prices.size();\n}";
        repo.replace(CART, "return Integer.parseInt(typed);", fallback)
            .write(NEW_TEST, crash_test("cart.add(5);\nassertEquals(1, cart.quantity(\"many\"));"));
    });
    assert_proven(&verified, &["catches"]);
}

#[test]
fn a_guard_is_proven_but_noted_as_skipping_the_work() {
    let verified = Shop::new().verify(Bug::Coupon, |repo| {
        test_coupon(repo.replace(
            CART,
            COUPON_BUG,
            &format!("if (parts.length < 2) {{\nreturn 0;\n}}\n{COUPON_BUG}"),
        ));
    });
    assert_proven(&verified, &["skips_work"]);
}

#[test]
fn a_crash_on_another_thread_counts() {
    let body = "int[] paid = {-1};\nThread worker = new Thread(() -> paid[0] = cart.checkout(\"WELCOME\"));\nworker.start();\nworker.join();\nassertEquals(0, paid[0]);";
    let verified =
        Shop::new().verify(Bug::Coupon, |repo| fix_coupon(repo.write(NEW_TEST, crash_test(body))));
    assert_proven(&verified, &[]);
}

#[test]
fn a_stack_overflow_is_matched_by_its_cycle() {
    let verified = Shop::new().verify(Bug::Recursion, |repo| {
        repo.replace(CART, "parent = other;", "parent = other == this ? this.parent : other;")
            .write(NEW_TEST, crash_test("cart.share(cart);\nassertEquals(0, cart.depth());"));
    });
    assert_proven(&verified, &["off_stack"]);
    assert_says(&verified["gates"][1]["detail"], "in the recursion through Cart.depth");
}

#[test]
fn an_old_failure_and_a_flake_among_the_existing_tests_do_not_count() {
    let shop = Shop::with(|repo| {
        let unreliable = r#"@Test public void isBroken() { assertEquals(1, 2); }
            @Test public void failsOnceWithTheFix() throws Exception {
                try { new Cart().discount("A"); } catch (RuntimeException unfixed) { return; }
                assertEquals(false, new java.io.File("failed-once").createNewFile());
            }
        "#;
        repo.replace(
            CART_TEST,
            "public class CartTest {",
            &format!("public class CartTest {{\n{unreliable}"),
        );
    });
    let verified = shop.verify(Bug::Coupon, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
    });
    assert_proven(&verified, &[]);
    assert_says(
        &verified["gates"][3]["detail"],
        "1 of them passed only when run again. 1 already failed",
    );
}

#[test]
fn a_test_in_an_existing_class_verifies_from_a_fresh_clone_after_the_target_moved_on() {
    let shop = Shop::new();
    shop.propose(Bug::Coupon, |repo| {
        let test = format!("public class CartTest {{\n@Test\npublic void takesABareCoupon() {{\nCart cart = new Cart();\n{COUPON_TEST}\n}}\n");
        fix_coupon(repo.replace(CART_TEST, "public class CartTest {", &test));
    });
    shop.repo.git(&["checkout", "--quiet", "main"]);
    shop.repo.write("build.txt", "not part of the branch").commit("Move on");
    let clone = shop.folder().join("clone");
    shop.repo.git(&["clone", "--quiet", ".", clone.to_str().unwrap()]);
    let tests =
        "[apps.shop.tests]\ncommand = [\"./run-tests\"]\nreports = \"build/reports/*.xml\"\n";
    shop.write("clone/crashlane.toml", tests);

    let ran = crashlane(
        &clone,
        &["verify", "-", "--branch", "work", "--test", "shop.CartTest", "--json"],
    )
    .input(&Bug::Coupon.report())
    .run();

    assert_proven(&ran.expect(0).json(), &[]);
}
