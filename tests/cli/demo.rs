//! `scripts/demo`, from its recordings: as a newcomer runs it, and pointed at a real Gitea.

use std::{fs, path::Path, process::Command};

use crashlane_schema::CiState;
use crashlane_testkit::{forge::TestForge, git::TestRepo, gitea::Gitea, project_root};
use serde_json::Value;

use crate::support::{assert_says, crashlane, item, jdk};

/// What it printed.
fn demo(folder: &Path, env: &[(&str, String)]) -> String {
    let demo = Command::new(project_root().join("scripts/demo"))
        .arg(folder)
        .env_clear()
        .env("PATH", jdk::path())
        .env("HOME", std::env::var_os("HOME").unwrap())
        .env("CRASHLANE", env!("CARGO_BIN_EXE_crashlane"))
        .envs(env.iter().cloned())
        .output()
        .unwrap();
    assert!(demo.status.success(), "{}", String::from_utf8_lossy(&demo.stderr));
    String::from_utf8(demo.stdout).unwrap()
}

#[test]
fn the_demo_shows_every_kind_of_outcome_from_its_recordings() {
    let folder = tempfile::tempdir().unwrap();
    assert_says(demo(folder.path(), &[]), "recorded replies");

    let queue = crashlane(folder.path(), &["queue", "--json"]).run().expect(0).json();
    assert_eq!(item(&queue, "DeliveryEstimate")["lane"], "auto_approve_candidate", "{queue:#}");
    assert_eq!(item(&queue, "BillingAccounts")["lane"], "human_review_required");
    assert_eq!(item(&queue, "ConcurrentModification")["bucket"], "external");
    let unbuilt = item(&queue, "StoreLayout");
    assert_eq!([&unbuilt["verdict"], &unbuilt["lane"]], ["skipped", "human_review_required"]);
}

#[test]
fn on_gitea_a_crash_goes_from_draft_to_ready_to_merged_to_gone() {
    let (folder, gitea) = (tempfile::tempdir().unwrap(), Gitea::start());
    let (folder, token) = (folder.path(), gitea.env());
    let call = |args: &[&str]| -> Value {
        let call = crashlane(folder, args).env(token[0].0, &token[0].1);
        call.run().expect(0).json()
    };
    let news = || -> Vec<String> {
        let queue = call(&["run", "--json"]);
        let news = queue["news"].as_array().unwrap().iter();
        news.map(|news| format!("{}: {}", news["kind"], news["detail"])).collect()
    };
    let pull = |about: &str| gitea.pulls().into_iter().find(|it| it.title.contains(about)).unwrap();

    demo(folder, &[token[0].clone(), ("DEMO_GITEA", gitea.clone_url())]);
    assert!(pull("DeliveryEstimate").draft && pull("BillingAccounts").draft);
    assert_says(pull("BillingAccounts").comments.concat(), "runbook");

    for pull in gitea.pulls() {
        gitea.report_ci(&pull.head_commit, "tests", CiState::Green, "");
    }
    assert_says(news().concat(), "CI is green");
    assert!(!pull("DeliveryEstimate").draft && pull("BillingAccounts").draft);

    gitea.merge(pull("DeliveryEstimate").number);
    gitea.close(pull("BillingAccounts").number);
    assert_says(news().concat(), "merged as it was");

    // The fix ships, and that release is used enough to meet the SDK's crash thirty times.
    let release = TestRepo::default();
    release.git(&["fetch", "--quiet", &gitea.persons_url(), "main"]);
    release.git(&["reset", "--quiet", "--hard", "FETCH_HEAD"]);
    release.replace("version.properties", "versionName=1.4.1", "versionName=1.4.2");
    release.commit("Release 1.4.2");
    release.git(&["tag", "v1.4.2"]);
    release.git(&["push", "--quiet", "--tags", &gitea.persons_url(), "HEAD:main"]);
    assert_says(news().concat(), "effect");
    let reports = folder.join("crashes/shop");
    let all = fs::read_dir(&reports).unwrap().map(|it| fs::read_to_string(it.unwrap().path()));
    let sdk = all.flatten().find(|report| report.contains("com.vendor.pulse")).unwrap();
    for number in 0..30 {
        let report = sdk.replace("1.4.1", "1.4.2").replace("_DNE_0_", &format!("_DNE_{number}_"));
        fs::write(reports.join(format!("new-{number}.txt")), report).unwrap();
    }
    news();

    let stats = call(&["stats", "--json"]);
    let total = &stats["total"];
    assert_eq!(total["effects"]["gone"], 1, "{stats:#}");
    assert_eq!(gitea.pulls().len(), 2);
}
