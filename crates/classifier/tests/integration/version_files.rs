//! Finding the shipped commit with no tag.

use crashlane_schema::{Crash, Impact, Platform, Release, Share, Triage};
use crashlane_testkit::git::TestRepo;

use crate::{CART, CART_PATH, TOTAL, assert_noted, crash, repo_with, site, triage};

const GRADLE: &str = "app/build.gradle";

fn of(version: &str, build: Option<&str>) -> Crash {
    let release = Some(Release { version: version.into(), build: build.map(Into::into) });
    Crash { release, platform: Platform::Android, ..crash(&[TOTAL]) }
}

fn set(repo: &TestRepo, path: &str, version: &str, build: u32, subject: &str) {
    repo.write(path, format!("versionName '{version}'\nversionCode {build}\n")).commit(subject);
}

fn shop() -> TestRepo {
    let repo = repo_with(&[(CART_PATH, CART)]);
    set(&repo, GRADLE, "1.0", 1, "Release 1.0");
    repo
}

/// The shipped commit's subject, after `~` if it is approximate.
fn shipped(repo: &TestRepo, triage: &Triage) -> String {
    let Some((commit, from)) = triage.shipped.as_ref().zip(triage.shipped_from.as_ref()) else {
        return "unknown".to_owned();
    };
    let subject = repo.git(&["log", "-1", "--format=%s", commit.as_str()]);
    format!("{}{subject}", if from.approximate { "~" } else { "" })
}

fn found(repo: &TestRepo, crash: Crash) -> String {
    shipped(repo, &triage(repo.path(), crash))
}

#[test]
fn each_kind_of_version_file_is_read() {
    let plist = "<key>CFBundleShortVersionString</key>\r\n\t<string>@.0</string>\r\n";
    for (platform, path, text) in [
        (Platform::Android, GRADLE, "android {\n  versionName \"@.0\" // Shown.\n}\n"),
        (Platform::Android, GRADLE, "def versionMajor = @\ndef versionMinor = 0\n"),
        (Platform::Android, "app/build.gradle.kts", "versionName = \"@.0\"\n"),
        (
            Platform::Android,
            "buildSrc/src/main/kotlin/App.kt",
            "const val VERSION_NAME = \"@.0\"\n",
        ),
        (Platform::Android, "gradle.properties", "app.versionName=@.0"),
        (
            Platform::Android,
            "gradle/libs.versions.toml",
            "kotlin = \"2.0\"\napp-version = \"@.0\"\n",
        ),
        (
            Platform::Android,
            "app/src/main/AndroidManifest.xml",
            "<manifest android:versionName=\"@.0\">",
        ),
        (Platform::Ios, "Shop/Info.plist", plist),
        (Platform::Ios, "Shop.xcodeproj/project.pbxproj", "\t\tMARKETING_VERSION = @.0;\n"),
        (Platform::Ios, "Config/Shop.xcconfig", "MARKETING_VERSION = @.0\n"),
        (Platform::Flutter, "pubspec.yaml", "version: @.0+7\n"),
        (
            Platform::ReactNative,
            "package.json",
            "{\n\"version\": \"@.0\",\n\"react-native\": \"0.80\"}",
        ),
    ] {
        let repo = repo_with(&[(CART_PATH, CART)]);
        for major in ["1", "2", "3"] {
            repo.write(path, text.replace('@', major)).commit(major);
        }
        assert_eq!(found(&repo, Crash { platform, ..of("2.0", None) }), "2", "{path}");
    }
}

#[test]
fn the_commit_that_set_the_version_shipped_unless_it_opened_work_on_it() {
    for (subject, expected) in [("Release 1.1", "~Release 1.1"), ("Start 1.1", "~Work")] {
        let repo = shop();
        set(&repo, GRADLE, "1.1", 2, subject);
        repo.commit("Work");
        set(&repo, GRADLE, "1.2", 3, "1.2");
        let triage = triage(repo.path(), of("1.1", None));
        assert_eq!(shipped(&repo, &triage), expected);
        assert_noted(&triage, "Several commits carry this version");
    }
}

#[test]
fn the_build_chooses_within_a_version_unless_a_script_sets_it() {
    let repo = shop();
    set(&repo, GRADLE, "1.0", 2, "Second build");
    set(&repo, GRADLE, "1.0", 3, "Third build");
    assert_eq!(found(&repo, of("1.0", Some("2"))), "Second build");
    assert_eq!(found(&repo, of("1.0-free", Some("2"))), "Second build");
    assert_eq!(found(&repo, of("1.0", Some("4711"))), "~Release 1.0");
    assert_eq!(found(&repo, of("7.0", Some("2"))), "unknown");
}

#[test]
fn the_reports_lines_and_date_choose_among_the_commits_of_a_version() {
    let repo = shop();
    let lower = |lines| CART.replace("class", &format!("{}class", "\n".repeat(lines)));
    repo.write(CART_PATH, lower(10)).commit_at("Lower", "2026-02-01T00:00:00Z");
    repo.write(CART_PATH, lower(20)).commit_at("Lower still", "2026-03-01T00:00:00Z");
    let at = |line: u32| {
        let stacks = crash(&[&format!("shop.Cart.total(Cart.java:{line})")]).stacks;
        Crash { stacks, ..of("1.0", None) }
    };
    let middle = triage(repo.path(), at(17));
    assert_eq!(
        (shipped(&repo, &middle), site(&middle)),
        ("~Lower".into(), "Cart.total:27 carried".into())
    );
    assert_eq!(found(&repo, at(27)), "~Lower still");

    let impact = Impact { last_seen: "2026-02-15T00:00:00Z".parse().ok(), ..Impact::default() };
    let early = triage(repo.path(), Crash { impact, ..at(27) });
    assert_eq!(
        (shipped(&repo, &early), site(&early)),
        ("~Release 1.0".into(), "Cart.total:24 symbol".into())
    );
}

#[test]
fn a_release_branch_ships_its_end_whether_merged_or_not() {
    let repo = shop();
    repo.git(&["switch", "--quiet", "--create", "release/1.1"]);
    set(&repo, GRADLE, "1.1", 2, "Cut 1.1");
    repo.write("notes.txt", "").commit("Polish");
    repo.git(&["switch", "--quiet", "main"]);
    repo.write("work.txt", "").commit("Work");
    assert_eq!(found(&repo, of("1.1", None)), "~Polish");
    repo.git(&["merge", "--quiet", "--message=Merge", "release/1.1"]);
    repo.git(&["branch", "--delete", "release/1.1"]);
    assert_eq!(found(&repo, of("1.1", None)), "~Polish");
}

#[test]
fn another_apps_version_is_never_used() {
    let repo = shop();
    set(&repo, "wear/build.gradle", "1.1", 1, "Wear 1.1");
    assert_eq!(found(&repo, of("1.1", None)), "unknown");
    set(&repo, GRADLE, "1.1", 2, "Release 1.1");
    assert_eq!(found(&repo, of("1.1", None)), "Release 1.1");

    repo.git(&["rm", "--quiet", CART_PATH]);
    repo.write("core/src/main/java/shop/Cart.java", CART).commit("Share the cart");
    assert_noted(&triage(repo.path(), of("1.1", None)), "Both app/build.gradle and wear/");
}

#[test]
fn the_version_file_also_shows_the_last_clean_release_and_the_one_with_the_fix() {
    let repo = shop();
    let culprit = repo.replace(CART_PATH, "log()", "clear()").commit("Clear");
    set(&repo, GRADLE, "1.1", 2, "Release 1.1");
    repo.replace(CART_PATH, "get(0)", "any()").commit("Fix");
    set(&repo, GRADLE, "1.2", 3, "Release 1.2");
    let versions = vec![Share { name: "1.1".into(), events: 40, of_app: None, ..Share::default() }];
    let impact = Impact { events: 40, versions, ..Impact::default() };
    let triage = triage(repo.path(), Crash { impact, ..of("1.1", None) });
    assert_eq!(triage.last_clean_release.unwrap().version, "1.0");
    assert_eq!(triage.suspect_commits[0].commit, culprit);
    assert_eq!(triage.likely_fix.unwrap().released_in.as_deref(), Some("1.2"));
}
