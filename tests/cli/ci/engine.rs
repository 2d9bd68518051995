//! What a CI engine does for the jobs: a fresh checkout each, their secrets, and carried files.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use crashlane_testkit::{
    forge::TestForge,
    git::TestRepo,
    github::FakeGithub,
    model::FakeModel,
    slack::{self, FakeSlack},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Call, Ran, crashlane,
    shop::{Bug, CART, Shop},
};

pub const STATE_KEY: (&str, &str) =
    ("CRASHLANE_STATE_KEY", "the key of the state, which no worker has");
pub const WORK_KEY: (&str, &str) =
    ("CRASHLANE_WORK_KEY", "the key of the orders and of the returns");

/// The shop in a private repository on GitHub, and a CI engine.
pub struct Engine {
    pub shop: Shop,
    pub github: FakeGithub,
    pub slack: FakeSlack,
    pub model: FakeModel,
    /// The repository of the pipeline, unless that is the shop's.
    home: Option<TestRepo>,
}

impl Engine {
    pub fn new(model: FakeModel, home: Option<TestRepo>) -> Self {
        let shop = Shop::with(|repo| _ = repo.write(".github/workflows/ci.yml", "on: push"));
        let hosted = shop.folder().join("hosted.git");
        shop.repo.git(&["clone", "--quiet", "--bare", ".", hosted.to_str().unwrap()]);
        shop.repo.git(&["remote", "add", "origin", hosted.to_str().unwrap()]);
        fs::create_dir(shop.folder().join("carried")).unwrap();
        Self {
            github: FakeGithub::start("team/shop", hosted),
            slack: FakeSlack::start(),
            shop,
            model,
            home,
        }
    }

    pub fn home(&self) -> &TestRepo {
        self.home.as_ref().unwrap_or(&self.shop.repo)
    }

    pub fn configure(&self, top: &str, app: &str, bugs: &[Bug]) {
        let (home, forge) = (self.home(), self.github.settings());
        let source = "source = { kind = \"files\", path = \"crashes\" }";
        let app = format!(
            "app_prefixes = [\"shop\"]\nlanes = {{ monthly_revenue = 1 }}\n{source}\n{app}"
        );
        home.write(
            "crashlane.toml",
            format!("{top}\n[apps.shop]\n{app}\n[apps.shop.forge]\n{forge}"),
        );
        bugs.iter()
            .for_each(|bug| _ = home.write(&format!("crashes/{}.txt", *bug as u8), bug.report()));
        home.commit("Configure crashlane");
        self.shop.repo.git(&["push", "--quiet", "origin", "main"]);
    }

    pub fn edit_cart(&self, old: &str, new: &str) {
        self.shop.repo.replace(CART, old, new).commit("Edit the cart");
        self.shop.repo.git(&["push", "--quiet", "origin", "main"]);
    }

    pub fn carried(&self, path: &str) -> PathBuf {
        self.shop.folder().join("carried").join(path)
    }

    pub fn checkout(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_str().unwrap();
        self.home().git(&["clone", "--quiet", "--no-local", ".", path]);
        self.home().git(&["-C", path, "remote", "set-url", "origin", &self.github.clone_url()]);
        symlink(self.carried(""), folder.path().join("crashlane-ci")).unwrap();
        folder
    }

    pub fn with_forge(&self, args: &[&str]) -> Ran {
        let checkout = self.checkout();
        let call = crashlane(checkout.path(), args).env("GITHUB_TOKEN", FakeGithub::TOKEN);
        let call = call.env("SLACK_WEBHOOK_URL", self.slack.webhook(slack::CHANNEL));
        call.env(STATE_KEY.0, STATE_KEY.1).env(WORK_KEY.0, WORK_KEY.1).run()
    }

    /// Starts a night, of whose files only the state is left from the last.
    pub fn plan(&self) -> Value {
        for folder in ["plan", "orders", "returns"] {
            let _ = fs::remove_dir_all(self.carried(folder));
        }
        self.with_forge(&["ci", "plan", "--json"]).expect(0).json()
    }

    pub fn worker(&self, checkout: &TempDir, runner: &str) -> Call {
        crashlane(checkout.path(), &["ci", "work", runner])
            .env(WORK_KEY.0, WORK_KEY.1)
            .model(&self.model)
    }

    pub fn work(&self, runner: &str) {
        self.worker(&self.checkout(), runner).run().expect(0);
    }

    pub fn publish(&self, status: i32) -> Ran {
        self.with_forge(&["ci", "publish", "--json"]).expect(status)
    }

    /// A whole night, with so many orders for Linux.
    #[track_caller]
    pub fn night(&self, orders: u64) {
        assert_eq!(self.plan()["orders"]["linux"].as_u64().unwrap_or(0), orders);
        if orders > 0 {
            self.work("linux");
        }
        self.publish(0);
    }

    /// A person's checkout, with the carried state.
    pub fn restored(&self) -> TempDir {
        let checkout = self.checkout();
        crashlane(checkout.path(), &["ci", "restore"])
            .env(STATE_KEY.0, STATE_KEY.1)
            .run()
            .expect(0);
        checkout
    }

    pub fn told(&self) -> String {
        json!(self.slack.messages()).to_string()
    }
}
