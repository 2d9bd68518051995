use crashlane_checkout::Repo;
use crashlane_schema::CommitId;
use crashlane_testkit::git::TestRepo;
use crashlane_versions::{Library, shipped};

use crate::{Files, Trees, script};

/// One commit for each script, and an unrelated one after it.
fn library(name: &str, scripts: &[String]) -> (TestRepo, Library, Vec<CommitId>) {
    let repo = TestRepo::default();
    repo.write("settings.gradle", format!("rootProject.name = '{name}'"));
    let release = |script: &String| {
        let commit = repo.write("build.gradle", script).commit("Release");
        repo.write("build.gradle", format!("{script}\n// later")).commit("Go on");
        commit
    };
    let commits = scripts.iter().map(release).collect();
    let own = Repo::open(repo.path()).unwrap();
    let head = own.require("HEAD").unwrap().commit;
    (repo, Library { name: name.into(), url: String::new(), repo: own, head }, commits)
}

#[test]
fn cascade_finds_the_version_that_an_app_ships_and_its_commit() {
    let (c_repo, c, commits) =
        library("c", &["1.0", "1.9", "1.10", "2.0"].map(|it| script(it, "")));
    let (_b, b, _) = library("b", &[script("1", "api 'x:c:1.10'"), script("2", "api 'x:c:1.0'")]);
    let bom = |own, c| {
        script(own, &format!("constraints {{ api 'x:c:{c}' }}")) + "apply plugin: 'java-platform'"
    };
    let (_bom, bom, _) = library("bom", &[bom("1", "1.9"), bom("2", "2.0")]);
    let (trees, libraries) = (Trees::new(), [c, b, bom]);
    let of_c = |uses: &str, more: Files<'_>| {
        let all = shipped(&trees.gradle("app", uses, more).files.unwrap(), &libraries).unwrap();
        all.into_iter().find(|it| it.library == "c").map(|it| (it.version, it.commit))
    };
    let at = |version: &str, index: usize| {
        Some((Some(version.to_owned()), Some(commits[index].clone())))
    };

    assert_eq!(of_c("api 'x:c:1.9', 'x:b:1'", &[]), at("1.10", 2));
    // What only an evicted version asked for does not count.
    assert_eq!(of_c("api 'x:b:1', 'x:b:2'", &[]), at("1.0", 0));
    assert_eq!(of_c("api 'x:c:1.9!!', 'x:b:1'", &[]), at("1.9", 1));
    assert_eq!(of_c("api platform('x:bom:1'), 'x:c'", &[]), at("1.9", 1));
    assert_eq!(of_c("api enforcedPlatform('x:bom:1'), 'x:b:1'", &[]), at("1.9", 1));
    assert_eq!(of_c("api platform('x:bom:1')\ntestImplementation 'x:c:1.0'", &[]), None);
    assert_eq!(of_c("api 'x:c:1.+'", &[]), Some((None, None)));
    assert_eq!(
        of_c("api 'x:c:1.+'", &[("gradle.lockfile", "x:c:1.9=runtimeClasspath")]),
        at("1.9", 1)
    );
    assert_eq!(of_c("api 'x:c:1.1'", &[]), Some((Some("1.1".into()), None)));

    c_repo.git(&["tag", "v2.0"]);
    assert_eq!(of_c("api 'x:c:2.0'", &[]).unwrap().1, Some(libraries[0].head.clone()));
}
