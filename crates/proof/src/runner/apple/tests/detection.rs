use crashlane_checkout::{Repo, Snapshot};
use crashlane_testkit::git::TestRepo;
use regex::Regex;
use serde_json::{Value, json};

use super::super::{
    Build, Xcode, detect,
    xcode_plan::{Container, Destination, Plan},
};
use crate::runner::{Runner, Selection};

fn commit(files: &[(&str, &str)]) -> (TestRepo, Snapshot) {
    let repo = TestRepo::default();
    for (path, text) in files {
        repo.write(path, text);
    }
    let files = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add an app")).unwrap();
    (repo, files)
}

fn build(mut settings: Value, files: &Snapshot, path: &str) -> Result<Build, String> {
    settings["timeout_seconds"] = json!(60);
    detect(&serde_json::from_value(settings).unwrap(), files, path).unwrap()
}

fn plan(settings: Value, files: &Snapshot, path: &str) -> Plan {
    let Ok(Build::Xcode(plan)) = build(settings, files, path) else { panic!("not Xcode's") };
    plan
}

fn args(runner: &dyn Runner, files: &Snapshot, test: &str, path: &str) -> Vec<String> {
    let tests = [(test.parse().unwrap(), path.to_owned())];
    runner.invocation(&Selection::Tests(&tests), files).unwrap().args
}

#[test]
fn a_package_s_test_is_placed_and_chosen_by_its_manifest() {
    let manifest = r#"let package = Package(name: "Kit", platforms: [.iOS(.v16)], targets: [
        .target(name: "Cart", path: "./Code/"), .target(name: "Other"),
        // .testTarget(name: "CartTests"),
        .testTarget(name: "AllTests", dependencies: ["Other"]),
        .testTarget(name: "Cart-Specs", dependencies: [.target(name: "Cart")], path: "Specs", exclude: ["Old"]),
    ])"#;
    let (_repo, files) = commit(&[
        ("kit/Package.swift", manifest),
        ("kit/Code/Cart.swift", ""),
        ("kit/Sources/Other/A.swift", ""),
        ("kit/Tests/AllTests/A.swift", "import XCTest"),
        ("kit/Specs/CartTests.swift", "import Testing"),
    ]);
    let Ok(Build::SwiftPm(runner)) = build(json!({}), &files, "kit/Code/Cart.swift") else {
        panic!()
    };

    let home = runner.test_home(&files, "kit/Code/Cart.swift").unwrap().unwrap();
    assert_eq!((&*home.folder, home.compiled_files), ("kit/Specs/", None));
    assert_eq!(home.frameworks, ["Swift Testing"]);
    assert!(runner.owns("kit/Package.swift", &files).unwrap());

    let filter = args(&runner, &files, "A$B#total", "kit/Specs/New.swift").pop().unwrap();
    let filter = Regex::new(&filter).unwrap();
    for id in ["Cart_Specs.A/B/total", "Cart_Specs.A/B/total()/New.swift:3:4", "A/B/total"] {
        assert!(filter.is_match(id), "{id}");
    }
    for id in ["Cart_Specs.A/B/totals", "AllTests.A/B/total", "Cart_Specs.AA/B/total"] {
        assert!(!filter.is_match(id), "{id}");
    }
    let excluded = args(&runner, &files, "A#total", "kit/Specs/Old/New.swift");
    assert!(excluded[0].starts_with("The test target does not compile"));
}

#[test]
fn a_package_that_needs_uikit_goes_to_a_simulator_even_if_its_names_are_computed() {
    let (_repo, files) = commit(&[
        (
            "Package.swift",
            "Package(platforms: [.tvOS(.v16)], targets: [.target(name: Names.cart)])",
        ),
        ("Sources/Cart/Cart.swift", "import UIKit"),
        ("Tests/ATests/A.swift", ""),
        ("Tests/CartTests/A.swift", ""),
    ]);
    let plan = plan(json!({}), &files, "Sources/Cart/Cart.swift");
    assert_eq!(
        format!("{:?} {:?}", plan.container, plan.destination),
        "Package(\"\") Simulator(TvOs)"
    );
    let home = Xcode::new(plan, &files)
        .unwrap()
        .test_home(&files, "Sources/Cart/Cart.swift")
        .unwrap()
        .unwrap();
    assert_eq!(home.folder, "Tests/CartTests/");
}

#[test]
fn a_project_gives_its_workspace_scheme_test_target_and_destination() {
    let scheme = |action: &str| {
        format!("<Scheme><TestAction buildConfiguration=\"Test\">{action}</TestAction></Scheme>")
    };
    let skipped = scheme(
        r#"<Testables><TestableReference skipped="YES"><BuildableReference BlueprintName="Unit Tests"/></TestableReference></Testables>"#,
    );
    let planned = scheme(
        r#"<TestPlans><TestPlanReference reference="container:Unit.xctestplan"/></TestPlans>"#,
    );
    let (_repo, files) = commit(&[
        ("ios/Shop.xcodeproj/project.pbxproj", include_str!("shop.pbxproj")),
        ("ios/Shop.xcodeproj/xcshareddata/xcschemes/A.xcscheme", &skipped),
        ("ios/Shop.xcodeproj/xcshareddata/xcschemes/Shop Beta.xcscheme", &planned),
        ("ios/Unit.xctestplan", r#"{"testTargets": [{"target": {"name": "Unit Tests"}}]}"#),
        (
            "All.xcworkspace/contents.xcworkspacedata",
            r#"<FileRef location = "group:ios/Shop.xcodeproj"/>"#,
        ),
        ("ios/Shop/Cart.m", ""),
        ("ios/Shop Tests/CartTests.m", "#import <XCTest/XCTest.h>"),
        ("ios/Shop Tests/Forgotten.m", "#import <XCTest/XCTest.h>"),
        ("ios/KitTests/KitTests.swift", "import Testing\n@Test"),
        ("Broken.xcodeproj/project.pbxproj", "<<<<<<< HEAD"),
    ]);
    let cart = "ios/Shop/Cart.m";

    let classic = Xcode::new(plan(json!({}), &files, cart), &files).unwrap();
    let (path, workspace) = ("ios/Shop.xcodeproj".to_owned(), Some("All.xcworkspace".to_owned()));
    assert_eq!(classic.plan.container, Container::Project { path, workspace });
    let scheme = classic.plan.scheme.clone().unwrap();
    assert_eq!(
        [scheme.name, scheme.test_plan.unwrap(), scheme.configuration],
        ["Shop Beta", "Unit", "Test"]
    );
    assert_eq!(classic.device(), Some("a simulator"));
    let home = classic.test_home(&files, cart).unwrap().unwrap();
    assert_eq!(home.compiled_files.unwrap(), ["ios/Shop Tests/CartTests.m"]);
    assert_eq!(home.folder, "ios/Shop Tests/");
    let chosen = |path| args(&classic, &files, "B#testC", path).concat();
    assert_eq!(chosen("ios/Shop Tests/CartTests.m"), "-only-testing:Unit Tests/B/testC");
    assert!(chosen("ios/Shop Tests/Forgotten.m").starts_with("The test target does not compile"));

    let synchronized =
        Xcode::new(plan(json!({ "test_target": "KitTests" }), &files, cart), &files).unwrap();
    assert_eq!(
        (&synchronized.plan.destination, synchronized.device()),
        (&Destination::Bundle, None)
    );
    let home = synchronized.test_home(&files, cart).unwrap().unwrap();
    assert_eq!((&*home.folder, home.compiled_files), ("ios/KitTests/", None));
    let chosen = |path| args(&synchronized, &files, "B#c", path).concat();
    assert_eq!(chosen("ios/KitTests/KitTests.swift"), "-only-testing:KitTests/B");
    assert!(chosen("ios/KitTests/Old.swift").starts_with("The test target does not compile"));

    for (settings, cause) in [
        (json!({ "test_target": "ShopTests" }), "has no unit test target ShopTests"),
        (json!({ "project": "Broken.xcodeproj" }), "Broken.xcodeproj/project.pbxproj is damaged"),
        (json!({ "workspace": "No.xcworkspace" }), "`workspace` names No.xcworkspace"),
        (json!({ "package": "ios" }), "`package` names ios"),
        (json!({ "runner": "swiftpm" }), "no Swift package holds"),
    ] {
        let said = build(settings, &files, cart).err().unwrap();
        assert!(said.contains(cause), "{said}");
    }
}
