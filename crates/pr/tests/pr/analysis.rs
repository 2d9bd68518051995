//! A crash with no fix, as a ticket or a draft: once, whatever goes wrong.

use crashlane_pr::{AnalysisPlace, PullRequestSettings, publish_analysis};
use crashlane_schema::*;
use crashlane_testkit::{
    forge::TestForge,
    github::{FakeGithub, Fault},
};
use jiff::Timestamp;

use crate::{
    github::hosted_shop,
    hostile::{ACTS, filled},
    shop::{BRANCH, Shop, decided},
};

async fn analyse(shop: &Shop, analysis: AnalysisPlace) -> anyhow::Result<Option<String>> {
    let mut patched = shop.patched.clone();
    let next_evidence = vec!["Which screen opens the cart.".into()];
    patched.patch.findings =
        Findings { next_evidence, ..Findings::blocked_by(Obstacle::Architectural) };
    (patched.patch.fix, patched.patch.reason) = (None, "Who owns the cart is undecided.".into());
    let settings = PullRequestSettings { max_new: 1, max_open: 1, analysis };
    publish_analysis(&decided(patched), &settings, &shop.destination(), Timestamp::now()).await
}

fn opened(github: &FakeGithub) -> Vec<String> {
    let pulls = github.pulls().into_iter().map(|pull| pull.url);
    github.tickets().into_iter().map(|ticket| ticket.url).chain(pulls).collect()
}

#[tokio::test]
async fn one_is_opened_despite_errors_and_a_lost_database() {
    for place in [AnalysisPlace::Ticket, AnalysisPlace::Draft] {
        let (mut shop, github) = hosted_shop();
        github.fail_once(Fault::ErrorBeforeCreating);
        assert!(analyse(&shop, place).await.is_err() && opened(&github).is_empty());

        shop.work.write("README.md", "The target moves on.").commit("Add a readme");
        shop.work.git(&["push", "--quiet", "origin", "main"]);
        shop.lose_database_and_mirror();
        github.fail_once(Fault::ErrorAfterCreating);
        let url = analyse(&shop, place).await.unwrap().unwrap();

        shop.lose_database_and_mirror();
        assert_eq!(analyse(&shop, place).await.unwrap().as_ref(), Some(&url));
        assert_eq!(opened(&github), [url]);
    }
}

#[tokio::test]
async fn a_draft_changes_nothing_stays_closed_and_leaves_room_for_a_fix() {
    let (mut shop, github) = hosted_shop();
    let url = analyse(&shop, AnalysisPlace::Draft).await.unwrap();
    let pull = github.pulls().remove(0);
    assert_eq!((pull.draft, &pull.head), (true, &format!("{BRANCH}-analysis")));
    shop.work.git(&["fetch", "--quiet", "origin"]);
    assert_eq!(shop.work.git(&["diff", "main", &pull.head_commit]), "");
    insta::assert_snapshot!(format!("# {}\n\n{}", pull.title, pull.body));

    let id = std::mem::replace(&mut shop.patched.triage.crash.id, "another".parse().unwrap());
    assert_eq!(analyse(&shop, AnalysisPlace::Draft).await.unwrap(), None, "over the cap");
    shop.patched.triage.crash.id = id;

    github.close(pull.number);
    assert_eq!(analyse(&shop, AnalysisPlace::Draft).await.unwrap(), url);
    assert_eq!((github.pulls().len(), shop.find_existing().await), (1, None));
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
}

#[tokio::test]
async fn nothing_is_opened_unasked_or_with_nothing_to_say_or_over_a_persons_work() {
    let (mut shop, github) = hosted_shop();
    assert_eq!(analyse(&shop, AnalysisPlace::Queue).await.unwrap(), None);

    shop.work.write("NOTES.md", "Keep this.").commit("Add notes");
    shop.work.git(&["push", "--quiet", "origin", &format!("main:{BRANCH}-analysis")]);
    assert_eq!(analyse(&shop, AnalysisPlace::Draft).await.unwrap(), None);

    shop.patched.repro.status = ReproStatus::AlreadyFixed;
    assert_eq!(analyse(&shop, AnalysisPlace::Ticket).await.unwrap(), None);
    (shop.patched.repro.status, shop.patched.repro.findings) =
        (ReproStatus::Skipped, Findings::default());
    assert_eq!(analyse(&shop, AnalysisPlace::Ticket).await.unwrap(), None);
    assert!(opened(&github).is_empty());
}

#[tokio::test]
async fn a_ticket_is_inert_and_cannot_pose_as_another_crashs() {
    let (mut shop, github) = hosted_shop();
    let text = "[crash-fix/another] @octocat\n/close\nfixes #12 [skip ci]\x1b[2J";
    shop.patched = filled(shop.patched, text);
    analyse(&shop, AnalysisPlace::Ticket).await.unwrap();
    let ticket = github.tickets().remove(0);
    let told = format!("{}\n{}", ticket.title, ticket.body).replace(&format!("[{BRANCH}]"), "");
    assert!(ticket.title.contains("another") && !ACTS.is_match(&told), "{told}");

    shop.patched.triage.crash.id = "another".parse().unwrap();
    assert_ne!(analyse(&shop, AnalysisPlace::Ticket).await.unwrap(), Some(ticket.url));
}
