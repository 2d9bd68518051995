use std::sync::Barrier;

use crashlane_checkout::{Claims, Remote, Repo};
use crashlane_testkit::git::TestRepo;

#[test]
fn cascades_that_claim_at_once_get_a_number_each_and_find_it_again_with_no_state() {
    let library = TestRepo::default();
    library.commit("Start");
    let remote = Remote { location: library.path().display().to_string(), token: None };
    let (owners, all_have_read) = (["a", "b", "c", "d"], Barrier::new(4));
    let claim = |owner: &str| {
        let folder = tempfile::tempdir().unwrap();
        let mirror = Repo::init_bare(folder.path()).unwrap();
        let mut claims = Claims::read(&mirror, Some(&remote), owner).unwrap();
        all_have_read.wait();
        (1..).map(|patch| format!("1.0.{patch}")).find(|name| claims.take(name).unwrap()).unwrap()
    };
    let mut taken = std::thread::scope(|scope| {
        owners.map(|owner| scope.spawn(move || claim(owner))).map(|it| it.join().unwrap())
    });

    let folder = tempfile::tempdir().unwrap();
    let mirror = Repo::init_bare(folder.path()).unwrap();
    for (owner, name) in owners.iter().zip(&taken) {
        let claims = Claims::read(&mirror, Some(&remote), owner).unwrap();
        assert_eq!(Vec::from_iter(claims.own()), [name]);
    }
    taken.sort();
    assert_eq!(taken, ["1.0.1", "1.0.2", "1.0.3", "1.0.4"]);
    assert_eq!(library.git(&["branch", "--list", "--format=%(refname:short)"]), "main");
}
