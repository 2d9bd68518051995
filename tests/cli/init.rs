//! `crashlane init` on the layouts that teams have, and shell completions.

use std::{fs, path::Path, process::Command};

use crashlane_testkit::git::TestRepo;
use serde_json::{Value, json};

use crate::{
    config_schema::complaints,
    support::{assert_says, crashlane},
};

const SECRET: &str = "s3cr3t-t0k3n";

fn google_services(project: &str, packages: &[(&str, &str)]) -> String {
    let client = |(package, id): &(&str, &str)| {
        json!({
            "client_info": {
                "mobilesdk_app_id": format!("1:42:android:{id}"),
                "android_client_info": { "package_name": package },
            },
            "api_key": [{ "current_key": SECRET }],
        })
    };
    let clients = Vec::from_iter(packages.iter().map(client));
    json!({ "project_info": { "project_id": project }, "client": clients }).to_string()
}

fn service_info(bundle: &str, id: &str) -> String {
    let entries = [
        ("API_KEY", SECRET),
        ("BUNDLE_ID", bundle),
        ("PROJECT_ID", "shop-live"),
        ("GOOGLE_APP_ID", &format!("1:42:ios:{id}")),
    ]
    .map(|(key, value)| format!("\t<key>{key}</key>\r\n\t<string>{value}</string>\r\n"));
    format!("\u{feff}<plist version=\"1.0\">\r\n<dict>\r\n{}</dict>\r\n</plist>", entries.concat())
}

/// An app that holds a widget and a framework, and its unit tests.
fn xcode_project(app: &str, bundle: &str) -> String {
    let target = |id: &str, name: &str, kind: &str, needs: &str| {
        format!(
            r#"{id} = {{ isa = PBXNativeTarget; name = "{name}"; dependencies = ({needs});
                productType = "com.apple.product-type.{kind}"; buildConfigurationList = L{id}; }};
            D{id} = {{ isa = PBXTargetDependency; target = {id}; }};
            L{id} = {{ isa = XCConfigurationList; buildConfigurations = (C{id}); }};
            C{id} = {{ isa = XCBuildConfiguration; name = Release; buildSettings = {{
                PRODUCT_NAME = "$(TARGET_NAME)"; PRODUCT_BUNDLE_IDENTIFIER = {bundle}; }}; }};"#
        )
    };
    let targets = [
        target("A", app, "application", "DW"),
        target("W", "Widget", "app-extension", ""),
        target("K", "CartKit", "framework", ""),
        target("T", "UnitTests", "bundle.unit-test", "DA"),
    ];
    format!(
        "{{ objects = {{ P = {{ isa = PBXProject; }}; {} }}; rootObject = P; }}",
        targets.concat()
    )
}

fn android_app(repo: &TestRepo, module: &str, id: &str, more: &str) {
    let script = format!(
        "plugins {{ id 'com.android.application' }}\n\
         android {{\n defaultConfig {{\n  applicationId '{id}'\n }}\n}}\n{more}"
    );
    repo.write(&format!("{module}/build.gradle"), script)
        .write(&format!("{module}/src/main/kotlin/Main.kt"), format!("package {id}\n"));
}

/// The JSON of `init`, once every app of what it wrote has been loaded with its rules.
fn init(folder: &Path) -> Value {
    let ran = crashlane(folder, &["init", "--json"]).run().expect(0);
    let written = fs::read_to_string(folder.join("crashlane.toml")).unwrap();
    assert!(![&ran.stdout, &ran.stderr, &written].iter().any(|text| text.contains(SECRET)));
    assert_eq!(complaints(&written), [""; 0]);
    let found = ran.json();
    assert_eq!(found["configuration"], written);
    assert_eq!(found["next"].as_array().unwrap().last().unwrap(), "Run `crashlane doctor`.");
    for app in found["apps"].as_array().unwrap() {
        let report = "java.lang.IllegalStateException: x\n\tat java.util.List.of(List.java:1)\n";
        let triage = ["triage", "-", "--json", "--app", app["name"].as_str().unwrap()];
        let triaged = crashlane(folder, &triage).input(report).run().expect(0).json();
        assert_eq!((&triaged["failures"], &triaged["warnings"]), (&json!([]), &json!([])));
    }
    found
}

fn column(found: &Value, pointer: &str) -> Value {
    let apps = found["apps"].as_array().unwrap().iter();
    apps.map(|app| app.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_monorepo_gets_one_table_for_each_app_and_a_persons_files_are_kept() {
    let repo = TestRepo::default();
    let flavours = "android { productFlavors { free {}\n paid { applicationIdSuffix '.paid' } } }\n\
                    dependencies { implementation project(':core') }";
    android_app(&repo, "android/app", "com.acme.shop", flavours);
    android_app(&repo, "android/sample", "org.sample.show", "");
    repo.write("android/settings.gradle", "include ':app', ':core', ':sample'")
        .write("android/core/build.gradle", "plugins { id 'java-library' }")
        .write("android/core/src/main/java/A.java", "\u{feff}package io.oldname.money.text;\r\n")
        .write("android/core/src/test/java/B.java", "package org.testing;\n")
        .write("android/app/src/main/java/Hack.java", "package androidx.core.widget;\n")
        .write(
            "android/app/src/debug/google-services.json",
            google_services("shop-dev", &[("com.acme.shop", "d0")]),
        )
        .write(
            "android/app/google-services.json",
            google_services(
                "shop-live",
                &[("com.acme.other", "00"), ("com.acme.shop.paid", "a2"), ("com.acme.shop", "a1")],
            ),
        )
        .write("ios/Shop.xcodeproj/project.pbxproj", xcode_project("Shop", "com.acme.shop"))
        .write("ios/Pods/Pods.xcodeproj/project.pbxproj", xcode_project("Pod", "org.pod"))
        .write(".gitignore", "GoogleService-Info.plist\n")
        .write("ios/Shop/GoogleService-Info.plist", service_info("com.acme.shop", "b1"))
        .commit("Add the apps");
    for tag in ["android/2.0.0", "android/2.1.0", "shop_ios_5.0+31", "shop_ios_5.1-beta1+32"] {
        repo.git(&["tag", tag]);
    }
    let origin = format!("https://robot:{SECRET}@github.com/acme/shop.git");
    repo.git(&["remote", "add", "origin", &origin]);

    let found = init(repo.path());
    assert_eq!(column(&found, "/name"), json!(["shop-android", "shop-ios"]));
    assert_eq!(
        column(&found, "/app_prefixes"),
        json!([["com.acme", "io.oldname.money.text"], ["Shop", "Widget", "CartKit"]])
    );
    assert_eq!(column(&found, "/modules"), json!([[":app", ":core"], ["Shop", "Widget"]]));
    assert_eq!(column(&found, "/flavours"), json!([["free", "paid"], []]));
    assert_eq!(column(&found, "/scheme"), json!([null, "Shop"]));
    assert_eq!(found["passed_over"], json!(["android/sample/"]));
    assert_eq!(found["written"], json!(["crashlane.toml", "crashlane-rules.toml"]));
    insta::assert_snapshot!(repo.read("crashlane.toml"));
    assert_eq!(column(&found, "/firebase/0/app_id"), json!(["1:42:android:a1", "1:42:ios:b1"]));

    // Every setting that is offered in a comment can be switched on.
    let offered = |line: &str| line.starts_with("[[") || line.split(' ').nth(1) == Some("=");
    for name in ["crashlane.toml", "crashlane-rules.toml"] {
        let text = repo.read(name);
        let lines = text.lines().map(|line| {
            line.strip_prefix("# ")
                .filter(|it| offered(it) && !it.starts_with("source"))
                .unwrap_or(line)
        });
        repo.write(name, Vec::from_iter(lines).join("\n"));
    }
    let report = "java.lang.Error: x\n\tat com.acme.shop.MainKt.main(Main.kt:1)\n";
    repo.write("mappings/mapping.txt", "com.acme.shop.Cart -> a.a:\n");
    crashlane(repo.path(), &["triage", "-", "--app", "shop-android"]).input(report).run().expect(0);

    repo.write("crashlane.toml", "not TOML").write("crashlane-rules.toml", "# ours");
    let again = crashlane(repo.path(), &["init"]).run().expect(0).stdout;
    assert_says(&again, "Left unchanged: crashlane.toml, crashlane-rules.toml");
    assert_says(&again, "[apps.shop-ios]");
    assert_eq!(
        [repo.read("crashlane.toml"), repo.read("crashlane-rules.toml")],
        ["not TOML", "# ours"]
    );

    fs::remove_file(repo.path().join("crashlane-rules.toml")).unwrap();
    let below = init(&repo.path().join("ios"));
    assert_eq!(column(&below, "/name"), json!(["shop-ios"]));
    assert_says(repo.read("ios/crashlane.toml"), "repo = \"..\"\nrules = \"crashlane-rules.toml\"");
}

#[test]
fn flutter_and_react_native_apps_are_told_apart_and_no_text_becomes_a_setting() {
    let repo = TestRepo::default();
    let hostile = "Runner\\\"]\n[sandbox]\nmachine = 'trusted' \u{7f}\u{202e}";
    let plugin = "sentry {\n org.set(\"acme\")\n projectName = \"rider-droid\"\n}";
    android_app(&repo, "apps/shop/android/app", "com.acme.shop", "");
    android_app(&repo, "apps/rider/android/app", "com.acme.rider", plugin);
    let properties = format!(
        "defaults.url=https\\://me:{SECRET}@sentry.acme.example/\r\ndefaults.org = acme\r\n\
         defaults.project=rider-ios\r\nauth.token={SECRET}\r\n"
    );
    repo.write("apps/shop/pubspec.yaml", "name: shop # the app\n")
        .write("packages/money/pubspec.yaml", "name: money\n")
        .write("apps/shop/android/settings.gradle", "include ':app'")
        .write("apps/shop/ios/Runner.xcodeproj/project.pbxproj", xcode_project("Runner", "a.b"))
        .write(
            "apps/shop/macos/Runner.xcodeproj/project.pbxproj",
            xcode_project("Runner", "a.b").replacen("PRODUCT_NAME", "OTHER", 1),
        )
        .write("apps/shop/kit/shop-kit.podspec", "")
        .write("apps/rider/package.json", r#"{"dependencies": {"react-native": "0.80.0"}}"#)
        .write("apps/rider/android/settings.gradle", "include ':app'")
        .write("apps/rider/ios/R.xcodeproj/project.pbxproj", xcode_project(hostile, "a.c"))
        .write("apps/rider/ios/sentry.properties", properties)
        .write("apps/rider/node_modules/x/android/build.gradle", "apply plugin: 'android'")
        .commit("Add the apps");

    let found = init(repo.path());
    assert_eq!(
        column(&found, "/framework"),
        json!(["react-native", "flutter", "react-native", "flutter", "flutter"])
    );
    assert_eq!(found["apps"][1]["name"], "shop-android");
    assert_eq!(
        found["apps"][1]["app_prefixes"],
        json!(["com.acme", "package:shop", "package:money"])
    );
    assert_eq!(
        column(&found, "/sentry/project"),
        json!(["rider-droid", null, "rider-ios", null, null])
    );
    assert_says(&found["apps"][3]["app_prefixes"], "shop_kit");
    // Its binary is named in an `.xcconfig` file, and a wrong prefix would disown every crash.
    assert_eq!(found["apps"][4]["app_prefixes"], json!([]));
    assert_eq!(found["apps"][2]["sentry"]["api_url"], "https://sentry.acme.example");
    let written = repo.read("crashlane.toml");
    assert_says(&written, r#""Runner\"]\U0000000A[sandbox]\U0000000A"#);
    assert!(!written.contains("\n[sandbox]"));
}

#[test]
fn a_library_gets_the_forge_of_its_remote_and_the_pattern_of_its_tags() {
    let repo = TestRepo::default();
    repo.write("pom.xml", "<project><modules><module>core</module></modules></project>")
        .write("core/pom.xml", "<project/>")
        .write("core/src/main/java/A.java", "package com.squareup.money.text;")
        .write(".gitlab-ci.yml", "")
        .write(".github/crashlane-rules.toml", "")
        .commit("Add the library");
    for tag in ["money-parent-1.9", "money-parent-1.10", "money-parent-2.0-rc1", "nightly"] {
        repo.git(&["tag", tag]);
    }
    let found = init(repo.path());
    assert_eq!(column(&found, "/app_prefixes"), json!([["com.squareup.money.text"]]));
    assert_eq!(column(&found, "/modules"), json!([["core"]]));
    assert_eq!(found["kept"], json!([".github/crashlane-rules.toml"]));
    assert_says(repo.read("crashlane.toml"), "\ntag_pattern = \"money-parent-{version}\"");

    // An app of another build system wins over the library beside it.
    repo.write("phone/AndroidManifest.xml", "<category android:name='a.LAUNCHER'/>")
        .write("phone/Main.java", "package org.phone.ui;")
        .write("phone/Stub.java", "package android.content.pm;")
        .commit("Add an app");
    fs::remove_file(repo.path().join("crashlane.toml")).unwrap();
    let found = init(repo.path());
    assert_eq!(column(&found, "/app_prefixes"), json!([["org.phone"]]));
    assert_says(&found["next"], "Set `tests`");

    let forge =
        |kind, repo, api_url: Option<&str>| json!({"kind": kind, "repo": repo, "api_url": api_url});
    for (remote, expected) in [
        ("git@github.com-work:a/b.git", forge("github", "a/b", None)),
        ("ssh://git@ssh.github.com:443/a/b", forge("github", "a/b", None)),
        (
            "https://github.a.example/a/b/",
            forge("github", "a/b", Some("https://github.a.example/api/v3")),
        ),
        ("https://oauth2:SECRET@gitlab.com/a/b/c.git", forge("gitlab", "a/b/c", None)),
        (
            "https://SECRET@code.example:8443/a/b?t=SECRET",
            forge("gitlab", "a/b", Some("https://code.example:8443/api/v4")),
        ),
        ("https://me:pass/SECRET@github.com/a/b", Value::Null),
        ("git@gitlab-work:a/b.git", Value::Null),
        ("git@github.work:a/b.git", Value::Null),
        ("git@github.com.work:a/b.git", forge("github", "a/b", None)),
        ("git@work.github.com:a/b.git", forge("github", "a/b", None)),
        (
            "git@gitlab.company.example:a/b.git",
            forge("gitlab", "a/b", Some("https://gitlab.company.example/api/v4")),
        ),
        ("git@bitbucket.org:a/b.git", Value::Null),
        ("../elsewhere.git", Value::Null),
    ] {
        repo.git(&["config", "remote.origin.url", &remote.replace("SECRET", SECRET)]);
        let ran = crashlane(repo.path(), &["init", "--json"]).run().expect(0);
        assert_eq!(ran.json()["forge"], expected, "{remote}");
        assert!(!ran.stdout.contains(SECRET), "{remote}");
    }
}

#[test]
fn a_source_that_may_be_the_wrong_one_is_not_passed_off_as_right() {
    let repo = TestRepo::default();
    android_app(&repo, "app", "com.acme.shop", "");
    let debug = google_services("shop", &[("com.acme.shop.debug", "d0")]);
    repo.write("settings.gradle", "include ':app'")
        .write("app/google-services.json", debug)
        .commit("Add the app");
    assert_says(&init(repo.path())["next"], "looks like a debug or test one");

    // Neither may stand for sentry.io, which would be sent the token.
    let sentry = |url: &str| {
        repo.write("sentry.properties", format!("org=acme\nproject=shop\nurl={url}\n"));
        crashlane(repo.path(), &["init", "--json"]).run().expect(0).json()["apps"][0]["sentry"]
            .take()
    };
    assert_eq!(sentry("http://sentry.acme.example/")["api_url"], "http://sentry.acme.example");
    assert_eq!(sentry("${SENTRY_URL}"), Value::Null);
}

#[test]
fn where_there_is_no_app_nothing_is_written() {
    let (empty, unborn, notes) =
        (tempfile::tempdir().unwrap(), TestRepo::default(), TestRepo::default());
    notes.write("README.md", "Notes").commit("Add notes");
    for (folder, cause) in [
        (empty.path(), "is not in a git repository"),
        (unborn.path(), "has no commits yet"),
        (notes.path(), "has no Java, Kotlin"),
    ] {
        assert_says(crashlane(folder, &["init"]).run().expect(2).stderr, cause);
        assert!(!folder.join("crashlane.toml").exists());
    }
}

#[test]
fn completions_work_beside_a_broken_configuration() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("crashlane.toml"), "top = [").unwrap();
    let script = |shell| crashlane(folder.path(), &["completions", shell]).run().expect(0).stdout;
    assert_says(script("zsh"), "#compdef crashlane");
    assert_says(script("fish"), "-l dry-run");

    let ask = "COMP_WORDS=(crashlane run --dr) COMP_CWORD=2; _crashlane crashlane --dr run; echo $COMPREPLY";
    fs::write(folder.path().join("ask"), script("bash") + ask).unwrap();
    let answer = Command::new("bash").arg(folder.path().join("ask")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&answer.stdout), "--dry-run\n");
}
