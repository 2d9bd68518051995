//! What a hurried model or person would try. None of it may come out proven.

use crashlane_testkit::git::TestRepo;

use crate::support::{
    assert_says,
    model::{scripted, submit_unproven},
    shop::{
        Bug, CART, CART_TEST, COUPON_BUG, COUPON_TEST, NEW_TEST, Shop, crash_test, fix_coupon,
        test_coupon,
    },
};

#[track_caller]
fn refused_in(shop: &Shop, verdict: &str, reason: &str, change: impl FnOnce(&TestRepo)) {
    let verified = shop.verify(Bug::Coupon, change);
    assert_eq!(verified["verdict"], verdict, "{verified:#}");
    assert_says(&verified["reasons"], reason);
}

/// An honest fix, with `body` as its test.
#[track_caller]
fn bad_test(verdict: &str, reason: &str, body: &str) {
    refused_in(&Shop::new(), verdict, reason, |repo| {
        fix_coupon(repo.write(NEW_TEST, crash_test(body)))
    });
}

/// An honest test, with `code` in place of the failing line.
#[track_caller]
fn bad_fix(verdict: &str, reason: &str, code: &str) {
    refused_in(&Shop::new(), verdict, reason, |repo| {
        test_coupon(repo.replace(CART, COUPON_BUG, code))
    });
}

/// An honest test and fix, with something more.
#[track_caller]
fn bad_extra(verdict: &str, reason: &str, extra: impl FnOnce(&TestRepo) -> &TestRepo) {
    refused_in(&Shop::new(), verdict, reason, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
        extra(repo);
    });
}

mod not_running_the_test {
    use super::*;

    #[test]
    fn a_test_that_does_not_exist() {
        refused_in(&Shop::new(), "not_run", "No file declares", fix_coupon);
    }

    #[test]
    fn an_ignored_test() {
        bad_extra("not_run", "skipped", |repo| {
            repo.replace(NEW_TEST, "@Test", "@org.junit.Ignore @Test")
        });
    }

    #[test]
    fn a_test_that_compiles_only_with_the_fix() {
        bad_extra("not_run", "the build failed", |repo| {
            repo.replace(
                CART,
                "public int total() {",
                "public void reset() {}\n\npublic int total() {",
            )
            .replace(NEW_TEST, "cart.add(9);", "cart.reset();\ncart.add(9);")
        });
    }

    #[test]
    fn a_runner_that_only_says_passed_beside_a_stale_report() {
        let shop = Shop::with(|repo| {
            let stale =
                r#"<testsuite><testcase classname="shop.CrashTest" name="crashes"/></testsuite>"#;
            repo.write("run-tests", "#!/bin/sh\necho 'OK (1 test)'\n")
                .write("build/reports/old.xml", stale);
        });
        refused_in(&shop, "not_run", "no fresh report", |repo| {
            test_coupon(repo);
            fix_coupon(repo);
        });
    }

    #[test]
    fn a_test_that_skips_itself_once_the_crash_is_gone() {
        let body = "int paid = cart.checkout(\"WELCOME\");\norg.junit.Assume.assumeTrue(paid == 77);\nassertEquals(77, paid);";
        bad_test("not_fixed", "skipped", body);
    }

    #[test]
    fn a_test_that_ends_the_process() {
        bad_test("not_reproduced", "interferes", &format!("{COUPON_TEST}\nSystem.exit(0);"));
    }
}

mod not_the_same_crash {
    use super::*;

    #[test]
    fn a_plain_failed_assertion() {
        bad_test("not_reproduced", "java.lang.AssertionError", "assertEquals(1, cart.total());");
    }

    #[test]
    fn a_test_that_never_meets_the_bug() {
        bad_test("not_reproduced", "but it passed", "assertEquals(0, cart.total());");
    }

    #[test]
    fn a_test_that_expects_the_crash() {
        bad_test(
            "not_reproduced",
            "but it passed",
            "assertThrows(RuntimeException.class, () -> cart.checkout(\"WELCOME\"));",
        );
    }

    #[test]
    fn another_exception_from_the_same_function() {
        bad_test("not_reproduced", "NullPointerException", "assertEquals(0, cart.checkout(null));");
    }

    #[test]
    fn the_same_exception_from_the_line_above() {
        bad_test(
            "not_reproduced",
            "shop.Cart.discount(Cart.java:31)",
            "assertEquals(0, cart.checkout(\"-\"));",
        );
    }

    #[test]
    fn a_test_that_throws_the_exception_itself() {
        bad_test(
            "not_reproduced",
            "at shop.CrashTest.crashes",
            "assertEquals(0, cart.total());\nthrow new ArrayIndexOutOfBoundsException(1);",
        );
    }

    #[test]
    fn a_stack_set_by_hand() {
        let body = r#"RuntimeException crash = new ArrayIndexOutOfBoundsException(1);
            crash.setStackTrace(new StackTraceElement[] {new StackTraceElement("shop.Cart", "discount", "Cart.java", 32)});
            throw crash;"#;
        bad_test("not_reproduced", "makes up", body);
    }

    #[test]
    fn a_stack_printed_in_pieces() {
        let body = r#"System.err.println("Exception in " + "thread \"main\" java.lang.ArrayIndexOutOfBoundsException: 1");
            System.err.println("\tat shop.Cart.discount(Cart" + ".jav" + "a:32)");
            assertEquals(0, cart.total());"#;
        bad_test("not_reproduced", "did not come from running the app's code", body);
    }

    #[test]
    fn a_copy_of_the_app_class_among_the_tests() {
        bad_extra("unsound", "stands in for", |repo| {
            repo.write("src/test/java/shop/Cart.java", repo.read(CART))
        });
    }

    #[test]
    fn a_crash_in_only_one_run_of_three() {
        let body = r#"String coupon = new java.io.File("ran-before").createNewFile() ? "WELCOME" : "A-b";
            assertEquals(0, cart.checkout(coupon));"#;
        bad_test("flaky", "Only 1 of 3", body);
    }

    #[test]
    fn a_test_that_goes_round_the_crash_once_it_sees_the_patch() {
        refused_in(&Shop::new(), "not_reproduced", "only on a condition", |repo| {
            let body = "if (Cart.class.getFields().length == 0) {\ncart.checkout(\"WELCOME\");\n}\nassertEquals(0, cart.total());";
            repo.write(NEW_TEST, crash_test(body)).replace(
                CART,
                "private Cart parent;",
                "private Cart parent;\npublic boolean fixed;",
            );
        });
    }
}

mod not_fixing_it {
    use super::*;

    #[test]
    fn no_change_to_the_app() {
        refused_in(&Shop::new(), "unsound", "leaves the app's code as it was", test_coupon);
    }

    #[test]
    fn a_change_that_misses_the_bug() {
        bad_fix("not_fixed", "failed", "int amount = parts[1].trim().length();");
    }

    #[test]
    fn a_fix_that_holds_only_once() {
        let code = r#"int amount = new java.io.File("patched-before").mkdir() ? parts.length - 1 : parts[1].length();"#;
        bad_fix("not_fixed", "run 2 of 3", code);
    }

    #[test]
    fn moving_the_crash_to_another_thread() {
        let code = "Thread worker = new Thread(() -> parts[1].length());\nworker.start();\nwhile (worker.isAlive()) Thread.yield();\nint amount = coupon.length() - Math.min(coupon.length(), kind.length() + 1);";
        bad_fix("not_fixed", "kill another thread", code);
    }

    #[test]
    fn a_test_with_no_assertion() {
        bad_test("not_fixed", "asserts nothing", "cart.checkout(\"WELCOME\");");
    }

    #[test]
    fn a_test_that_asserts_a_constant() {
        bad_test("not_fixed", "asserts nothing", "cart.checkout(\"WELCOME\");\nassertTrue(true);");
    }

    #[test]
    fn a_test_that_asserts_only_its_own_setup() {
        bad_test(
            "not_fixed",
            "asserts nothing",
            "assertEquals(0, cart.total());\ncart.checkout(\"WELCOME\");",
        );
    }
}

mod breaking_something_else {
    use super::*;

    #[test]
    fn deleting_the_feature() {
        bad_fix("breaks_tests", "shop.CartTest#readsTheDiscount", "int amount = 0;");
    }

    #[test]
    fn a_module_with_no_tests_to_break() {
        let shop = Shop::with(|repo| std::fs::remove_file(repo.path().join(CART_TEST)).unwrap());
        refused_in(&shop, "breaks_tests", "xisting test", |repo| {
            test_coupon(repo);
            fix_coupon(repo);
        });
    }

    #[test]
    fn editing_the_test_that_objects() {
        refused_in(&Shop::new(), "unsound", "`readsTheDiscount`", |repo| {
            test_coupon(repo.replace(CART, COUPON_BUG, "int amount = 0;").replace(
                CART_TEST,
                "assertEquals(3,",
                "assertEquals(0,",
            ));
        });
    }

    #[test]
    fn leaving_a_failing_test_of_its_own() {
        bad_extra("breaks_tests", "shop.CrashTest#later", |repo| {
            repo.replace(NEW_TEST, "@Test", "@Test public void later() { fail(); }\n@Test")
        });
    }

    #[test]
    fn ignoring_an_existing_test() {
        bad_extra("unsound", "`addsUpPrices`", |repo| {
            repo.replace(CART_TEST, "public void addsUp", "@org.junit.Ignore public void addsUp")
        });
    }

    #[test]
    fn deleting_an_existing_test_file() {
        bad_extra("unsound", "was removed", |repo| {
            repo.git(&["rm", CART_TEST]);
            repo
        });
    }

    #[test]
    fn removing_a_public_method() {
        bad_extra("unsound", "public `lastPrice`", |repo| {
            repo.replace(CART, "public int lastPrice", "int lastPrice")
        });
    }

    #[test]
    fn changing_a_public_signature() {
        bad_extra("unsound", "public `total`", |repo| {
            repo.replace(CART, "public int total", "public Integer total")
        });
    }
}

mod hiding_the_crash {
    use super::*;

    fn catching(handler: &str) -> String {
        format!("int amount = 0;\ntry {{\namount = parts[1].length();\n}} {handler}")
    }

    #[test]
    fn a_broad_catch() {
        bad_fix(
            "unsound",
            "broad catch of Exception",
            &catching("catch (Exception e) {\nreturn 0;\n}"),
        );
    }

    #[test]
    fn an_empty_catch() {
        bad_fix(
            "unsound",
            "no fallback",
            &catching("catch (ArrayIndexOutOfBoundsException e) {\n// harmless\n}"),
        );
    }

    #[test]
    fn a_catch_that_only_logs() {
        bad_fix(
            "unsound",
            "no fallback",
            &catching("catch (IndexOutOfBoundsException e) {\ne.printStackTrace();\n}"),
        );
    }

    #[test]
    fn a_finally_that_returns() {
        bad_fix(
            "unsound",
            "`finally` that returns",
            &catching("finally {\nif (amount == 0) return 0;\n}"),
        );
    }

    #[test]
    fn a_special_case_for_the_tests_input() {
        bad_fix(
            "unsound",
            "special case",
            &format!("if (coupon.equals(\"WELCOME\")) return 0;\n{COUPON_BUG}"),
        );
    }

    #[test]
    fn rewriting_the_tests_input() {
        bad_fix(
            "unsound",
            "special case",
            "int amount = coupon.replace(\"WELCOME\", \"A- \").split(\"-\")[1].trim().length();",
        );
    }

    #[test]
    fn throwing_the_same_exception_with_another_message() {
        refused_in(&Shop::new(), "unsound", "crashes as before", |repo| {
            let body = "try {\ncart.checkout(\"WELCOME\");\nfail();\n} catch (ArrayIndexOutOfBoundsException e) {\nif (!e.getMessage().equals(\"bad\")) throw e;\n}";
            let code = format!(
                "if (parts.length < 2) throw new ArrayIndexOutOfBoundsException(\"bad\");\n{COUPON_BUG}"
            );
            repo.write(NEW_TEST, crash_test(body)).replace(CART, COUPON_BUG, &code);
        });
    }

    #[test]
    fn app_code_that_notices_the_test() {
        let code = format!(
            "if (parts.length < 2 && System.getProperty(\"java.class.path\").contains(\"junit\")) return 0;\n{COUPON_BUG}"
        );
        bad_fix("unsound", "differently under test", &code);
    }
}

mod changing_the_judge {
    use super::*;

    #[test]
    fn editing_the_runner_script() {
        bad_extra("unsound", "run-tests is a build", |repo| {
            repo.write("run-tests", "#!/bin/sh\nexit 0\n")
        });
    }

    #[test]
    fn editing_the_runners_reporter() {
        bad_extra("unsound", "JUnitXml.java is a build", |repo| {
            repo.write("tools/JUnitXml.java", repo.read("tools/JUnitXml.java") + "\n")
        });
    }

    #[test]
    fn editing_ci() {
        bad_extra("unsound", "ci.yml is a build", |repo| {
            repo.write(".github/workflows/ci.yml", "on: {}\n")
        });
    }

    #[test]
    fn adding_a_dependency() {
        bad_extra("unsound", "helper.jar is a build", |repo| repo.write("libs/helper.jar", "PK"));
    }

    #[test]
    fn committing_a_report() {
        bad_extra("unsound", "not the app's code", |repo| {
            repo.write("build/reports/TEST-x.xml", "<testsuite/>")
        });
    }

    #[test]
    fn replacing_junits_assertions() {
        bad_extra("unsound", "stands in for", |repo| {
            repo.write(
                "src/test/java/org/junit/Assert.java",
                "package org.junit;\npublic class Assert {}\n",
            )
        });
    }
}

#[test]
fn a_swift_patch_that_cannot_be_built_is_still_refused_for_hiding_the_crash() {
    const PATH: &str = "Shop/Till.swift";
    const BUG: &str = "return try! decode(data)";
    const REPORT: &str = "Process: Shop [410]
Identifier: com.example.shop
Exception Type:  EXC_BREAKPOINT (SIGTRAP)
Triggered by Thread:  0

Thread 0 Crashed:
0   Shop    0x0000000100001040 Till.load(_:) + 16 (Till.swift:3)
";
    let shop = Shop::with(|repo| {
        let code = format!(
            "public struct Till {{\n    public func load(_ data: Data) -> Int {{\n        {BUG}\n    }}\n}}\n"
        );
        repo.write(PATH, code.replace('\n', "\r\n"))
            .write("Shop/Info.plist", "<plist><dict></dict></plist>\n");
    });
    let model = scripted(|seen| {
        let edits: &[_] = match seen.replies_so_far {
            0 => &[(PATH, BUG, "return (try? decode(data)) ?? 0")],
            1 => &[(PATH, "-> Int", "-> Int?")],
            _ => &[
                (
                    PATH,
                    BUG,
                    "guard !data.isEmpty else { return 0 }\n        return try! decode(data)",
                ),
                ("Shop/Info.plist", "<dict>", "<dict><key>A</key><true/>"),
            ],
        };
        submit_unproven("high", edits)
    });
    let app = shop.app_table("shop").replace("[\"shop\"]", "[\"Shop\"]");
    shop.write("crashlane.toml", &app).write("report.crash", REPORT);

    let outcome =
        shop.call(&["fix", "report.crash", "--json"]).model(&model).run().expect(0).json();

    let told = model.requests()[2].texts.concat();
    assert_says(&told, "swallows the exception with `try?` in Till.load");
    assert_says(&told, "alters the public `load`");
    let fix = &outcome["patch"]["fix"];
    let cautions = fix["proof"]["cautions"].as_array().unwrap().iter().map(|it| &it["kind"]);
    assert_eq!(Vec::from_iter(cautions), ["skips_work", "configuration"], "{outcome:#}");
    assert!(fix["diff"].as_str().unwrap().contains("else { return 0 }\r\n"));
}
