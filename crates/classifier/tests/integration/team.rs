//! CODEOWNERS and `crashlane-rules.toml`, read from the target.

use crashlane_schema::{Bucket, Crash, Impact, Triage};
use crashlane_testkit::{git::TestRepo, project_root};

use crate::{CART, CART_PATH, TOTAL, code, crash, repo_with, rules, triage};

const RULES: &str = "crashlane-rules.toml";

fn shop(files: &[(&str, &str)]) -> TestRepo {
    repo_with(&[&[(CART_PATH, CART)], files].concat())
}

fn null_crash(users: u64) -> Crash {
    let mut crash = crash(&[TOTAL]);
    crash.stacks[0].exception_type = Some("java.lang.NullPointerException".into());
    crash.stacks[0].message = Some("no Coupon".into());
    Crash { impact: Impact { events: users, users: Some(users), ..Impact::default() }, ..crash }
}

fn under(rules: &str) -> Triage {
    triage(shop(&[(RULES, rules)]).path(), null_crash(1))
}

fn owner(files: &[(&str, &str)]) -> String {
    let owner = triage(shop(files).path(), null_crash(1)).owner;
    owner.map(|owner| format!("{owner} by {}", owner.evidence.join(" "))).unwrap_or_default()
}

/// The errors and then the warnings.
fn complaints(repo: &TestRepo) -> (Vec<String>, Vec<String>) {
    let rules = rules(Some(&code(repo.path())));
    (rules.errors.iter().map(|error| error.root_cause().to_string()).collect(), rules.warnings)
}

#[test]
fn the_dialect_follows_the_files_place_its_syntax_the_repository_or_the_team() {
    // Only GitLab lets this float.
    let floating = "java/shop/ @cart\n";
    let sectioned = format!("[Shop]\n{floating}");
    assert_eq!(owner(&[("CODEOWNERS", floating)]), "");
    assert_eq!(owner(&[(".gitlab/CODEOWNERS", floating)]), "@cart by .gitlab/CODEOWNERS:1");
    assert_eq!(owner(&[("docs/CODEOWNERS", &sectioned)]), "@cart by docs/CODEOWNERS:2");
    for sign in [(".gitlab-ci.yml", ""), (RULES, "codeowners = 'gitlab'")] {
        assert_eq!(owner(&[("CODEOWNERS", floating), sign]), "@cart by CODEOWNERS:1");
    }
    let both = [("CODEOWNERS", "* @root"), (".github/CODEOWNERS", "* @hub")];
    assert_eq!(owner(&both), "@hub by .github/CODEOWNERS:1");
}

#[test]
fn a_module_names_the_owner_or_adds_its_channel_to_codeowners() {
    let with = |module: &str| {
        let rules = format!(
            "[[modules]]\npaths = ['app/']\nowners = ['@app']\n[[modules]]\npaths = ['shop/']\n{module}"
        );
        owner(&[("CODEOWNERS", "* @all"), (RULES, &rules)])
    };
    assert_eq!(with("owners = ['@cart']"), "@cart by crashlane-rules.toml:5");
    assert_eq!(with("channel = '#cart'"), "@all in #cart by CODEOWNERS:1 crashlane-rules.toml:5");
}

#[test]
fn a_team_extends_and_overrides_the_classes() {
    let changed =
        under("[classes.null]\nfix = 'Use Maybe.'\nexample = { before = 'a', after = 'b' }");
    let advice = changed.class.advice.unwrap();
    assert_eq!((&*changed.class.title, &*advice.fix), ("Null dereference", "Use Maybe."));
    assert_eq!(advice.example.unwrap().after, "b");

    let own = under(
        "[[rules]]\nclass = 'coupon'\nwhen.message = ['no coupon']\n\
         [classes.coupon]\ntitle = 'Lost coupon'\ncause = 'c'\nfix = 'f'\ntest = 'none'",
    );
    assert_eq!((&*own.class.title, &*own.class.matched), ("Lost coupon", "\"no coupon\""));
}

#[test]
fn levels_name_and_raise_priorities_and_a_known_crash_keeps_its_own() {
    let levels = "[[priorities]]\nname = 'P2'\nmeaning = 'Soon'\nfrom = 10\n\
                  [[priorities]]\nname = 'P0'\nmeaning = 'Now'\nfrom = 90\n\
                  when = { paths = ['shop/'], users = 100 }\n";
    let known = "[[known]]\nwhen.app_frame = ['Cart.total']\nnote = 'Old API.'\npriority = 5\n";
    let weigh = |rules: &str, users| {
        let it = triage(shop(&[(RULES, rules)]).path(), null_crash(users));
        let level = it.team.level.map(|level| level.name).unwrap_or_default();
        let said = it.priority_reason.split_once(". ").unwrap_or_default().1.to_owned();
        format!("{} {level} {said} {}", it.priority, it.team.known.unwrap_or_default())
    };
    assert_eq!(weigh(levels, 1).trim(), "20 P2");
    assert_eq!(
        weigh(levels, 100).trim(),
        "90 P0 The team's P0 raises it to 90, for path shop/, 100 users or more."
    );
    assert_eq!(
        weigh(&format!("{levels}{known}"), 100),
        "5  The team sets this known crash to 5. Old API."
    );
}

#[test]
fn paths_that_no_longer_exist_are_warned_of() {
    let rules = "conventions = ['See `shop/Cart.java`, `shop/Gone.java` and `a/b`.']\n\
                 [[modules]]\nchannel = '#a'\npaths = [\n'app/',\n'legacy/']\n";
    let stale = |at| format!("{RULES}:{at} fits no file on the target; update or remove it");
    let expected = vec![stale("1: `shop/Gone.java`"), stale("6: `legacy/`")];
    assert_eq!(complaints(&shop(&[(RULES, rules)])), (vec![], expected));
}

#[test]
fn a_relative_or_shortened_path_is_not_stale() {
    let rules = "conventions = ['See `./app/src/` and `app/.../Cart.java`.']\n\
                 [[modules]]\nchannel = '#a'\npaths = ['./app/']";
    assert_eq!(complaints(&shop(&[(RULES, rules)])), (vec![], vec![]));
}

#[test]
fn a_broken_file_is_named_with_its_line_and_the_other_rules_still_apply() {
    for (rules, line, words) in [
        ("\nconventions = [\n'a' 'b']", 3, "comma"),
        ("\n[[modules]]\npath = ['a']", 3, "unknown field `path`"),
        ("\n[[modules]]\npaths = ['a']", 2, "`owners` or a `channel`"),
        ("\n[[modules]]\nchannel = 'a'\npaths = ['!a']", 4, "no path pattern"),
        ("\n[[rules]]\nclass = 'nul'\nwhen.type = ['A']", 3, "no built-in class"),
        ("\n\n[classes.nul]\nfix = 'a'", 3, "no built-in class"),
        ("\n[[rules]]\nclass = 'null'\nwhen.line = '('", 3, "no regular expression"),
        ("\n[[known]]\nnote = 'a'\nwhen = {}", 2, "every crash"),
        ("\n[[priorities]]\nname = 'a'\nmeaning = 'b'\nfrom = 101", 5, "0 to 100"),
        ("\ncurrent_systems = ['newest']", 2, "no OS version"),
    ] {
        let repo = shop(&[(RULES, rules), ("CODEOWNERS", "* @all")]);
        let error = complaints(&repo).0.concat();
        assert!(
            error.starts_with(&format!("{RULES}:{line}: ")) && error.contains(words),
            "{error}"
        );
        let triage = triage(repo.path(), null_crash(1));
        assert!(triage.class.name.as_str() == "null" && triage.owner.is_some());
    }
}

#[test]
fn the_example_is_valid_even_as_windows_saves_it() {
    let example = std::fs::read_to_string(project_root().join("examples").join(RULES)).unwrap();
    let saved = format!("\u{feff}{}", example.replace('\n', "\r\n"));
    let team = under(&example).team;
    assert!(!team.conventions.is_empty() && team.level.is_some());
    assert_eq!(under(&saved).team, team);
}

#[test]
fn app_code_that_only_a_message_names_is_not_external_and_has_its_owner() {
    let repo = shop(&[("CODEOWNERS", "* @all")]);
    let mut crash = crash(&["android.app.Fragment.instantiate(Fragment.java:1)"]);
    crash.message = None;
    let foreign = triage(repo.path(), crash.clone());
    assert_eq!((foreign.bucket, foreign.owner), (Bucket::External, None));
    crash.stacks[0].message = Some("Unable to instantiate shop.Cart".into());
    let named = triage(repo.path(), crash);
    assert!(named.bucket == Bucket::New && named.owner.is_some());
}
