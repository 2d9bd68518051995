//! The sample fix, with real repositories to publish it to.

use std::path::PathBuf;

use crashlane_checkout::{Remote, Repo};
use crashlane_pr::{
    Description, Destination, Forge, ForgeSettings, LaneSettings, connect, decide, publish,
};
use crashlane_schema::{CommitId, Decided, Fix, Patched, Proposal};
use crashlane_store::Store;
use crashlane_testkit::{forge::TestForge, git::TestRepo, samples};
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

pub const BRANCH: &str = "crash-fix/3fa9c41d07be";
pub const CART_PATH: &str = "src/main/java/com/example/shop/Cart.java";
const CART: &str = "\
package com.example.shop;

import java.util.ArrayList;
import java.util.List;

public class Cart {
    private List<Item> items;

    public void add(Item item) {
        if (items == null) {
            items = new ArrayList<>();
        }
        items.add(item);
    }
}
";

pub fn settings() -> LaneSettings {
    LaneSettings {
        monthly_revenue: Some(40_000),
        revenue_limit: 100_000,
        max_changed_lines: 30,
        max_changed_files: 2,
        protected_paths: vec!["**/billing/**".into()],
    }
}

pub fn fix(patched: &mut Patched) -> &mut Fix {
    patched.patch.fix.as_mut().unwrap()
}

pub fn assent() -> crashlane_schema::Review {
    crashlane_schema::Review { findings: vec![], failure: None, model: None }
}

pub fn decided(patched: Patched) -> Decided {
    let decision = decide(&patched, Some(assent()), &settings());
    let Patched { triage, repro, patch } = patched;
    Decided { triage, repro, patch, decision }
}

pub fn describe(patched: Patched) -> Description {
    describe_decided(&decided(patched))
}

pub fn describe_decided(decided: &Decided) -> Description {
    let commit = samples::proposed().proposal.unwrap().commit;
    Description::new(decided, decided.patch.fix.as_ref().unwrap(), &commit)
}

pub struct Shop {
    /// A person's working copy.
    pub work: TestRepo,
    pub remote: Option<Remote>,
    pub forge: Option<Box<dyn Forge>>,
    pub patched: Patched,
    pub mirror: Repo,
    pub descriptions: PathBuf,
    store: Store,
    state: TempDir,
    now: Timestamp,
}

impl Shop {
    /// Publishes to the working copy, with no forge.
    pub fn new() -> Self {
        let work = TestRepo::default();
        work.write(CART_PATH, CART).commit("Add the cart");
        let state = tempfile::tempdir().unwrap();
        let mut shop = Self {
            remote: Some(Remote { location: work.path().display().to_string(), token: None }),
            work,
            forge: None,
            patched: samples::patched(),
            mirror: Repo::init_bare(&state.path().join("mirror")).unwrap(),
            descriptions: state.path().join("proposals"),
            store: Store::in_memory().unwrap(),
            state,
            now: "2026-01-07T03:00:00Z".parse().unwrap(),
        };
        shop.fetch();
        shop
    }

    /// Publishes the crash `id` to a forge, whose `main` it replaces.
    pub fn on(host: &dyn TestForge, id: &str) -> Self {
        let mut shop = Self::new();
        shop.patched.triage.crash.id = id.parse().unwrap();
        shop.work.git(&["remote", "add", "origin", &host.persons_url()]);
        shop.work.git(&["push", "--quiet", "--force", "origin", "main"]);
        shop.connect(host, &host.env()).unwrap();
        shop
    }

    /// Reaches the forge, and its git, with these variables.
    pub fn connect(&mut self, host: &dyn TestForge, env: &[(&str, String)]) -> anyhow::Result<()> {
        let settings: ForgeSettings = toml::from_str(&host.settings())?;
        let token = settings.token(&|name| Some(env.iter().find(|it| it.0 == name)?.1.clone()))?;
        self.forge = Some(connect(&settings, token.clone())?);
        let location = host.clone_url();
        self.remote = Some(Remote { token: settings.hosts(&location).then_some(token), location });
        Ok(())
    }

    pub fn forge(&self) -> &dyn Forge {
        self.forge.as_deref().unwrap()
    }

    /// Moves the repository to a bare one, such as a forge has.
    pub fn host(&mut self) -> PathBuf {
        let hosted = self.state.path().join("hosted.git");
        let location = hosted.display().to_string();
        self.work.git(&["clone", "--quiet", "--bare", ".", &location]);
        self.work.git(&["remote", "add", "origin", &location]);
        self.remote = Some(Remote { location, token: None });
        hosted
    }

    pub fn destination(&self) -> Destination<'_> {
        Destination {
            mirror: &self.mirror,
            remote: self.remote.as_ref(),
            forge: self.forge.as_deref(),
            descriptions: &self.descriptions,
        }
    }

    /// One night's run. Each is a day later, so its commit differs from the last one's.
    pub async fn publish(&mut self) -> anyhow::Result<Proposal> {
        self.now += SignedDuration::from_hours(24);
        let decided = decided(self.patched.clone());
        Ok(publish(&decided, &self.destination(), &self.store, self.now).await?.unwrap())
    }

    pub async fn failure(&mut self) -> String {
        format!("{:#}", self.publish().await.unwrap_err())
    }

    pub async fn find_existing(&self) -> Option<Proposal> {
        let triage = &self.patched.triage;
        crashlane_pr::find_existing(triage, &self.destination()).await.unwrap()
    }

    pub fn lose_database_and_mirror(&mut self) {
        self.store = Store::in_memory().unwrap();
        std::fs::remove_dir_all(self.mirror.git_dir()).unwrap();
        self.mirror = Repo::init_bare(self.mirror.git_dir()).unwrap();
        self.fetch();
    }

    /// As when the model is asked again.
    pub fn reword_fix(&mut self) {
        let fix = fix(&mut self.patched);
        fix.diff = fix.diff.replace("tea", "coffee");
    }

    /// A person adds a commit to the crash's branch, starting it if need be.
    pub fn person_commits(&self) -> CommitId {
        let branch = self.patched.triage.branch();
        let is_hosted = !self.work.git(&["remote"]).is_empty();
        if is_hosted {
            self.work.git(&["fetch", "--quiet", "origin"]);
        }
        let head = self.head();
        let start = head.as_ref().map_or("main", CommitId::as_str);
        self.work.git(&["switch", "--quiet", "-C", &branch, start]);
        let commit = self.work.write("NOTES.md", "Keep this.\n").commit("Add notes");
        self.work.git(&["switch", "--quiet", "main"]);
        if is_hosted {
            self.work.git(&["push", "--quiet", "origin", &branch]);
        }
        commit
    }

    pub fn head(&self) -> Option<CommitId> {
        self.mirror
            .remote_branch(self.remote.as_ref().unwrap(), &self.patched.triage.branch())
            .unwrap()
    }

    fn fetch(&mut self) {
        let target = self.mirror.fetch_branch(self.remote.as_ref().unwrap(), None).unwrap();
        self.patched.triage.target = Some(target);
    }
}
