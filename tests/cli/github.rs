//! Draft pull requests on GitHub, once each.

use crashlane_testkit::{
    forge::TestForge,
    github::{FakeGithub, Fault},
};

use crate::support::{
    assert_says, item,
    model::competent,
    shop::{Bug, Shop},
};

/// The shop as a clone that lags one commit behind its repository on GitHub.
pub fn on_github(shop: &Shop) -> FakeGithub {
    let hosted = shop.folder().join("hosted.git");
    shop.repo.write("README.md", "Only on the forge.").commit("Add a readme");
    shop.repo.git(&["clone", "--quiet", "--bare", ".", hosted.to_str().unwrap()]);
    shop.repo.git(&["remote", "add", "origin", hosted.to_str().unwrap()]);
    shop.repo.git(&["reset", "--quiet", "--hard", "HEAD^"]);
    let github = FakeGithub::start("team/shop", hosted);
    shop.configure(
        "",
        &format!(
            "[apps.shop.forge]\nkind = \"github\"\nrepo = \"team/shop\"\napi_url = {:?}",
            github.url()
        ),
    );
    shop.crashes(&[Bug::LastPrice]);
    github
}

#[test]
fn one_draft_is_opened_even_after_the_database_is_lost() {
    let (shop, model) = (Shop::new(), competent());
    let github = on_github(&shop);
    let night = || {
        shop.call(&["run", "--json"])
            .model(&model)
            .env("GITHUB_TOKEN", FakeGithub::TOKEN)
            .run()
            .expect(0)
            .json()
    };

    let queue = night();

    let [pull] = &github.pulls()[..] else { panic!("{queue:#}") };
    assert!(pull.draft);
    assert_eq!(
        (pull.base.as_str(), &item(&queue, "lastPrice")["url"]),
        ("main", &pull.url.as_str().into())
    );
    shop.repo.git(&["fetch", "--quiet", "origin"]);
    assert_eq!(
        shop.repo.git(&["rev-parse", &format!("{}^", pull.head_commit)]),
        shop.repo.git(&["rev-parse", "origin/main"])
    );
    assert_eq!(shop.fix_branches(), [""; 0]);

    night();
    std::fs::remove_dir_all(shop.folder().join(".crashlane")).unwrap();
    let queue = night();

    assert_eq!((github.pulls().len(), model.requests().len()), (1, 3));
    assert_eq!(item(&queue, "lastPrice")["url"], pull.url);
    assert_ne!(item(&queue, "lastPrice")["lane"], "auto_approve_candidate");
}

#[test]
fn a_refused_pull_request_fails_the_run_and_is_opened_by_the_next_at_no_cost() {
    let (shop, model) = (Shop::new(), competent());
    let github = on_github(&shop);
    // As an App, whose token git needs too.
    shop.repo.git(&["remote", "set-url", "origin", &github.clone_url()]);
    let night = || {
        let call = shop.call(&["run", "--json"]).model(&model).env("CRASHLANE_LOG", "trace");
        let night = github.app_env().iter().fold(call, |call, (name, it)| call.env(name, it)).run();
        for secret in ["installation-token", "PRIVATE KEY", "eyJ0eXAi"] {
            assert!(!night.stdout.contains(secret) && !night.stderr.contains(secret), "{secret}");
        }
        night
    };

    assert_says(shop.call(&["run"]).model(&model).run().expect(1).stderr, "set GITHUB_TOKEN");
    assert!(model.requests().is_empty());

    github.fail(Fault::RefusesDrafts);
    assert_eq!(item(&night().expect(1).json(), "lastPrice")["section"], "failed");
    github.recover();
    night().expect(0);

    assert_eq!((github.pulls().len(), model.requests().len()), (1, 3));
}

#[test]
fn an_analysis_gets_one_ticket_once_the_app_asks_for_it() {
    let shop = Shop::new();
    let github = on_github(&shop);
    shop.write("report.txt", &Bug::Sdk.report());
    let analysis_url = || {
        let call =
            shop.call(&["fix", "report.txt", "--json"]).env("GITHUB_TOKEN", FakeGithub::TOKEN);
        let url = call.run().expect(0).json()["analysis_url"].clone();
        std::fs::remove_dir_all(shop.folder().join(".crashlane")).unwrap();
        url
    };
    assert!(analysis_url().is_null());

    let configuration = std::fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    shop.write(
        "crashlane.toml",
        &(configuration + "[apps.shop.pull_requests]\nanalysis = \"ticket\""),
    );
    let urls = [analysis_url(), analysis_url()];

    let [ticket] = &github.tickets()[..] else { panic!("{urls:?}") };
    assert_eq!(urls, [ticket.url.as_str(); 2]);
    assert_says(&ticket.body, "in a library or the system");
}
