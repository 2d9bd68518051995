//! Publishing with no forge: a branch and a Markdown file.

use std::fs;

use crashlane_pr::publish;
use crashlane_schema::{Lane, ProposalStatus, Verdict};
use crashlane_store::Store;
use jiff::Timestamp;

use crate::shop::{BRANCH, CART_PATH, Shop, decided, fix};

#[tokio::test]
async fn a_fix_becomes_a_branch_and_a_file_and_leaves_the_working_tree_alone() {
    let mut shop = Shop::new();
    shop.work.write(CART_PATH, "unsaved work");
    assert_eq!(shop.find_existing().await, None);

    let proposal = shop.publish().await.unwrap();

    assert_eq!(proposal.status, ProposalStatus::Open);
    assert_eq!(shop.head().as_ref(), Some(&proposal.commit));
    assert_eq!(proposal.repository.as_deref(), shop.work.path().to_str());
    assert_eq!(shop.work.read(CART_PATH), "unsaved work");
    assert_eq!(shop.work.git(&["branch", "--show-current"]), "main");
    let cart = shop.work.git(&["show", &format!("{BRANCH}:{CART_PATH}")]);
    assert!(cart.contains("private final List<Item> items"));
    insta::assert_snapshot!(shop.work.git(&["log", "--format=%B", &format!("main..{BRANCH}")]), @r"
    Fix NullPointerException in Cart.total

    Crash 3fa9c41d07be of shop, seen in 128 events.
    Regression test: com.example.shop.CartTest#emptyCartTotalsZero
    Proof: proven
    ");
    let file = shop.descriptions.join("3fa9c41d07be.md");
    assert_eq!(proposal.description_file.as_deref(), file.to_str());
    assert!(fs::read_to_string(file).unwrap().starts_with("# Fix NullPointerException in Cart"));

    let existing = shop.find_existing().await.unwrap();
    assert_eq!((existing.status, existing.commit), (ProposalStatus::Existing, proposal.commit));
    assert_eq!(existing.description_file, proposal.description_file);
}

#[tokio::test]
async fn with_no_remote_the_branch_stays_in_the_mirror() {
    let mut shop = Shop::new();
    shop.remote = None;
    let proposal = shop.publish().await.unwrap();
    assert_eq!(shop.mirror.resolve(BRANCH).unwrap().as_ref(), Some(&proposal.commit));
    assert_eq!(proposal.repository.as_deref(), shop.mirror.git_dir().to_str());
    assert_eq!(shop.work.git(&["branch", "--list", BRANCH]), "");
    assert_eq!(shop.publish().await.unwrap(), proposal);
}

#[tokio::test]
async fn the_same_fix_adopts_its_branch_after_all_state_is_lost() {
    let mut shop = Shop::new();
    let first = shop.publish().await.unwrap();
    shop.lose_database_and_mirror();
    fs::remove_dir_all(&shop.descriptions).unwrap();
    assert_eq!(shop.publish().await.unwrap(), first);
}

#[tokio::test]
async fn a_proposal_that_awaits_review_is_not_replaced_by_another_fix() {
    let mut shop = Shop::new();
    let first = shop.publish().await.unwrap();
    shop.reword_fix();
    let second = shop.publish().await.unwrap();
    assert_eq!((second.status, &second.commit), (ProposalStatus::Existing, &first.commit));
    assert_eq!(shop.head(), Some(first.commit));
}

#[tokio::test]
async fn a_persons_commit_is_left_alone_and_not_described_as_proven() {
    let mut shop = Shop::new();
    shop.publish().await.unwrap();
    let theirs = shop.person_commits();
    let proposal = shop.publish().await.unwrap();
    assert_eq!((proposal.status, proposal.description_file), (ProposalStatus::Existing, None));
    assert_eq!(shop.head(), Some(theirs));
}

#[tokio::test]
async fn a_description_that_cannot_be_written_leaves_the_crash_for_the_next_run() {
    let mut shop = Shop::new();
    fs::write(&shop.descriptions, "a file in the folder's place").unwrap();
    assert!(shop.failure().await.contains("proposals/3fa9c41d07be.md"));
    assert_eq!(shop.find_existing().await, None);
    fs::remove_file(&shop.descriptions).unwrap();
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
}

#[tokio::test]
async fn a_diff_that_does_not_apply_publishes_nothing() {
    let mut shop = Shop::new();
    let fix = fix(&mut shop.patched);
    fix.diff = fix.diff.replace("items == null", "items.isEmpty()");
    assert!(shop.failure().await.contains("does not apply"));
    assert_eq!(shop.head(), None);
}

#[tokio::test]
async fn no_fix_and_an_unproven_candidate_publish_nothing() {
    let shop = Shop::new();
    let (to, store) = (shop.destination(), Store::in_memory().unwrap());
    let mut decided = decided(shop.patched.clone());
    assert_eq!(decided.decision.lane, Lane::AutoApproveCandidate);

    decided.patch.fix.as_mut().unwrap().proof.verdict = Verdict::Flaky;
    let error = publish(&decided, &to, &store, Timestamp::UNIX_EPOCH).await.unwrap_err();
    assert!(error.to_string().contains("not proven"));

    decided.patch.fix = None;
    assert_eq!(publish(&decided, &to, &store, Timestamp::UNIX_EPOCH).await.unwrap(), None);
    assert_eq!(shop.head(), None);
}
