use std::process::Command;

use crashlane_testkit::git::TestRepo;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    Dialect::{Github, Gitlab},
    *,
};

fn parse(dialect: Dialect, text: &str) -> CodeOwners {
    CodeOwners::parse(&Source::new("CODEOWNERS".into(), text.as_bytes()), dialect)
}

fn owners(dialect: Dialect, text: &str, path: &str) -> String {
    parse(dialect, text).owner(path).map(|owner| owner.names.join(" ")).unwrap_or_default()
}

#[test]
fn the_dialects_read_one_pattern_differently() {
    for (pattern, path, on_github, on_gitlab) in [
        ("*", "a/b/C.kt", true, true),
        ("*.kt", "a/b/C.kt", true, true),
        ("*.KT", "a/b/C.kt", false, false),
        ("cart/", "app/cart/ui/C.kt", true, true),
        ("/cart/", "app/cart/C.kt", false, false),
        ("/app/*", "app/C.kt", true, true),
        ("/app/*", "app/cart/C.kt", false, false),
        ("/app/**/C.kt", "app/C.kt", true, true),
        (r"My\ App/", "My App/C.swift", true, true),
        ("{a,b}/", "a/C.kt", false, false),
        ("/app/cart", "app/cart/C.kt", true, false),
        ("cart/ui/", "app/cart/ui/C.kt", false, true),
        ("*.[hm]", "app/C.m", false, true),
    ] {
        let fits = |dialect| owners(dialect, &format!("{pattern} @a"), path) == "@a";
        assert_eq!((fits(Github), fits(Gitlab)), (on_github, on_gitlab), "{pattern} {path}");
    }
}

#[test]
fn on_github_the_last_valid_line_wins_and_may_clear() {
    let text = "* @all\n/a/ @team/a dev@example.com # not @b\n/a/free/\n/a/bad/ nobody\n!/a/ @c\n";
    assert_eq!(owners(Github, text, "b/X"), "@all");
    assert_eq!(owners(Github, text, "a/bad/X"), "@team/a dev@example.com");
    assert_eq!(owners(Github, text, "a/free/X"), "");
    assert_eq!(parse(Github, text).invalid, [4, 5]);
}

#[test]
fn gitlabs_sections_add_up_with_their_defaults_and_exclusions() {
    let text = "* @all\n\
                [Mobile apps][2] @mobile\n/app/\n/app/pay/ @@maintainer # and @risk\n!/app/gen/\n\
                ^[Kotlin] @org/lang/kotlin @all\n*.kt\n\
                [mobile APPS] @late\n/app/gen/Kept.kt\n/app/new/\n";
    assert_eq!(owners(Gitlab, text, "app/A.kt"), "@all @mobile @org/lang/kotlin");
    assert_eq!(owners(Gitlab, text, "app/pay/A.java"), "@all @@maintainer @risk");
    assert_eq!(owners(Gitlab, text, "app/gen/Kept.kt"), "@all @org/lang/kotlin");
    assert_eq!(owners(Gitlab, text, "app/new/A.java"), "@all @late");
    let evidence = parse(Gitlab, text).owner("app/A.java").unwrap().evidence;
    assert_eq!(evidence, ["CODEOWNERS:1", "CODEOWNERS:3"]);
}

fn pattern() -> impl Strategy<Value = String> {
    let segments = vec(select(&["a", "b", "ab", "*", "a*", "?", "**", "*.kt"][..]), 1..4);
    (select(&["", "/"][..]), segments, select(&["", "/"][..]))
        .prop_map(|(start, segments, end)| format!("{start}{}{end}", segments.join("/")))
}

fn path() -> impl Strategy<Value = String> {
    vec(select(&["a", "b", "ab", "a.kt"][..]), 1..5).prop_map(|names| names.join("/"))
}

fn section() -> impl Strategy<Value = String> {
    let lines = vec((select(&["", "", "", "!"][..]), pattern(), "( @[a-c])?"), 0..5);
    lines.prop_map(|lines| {
        lines.iter().map(|(not, it, owner)| format!("{not}{it}{owner}\n")).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn githubs_patterns_fit_what_git_ignores(
        pattern in pattern().prop_filter("GitHub's one departure", |it| !it.ends_with("/*")),
        paths in vec(path(), 12),
    ) {
        let repo = TestRepo::default();
        repo.write(".gitignore", &pattern);
        let mut git = Command::new("git");
        git.current_dir(repo.path()).args(["-c", "core.excludesFile=", "check-ignore"]);
        let ignored = String::from_utf8(git.args(&paths).output().unwrap().stdout).unwrap();
        let file = parse(Github, &format!("{pattern} @a"));
        let owned: Vec<_> = paths.iter().filter(|path| file.owner(path).is_some()).collect();
        prop_assert_eq!(owned, ignored.lines().collect::<Vec<_>>());
    }

    #[test]
    fn each_gitlab_section_is_judged_alone(one in section(), two in section(), path in path()) {
        let names = |text: &str| -> HashSet<String> {
            parse(Gitlab, text).owner(&path).into_iter().flat_map(|owner| owner.names).collect()
        };
        let (one, two) = (format!("[One] @one\n{one}"), format!("^[Two][2] @two\n{two}"));
        prop_assert_eq!(names(&format!("{one}{two}")), &names(&one) | &names(&two));
    }

    #[test]
    fn any_text_reads_the_same_as_saved_on_windows(
        text in r"([\[\]!^#@*?/\\{} \tabé.]{0,12}\n){0,8}",
        path in path(),
    ) {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for dialect in [Github, Gitlab] {
            prop_assert_eq!(parse(dialect, &saved).owner(&path), parse(dialect, &text).owner(&path));
        }
    }
}
