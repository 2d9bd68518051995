//! A proposal's life after its first night, and the manners that limit how many there are.

use std::{fs, path::PathBuf, process::Command};

use crashlane_schema::CiState;
use crashlane_testkit::{
    forge::{REVIEWER, TestForge},
    github::{FakeGithub, Fault},
    model::{Answer, FakeModel, Seen},
};
use serde_json::{Value, json};

use crate::support::{
    assert_says, item,
    model::{solve, submit_unproven},
    shop::{Bug, CART, COUPON_BUG, COUPON_FIX, Shop},
};

pub const LAST_PRICE: [&str; 2] = ["prices.get(prices.size())", "prices.get(prices.size() - 1)"];
pub const QUANTITY: [&str; 2] = ["Integer.parseInt(typed)", "typed.length()"];

/// The shop on GitHub, with a person's clone beside it.
struct Team {
    shop: Shop,
    github: FakeGithub,
    model: FakeModel,
}

impl Team {
    /// With `top` before its configuration. It names no runner, so its fixes cost no build.
    fn new(top: &str, model: FakeModel) -> Self {
        let shop = Shop::with(|repo| _ = repo.write("CODEOWNERS", "*.java @reviewer\n"));
        let hosted = shop.folder().join("hosted.git");
        shop.repo.git(&["clone", "--quiet", "--bare", ".", hosted.to_str().unwrap()]);
        shop.repo.git(&["remote", "add", "origin", hosted.to_str().unwrap()]);
        let team = Self { github: FakeGithub::start("team/shop", hosted), shop, model };
        team.configure(top, &["shop"]);
        team
    }

    fn configure(&self, top: &str, apps: &[&str]) {
        let tables: String = apps.iter().map(|app| self.shop.app_table(app)).collect();
        let forge = self.github.settings();
        self.shop
            .write("crashlane.toml", &format!("{top}\n[app_defaults.forge]\n{forge}\n{tables}"));
    }

    fn night(&self) -> Value {
        self.night_ending(0)
    }

    fn night_with(&self, fault: Fault) -> Value {
        self.github.fail(fault);
        let queue = self.night_ending(1);
        self.github.recover();
        queue
    }

    fn night_ending(&self, status: i32) -> Value {
        let call = self.shop.call(&["run", "--json"]).model(&self.model);
        call.env("GITHUB_TOKEN", FakeGithub::TOKEN).run().expect(status).json()
    }

    /// Commits an edit of the cart to a branch on the forge, as a person.
    fn edit(&self, branch: &str, old: &str, new: &str) {
        let repo = &self.shop.repo;
        repo.git(&["fetch", "--quiet", "origin", branch]);
        repo.git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
        repo.replace(CART, old, new).commit("Edit the cart");
        repo.git(&["push", "--quiet", "origin", &format!("HEAD:refs/heads/{branch}")]);
    }

    fn hosted(&self, args: &[&str]) -> String {
        let git_dir = self.shop.folder().join("hosted.git");
        self.shop.repo.git(&[&["--git-dir", git_dir.to_str().unwrap()], args].concat())
    }

    fn number_of(&self, function: &str) -> usize {
        self.github.pulls().iter().find(|pull| pull.title.contains(function)).unwrap().number
    }

    fn branch_of(&self, function: &str) -> String {
        self.github.pulls()[self.number_of(function) - 1].head.clone()
    }
}

pub fn guess(seen: &Seen) -> Answer {
    let [old, new] = match &seen.texts[1] {
        _ if !seen.texts[2].contains("submit_unproven_patch") => return solve(seen),
        crash if crash.contains("ArrayIndexOutOfBounds") => [COUPON_BUG, COUPON_FIX],
        crash if crash.contains("NumberFormat") => QUANTITY,
        _ => LAST_PRICE,
    };
    submit_unproven("high", &[(CART, old, new)])
}

/// The last run's news about one crash.
fn news(queue: &Value, function: &str) -> Vec<String> {
    let is_about = |news: &&Value| news["title"].as_str().unwrap().contains(function);
    let all = queue["news"].as_array().unwrap().iter().filter(is_about);
    all.map(|news| news["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_candidate_waits_for_ci_is_repaired_once_and_then_goes_to_a_person() {
    let model = FakeModel::start(|seen| match seen.texts[2].contains("CI failed") {
        false => solve(seen),
        true => {
            let edit = json!({ "path": CART, "old": LAST_PRICE[1], "new": "prices.get(-1 + prices.size())" });
            let patch = json!({ "edits": [edit], "summary": "", "risk": "low", "risk_reason": "", "rollback": "" });
            Answer::call("submit_patch", patch)
        }
    });
    let runner =
        "[app_defaults.tests]\ncommand = [\"./run-tests\"]\nreports = \"build/reports/*.xml\"";
    let team = Team::new(runner, model);
    team.shop.repo.write(".github/workflows/ci.yml", "on: push").commit("Add CI");
    team.shop.repo.git(&["push", "--quiet", "origin", "main"]);
    team.shop.crashes(&[Bug::LastPrice]);
    let pull = || team.github.pulls().remove(0);
    let ci = |state| {
        team.github.report_ci(&pull().head_commit, "lint", state, "Cart.java: mail ops@example.org")
    };

    team.night();
    team.night();
    assert!(pull().draft, "CI has not reported");
    assert_eq!(pull().reviewers, [REVIEWER]);

    let first = pull().head_commit;
    ci(CiState::Red);
    let queue = team.night_with(Fault::ErrorBeforeCreating);
    assert_eq!(news(&queue, "lastPrice"), ["ci_failed", "repair"]);
    assert!(pull().draft && pull().head_commit != first);
    let asked = team.model.requests().into_iter().find(|seen| seen.texts[2].contains("CI failed"));
    let asked = &asked.unwrap().texts[2];
    assert!(asked.contains("Cart.java: mail") && !asked.contains("ops@"), "{asked}");

    ci(CiState::Green);
    let queue = team.night();
    assert_eq!((news(&queue, "lastPrice"), pull().draft), (vec!["ready".to_owned()], false));
    assert_eq!(item(&queue, "lastPrice")["fate"], "ready");
    assert_eq!(news(&team.night(), "lastPrice"), [""; 0]);

    let (second, requests) = (pull().head_commit, team.model.requests().len());
    ci(CiState::Red);
    let queue = team.night_with(Fault::RefusesDrafts);
    assert_eq!(item(&queue, "lastPrice")["lane"], "human_review_required");
    // The demotion stands, and the next night finishes it.
    ci(CiState::Green);
    team.night();
    assert!(pull().draft && pull().body.contains("one repair"), "{}", pull().body);
    team.night();
    assert_eq!((pull().head_commit, team.model.requests().len()), (second, requests));
    assert_eq!(pull().comments.len(), 2, "{:#?}", pull().comments);
}

#[test]
fn a_stale_branch_is_refreshed_unless_a_person_has_touched_it_and_each_fate_is_recorded() {
    let team = Team::new("", FakeModel::start(guess));
    team.shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Quantity]);
    team.night();
    let (coupon, quantity) = (team.branch_of("discount"), team.branch_of("quantity"));
    let requests = team.model.requests().len();

    team.edit(&quantity, QUANTITY[1], "typed.trim().length()");
    let edited = team.hosted(&["rev-parse", &quantity]);
    team.github.close(team.number_of("lastPrice"));
    team.edit("main", "int sum = 0;", "int sum = 0; // in yen");
    let queue = team.night();

    assert_eq!(news(&queue, "discount"), ["refreshed"], "{queue:#}");
    assert_eq!(
        team.hosted(&["rev-parse", &format!("{coupon}^")]),
        team.hosted(&["rev-parse", "main"])
    );
    assert_eq!(news(&queue, "quantity"), ["hands_off"]);
    assert_eq!(team.hosted(&["rev-parse", &quantity]), edited);
    assert_eq!(item(&queue, "quantity")["verdict"], Value::Null);
    assert_eq!(item(&queue, "lastPrice")["fate"], "rejected");
    let patches = |seen: &&Seen| seen.texts[2].contains("submit_unproven_patch");
    assert_eq!(team.model.requests()[requests..].iter().filter(patches).count(), 0);

    // A conflict: the model starts again on the new target.
    team.edit("main", "return kind.isEmpty()", "return  kind.isEmpty()");
    team.configure("[app_defaults]\nmode = \"analyze\"", &["shop"]);
    assert_eq!(news(&team.night(), "discount"), [""; 0]);
    team.configure("", &["shop"]);
    assert_eq!(news(&team.night(), "discount"), ["refreshed"]);
    assert_eq!(team.model.requests()[requests..].iter().filter(patches).count(), 1);

    // Bringing the branch up to date is no edit.
    team.github.merge(team.number_of("quantity"));
    let repo = &team.shop.repo;
    repo.git(&["fetch", "--quiet", "origin"]);
    repo.git(&["checkout", "--quiet", "--detach", &format!("origin/{coupon}")]);
    repo.git(&["merge", "--quiet", "--no-edit", "origin/main"]);
    repo.git(&["push", "--quiet", "origin", &format!("HEAD:{coupon}")]);
    team.github.merge(team.number_of("discount"));
    let queue = team.night();

    let told: Vec<&Value> =
        queue["news"].as_array().unwrap().iter().map(|it| &it["detail"]).collect();
    assert!(told.len() == 2 && told.contains(&&json!("It was merged as it was.")), "{told:?}");
    assert!(told.contains(&&json!("It was merged with edits.")));
    assert_eq!((queue["items"].as_array().unwrap().len(), team.github.pulls().len()), (1, 3));
}

#[test]
fn a_refresh_that_was_cut_short_is_finished_once_and_a_persons_reset_stands() {
    let team = Team::new("", FakeModel::start(guess));
    team.shop.crashes(&[Bug::Coupon]);
    team.night();
    let pull = || team.github.pulls().remove(0);
    let first = pull();

    // The store takes the push's record no more than a killed run would make it.
    let database = rusqlite::Connection::open(team.shop.folder().join(".crashlane/crashlane.db"));
    let sql = |sql| database.as_ref().unwrap().execute_batch(sql).unwrap();
    sql(
        "CREATE TRIGGER cut BEFORE INSERT ON payloads WHEN new.json LIKE '%\"kind\":\"refreshed\"%'
         BEGIN SELECT raise(ABORT, 'cut short'); END",
    );
    team.edit("main", "int sum = 0;", "int sum = 0; // in yen");
    team.night_ending(1);
    assert_ne!(pull().head_commit, first.head_commit);
    sql("DROP TRIGGER cut");

    assert_eq!(news(&team.night_with(Fault::ErrorBeforeCreating), "discount"), ["refreshed"]);
    assert_eq!(news(&team.night(), "discount"), [""; 0]);
    assert_says(pull().body, &pull().head_commit[..7]);
    assert_eq!(pull().comments.iter().filter(|it| it.contains("Refreshed")).count(), 1);

    team.hosted(&["update-ref", &format!("refs/heads/{}", first.head), &first.head_commit]);
    assert_eq!(news(&team.night(), "discount"), ["hands_off"]);
    assert_eq!(pull().head_commit, first.head_commit);
}

#[test]
fn a_kept_fix_gives_way_when_the_app_takes_another_target() {
    let team = Team::new("", FakeModel::start(guess));
    team.shop.crashes(&[Bug::Coupon]);
    team.night_with(Fault::RefusesDrafts);
    team.hosted(&["branch", "--move", "main", "trunk"]);

    team.night();

    assert_eq!(team.github.pulls()[0].base, "trunk");
}

#[test]
fn caps_hold_crashes_back_without_spending_until_there_is_room() {
    let team = Team::new(
        "[app_defaults.pull_requests]\nmax_new = 1\nmax_open = 2",
        FakeModel::start(guess),
    );
    team.shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Quantity]);
    let waiting = |queue: &Value| -> Vec<String> {
        let items = queue["items"].as_array().unwrap().iter();
        items
            .filter(|item| item["section"] == "waiting")
            .map(|item| item["reason"].to_string())
            .collect()
    };

    let plan = team.shop.call(&["run", "--dry-run"]).model(&team.model);
    let plan = plan.env("GITHUB_TOKEN", FakeGithub::TOKEN).run().expect(0).stdout;
    assert_says(plan, "holds back 2.\nThat should cost about $0.21");
    assert_says(waiting(&team.night()).concat(), "`max_new` is 1");
    assert_eq!(team.github.pulls().len(), 1);
    team.night();
    let requests = team.model.requests().len();
    assert_says(waiting(&team.night()).concat(), "`max_open` is 2");
    assert_eq!((team.github.pulls().len(), team.model.requests().len()), (2, requests));

    // Pull requests that stand need no room, so a new database learns of them all at once.
    fs::remove_file(team.shop.folder().join(".crashlane/crashlane.db")).unwrap();
    let held = waiting(&team.night());
    assert!(held.len() == 1 && held[0].contains("`max_open` is 2"), "{held:?}");

    team.github.close(1);
    assert_eq!(waiting(&team.night()), [""; 0]);
    assert_eq!(team.github.pulls().len(), 3);
}

#[test]
fn places_that_a_repository_has_no_room_for_go_to_another_app() {
    let (shop, outlet, model) = (Shop::new(), Shop::new(), FakeModel::start(guess));
    let other = outlet.app_table("outlet") + "weight = 0.1\n";
    shop.configure("top = 2\n[app_defaults.pull_requests]\nmax_new = 1", &other);
    shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Quantity]);
    let plan = shop.call(&["run", "--dry-run", "--json"]).model(&model).run().expect(0).json();
    let apps = plan["selected"].as_array().unwrap().iter().map(|key| &key["app"]);
    assert_eq!(Vec::from_iter(apps), ["shop", "outlet"]);
}

#[test]
fn apps_of_one_repository_share_one_pull_request_for_one_bug() {
    let team = Team::new("", FakeModel::start(guess));
    team.configure("", &["free", "paid"]);
    // The same line fails in both, but is reached from another caller, so the ids differ.
    fs::create_dir(team.shop.folder().join("other")).unwrap();
    let report = Bug::Coupon.report();
    let other: String =
        report.split_inclusive('\n').filter(|line| !line.contains("checkout")).collect();
    team.shop.crashes(&[Bug::Coupon]).write("other/0.txt", &other);
    let config = fs::read_to_string(team.shop.folder().join("crashlane.toml")).unwrap();
    team.shop.write("crashlane.toml", &config.replacen("\"crashes\"", "\"other\"", 1));

    let queue = team.night();

    let [pull] = &team.github.pulls()[..] else { panic!("{queue:#}") };
    let items = queue["items"].as_array().unwrap();
    assert_ne!(items[0]["crash_id"], items[1]["crash_id"]);
    assert_eq!(
        [&items[0]["url"], &items[1]["url"], &items[1]["no_fix"]],
        [&pull.url, &pull.url, "shared"]
    );
    team.edit("main", "int sum = 0;", "int sum = 0; // in yen");
    team.night();
    team.github.merge(1);
    let queue = team.night();
    assert_eq!(queue["items"], json!([]));
    assert!(!queue["news"].to_string().contains("with edits"), "{queue:#}");
}

#[test]
fn a_target_that_moves_during_the_night_is_checked_again_before_publishing() {
    let pusher = std::sync::Arc::new(std::sync::OnceLock::<PathBuf>::new());
    let clone = pusher.clone();
    let model = FakeModel::start(move |seen| {
        let mut push = Command::new("git");
        push.current_dir(clone.get().unwrap()).args(["push", "--quiet", "origin", "main"]);
        assert!(push.status().unwrap().success());
        guess(seen)
    });
    let team = Team::new("", model);
    pusher.set(team.shop.repo.path().to_owned()).unwrap();
    let moved = team
        .shop
        .repo
        .replace(CART, "int sum = 0;", "int sum = 0; // in yen")
        .commit("Note the unit");
    team.shop.crashes(&[Bug::Coupon]);

    // The first run is cut short between opening the pull request and recording it.
    let call = |args: &[&str]| team.shop.call(args).env("GITHUB_TOKEN", FakeGithub::TOKEN);
    call(&["stage", "fetch"]).run().expect(0);
    let database = rusqlite::Connection::open(team.shop.folder().join(".crashlane/crashlane.db"));
    let sql = |sql| database.as_ref().unwrap().execute_batch(sql).unwrap();
    sql("CREATE TRIGGER cut BEFORE INSERT ON proposals BEGIN SELECT raise(ABORT, 'cut'); END");
    call(&["run"]).model(&team.model).run().expect(2);
    sql("DROP TRIGGER cut");

    team.night();

    let parent = team.hosted(&["rev-parse", &format!("{}^", team.branch_of("discount"))]);
    assert_eq!(parent, moved.as_str());
    let status = "SELECT json ->> '$.proposal.status' FROM payloads WHERE schema = 'proposal-v1'";
    assert_eq!(crate::support::stored(team.shop.folder(), status), ["open"]);
}

#[test]
fn with_no_forge_merging_or_deleting_a_branch_is_its_fate() {
    let model = FakeModel::start(guess);
    let shop = Shop::new();
    shop.write("crashlane.toml", &shop.app_table("shop")).crashes(&[Bug::Coupon, Bug::Quantity]);
    let night = || shop.call(&["run", "--json"]).model(&model).run().expect(0).json();
    let queue = night();
    let branch = |function| item(&queue, function)["branch"].as_str().unwrap().to_owned();

    shop.repo.git(&["merge", "--quiet", "--squash", &branch("discount")]);
    shop.repo.commit("Fix coupons");
    shop.repo.git(&["branch", "--quiet", "-D", &branch("discount"), &branch("quantity")]);
    let queue = night();

    assert_eq!([news(&queue, "discount"), news(&queue, "quantity")], [["merged"], ["rejected"]]);
    assert_eq!(shop.fix_branches(), [""; 0]);
}

#[test]
fn a_crash_that_outlives_its_fix_gets_one_more_pull_request_even_if_the_database_is_lost() {
    let model = crate::support::model::scripted(|seen| match &seen.texts[1] {
        evidence if evidence.contains("An earlier fix did not stop it") => {
            assert_says(evidence, "+++ b/src/main/java/shop/Cart.java");
            submit_unproven("high", &[(CART, "coupon.split(\"-\")", "coupon.split(\"-\", -1)")])
        }
        _ => guess(seen),
    });
    let team = Team::new("", model);
    team.shop.crashes(&[Bug::Coupon]);
    team.night();
    let first = team.branch_of("discount");
    team.github.merge(1);
    team.hosted(&["tag", "v1.2.4", "main"]);
    team.shop.write("crashes/again", &Bug::Coupon.report().replace("1.2.3", "1.2.4"));

    assert_eq!(news(&team.night(), "discount"), ["merged", "effect", "reopened"]);
    let heads = || Vec::from_iter(team.github.pulls().into_iter().map(|pull| pull.head));
    assert_eq!(heads(), [first.clone(), format!("{first}-2")]);
    let json = |args: &[&str]| team.shop.call(args).run().expect(0).json();
    let total = &json(&["stats", "--json"])["total"];
    assert_eq!((&total["proposals"], &total["effects"]["persists"]), (&json!(2), &json!(1)));
    assert_says(&json(&["show", &first, "--json"])["transcript"], "An earlier fix did not stop it");

    fs::remove_file(team.shop.folder().join(".crashlane/crashlane.db")).unwrap();
    team.night();
    assert_eq!(item(&team.night(), "discount")["branch"], format!("{first}-2"));
    assert_eq!(heads().len(), 2);
}
