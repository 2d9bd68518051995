//! What every forge must do, written once. A forge's own tests call these with an empty repository
//! whose default branch is `main`. All can run on the same one, in any order.

use crashlane_pr::{Description, Forge, PullRequest, PullState};
use crashlane_schema::{CiState, ProposalStatus};
use crashlane_testkit::forge::{Pull, REVIEWER, TestForge};
use jiff::{SignedDuration, Timestamp};

use crate::shop::Shop;

pub fn description(title: &str, body: &str) -> Description {
    Description { title: title.into(), body: body.into(), comments: Vec::new() }
}

/// From the draft, through review and CI and a person's commit, to the merge.
pub async fn a_pull_request_lives_until_it_is_merged(host: &dyn TestForge) {
    let mut shop = Shop::on(host, "merged");
    assert_eq!(shop.find_existing().await, None);
    let proposal = shop.publish().await.unwrap();
    let branch = proposal.branch.as_str();
    let seen = || only_pull(host, branch);
    let opened = seen();
    assert!(opened.draft);
    assert_eq!((&*opened.base, &*opened.head_commit), ("main", proposal.commit.as_str()));
    assert_eq!(opened.title, "Fix NullPointerException in Cart.total");
    assert!(opened.body.contains(proposal.commit.short()));
    assert_eq!((proposal.status, proposal.url.as_ref()), (ProposalStatus::Open, Some(&opened.url)));

    shop.lose_database_and_mirror();
    assert_eq!(shop.publish().await.unwrap(), proposal);
    assert_eq!(seen(), opened);

    let forge = shop.forge();
    let pull = found(forge, branch).await;
    assert_eq!((pull.state, &pull.head), (PullState::Draft, &proposal.commit));
    assert_eq!((pull.number, pull.ended, &pull.merged_as), (opened.number as u64, None, &None));
    assert_eq!(forge.pull_requests(&branch[..branch.len() - 1]).await.unwrap(), []);
    assert!(forge.open_branches().await.unwrap().contains(&proposal.branch));

    forge.describe(&pull, &description("Fix the cart", "Totals — again ✓")).await.unwrap();
    let Pull { title, body, draft, .. } = seen();
    assert_eq!((&*title, &*body, draft), ("Fix the cart", "Totals — again ✓", true));

    reviewers_are_asked(host, forge, branch).await;
    comments_are_kept_in_order(host, forge, branch).await;
    ci_is_as_bad_as_its_worst_job(host, forge, &pull).await;
    it_is_made_ready_and_a_draft_again(host, forge, branch).await;

    let theirs = shop.person_commits();
    let pull = at_head(shop.forge(), branch, theirs.as_str()).await;
    assert_eq!(shop.forge().ci(&pull).await.unwrap().state, CiState::Absent);
    let again = shop.publish().await.unwrap();
    assert_eq!((again.status, &again.commit), (ProposalStatus::Existing, &theirs));
    assert_eq!(shop.head().as_ref(), Some(&theirs));

    host.merge(opened.number);
    let pull = ended(&mut shop, host, PullState::Merged, ProposalStatus::Merged).await;
    let main = shop.mirror.remote_branch(shop.remote.as_ref().unwrap(), "main").unwrap();
    assert_eq!((pull.head, pull.merged_as), (theirs, main));
}

pub async fn a_closed_pull_request_is_never_opened_again(host: &dyn TestForge) {
    let mut shop = Shop::on(host, "closed");
    let proposal = shop.publish().await.unwrap();
    let (forge, branch) = (shop.forge(), proposal.branch.as_str());
    let pull = found(forge, branch).await;
    assert_eq!(pull.body, only_pull(host, branch).body);
    for _ in 0..2 {
        forge.close(&pull).await.unwrap();
        assert_eq!(found(forge, branch).await.state, PullState::Closed);
    }
    shop.mirror.delete_branch(shop.remote.as_ref().unwrap(), branch, &proposal.commit).unwrap();
    let pull = ended(&mut shop, host, PullState::Closed, ProposalStatus::Closed).await;
    assert_eq!((pull.head, pull.merged_as), (proposal.commit, None));
}

pub async fn a_ticket_is_found_by_its_marker_at_once(host: &dyn TestForge) {
    let mut shop = Shop::on(host, "ticket");
    let branch = shop.publish().await.unwrap().branch;
    let (forge, marker) = (shop.forge(), "[crash 7b1e]");
    let pull = found(forge, &branch).await;
    forge.describe(&pull, &description("A pull request [crash 7b1e]", "No ticket")).await.unwrap();
    forge.open_ticket(&description("Another [crash 7b1e0]", marker)).await.unwrap();
    assert_eq!(forge.find_ticket(marker).await.unwrap(), None);

    let url = forge.open_ticket(&description("Cart crashes [crash 7b1e]", "Why")).await.unwrap();
    assert_eq!(forge.find_ticket(marker).await.unwrap().as_ref(), Some(&url));
    let ticket = host.tickets().pop().unwrap();
    assert_eq!(
        (ticket.url, &*ticket.title, &*ticket.body),
        (url, "Cart crashes [crash 7b1e]", "Why")
    );
}

async fn reviewers_are_asked(host: &dyn TestForge, forge: &dyn Forge, branch: &str) {
    let pull = found(forge, branch).await;
    let owners = ["@nobody-here".into(), format!("@{REVIEWER}"), "nobody@example.com".into()];
    for _ in 0..2 {
        let unasked = forge.request_review(&pull, &owners).await.unwrap();
        assert_eq!(unasked, ["@nobody-here", "nobody@example.com"]);
        assert_eq!(only_pull(host, branch).reviewers, [REVIEWER]);
    }
}

async fn comments_are_kept_in_order(host: &dyn TestForge, forge: &dyn Forge, branch: &str) {
    let pull = found(forge, branch).await;
    let mut comments = forge.comments(&pull).await.unwrap();
    for body in ["First\n\n<!-- marker -->", "Second"] {
        forge.comment(&pull, body).await.unwrap();
        comments.push(body.into());
    }
    assert_eq!(forge.comments(&pull).await.unwrap(), comments);
    assert_eq!(only_pull(host, branch).comments, comments);
}

async fn ci_is_as_bad_as_its_worst_job(
    host: &dyn TestForge,
    forge: &dyn Forge,
    pull: &PullRequest,
) {
    use CiState::{Absent, Green, Pending, Red};
    assert_eq!(forge.ci(pull).await.unwrap().state, Absent);
    let reports = [
        ("unit", Pending, Pending),
        ("lint", Green, Pending),
        ("unit", Red, Red),
        ("unit", Green, Green),
    ];
    for (job, state, overall) in reports {
        host.report_ci(pull.head.as_str(), job, state, "CartTest failed");
        let ci = forge.ci(pull).await.unwrap();
        assert_eq!((ci.state, ci.failures.len()), (overall, usize::from(overall == Red)), "{ci:?}");
        for failure in ci.failures {
            assert!(failure.name == job && failure.log.contains("CartTest failed"), "{failure:?}");
        }
    }
}

/// It ends ready, as only then can it be merged.
async fn it_is_made_ready_and_a_draft_again(host: &dyn TestForge, forge: &dyn Forge, branch: &str) {
    for (is_draft, state) in
        [(false, PullState::Ready), (true, PullState::Draft), (false, PullState::Ready)]
    {
        let pull = found(forge, branch).await;
        forge.set_draft(&pull, is_draft).await.unwrap();
        forge.set_draft(&pull, is_draft).await.unwrap();
        let Pull { title, draft, .. } = only_pull(host, branch);
        assert_eq!((&*title, draft), ("Fix the cart", is_draft));
        assert_eq!(found(forge, branch).await.state, state);
    }
    forge.describe(&found(forge, branch).await, &description("Ready", "Still")).await.unwrap();
    assert!(!only_pull(host, branch).draft);
}

/// Checks that the pull request is over, and that a run with no memory leaves it so.
async fn ended(
    shop: &mut Shop,
    host: &dyn TestForge,
    state: PullState,
    status: ProposalStatus,
) -> PullRequest {
    let branch = shop.patched.triage.branch();
    let pull = found(shop.forge(), &branch).await;
    assert_eq!(pull.state, state);
    assert!(
        pull.ended.unwrap().duration_until(Timestamp::now()).abs() < SignedDuration::from_hours(1)
    );
    assert!(!shop.forge().open_branches().await.unwrap().contains(&branch));
    assert_eq!(shop.publish().await.unwrap().status, status);
    assert_eq!(shop.find_existing().await.unwrap().status, status);
    assert_eq!((only_pull(host, &branch).url, shop.head()), (pull.url.clone(), None));
    pull
}

pub async fn found(forge: &dyn Forge, branch: &str) -> PullRequest {
    let [pull] = forge.pull_requests(branch).await.unwrap().try_into().unwrap();
    pull
}

/// A real forge notices a push a moment after it.
async fn at_head(forge: &dyn Forge, branch: &str, head: &str) -> PullRequest {
    for _ in 0..300 {
        let pull = found(forge, branch).await;
        if pull.head.as_str() == head {
            return pull;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    panic!("the pull request of {branch} never came to {head}");
}

fn only_pull(host: &dyn TestForge, branch: &str) -> Pull {
    let pulls: Vec<_> = host.pulls().into_iter().filter(|pull| pull.head == branch).collect();
    let [pull] = pulls.try_into().unwrap();
    pull
}
