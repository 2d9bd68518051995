use crashlane_checkout::Repo;
use crashlane_schema::{CommitId, Target};
use crashlane_testkit::git::TestRepo;

use crate::{clone, open};

fn branch(name: &str, commit: &CommitId) -> Target {
    Target { branch: Some(name.to_owned()), commit: commit.clone() }
}

/// `main`, and `develop` one commit ahead and checked out.
fn two_branches() -> (TestRepo, CommitId, CommitId) {
    let repo = TestRepo::default();
    let main = repo.commit("Start");
    repo.git(&["switch", "--quiet", "--create", "develop"]);
    let develop = repo.commit("Go on");
    (repo, main, develop)
}

#[test]
fn a_bare_repository_defaults_to_its_head() {
    let (origin, _, develop) = two_branches();
    let (_folder, bare) = clone(&origin, &["--bare"]);
    assert_eq!(bare.target(None).unwrap(), branch("develop", &develop));
}

#[test]
fn a_bare_repository_whose_head_is_unborn_defaults_to_main() {
    let (origin, main, _) = two_branches();
    let (folder, bare) = clone(&origin, &["--bare"]);
    std::fs::write(folder.path().join("HEAD"), "ref: refs/heads/master\n").unwrap();
    assert_eq!(bare.target(None).unwrap(), branch("main", &main));
}

#[test]
fn a_clone_defaults_to_its_origins_branch_whatever_is_checked_out() {
    let (origin, main, develop) = two_branches();
    let (_folder, on_main) = clone(&origin, &["--branch", "main"]);
    assert_eq!(on_main.target(None).unwrap(), branch("develop", &develop));
    let (_folder, on_develop) = clone(&origin, &[]);
    assert_eq!(on_develop.target(Some("main")).unwrap(), branch("main", &main));
}

#[test]
fn a_feature_branch_or_a_detached_head_is_not_the_default() {
    let (repo, main, _) = two_branches();
    assert_eq!(open(&repo).target(None).unwrap(), branch("main", &main));
    repo.git(&["switch", "--quiet", "--detach"]);
    assert_eq!(open(&repo).target(None).unwrap(), branch("main", &main));
}

#[test]
fn head_is_the_default_when_no_branch_has_a_usual_name() {
    let (repo, _, develop) = two_branches();
    repo.git(&["branch", "--delete", "main"]);
    assert_eq!(open(&repo).target(None).unwrap(), branch("develop", &develop));
    repo.git(&["switch", "--quiet", "--detach"]);
    assert_eq!(open(&repo).target(None).unwrap(), Target { branch: None, commit: develop });
}

#[test]
fn a_subfolder_of_a_linked_worktree_opens_its_repository() {
    let (repo, main, _) = two_branches();
    repo.write("app/A.java", "class A {}").commit("Add a class");
    repo.git(&["worktree", "add", "--quiet", "-b", "other", "linked"]);
    let linked = Repo::open(&repo.path().join("linked/app")).unwrap();
    assert_eq!(linked.target(None).unwrap(), branch("main", &main));
    let files = linked.snapshot(&linked.require("HEAD").unwrap().commit).unwrap();
    assert_eq!(files.paths().unwrap().collect::<Vec<_>>(), ["app/A.java"]);
}

#[test]
fn a_tag_or_an_expression_names_no_branch() {
    let (repo, main, _) = two_branches();
    repo.git(&["tag", "--annotate", "--message=Release", "v1", "main"]);
    for revision in ["v1", "develop~1", main.short()] {
        let target = open(&repo).target(Some(revision)).unwrap();
        assert_eq!(target, Target { branch: None, commit: main.clone() }, "{revision}");
    }
}

#[test]
fn an_unknown_revision_is_named_in_the_error() {
    let (repo, ..) = two_branches();
    for revision in ["mian", "--all", "main..develop", "^main", "main@{upstream}", "main@{9}", ""] {
        let error = open(&repo).target(Some(revision)).unwrap_err().to_string();
        assert!(error.contains(&format!("has no revision {revision:?}")), "{error}");
    }
}

#[test]
fn an_empty_repository_says_so() {
    let error = open(&TestRepo::default()).target(None).unwrap_err();
    assert!(error.to_string().ends_with("has no commits yet"), "{error}");
}
