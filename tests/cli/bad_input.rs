//! Bad input gets a clear error or a recorded outcome, and everything else finishes.

use crashlane_testkit::model::{Answer, FakeModel};

use crate::support::{
    assert_says, item,
    model::{competent, solve},
    shop::{Bug, CART, Shop},
};

#[test]
fn a_file_with_no_crash_is_named_and_the_others_are_read() {
    let shop = Shop::new();
    shop.crashes(&[Bug::Coupon]).write("crashes/notes.txt", "Call support.");

    let ran = shop.call(&["run", "--json"]).run().expect(1);

    assert_says(&ran.stderr, "notes.txt");
    assert_says(&ran.json()["failures"], "notes.txt");
    assert_eq!(item(&ran.json(), "discount")["repro_status"], "skipped");
    assert_says(shop.call(&["triage", "crashes/notes.txt"]).run().expect(1).stderr, "notes.txt");
    assert_says(shop.call(&["fix", "crashes/notes.txt"]).run().expect(2).stderr, "notes.txt");
}

#[test]
fn a_wrong_key_is_named_with_the_keys_that_exist() {
    let shop = Shop::new();
    let stderr = shop.configure("[limits]\nturn = 3", "").call(&["run"]).run().expect(2).stderr;
    assert_says(
        &stderr,
        "crashlane.toml: limits.turn: unknown field `turn`, expected one of `turns`",
    );

    let stderr = shop.write("crashlane.toml", "top = \n").call(&["run"]).run().expect(2).stderr;
    assert_says(&stderr, "crashlane.toml is not valid TOML");
    assert_says(&stderr, "line 1");
}

#[test]
fn a_broken_app_fails_alone() {
    let shop = Shop::new();
    let misspelt = shop.app_table("misspelt") + "platfrom = \"android\"\n";
    let homeless = shop.app_table("homeless").replace("repo = \"", "repo = \"missing");
    let sourceless = shop.app_table("sourceless").replace("path = \"crashes", "path = \"nowhere");
    shop.configure("", &[misspelt, homeless, sourceless].concat()).crashes(&[Bug::Coupon]);

    let queue = shop.call(&["run", "--json"]).run().expect(1).json();

    for cause in ["apps.misspelt.platfrom: unknown field", "is not a folder", "nowhere"] {
        assert_says(&queue["failures"], cause);
    }
    let mut items = queue["items"].as_array().unwrap().iter();
    assert!(
        items.any(|item| item["app"] == "shop" && item["repro_status"] == "skipped"),
        "{queue:#}"
    );
}

#[test]
fn a_mistyped_prefix_fails_the_app_instead_of_calling_its_crashes_external() {
    let shop = Shop::new();
    shop.write("crashlane.toml", &shop.app_table("shop").replace("[\"shop\"]", "[\"shopp\"]"));
    assert_says(shop.crashes(&[Bug::Coupon]).call(&["run"]).run().expect(1).stderr, "shopp");
}

#[test]
fn a_payload_of_another_version_or_shape_is_refused_and_the_next_is_handled() {
    let shop = Shop::new();
    let batch = shop.crashes(&[Bug::Coupon]).call(&["stage", "fetch"]).run().expect(0).stdout;
    let classify = |input: &str| shop.call(&["stage", "classify"]).input(input).run();

    let ran = classify(&(batch.replace("crash-batch-v1", "crash-batch-v2") + &batch)).expect(1);
    assert_says(
        &ran.stderr,
        "payload 1: expected a crash-batch-v1 payload but got \"crash-batch-v2\"",
    );
    assert_eq!(ran.payloads()[0]["schema"], "triage-batch-v1");

    assert_says(
        classify(&batch.replace("\"events\":1", "\"events\":\"one\"")).expect(1).stderr,
        "/apps/0/crashes/0/impact",
    );
    assert_says(classify("Fatal Exception").expect(2).stderr, "is not JSON");
    assert_says(classify("").expect(2).stderr, "no payload");
}

#[test]
fn a_garbled_reply_fails_its_crash_alone_and_the_next_run_retries_it() {
    let shop = Shop::new();
    shop.crashes(&[Bug::Coupon, Bug::Recursion]);
    let garbling = FakeModel::start(|seen| match seen.texts[1].contains("StackOverflowError") {
        true => Answer::http(200, "<html>Bad gateway</html>"),
        false => solve(seen),
    });

    let queue = shop.call(&["run", "--json"]).model(&garbling).run().expect(1).json();
    assert_eq!(item(&queue, "depth")["section"], "failed");
    assert_eq!(item(&queue, "discount")["patch_status"], "patched");

    let queue = shop.call(&["run", "--json"]).model(&competent()).run().expect(0).json();
    assert_eq!(item(&queue, "depth")["repro_status"], "not_reproduced");
}

#[test]
fn a_build_that_is_already_broken_is_reported_before_any_model_is_paid() {
    let (shop, model) = (Shop::new(), competent());
    shop.repo.replace(CART, "int sum = 0;", "int sum = zero;").commit("Break the build");

    let ran = shop.crashes(&[Bug::Coupon]).call(&["run"]).model(&model).run().expect(1);

    assert_says(&ran.stderr, "existing tests cannot be run");
    assert_says(&ran.stderr, "cannot find symbol");
    assert!(model.requests().is_empty());
}

#[test]
fn an_unknown_revision_is_named() {
    let shop = Shop::new();
    shop.crashes(&[Bug::Coupon]);
    let triaged = shop.call(&["triage", "crashes", "--at", "v9", "--json"]).run().expect(0).json();
    let crash = &triaged["crashes"][0];
    assert_says(crash["notes"][0].as_str().unwrap(), "no revision \"v9\"");
    assert!(crash["shipped"].is_null() && crash["suspects"][0]["path"] == CART, "{crash:#}");
    for command in [&["fix"][..], &["verify", "--branch", "main", "--test", "a.B"]] {
        let ran = shop.call(&[command, &["crashes/0.txt", "--at", "v9"]].concat()).run();
        assert_says(ran.expect(2).stderr, "no revision \"v9\"");
    }
    assert_says(
        shop.call(&["verify", "crashes/0.txt", "--branch", "nope", "--test", "a.B"])
            .run()
            .expect(2)
            .stderr,
        "no revision \"nope\"",
    );
}

#[test]
fn verify_takes_no_setting_from_the_branch_and_no_machines_setting_from_an_argument() {
    let shop = Shop::new();
    let configuration = "[sandbox]\nmachine = \"trusted\"\n";
    shop.propose(Bug::Coupon, |repo| {
        repo.write("crashlane.toml", configuration);
    });
    let report = shop.folder().join("report.txt");
    let verify =
        ["verify", report.to_str().unwrap(), "--branch", "work", "--test", "shop.CartTest"];

    let on_the_branch = crate::support::crashlane(shop.repo.path(), &verify).run();
    assert_says(on_the_branch.expect(2).stderr, "check out the target");

    let opened = [&verify[..], &["--runner", r#"{"toolchains":["tools"]}"#]].concat();
    assert_says(shop.call(&opened).run().expect(2).stderr, "set it in crashlane.toml");
    let cut = [&["verify", "--crash", r#"{"app":"#], &verify[2..]].concat();
    assert_says(shop.call(&cut).run().expect(2).stderr, "copy the pull request's whole command");
}
