//! Four repositories: `basket` and `wallet` both use `cart`, and the app `till` uses both.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crashlane_testkit::{
    forge::{Pull, PullState, TestForge},
    git::TestRepo,
    github::FakeGithub,
    gitlab::FakeGitlab,
    model::{Answer, FakeModel},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Call, crashlane, jdk,
    model::{is_patching, scripted, solve},
    shop::{Bug, CART, Shop, crash_test},
};

/// In the order to merge them.
pub const NAMES: [&str; 4] = ["cart", "basket", "wallet", "till"];
pub const CATALOG: &str = "gradle/libs.versions.toml";

const LIBRARY: &str = "plugins { id 'java-library'; id 'maven-publish' }
group = 'com.example'
publishing.publications.create('main', MavenPublication) { from components.java }
publishing.repositories.maven { url = findProperty('shelf') ?: 'shelf' }
";
const APP: &str = "plugins { id 'application' }
application.mainClass = 'till.Screen'
dependencies {
    implementation 'com.example:basket:2.0.0' // Ask before a major version.
    implementation 'com.example:wallet:3.1.0'
    testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
}
";
const SHELF: &str = "repositories { maven { url = findProperty('shelf') ?: 'shelf' } }\n";
const SCREEN: &str = r#"package till;

public class Screen {
    public static void main(String[] arguments) {
        System.out.println("To pay: " + new shop.Cart().checkout("WELCOME"));
    }
}
"#;
/// It passes only with the fix.
const SCREEN_TEST: &str = "package till;
public class ScreenTest { @org.junit.Test public void pays() { Screen.main(null); } }
";

pub struct Diamond {
    cart: Shop,
    dependants: [TestRepo; 3],
    /// By the order of [`NAMES`], each with the location that crashlane is given.
    hosts: Vec<(Box<dyn TestForge>, String)>,
}

impl Diamond {
    /// With no forge.
    pub fn local() -> Self {
        let cart =
            Shop::with(|repo| build(repo, "cart", &format!("{LIBRARY}version = '1.2.3'\n"), ""));
        let [basket, wallet, till] = [(); 3].map(|()| TestRepo::default());
        let script = format!("{LIBRARY}version = '2.0.0'\ndependencies {{ api libs.cart }}\n");
        build(&basket, "basket", &script, "");
        let catalog = "[versions]\r\ncart   = \"1.2.3\" # Ours\r\n[libraries]\r\ncart = { module = \"com.example:cart\", version.ref = \"cart\" }\r\n";
        basket.write(CATALOG, catalog);
        let script = format!("{LIBRARY}dependencies {{ api \"com.example:cart:$cartVersion\" }}\n");
        build(&wallet, "wallet", &script, "version=3.1.0\ncartVersion=1.2.3\n");
        build(&till, "till", APP, "");
        till.write("src/main/java/till/Screen.java", SCREEN);
        till.write("src/test/java/till/ScreenTest.java", SCREEN_TEST);
        let dependants = [basket, wallet, till];
        dependants.iter().for_each(|repo| _ = repo.commit("Start"));
        dependants[2].git(&["tag", "v7.0"]);
        let diamond = Self { cart, dependants, hosts: Vec::new() };
        diamond.configure(diamond.folder(), "");
        diamond
    }

    pub fn on_github() -> Self {
        Self::hosted(|name, bare| {
            let github = FakeGithub::start(&format!("team/{name}"), bare);
            (Box::new(github), bare.display().to_string())
        })
    }

    pub fn on_gitlab() -> Self {
        Self::hosted(|_, _| {
            let gitlab = FakeGitlab::start();
            let location = gitlab.clone_url();
            (Box::new(gitlab), location)
        })
    }

    /// `host` is given an empty bare repository, which it may serve.
    pub fn hosted(host: impl Fn(&str, &Path) -> (Box<dyn TestForge>, String)) -> Self {
        let mut diamond = Self::local();
        for name in NAMES {
            let (repo, bare) = (diamond.repo(name), diamond.bare(name));
            repo.git(&["init", "--quiet", "--bare", "-b", "main", bare.to_str().unwrap()]);
            let (forge, location) = host(name, &bare);
            repo.git(&["remote", "add", "origin", &forge.persons_url()]);
            repo.git(&["push", "--quiet", "--tags", "origin", "main"]);
            diamond.hosts.push((forge, location));
        }
        diamond.configure(diamond.folder(), "");
        diamond
    }

    pub fn folder(&self) -> &Path {
        self.cart.folder()
    }

    pub fn bare(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.git"))
    }

    /// A person's clone.
    pub fn repo(&self, name: &str) -> &TestRepo {
        place(name).checked_sub(1).map_or(&self.cart.repo, |index| &self.dependants[index])
    }

    pub fn forge(&self, name: &str) -> &dyn TestForge {
        &*self.hosts[place(name)].0
    }

    /// `tests` has more keys for the `tests` of each repository.
    pub fn configure(&self, folder: &Path, tests: &str) {
        let mut text = String::new();
        for name in NAMES {
            text += &match name {
                "till" => "[apps.till]\nmode = 'cascade'\nlibraries = ['wallet', 'cart', 'basket']\nsource = { kind = 'files', path = 'crashes' }\n".to_owned(),
                "cart" => "[libraries.cart]\ntests.command = ['./run-tests']\ntests.reports = 'build/reports/*.xml'\n".to_owned(),
                _ => format!("[libraries.{name}]\n"),
            };
            text.extend(tests.lines().map(|line| format!("tests.{line}\n")));
            text += &match self.hosts.get(place(name)) {
                Some((forge, location)) => {
                    let keys = forge.settings().trim().replace('\n', ", ");
                    format!("repo = {location:?}\nforge = {{ {keys} }}\n")
                }
                None => format!("repo = {:?}\n", self.repo(name).path()),
            };
        }
        fs::create_dir_all(folder.join("crashes")).unwrap();
        fs::write(folder.join("crashlane.toml"), text).unwrap();
    }

    pub fn reconfigure(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.folder().join("crashlane.toml")).unwrap();
        assert!(text.contains(old), "{old} in {text}");
        self.cart.write("crashlane.toml", &text.replace(old, new));
    }

    /// Another machine, which has no state, and whose source has only `bug`.
    pub fn machine(&self, bug: Bug) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        self.configure(folder.path(), "");
        report(folder.path(), bug);
        folder
    }

    pub fn call_in(&self, folder: &Path, args: &[&str]) -> Call {
        let variables = self.hosts.iter().flat_map(|(forge, _)| forge.env());
        variables.fold(crashlane(folder, args), |call, (name, value)| call.env(name, value))
    }

    pub fn call(&self, args: &[&str]) -> Call {
        self.call_in(self.folder(), args)
    }

    /// A run with no model. It gives the queue's cascade.
    #[track_caller]
    pub fn night(&self, status: i32) -> Value {
        self.call(&["run"]).run().expect(status);
        self.cascade_in(self.folder())
    }

    pub fn cascade_in(&self, folder: &Path) -> Value {
        self.call_in(folder, &["queue", "--json"]).run().expect(0).json()["cascades"][0].clone()
    }

    pub fn lose_state(&self) {
        fs::remove_dir_all(self.folder().join(".crashlane")).unwrap();
    }

    pub fn pulls(&self) -> [Vec<Pull>; 4] {
        NAMES.map(|name| self.forge(name).pulls())
    }

    /// The one open pull request of a repository.
    #[track_caller]
    pub fn draft(&self, name: &str) -> Pull {
        let mut open = self.forge(name).pulls();
        open.retain(|pull| pull.state == PullState::Open);
        assert_eq!(open.len(), 1, "{name}: {open:#?}");
        open.remove(0)
    }

    /// The person's clone, at the forge's `branch`.
    pub fn check_out(&self, name: &str, branch: &str) -> &TestRepo {
        let repo = self.repo(name);
        repo.git(&["fetch", "--quiet", "origin", branch]);
        repo.git(&["checkout", "--quiet", "-B", branch, "FETCH_HEAD"]);
        repo
    }

    /// A person pushes one edit.
    pub fn push(&self, name: &str, branch: &str, path: &str, (old, new): (&str, &str)) {
        let repo = self.check_out(name, branch);
        repo.replace(path, old, new).commit("Edit by hand");
        repo.git(&["push", "--quiet", "origin", branch]);
    }

    /// The lines that merging `branch` would put into the build files. It must not conflict.
    pub fn added_by(&self, name: &str, branch: &str) -> Vec<String> {
        let repo = self.check_out(name, "main");
        repo.git(&["fetch", "--quiet", "origin", branch]);
        let merged = repo.git(&["merge-tree", "--write-tree", "main", "FETCH_HEAD"]);
        let diff = repo.git(&["diff", "--unified=0", "main", &merged, "--", ":!src"]);
        let added = diff.lines().filter(|line| !line.starts_with("+++"));
        added.filter_map(|line| Some(line.strip_prefix('+')?.trim().to_owned())).collect()
    }
}

fn place(name: &str) -> usize {
    NAMES.iter().position(|it| *it == name).unwrap()
}

fn build(repo: &TestRepo, name: &str, script: &str, properties: &str) {
    repo.write("settings.gradle", format!("rootProject.name = '{name}'\n"))
        .write("build.gradle", format!("{script}{SHELF}"))
        .write("gradle.properties", format!("org.gradle.jvmargs={}\n{properties}", jdk::QUICK));
}

/// Gives the source in `folder` that crash, in the till's release 7.0.
pub fn report(folder: &Path, bug: Bug) {
    let handler = "       at android.os.Handler";
    let call = format!("       at till.Screen.main(Screen.java:5)\n{handler}");
    let report = bug.report().replace("1.2.3 (12)", "7.0").replace(handler, &call);
    fs::write(folder.join(format!("crashes/{}.txt", bug as u8)), report).unwrap();
}

/// It gives each of the two bugs a test file of its own, so that both fixes can be merged.
pub fn model() -> FakeModel {
    scripted(|seen| {
        if seen.texts[1].contains("java.lang.ArrayIndexOutOfBoundsException") {
            solve(seen)
        } else if is_patching(seen) {
            let edit = json!({ "path": CART, "old": "get(prices.size())", "new": "get(prices.size() - 1)" });
            let fields = json!({
                "edits": [edit],
                "guard": "@Test public void guards() { assertEquals(0, new Cart().total()); }",
                "summary": "Takes the last price.",
                "risk": "low",
                "risk_reason": "One index changes.",
                "rollback": "Reverting brings the crash back.",
            });
            Answer::call("submit_patch", fields)
        } else {
            let test = crash_test("cart.add(4);\nassertEquals(4, cart.lastPrice());");
            let fields = json!({
                "hypothesis": "The index is one too high.",
                "path": "src/test/java/shop/PriceTest.java",
                "content": test.replace("CrashTest", "PriceTest"),
            });
            Answer::call("submit_test", fields)
        }
    })
}

/// Each step as `cart 1.2.4 open`.
pub fn steps(cascade: &Value) -> Vec<String> {
    let steps = cascade["steps"].as_array().unwrap_or_else(|| panic!("no cascade: {cascade}"));
    let words = |step: &Value| {
        let fields = ["repository", "version", "state"].map(|field| step[field].as_str());
        Vec::from_iter(fields.into_iter().flatten()).join(" ")
    };
    steps.iter().map(words).collect()
}
