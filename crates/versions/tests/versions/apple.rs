use crashlane_versions::{Artifact, Ecosystem, apple::with_local_packages};

use crate::{Trees, dependencies, left, planned, steps};

const MANIFEST: &str = r#"// swift-tools-version:5.9
let kit = "1.3.0"
let package = Package(name: "B", dependencies: [
    // .package(url: "https://example.com/no", from: "1.0.0"),
    .package(url: "https://example.com/team/Core.git", from: "1.1.0"),
    .package(name: "N", url: "git@example.com:team/net", .upToNextMinor(from: "1.2.0")),
    .package(url: "https://example.com/kit", exact: kit),
    .package(url: "https://example.com/old", "1.0.0"..<"2.0.0"),
    .package(url: "https://example.com/new", branch: "main"),
    .package(url: "https://example.com/odd", from: "1.\(minor).0"),
    .package(path: "../Local"),
])
"#;

#[test]
fn cascade_reads_a_swift_manifest() {
    assert_eq!(
        dependencies(&[("Package.swift", MANIFEST)]),
        [
            "Ships core Floor 1.1.0 Package.swift:5",
            "Ships net Floor 1.2.0 Package.swift:6",
            "Ships kit Plain 1.3.0 Package.swift:2",
            "Ships old Range",
            "Ships new Range",
            "Ships odd Computed",
        ]
    );
}

#[test]
fn cascade_points_a_manifest_at_local_packages() {
    let package = |name: &str| Artifact { ecosystem: Ecosystem::SwiftPackage, name: name.into() };
    let (net, below) = (package("net"), package("below"));
    let text = with_local_packages(MANIFEST.into(), &[&below, &net], "libs/").unwrap();
    assert!(text.contains("    .package(name: \"N\", path: \"libs/net\"),\n"), "{text}");
    assert!(text.ends_with("package.dependencies.append(.package(path: \"libs/below\"))\n"));
    assert_eq!(with_local_packages(MANIFEST.into(), &[&below], "libs/"), None);
}

#[test]
fn cascade_reads_a_podfile() {
    let podfile = r#"KIT = '1.3.0'
=begin
pod 'No', '1.0'
=end
target 'Shop' do
  # pod 'No', '1.0'
  pod 'Core/Money', '1.1.0' # it's old
  pod "Net", "~> 1.2.0", :modular_headers => true
  pod 'Kit', "= #{KIT}"
  pod 'Tagged', :git => 'https://example.com/t.git',
      :tag => 'v1.4.0'
  pod 'Wide', '~> 1.2'
  pod 'Any'
  pod 'Odd', ENV['V']
  pod 'Local', path: '../Local'
  target 'ShopTests' do
    pod 'Fakes', '2.0'
  end
  pod('Last', '3.0')
end
"#;
    assert_eq!(
        dependencies(&[("Podfile", podfile)]),
        [
            "Ships Core Plain 1.1.0 Podfile:7",
            "Ships Net Floor 1.2.0 Podfile:8",
            "Ships Kit Plain 1.3.0 Podfile:1",
            "Ships Tagged Plain v1.4.0 Podfile:11",
            "Ships Wide UpToMajor",
            "Ships Any Range",
            "Ships Odd Computed",
            "Unshipped Fakes Plain 2.0 Podfile:17",
            "Ships Last Plain 3.0 Podfile:19",
        ]
    );
}

#[test]
fn cascade_of_packages_goes_by_tags_and_names_the_resolved_file() {
    let mut trees = Trees::new();
    for tag in ["v1.1.9", "1.1.10", "2.0.0-beta.1", "nightly"] {
        trees.repo.git(&["tag", tag]);
    }
    let repo = crashlane_checkout::Repo::open(trees.repo.path()).unwrap();
    let head = repo.require("HEAD").unwrap().commit;
    trees.empty = repo.scratch(&trees.repo.path().join("tagged")).unwrap().snapshot(&head).unwrap();
    let project = "repositoryURL = \"https://example.com/team/b\";\nrequirement = {\n\tkind = upToNextMajorVersion;\n\tminimumVersion = 1.0.0;\n};";
    let resolved = r#"{"pins": [{"location": "https://example.com/team/core.git", "state": {"revision": "a", "version": "1.1.0"}}]}"#;
    let lock = "Shop.xcworkspace/xcshareddata/swiftpm/Package.resolved";
    let plan = planned(
        &[
            trees.repository("core", &[("Package.swift", "")]),
            trees.repository(
                "app",
                &[("Shop.xcodeproj/project.pbxproj", project), (lock, resolved)],
            ),
            trees.repository(
                "b",
                &[("Package.swift", MANIFEST), ("Package@swift-6.0.swift", MANIFEST)],
            ),
        ],
        "Sources/Core/Cart.swift",
    );
    assert_eq!(
        steps(&plan),
        [
            "core",
            "b Package.swift:5=1.1.11 Package@swift-6.0.swift:5=1.1.11",
            "app Shop.xcodeproj/project.pbxproj:4=1.1.11"
        ]
    );
    assert_eq!((&plan.steps[0].releases[0].place, &*plan.steps[2].stale[0].path), (&None, lock));
    assert_eq!(left(&plan), [""; 0]);
}

#[test]
fn cascade_of_pods_bumps_each_podspec_and_the_podfile() {
    let trees = Trees::new();
    let spec = |name: &str, more: &str| {
        format!(
            "Pod::Spec.new do |s|\n  s.name = '{name}'\n  s.version = '1.0.0'\n  s.description = <<-DESC\n  s.dependency 'Core', '0.1'\n  DESC\n  {more}\nend"
        )
    };
    let plan = planned(
        &[
            trees.repository("core", &[("Core.podspec", &spec("Core", "")), ("Package.swift", "")]),
            trees.repository(
                "b",
                &[("B.podspec", &spec("B", "s.ios.dependency 'Core', '~> 1.0.0'"))],
            ),
            trees.repository(
                "app",
                &[
                    ("Podfile", "pod 'B', '1.0.0'"),
                    (
                        "Podfile.lock",
                        "PODS:\n  - B (1.0.0):\n    - Core (~> 1.0.0)\n  - Core (1.0.0)\n",
                    ),
                ],
            ),
        ],
        "Sources/Cart.swift",
    );
    assert_eq!(
        steps(&plan),
        [
            "core Core.podspec:3=1.0.1",
            "b B.podspec:3=1.0.1 B.podspec:7=1.0.1",
            "app Podfile:1=1.0.1"
        ]
    );
    assert_eq!(plan.steps[2].stale[0].command, "pod update B Core");

    let with_range = |range: &str, locked: &str| {
        let lock = format!("PODS:\n  - B (1.0.0)\n  - Core ({locked})\n");
        let repositories = [
            trees.repository("core", &[("Core.podspec", &spec("Core", ""))]),
            trees.repository(
                "b",
                &[("B.podspec", &spec("B", &format!("s.dependency 'Core', '{range}'")))],
            ),
            trees.repository("app", &[("Podfile", "pod 'B', '1.0.0'"), ("Podfile.lock", &lock)]),
        ];
        let plan = planned(&repositories, "Sources/Cart.swift");
        assert_eq!(steps(&plan), ["core Core.podspec:3=1.0.1"]);
        left(&plan)
    };
    assert_eq!(
        with_range("~> 1.0", "1.0.0"),
        [
            "app: renew the versions in Podfile.lock. Once the fix is published, run `pod update Core`."
        ]
    );
    assert_eq!(with_range("~> 1.0", "1.1.0"), [""; 0]);
    assert_eq!(
        with_range("~> 0.9", "0.9.0"),
        [
            "b: bump Core to 1.0.1 in B.podspec:7. The version is a range or a branch.",
            "app: bump B in Podfile:1. It waits for b."
        ]
    );
}
