use crate::{TRACE, crash, download, only, read};

#[test]
fn a_fingerprint_never_changes_since_branches_are_named_after_it() {
    // The SHA-256 of `["java.lang.NumberFormatException",["com.shop.Price.parse","com.shop.Cart.total"]]`.
    assert_eq!(crash(TRACE).id.as_str(), "4a472b0a5037");
}

#[test]
fn one_bug_is_one_crash_across_lines_lambdas_messages_and_platform_versions() {
    let later = "java.lang.RuntimeException: wrapped\n\tat android.os.Handler.run(Handler.java:1)
Caused by: java.lang.NumberFormatException: empty String
\tat sun.misc.FloatingDecimal.read(FloatingDecimal.java:2)
\tat com.shop.Price.parse(Price.java:99)
\tat com.shop.Cart.lambda$total$4$com-shop-Cart(Cart.java:77)
\tat com.shop.Home$$ExternalSyntheticLambda2.run(D8$$SyntheticClass:0)";
    assert_eq!(only(read(&[("a", TRACE), ("b", later)])).impact.events, 2);
}

#[test]
fn two_bugs_under_one_issue_are_two_crashes() {
    let other_function = TRACE.replace("Price.parse", "Price.round");
    let other_type = TRACE.replace("NumberFormat", "IllegalState");
    let reports = [("a", TRACE), ("b", &other_function), ("c", &other_type)]
        .map(|(name, trace)| (name, download("1.0", "ab12", name, 5, trace)));
    assert_eq!(read(&reports).crashes.len(), 3);
}

#[test]
fn an_overflow_is_one_crash_wherever_the_stack_ran_out() {
    let overflow = |top: &str, cycle: [&str; 2]| {
        let frame = |name| format!("\tat com.shop.Menu.{name}(Menu.java:1)\n");
        format!(
            "java.lang.StackOverflowError\n{}{}",
            frame(top),
            cycle.map(frame).concat().repeat(500)
        )
    };
    let id = |top, cycle| crash(overflow(top, cycle)).id;
    assert_eq!(id("name", ["path", "parent"]), id("isRoot", ["parent", "path"]));
    assert_ne!(id("name", ["path", "parent"]), id("name", ["size", "children"]));
}

#[test]
fn crashes_outside_the_app_are_told_apart_by_their_top_frames() {
    let id = |frame| crash(format!("java.lang.Error\n\tat android.view.{frame}")).id;
    assert_eq!(id("View.draw(View.java:1)"), id("View.draw(View.java:2)"));
    assert_ne!(id("View.draw(View.java:1)"), id("View.layout(View.java:1)"));
}

#[test]
fn a_swift_function_is_one_bug_however_a_reporter_spells_it() {
    let id =
        |name: &str| crash(format!("Crashed: main\n0  Shop  0x3c {name} + 1 (Cart.swift:2)")).id;
    for name in
        ["Cart.total", "Shop.Cart.total() -> Swift.Int", "closure #2 (Int) -> () in Cart.total()"]
    {
        assert_eq!(id(name), id("Cart.total()"), "{name}");
    }
    assert_ne!(id("Cart.add(item:)"), id("Cart.add(coupon:)"));
}

#[test]
fn crashes_that_name_no_function_are_told_apart_by_their_wording() {
    let id =
        |line: u32, words: &str| crash(format!("Shop/Cart.swift:{line}: Fatal error: {words}")).id;
    assert_eq!(id(12, "No row 3 at 0x6000a1"), id(15, "No row 40 at 0x6000ff"));
    assert_ne!(id(12, "No row 3"), id(12, "Index out of range"));
}

#[test]
fn impact_counts_sessions_once_and_the_sample_is_the_newest_releases() {
    let report = |version, session, day| download(version, "ab12", session, day, TRACE);
    let newest = report("2.10 (41)", "s2", 3).replace("Price.java:14", "Price.java:20");
    let crash = only(read(&[
        ("1", report("2.9 (50)", "s1", 6)),
        ("1 copy", report("2.9 (50)", "s1", 6)),
        ("2", newest),
        ("3", report("2.10 (9)", "s3", 6)),
        ("4", report("2.10-beta1 (60)", "s4", 6)),
    ]));
    assert_eq!(
        (crash.report.as_deref(), crash.first_app_frame.unwrap().line),
        (Some("2"), Some(20))
    );

    let impact = crash.impact;
    assert_eq!((impact.events, impact.users), (4, None));
    let versions: Vec<_> = impact.versions.iter().map(|v| (v.name.as_str(), v.events)).collect();
    assert_eq!(versions, [("2.9", 1), ("2.10-beta1", 1), ("2.10", 2)]);
    let days: Vec<_> = impact.days.iter().map(|day| (day.day.day(), day.events)).collect();
    assert_eq!(days, [(2, 1), (5, 3)]);
    assert_eq!(impact.first_seen, "2026-03-02T23:30:00Z".parse().ok());
    assert_eq!(impact.last_seen, "2026-03-05T23:30:00Z".parse().ok());
}
