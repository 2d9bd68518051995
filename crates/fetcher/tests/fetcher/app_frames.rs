use crashlane_checkout::Repo;
use crashlane_schema::Crash;
use crashlane_testkit::git::TestRepo;

use crate::{crash, download, folder, only, read_path};

const SDK_CRASH: &str = "java.lang.Error\n\tat io.adverts.Banner.load(Banner.java:3)\n";

fn app_frames(crash: &Crash) -> Vec<&str> {
    let frames = crash.stacks.iter().flat_map(|stack| stack.app_frames());
    frames.filter_map(|frame| frame.symbol.as_deref()).collect()
}

#[test]
fn the_repository_says_which_frames_are_the_apps() {
    let repo = TestRepo::default();
    repo.write("app/src/main/java/com/shop/Banner.java", "package com.shop;\nclass Banner {}")
        .write("core/src/main/kotlin/Totals.kt", "@file:JvmName(\"Sums\")\npackage org.till\n")
        .write("app/src/test/java/com/shop/Fake.java", "package com.shop;\nclass Fake {}")
        .write("ios/Cart.swift", "struct Cart {}");
    let commit = repo.commit("Add the shop");
    let code = Repo::open(repo.path()).unwrap().snapshot(&commit).unwrap();
    let read = |text: &str| only(read_path(folder(&[("a", text)]).path(), &[], Some(&code)));

    let callers = "\tat org.till.Sums.add(Totals.kt:2)\n\tat com.shop.Fake.run(Fake.java:1)\n\
                   \tat com.shop.Banner$1.run(Unknown Source:4)";
    let crash = read(&format!("{SDK_CRASH}{callers}"));
    assert_eq!(app_frames(&crash), ["org.till.Sums.add", "com.shop.Banner$1.run"]);
    assert_eq!(read(SDK_CRASH).first_app_frame, None);

    let apple = read(
        "Crashed: main\n0  Adverts  0x1 Ad.load() + 1 (Ad.swift:1)\n\
         1  Shop  0x2 Cart.show() + 2 (Cart.swift:2)\n2  Shop  0x3 main + 3",
    );
    assert_eq!(app_frames(&apple), ["Cart.show()", "main"]);
}

#[test]
fn configured_prefixes_come_before_the_header_and_the_header_before_a_guess() {
    let trace = format!("{SDK_CRASH}\tat com.shop.Home.show(Home.kt:8)\n");
    let report =
        download("1.0", "ab", "s", 1, &trace).replace(": com.shop\n", ": com.shop.debug\n");
    assert_eq!(app_frames(&crash(&report)), ["com.shop.Home.show"]);
    assert_eq!(crash(download("1.0", "ab", "s", 1, SDK_CRASH)).first_app_frame, None);

    let named = only(read_path(folder(&[("a", report)]).path(), &["io.adverts".into()], None));
    assert_eq!(app_frames(&named), ["io.adverts.Banner.load"]);
}

#[test]
fn with_nothing_else_known_the_app_is_the_first_code_that_is_no_known_library() {
    let crash = crash(
        "java.lang.Error\nat okhttp3.Call.run(Call.kt:1)\nat io.github.till.net.Api.get(Api.kt:1)\n\
         at io.github.other.Hook.run(Hook.kt:1)\nat io.github.till.Home.show(Home.kt:1)",
    );
    assert_eq!(app_frames(&crash), ["io.github.till.net.Api.get", "io.github.till.Home.show"]);
}

#[test]
fn minified_app_frames_are_not_symbolicated() {
    for (frames, symbolicated) in [
        ("com.shop.Home.onCreate(SourceFile:3)", false),
        ("com.shop.Home.onCreate(r8-map-id-0a1b2c:3)", false),
        ("com.shop.a.b(Cart.java:3)", false),
        ("k2.c.a(Unknown Source:8)", false),
        ("com.shop.Db.of(Db.java:3)", true),
        ("k2.c.a(SourceFile:1)\nat com.shop.Home.onCreate(Home.kt:3)", true),
    ] {
        assert_eq!(
            crash(format!("java.lang.Error\nat {frames}")).symbolicated,
            symbolicated,
            "{frames}"
        );
    }
}

#[test]
fn lines_that_r8_renumbered_need_the_mapping_though_every_name_is_kept() {
    let report = |lines: [u32; 4]| {
        let names =
            ["com.shop.Home.show", "androidx.a.Nav.go", "androidx.a.Nav.pop", "kotlin.Lazy.get"];
        let frames =
            names.iter().zip(lines).map(|(name, line)| format!("\nat {name}(F.kt:{line})"));
        crash(format!("java.lang.Error{}", frames.collect::<String>()))
    };
    assert!(!report([3, 1, 5, 1]).symbolicated);
    assert!(report([3, 140, 52, 74]).symbolicated);
}

#[test]
fn mistyped_prefixes_are_an_error_and_a_crash_outside_the_app_is_not() {
    let repo = TestRepo::default();
    repo.write("app/src/main/java/com/shop/Price.java", "package com.shop;\nclass Price {}")
        .write("core/src/main/kotlin/Totals.kt", "package org.till.sums\n");
    let commit = repo.commit("Add the shop");
    let code = Repo::open(repo.path()).unwrap().snapshot(&commit).unwrap();
    let read = |prefix: &str, text: &str| {
        read_path(folder(&[("a", text)]).path(), &[prefix.into()], Some(&code))
    };

    let mistyped = read("com.shpo", crate::TRACE);
    assert_eq!(mistyped.crashes, []);
    let message = &mistyped.failures[0].message;
    assert!(
        message.contains("(com.shpo) match nothing") && message.contains("to com.shop"),
        "{message}"
    );
    assert_eq!(only(read("org.till", crate::TRACE)).first_app_frame, None);
    assert_eq!(only(read("com.shpo", SDK_CRASH)).first_app_frame, None);
}

#[test]
fn a_pubspec_names_the_apps_dart_packages() {
    let repo = TestRepo::default();
    repo.write("packages/carousel/pubspec.yaml", "name: carousel # ours\n").write("lib/a.dart", "");
    let commit = repo.commit("Add the carousel");
    let code = Repo::open(repo.path()).unwrap().snapshot(&commit).unwrap();
    let crash = only(read_path(folder(&[("a", crate::android::DART)]).path(), &[], Some(&code)));
    assert_eq!(app_frames(&crash), ["Carousel.page"]);
}
