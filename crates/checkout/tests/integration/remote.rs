use std::collections::BTreeMap;

use crashlane_checkout::{Remote, Repo};
use crashlane_schema::CommitId;
use crashlane_testkit::git::TestRepo;
use jiff::Timestamp;
use tempfile::TempDir;

const BRANCH: &str = "crash-fix/abc";

struct Mirrored {
    origin: TestRepo,
    remote: Remote,
    mirror: Repo,
    _folder: TempDir,
}

impl Mirrored {
    fn new() -> Self {
        let (origin, folder) = (TestRepo::default(), tempfile::tempdir().unwrap());
        origin.write("A.java", "class A {}\n").commit("Start");
        let remote = Remote { location: origin.path().display().to_string(), token: None };
        Self { origin, remote, mirror: Repo::init_bare(folder.path()).unwrap(), _folder: folder }
    }

    fn fix(&self, content: &str) -> CommitId {
        let base = self.mirror.fetch_branch(&self.remote, None).unwrap().commit;
        let change = BTreeMap::from([("A.java".to_owned(), content.into())]);
        let files = self.mirror.snapshot(&base).unwrap().with_files(&change).unwrap();
        self.mirror.commit(&files, &base, "Fix", Timestamp::UNIX_EPOCH).unwrap()
    }

    fn pushed(&self) -> Option<CommitId> {
        self.mirror.remote_branch(&self.remote, BRANCH).unwrap()
    }
}

#[test]
fn a_fetch_brings_the_default_branch_and_every_tag() {
    let Mirrored { origin, remote, mirror, _folder } = Mirrored::new();
    origin.git(&["switch", "--quiet", "--detach"]);
    let hotfix = origin.commit("Hotfix");
    origin.git(&["tag", "v1.0.1"]);
    origin.git(&["switch", "--quiet", "--create", "develop", "main"]);
    let head = origin.commit("Go on");

    let target = mirror.fetch_branch(&remote, None).unwrap();
    assert_eq!((target.branch.as_deref(), target.commit), (Some("develop"), head));
    assert_eq!(mirror.tags().unwrap(), [("v1.0.1".to_owned(), hotfix)].into());
    assert_eq!(mirror.origin().unwrap(), None);
}

#[test]
fn a_fetched_commit_outlives_a_rewritten_branch() {
    let Mirrored { origin, remote, mirror, _folder } = Mirrored::new();
    let first = mirror.fetch_branch(&remote, Some("main")).unwrap().commit;
    origin.git(&["commit", "--quiet", "--amend", "--message=Start again"]);
    assert_ne!(mirror.fetch_branch(&remote, Some("main")).unwrap().commit, first);
    origin.git(&["--git-dir", mirror.git_dir().to_str().unwrap(), "gc", "--quiet", "--prune=now"]);
    assert!(mirror.snapshot(&first).unwrap().has_file("A.java").unwrap());
}

#[test]
fn fetching_a_missing_branch_names_it() {
    let setup = Mirrored::new();
    let error = setup.mirror.fetch_branch(&setup.remote, Some("mian")).unwrap_err();
    assert!(error.to_string().starts_with("cannot fetch refs/heads/mian from"), "{error}");
}

#[test]
fn a_push_replaces_only_the_commit_that_it_expects() {
    let setup = Mirrored::new();
    let push = |commit, expected| setup.mirror.push(&setup.remote, commit, BRANCH, expected);
    let (first, second, third) = (setup.fix("1"), setup.fix("2"), setup.fix("3"));
    assert_eq!(setup.pushed(), None);

    push(&first, None).unwrap();
    assert!(push(&second, None).is_err());
    assert_eq!(setup.pushed().as_ref(), Some(&first));

    push(&second, Some(&first)).unwrap();
    assert!(push(&third, Some(&first)).is_err());
    assert_eq!(setup.pushed().as_ref(), Some(&second));
}

#[test]
fn only_crash_fix_branches_are_pushed() {
    let setup = Mirrored::new();
    assert!(setup.mirror.push(&setup.remote, &setup.fix("1"), "release", None).is_err());
    assert_eq!(setup.origin.git(&["branch", "--format=%(refname:short)"]), "main");
}

#[test]
fn a_remotes_name_holds_no_credentials() {
    let remote = Remote { location: "https://me:p@ss@example.com/a@b.git".into(), token: None };
    assert_eq!(remote.name(), "https://example.com/a@b.git");
}
