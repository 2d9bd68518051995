//! Crashes in a library that apps share. The shop's repository is the library `cart` here.

use std::{collections::BTreeMap, fs};

use crashlane_schema::Risk;
use crashlane_store::Store;
use crashlane_testkit::{
    git::TestRepo,
    play::{self, FakePlay},
};
use serde_json::{Value, json};

use crate::support::{
    Ran, assert_says, item,
    model::competent,
    shop::{Bug, CART, Shop, fix_coupon},
    stored, verify_as_reviewer,
};

const TESTS: &str = "tests = { command = [\"./run-tests\"], reports = \"build/reports/*.xml\" }";
const HANDLER: &str = "       at android.os.Handler";

pub struct Team {
    pub cart: Shop,
    /// By name, each with its package.
    apps: BTreeMap<&'static str, (TestRepo, &'static str)>,
}

impl Team {
    /// Each app's release 7.0 ships the cart's 1.2.3.
    pub fn new(apps: &[(&'static str, &'static str)]) -> Self {
        let cart = Shop::with(|repo| {
            repo.write("settings.gradle", "rootProject.name = 'cart'\n");
            let build =
                "plugins { id 'maven-publish' }\ngroup = 'com.example'\nversion = '1.2.3'\n";
            repo.write("build.gradle", build);
        });
        let apps = apps.iter().map(|&(name, package)| {
            let (repo, folder) = (TestRepo::default(), package.replace('.', "/"));
            let screen = format!(
                "package {package};\n\nclass Screen {{\n    int pay(String coupon) {{\n        return new shop.Cart().checkout(coupon);\n    }}\n}}\n"
            );
            repo.write(&format!("src/main/java/{folder}/Screen.java"), screen);
            fs::create_dir(cart.folder().join(name)).unwrap();
            (name, (repo, package))
        });
        let team = Self { apps: apps.collect(), cart };
        team.apps.keys().for_each(|name| team.release(name, "7.0", "1.2.3"));
        team.configure("mode = 'cascade'", "");
        team
    }

    fn configure(&self, app: &str, library: &str) {
        let mut text = String::new();
        for (name, (repo, _)) in &self.apps {
            let source = format!("source = {{ kind = 'files', path = '{name}' }}");
            let repo = repo.path();
            text +=
                &format!("[apps.{name}]\nrepo = {repo:?}\nlibraries = ['cart']\n{source}\n{app}\n");
        }
        let repo = self.cart.repo.path();
        text += &format!("[libraries.cart]\nrepo = {repo:?}\n{TESTS}\n{library}\n");
        self.cart.write("crashlane.toml", &text);
    }

    pub fn edit_settings(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.cart.folder().join("crashlane.toml")).unwrap();
        self.cart.write("crashlane.toml", &text.replace(old, new));
    }

    pub fn path_of(&self, app: &str) -> &str {
        self.apps[app].0.path().to_str().unwrap()
    }

    fn release(&self, app: &str, version: &str, cart: &str) {
        let repo = &self.apps[app].0;
        let build =
            format!("dependencies {{\n    implementation \"com.example:cart:{cart}\"\n}}\n");
        repo.write("build.gradle", build).commit("Release");
        repo.git(&["tag", &format!("v{version}")]);
    }

    fn release_cart(&self, version: &str) {
        self.cart.repo.replace("build.gradle", "1.2.3", version).commit("Release");
        self.cart.repo.git(&["tag", &format!("v{version}")]);
    }

    /// `report` as that release of the app gives it, called from its screen.
    fn report(&self, app: &str, version: &str, report: &str) -> String {
        let call = format!("       at {}.Screen.pay(Screen.java:5)\n{HANDLER}", self.apps[app].1);
        report.replace("1.2.3 (12)", version).replace(HANDLER, &call)
    }

    pub fn crash(&self, app: &str, version: &str, report: &str, times: usize) {
        let known = fs::read_dir(self.cart.folder().join(app)).unwrap().count();
        for number in known..known + times {
            self.cart.write(&format!("{app}/{number}.txt"), &self.report(app, version, report));
        }
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        self.cart.call(args).run()
    }

    fn ranked(&self, status: i32) -> Value {
        self.call(&["run", "--dry-run", "--json"]).expect(status).json()
    }

    fn triage(&self, app: &str, report: &str) -> Value {
        self.cart.write("report.txt", &self.report(app, "7.0", report));
        let triaged = self.call(&["triage", "report.txt", "--app", app, "--json"]).expect(0);
        triaged.json()["crashes"][0].take()
    }

    fn story(&self) -> Value {
        let crashes = self.call(&["stage", "fetch"]).expect(0).stdout;
        self.cart.call(&["stage", "follow"]).input(&crashes).run().expect(0);
        let query = "SELECT json FROM payloads WHERE schema = 'follow-up-v1' ORDER BY id DESC";
        serde_json::from_str(&stored(self.cart.folder(), query)[0]).unwrap()
    }
}

/// A crash with the given frames above the app's screen.
fn thrown(exception: &str, frames: &[&str]) -> String {
    let report = Bug::Sdk.report();
    let (head, tail) =
        (report.split("Fatal").next().unwrap(), report.split(HANDLER).last().unwrap());
    let frames = String::from_iter(frames.iter().map(|frame| format!("       at {frame}\n")));
    format!("{head}Fatal Exception: java.lang.{exception}\n{frames}{HANDLER}{tail}")
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|it| &it[field]).collect()
}

#[test]
fn a_cascade_gives_three_apps_one_fix_on_any_night_and_after_a_lost_database() {
    let team = Team::new(&[("kiosk", "com.kiosk"), ("till", "com.till"), ("web", "shop.web")]);
    let (cart, model) = (&team.cart, competent());
    let run = || cart.call(&["run"]).model(&model).run().expect(0);
    let queue = || team.call(&["queue", "--json"]).expect(0).json();
    team.crash("kiosk", "7.0", &Bug::Coupon.report(), 2);
    team.crash("till", "7.0", &Bug::Coupon.report(), 3);
    run();
    let night = queue();
    let fixed = item(&night, "Cart.discount");
    assert_eq!(each(&night["items"], "app"), ["cart"], "{night:#}");
    assert_eq!((&fixed["proven"], &fixed["events"]), (&json!(true), &json!(5)));
    assert_eq!(fixed["lane"], "human_review_required");
    assert_eq!(
        fixed["lane_reasons"][0],
        "It is a cascade: a new version of cart must reach kiosk, till."
    );
    let (id, branches) = (fixed["crash_id"].as_str().unwrap(), cart.fix_branches());
    assert_eq!(branches, [format!("crash-fix/{id}")]);

    let description = fs::read_to_string(fixed["description_file"].as_str().unwrap()).unwrap();
    assert_says(&description, "till 7.0 ships 1.2.3: 3 events");
    assert_says(&description, "src/main/java/com/till/Screen.java:5");
    verify_as_reviewer(&description, cart.repo.path(), cart.folder()).expect(0);
    let (test, under_bump) = ("shop.CrashTest#crashes", format!("{}^", branches[0]));
    team.call(&["verify", "till/0.txt", "--app", "till", "--branch", &under_bump, "--test", test])
        .expect(0);
    assert_says(team.call(&["stats"]).expect(0).stdout, "cart");
    team.call(&["replay", "--stage", "classify"]).expect(0);

    // One report of another app joins the crash, and takes no app from it.
    let asked = model.requests().len();
    team.crash("web", "7.0", &Bug::Coupon.report(), 1);
    let again = cart.call(&["fix", "web/0.txt", "--app", "web", "--json"]).model(&model).run();
    assert_eq!(again.expect(0).json()["proposal"]["branch"], branches[0]);
    fs::remove_dir_all(cart.folder().join("kiosk")).unwrap();
    cart.call(&["run"]).model(&model).run().expect(1);
    assert_eq!(each(&queue()["items"][0]["apps"], "events"), [2, 3, 1]);
    assert_eq!(queue()["items"][0]["events"], 6);
    fs::create_dir(cart.folder().join("kiosk")).unwrap();

    // The web app also reaches that line by another way.
    let direct = Bug::Coupon.report().replace("shop.Cart.checkout", "java.lang.Thread.run");
    team.crash("web", "7.0", &direct, 1);
    fs::remove_dir_all(cart.folder().join(".crashlane")).unwrap();
    run();
    assert_eq!((cart.fix_branches(), model.requests().len()), (branches.clone(), asked));
    assert_eq!(each(&queue()["items"], "branch"), [&branches[0]; 2]);

    team.call(&["prune"]).expect(0);
    assert!(cart.folder().join(".crashlane/repos/cart.git").exists());
    assert_says(team.call(&["show", id, "--app", "till"]).expect(0).stdout, "Cart.discount");
    team.call(&["forget", id]).expect(0);
    run();
    let query = "SELECT schema FROM payloads WHERE instr(json, 'Cart.checkout')";
    assert_eq!(stored(cart.folder(), query), [""; 0]);
    team.call(&["forget", id, "--app", "till", "--readmit"]).expect(0);
}

#[test]
fn a_cascade_lets_no_crash_back_in_that_was_forgotten_as_the_apps() {
    let team = Team::new(&[("till", "com.till")]);
    team.crash("till", "7.0", &Bug::Coupon.report(), 1);
    team.configure("", "");
    team.call(&["run"]).expect(0);
    let id = team.ranked(0)["crashes"][0]["crash"]["id"].take();
    team.call(&["forget", id.as_str().unwrap()]).expect(0);

    team.configure("mode = 'cascade'", "");
    team.call(&["run"]).expect(0);
    assert_says(team.call(&["fix", "till/0.txt"]).expect(2).stderr, "was forgotten");
    let query = "SELECT schema FROM payloads WHERE instr(json, 'Cart.checkout')";
    assert_eq!(stored(team.cart.folder(), query), [""; 0]);
}

#[test]
fn a_cascade_proves_that_the_library_has_a_fix_and_proposes_no_refused_one_again() {
    let team = Team::new(&[("kiosk", "com.kiosk"), ("till", "com.till")]);
    let (cart, model) = (&team.cart, competent());
    let night = || {
        cart.call(&["run"]).model(&model).run().expect(0);
        team.call(&["queue", "--json"]).expect(0).json()
    };
    fix_coupon(&cart.repo);
    let fix = cart.repo.commit("Allow a coupon with no dash");
    team.crash("till", "7.0", &Bug::Coupon.report(), 1);
    team.crash("till", "7.0", &Bug::LastPrice.report(), 1);

    let queue = night();
    let fixed = item(&queue, "Cart.discount");
    assert_eq!((&fixed["no_fix"], &fixed["branch"]), (&json!("already_fixed"), &Value::Null));
    assert_says(fixed, &format!("Already fixed by {}", &fix.as_str()[..7]));
    assert!(!fixed.to_string().contains("release_branch"));

    let refused = item(&queue, "Cart.lastPrice")["branch"].as_str().unwrap();
    cart.repo.git(&["branch", "--quiet", "-D", refused]);
    let asked = model.requests().len();
    team.crash("kiosk", "7.0", &Bug::LastPrice.report(), 1);
    let queue = night();
    let closed = item(&queue, "Cart.lastPrice");
    assert_eq!((&closed["no_fix"], &closed["events"]), (&json!("closed"), &json!(2)));
    assert!(!cart.fix_branches().iter().any(|branch| branch == refused));
    assert_eq!(model.requests().len(), asked);

    // The line moves, and the kiosk finds another way to it.
    cart.repo.replace(CART, "package shop;", "// Prices.\npackage shop;").commit("Say what it is");
    let frames = "       at shop.Cart.checkout(Cart.java:1)\n       at android.os.Handler";
    let other = Bug::LastPrice.report().replacen("       at android.os.Handler", frames, 1);
    team.crash("kiosk", "7.0", &other, 1);
    let queue = night();
    let covered = each(&queue["items"], "branch").into_iter().filter(|it| *it == refused);
    assert_eq!(covered.count(), 2, "{queue:#}");
}

#[test]
fn a_cascade_tells_the_library_from_the_app_however_their_prefixes_nest() {
    let team = Team::new(&[("web", "shop.web")]);
    let callback = thrown(
        "IllegalStateException",
        &["shop.web.Screen.pay(Screen.java:5)", "shop.Cart.total(Cart.java:16)"],
    );
    team.configure("app_prefixes = ['shop']", "");
    let own_id = team.triage("web", &callback)["crash"]["id"].take();
    let in_fix_mode = team.triage("web", &Bug::Coupon.report());
    assert_eq!((&in_fix_mode["app"], &in_fix_mode["library"]), (&json!("web"), &Value::Null));

    let mut ids = Vec::new();
    for (app, library) in [
        ("", ""),
        ("'shop.web'", "'shop'"),
        ("'shop'", "'shop.Cart'"),
        ("'shop'", "'shop'"),
        ("'shop'", ""),
        ("", "'shop'"),
    ] {
        team.configure(
            &format!("mode = 'cascade'\napp_prefixes = [{app}]"),
            &format!("prefixes = [{library}]"),
        );
        let triage = team.triage("web", &Bug::Coupon.report());
        assert_eq!(triage["app"], "cart", "{app} and {library}");
        assert_eq!(
            triage["crash_site"],
            json!({ "path": CART, "line": 32, "function": "Cart.discount", "line_basis": "carried" })
        );
        let caller = &triage["library"]["apps"][0]["caller"];
        assert_eq!(
            (&caller["path"], &caller["line"]),
            (&json!("src/main/java/shop/web/Screen.java"), &json!(5))
        );
        ids.push(triage["crash"]["id"].clone());
        assert_eq!(team.triage("web", &callback)["app"], "web", "{app} and {library}");
    }
    ids.dedup();
    assert_eq!(ids.len(), 1);
    team.configure("mode = 'cascade'\napp_prefixes = ['shop']", "");
    assert_eq!(team.triage("web", &callback)["crash"]["id"], own_id);
    let out_of_memory = thrown("OutOfMemoryError", &["shop.Cart.add(Cart.java:11)"]);
    assert_eq!(team.triage("web", &out_of_memory)["crash_site"]["function"], "Screen.pay");
    assert_eq!(team.triage("web", &Bug::Recursion.report())["app"], "cart");

    // A minified build is the same crash.
    team.cart.write("mapping.txt", "shop.Cart -> a.a:\n    1:1:int discount(java.lang.String):29:29 -> a\n    1:1:int checkout(java.lang.String):34 -> a\n");
    team.configure("mode = 'cascade'\nsymbols = 'mapping.txt'", "");
    let minified = thrown("ArrayIndexOutOfBoundsException", &["a.a.a(SourceFile:1)"]);
    assert_eq!(team.triage("web", &minified)["crash"]["id"], ids[0]);

    // What counts is who had the class when the release was built.
    team.configure("mode = 'cascade'", "");
    team.cart.repo.git(&["rm", "--quiet", CART]);
    team.cart.repo.commit("Drop the cart");
    assert_eq!(team.triage("web", &Bug::Coupon.report())["crash"]["id"], ids[0]);
    assert_says(team.call(&["triage", "report.txt"]).expect(0).stdout, "web 7.0 ships 1.2.3");
    let kept = team.call(&["triage", "report.txt", "--app-prefix", "shop.web", "--json"]);
    assert_eq!(kept.expect(0).json()["crashes"][0]["app"], "web");
    assert_says(
        team.call(&["triage", "report.txt", "--app", "cart"]).expect(2).stderr,
        "cart is a library",
    );
    assert!(!team.cart.folder().join(".crashlane").exists());
}

#[test]
fn a_cascade_knows_each_apps_version_and_a_fix_that_the_library_has_released() {
    let team = Team::new(&[("kiosk", "com.kiosk"), ("till", "com.till"), ("web", "shop.web")]);
    team.release_cart("1.3.0");
    let newer = team.cart.repo.git(&["rev-parse", "HEAD"]);
    team.release("till", "7.1", "1.3.0");
    team.release("web", "7.1", "1.+");
    team.crash("kiosk", "7.0", &Bug::Coupon.report(), 4);
    team.crash(
        "till",
        "7.1",
        &Bug::Coupon.report().replace(":29)", ":32)").replace(":34)", ":37)"),
        1,
    );
    team.crash("web", "7.1", &Bug::Coupon.report(), 1);
    fix_coupon(&team.cart.repo);
    let fix = team.cart.repo.commit("Allow a coupon with no dash");
    team.cart.repo.git(&["tag", "v1.3.1"]);

    let triage = team.ranked(0)["crashes"][0].take();
    let versions = each(&triage["library"]["apps"], "library_version");
    assert_eq!(json!(versions), json!(["1.2.3", "1.3.0", null]));
    assert_eq!(each(&triage["crash"]["impact"]["versions"], "events"), [4, 1]);
    assert_eq!(
        (&triage["shipped"], &triage["shipped_from"]["basis"]),
        (&json!(newer), &json!("dependency"))
    );
    assert_says(&triage["priority_reason"], "for 6 events");
    assert_says(&triage["notes"][0], "that web shipped is unknown: it is computed or a range");
    assert_eq!(triage["likely_fixed_by"], fix.as_str());
    assert_eq!(triage["likely_fix"]["released_in"], "1.3.1");

    // Line 29 is in the same function on the target, but it is not the line that failed.
    team.cart.write("report.txt", &team.report("web", "7.1", &Bug::Coupon.report()));
    let vague = team.call(&["triage", "report.txt", "--app", "web", "--json"]).expect(0).json();
    assert_eq!(vague["crashes"][0]["crash_site"]["line_basis"], "symbol");

    let checks = team.call(&["doctor", "--app", "cart", "--json"]).json()["checks"].take();
    let of = |check: &str| checks.as_array().unwrap().iter().find(|it| it["check"] == check);
    assert_eq!((&of("test").unwrap()["status"], of("source")), (&json!("ok"), None));
    assert_says(of("versions").unwrap(), "web: it is computed or a range");
}

#[test]
fn a_cascade_names_a_library_that_is_out_of_reach_or_misconfigured_and_goes_on() {
    let team = Team::new(&[("till", "com.till")]);
    team.crash("till", "7.0", &Bug::Coupon.report(), 1);
    team.crash("till", "7.0", &thrown("IllegalStateException", &[]), 1);
    let edit = |old: &str, new: &str| team.edit_settings(old, new);
    let path = team.cart.repo.path().to_str().unwrap();
    for (prefixes, seen) in [("", 1), ("prefixes = ['shop']", 2)] {
        team.configure("mode = 'cascade'", prefixes);
        edit(path, "file:///nowhere/cart.git");
        let ranked = team.ranked(1);
        assert_eq!(each(&ranked["selected"], "app"), ["till"]);
        assert_eq!(each(&ranked["crashes"], "app").len(), seen);
        assert_says(&ranked["failures"], "nowhere/cart.git");
        let refusal = team.call(&["fix", "till/0.txt"]).expect(2).stderr;
        assert_says(&refusal, "the library cart");
        assert_says(&refusal, "nowhere/cart.git");
    }
    edit("/nowhere/cart.git", path);
    assert_says(&team.triage("till", &Bug::Coupon.report())["notes"], "has not been fetched");
    team.ranked(0);
    assert_eq!(team.triage("till", &Bug::Coupon.report())["crash_site"]["line"], 32);

    for (old, new, words) in [
        ("['cart']", "['kart']", "there is no [libraries.kart]"),
        ("['cart']", "['cart', 'cart']", "names cart twice"),
        ("['cart']", "[]", "`libraries` names none"),
        ("[apps.till]", "[apps.Cart]", "both [apps.Cart] and [libraries.cart]"),
        (TESTS, "app_prefixes = ['shop']", "libraries.cart.app_prefixes: unknown field"),
        (TESTS, "prefixes = 'shop'", "libraries.cart.prefixes: expected a list"),
    ] {
        team.configure("mode = 'cascade'", "");
        edit(old, new);
        // A mistake in one table fails only what needs it.
        let status = if words.starts_with("both") { 2 } else { 1 };
        let Ran { stdout, stderr, .. } = team.call(&["run", "--dry-run", "--json"]).expect(status);
        assert_says(stdout + &stderr, words);
    }
}

#[test]
fn a_cascade_is_judged_by_the_library_version_in_each_apps_releases() {
    let team = Team::new(&[("kiosk", "com.kiosk"), ("till", "com.till")]);
    let (cart, other) = (&team.cart, Bug::Sdk.report());
    for app in ["kiosk", "till"] {
        team.crash(app, "7.0", &Bug::Coupon.report(), 7);
        team.crash(app, "7.0", &other, 6);
    }
    cart.write("report.txt", &team.report("till", "7.0", &Bug::Coupon.report()));
    team.call(&["run"]).expect(0);
    cart.call(&["fix", "report.txt", "--app", "till"]).model(&competent()).run().expect(0);
    let branch = cart.fix_branches().remove(0);
    cart.repo.git(&["merge", "--quiet", &branch]);
    cart.repo.git(&["tag", "v1.2.4"]);

    // The app's own number is that of the fixed library, but it ships the old one.
    team.release("till", "1.2.4", "1.2.3");
    team.crash("till", "1.2.4", &Bug::Coupon.report(), 1);
    let story = team.story();
    assert_eq!((&story["fate"], &story["effect"]), (&json!("merged"), &Value::Null));

    let expect = |kind: &str, words: &str| {
        let effect = team.story()["effect"].take();
        assert_eq!(
            (&effect["kind"], &effect["release"]),
            (&json!(kind), &json!("1.2.4")),
            "{effect}"
        );
        assert_says(&effect["reason"], words);
    };
    team.release("till", "7.1", "1.2.4");
    team.crash("till", "7.1", &other, 20);
    expect("too_little_data", "kiosk is not known to ship the fix");
    team.release("kiosk", "7.1", "1.2.4");
    team.crash("kiosk", "7.1", &other, 20);
    team.release("kiosk", "7.2", "1.+");
    cart.write("kiosk/vague.txt", &team.report("kiosk", "7.2", &Bug::Coupon.report()));
    expect("too_little_data", "may or may not hold the fix");
    fs::remove_file(cart.folder().join("kiosk/vague.txt")).unwrap();
    expect("gone", "In till: It has no event");

    team.crash("kiosk", "7.1", &Bug::Coupon.report(), 1);
    expect("persists", "In kiosk: It has 1 event");
    let ranked = team.ranked(0);
    let again = ranked["crashes"].as_array().unwrap().iter().find(|it| it["app"] == "cart");
    assert_eq!(again.unwrap()["recurrence"], 1);
}

#[test]
fn a_run_starts_a_rollout_by_the_risk_of_its_libraries_fixes() {
    let team = Team::new(&[("till", "com.till")]);
    let cart = &team.cart;
    team.crash("till", "7.0", &Bug::Coupon.report(), 3);
    cart.call(&["run"]).model(&competent()).run().expect(0);
    cart.repo.git(&["merge", "--quiet", &cart.fix_branches()[0]]);
    cart.repo.git(&["tag", "v1.2.4"]);
    team.release("till", "7.1", "1.2.4");

    let draft =
        [play::release(71, "7.1", "draft", None), play::release(70, "7.0", "completed", None)];
    let store = FakePlay::start(json!(draft));
    let table = format!(
        "mode = 'cascade'\n[apps.till.rollout]\nkind = 'play'\npackage = {:?}\nauto_start = true\n\
         api_url = {url:?}\nreporting_url = {url:?}",
        play::PACKAGE,
        url = store.url()
    );
    team.configure(&table, "");
    let ledger = Store::open(&cart.folder().join(".crashlane/crashlane.db")).unwrap();
    let night = |risk| {
        let mut outcome = ledger.proposals(None).unwrap().remove(0).outcome;
        outcome.body.patch.fix.as_mut().unwrap().risk = risk;
        ledger.finish(&outcome).unwrap();
        let run = cart.call(&["run", "--json"]).env("GOOGLE_OAUTH_ACCESS_TOKEN", play::TOKEN);
        run.run().expect(0).json()["rollouts"][0].take()
    };
    let refused = night(Risk::High);
    assert_eq!(refused["fixes"][0]["library"], "cart", "{refused:#}");
    assert_says(&refused["reasons"], "is of high risk");
    assert_eq!(night(Risk::Medium)["state"], "in_progress");
}
