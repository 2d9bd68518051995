use crashlane_classifier::{Code, Settings};
use crashlane_schema::{Crash, Platform, Release, ShippedBasis};

use crate::{
    CART, CART_PATH, TOTAL, assert_noted, classify, code, crash, released, repo_with, site,
};

/// The subject of the commit found for build 7 of 1.0, where each tag has a commit of its name.
fn found(tags: &[&str], pattern: Option<&str>) -> Result<String, String> {
    let repo = repo_with(&[(CART_PATH, CART)]);
    for tag in tags {
        repo.commit(tag);
        repo.git(&["tag", tag]);
    }
    let release = Some(Release { version: "1.0".into(), build: Some("7".into()) });
    let crash = Crash { release, platform: Platform::Android, ..crash(&[TOTAL]) };
    let settings = Settings { tag_pattern: pattern.map(Into::into), ..Settings::default() };
    let triage = classify(&settings, Some(&code(repo.path())), crash).unwrap();
    let shipped = triage.shipped.ok_or(triage.notes.concat())?;
    Ok(repo.git(&["log", "-1", "--format=%s", shipped.as_str()]))
}

#[test]
fn the_most_exact_usual_tag_wins() {
    for tags in [
        ["v1.0", "v1.0.1"],
        ["release/1.0", "v11.0"],
        ["v1.0+7", "v1.0"],
        ["1.0", "1.0-8"],
        ["android-v1.0", "v1.0"],
        ["shop/1.0", "android/1.0"],
    ] {
        assert_eq!(found(&tags, None).as_deref(), Ok(tags[0]));
    }
}

#[test]
fn a_pattern_replaces_the_usual_tags() {
    let pattern = Some("store_{version}_{build}");
    assert_eq!(found(&["store_1.0_7", "v1.0"], pattern).as_deref(), Ok("store_1.0_7"));
    assert!(found(&["v1.0"], pattern).unwrap_err().contains("no tag store_1.0_7"));
}

#[test]
fn a_missing_or_ambiguous_tag_is_noted() {
    assert!(found(&["ios/1.0"], None).unwrap_err().contains("No tag names release 1.0"));
    assert!(found(&["v1.0", "1.0"], None).unwrap_err().contains("different commits"));
}

#[test]
fn a_version_is_never_read_as_a_revision() {
    let repo = released();
    let release = Some(Release { version: "main".into(), build: None });
    let triage = crate::triage(repo.path(), Crash { release, ..crash(&[TOTAL]) });
    assert_noted(&triage, "placed by their symbols");
    assert_eq!(triage.shipped, None);
}

#[test]
fn a_named_commit_overrides_the_tag() {
    let repo = released();
    let shipped = Some(repo.replace(CART_PATH, "log();", "log();\n").commit("Space"));
    let code = Code { shipped: shipped.clone().map(Ok), ..code(repo.path()) };
    let crash = crash(&["shop.Cart.total(Cart.java:8)"]);
    let triage = classify(&Settings::default(), Some(&code), crash).unwrap();
    assert_eq!((site(&triage), triage.shipped), ("Cart.total:8 carried".into(), shipped));
}

#[test]
fn bad_settings_are_refused_by_name() {
    let error = |settings| classify(&settings, None, crash(&[TOTAL])).unwrap_err().to_string();
    for weight in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(error(Settings { weight, tag_pattern: None }).contains("`weight`"));
    }
    for pattern in ["v*", "v{version}-{code}"] {
        let settings = Settings { weight: 1.0, tag_pattern: Some(pattern.into()) };
        assert!(error(settings).contains("`tag_pattern`"));
    }
}

#[test]
fn a_stamp_overrides_the_tag_and_an_unknown_one_leaves_the_symbols() {
    let repo = released();
    let revision = Some(repo.commit("Build"));
    let stamped = |revision| crate::triage(repo.path(), Crash { revision, ..crash(&[TOTAL]) });
    let known = stamped(revision.clone());
    assert_eq!((known.shipped, known.shipped_from.unwrap().basis), (revision, ShippedBasis::Stamp));

    let unknown = stamped("ab".repeat(20).parse().ok());
    assert_noted(&unknown, "which this repository lacks");
    assert_eq!((site(&unknown), unknown.shipped), ("Cart.total:7 reported".into(), None));
    assert!(!unknown.suspect_commits[0].reason.starts_with("Strong"));
}
