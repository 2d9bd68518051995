//! A library's fix on its way to the app, through a diamond of repositories.

mod diamond;
mod real;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{LazyLock, mpsc},
    time::Duration,
};

use crashlane_testkit::{
    forge::{Pull, PullState},
    model::{Answer, FakeModel},
    relay::{Mishap, Relay},
    slack::{CHANNEL, FakeSlack, transcript},
};
use serde_json::{Value, json};

use self::diamond::{CATALOG, Diamond, NAMES, model, report, steps};
use crate::support::{
    Call, assert_says, crashlane,
    shop::{Bug, CART, COUPON_BUG, COUPON_FIX},
};

const OPEN: [&str; 4] = ["cart 1.2.4 open", "basket 2.0.1 open", "wallet 3.1.1 open", "till open"];

/// Every diamond has the same commits, so each fix is proven once.
static COUPON: LazyLock<String> = LazyLock::new(|| patched(Bug::Coupon));
static LAST_PRICE: LazyLock<String> = LazyLock::new(|| patched(Bug::LastPrice));

fn patched(bug: Bug) -> String {
    let (team, model) = (Diamond::local(), model());
    report(team.folder(), bug);
    ["fetch", "classify", "repro", "patch"].iter().fold(String::new(), |input, stage| {
        team.call(&["stage", stage]).model(&model).input(&input).run().expect(0).stdout
    })
}

impl Diamond {
    /// Publishes the coupon's fix with no model at hand, and gives its cascade.
    #[track_caller]
    fn propose(&self, status: i32) -> Value {
        report(self.folder(), Bug::Coupon);
        self.call(&["stage", "pr"]).input(&COUPON).run().expect(status);
        self.cascade_in(self.folder())
    }

    fn propose_second(&self, folder: &Path) -> Value {
        self.call_in(folder, &["stage", "pr"]).input(&LAST_PRICE).run().expect(0);
        self.cascade_in(folder)
    }

    fn added(&self, name: &str) -> Vec<String> {
        self.added_by(name, &self.draft(name).head)
    }
}

#[track_caller]
fn assert_linked_in_order(drafts: [&Pull; 4]) {
    for draft in drafts {
        let lines = draft.body.split_once("### Merge order").unwrap().1.lines();
        let lines = Vec::from_iter(lines.filter(|line| line.starts_with(char::is_numeric)).take(4));
        for (index, other) in drafts.into_iter().enumerate() {
            assert_says(lines[index], &format!("{}. `{}", index + 1, NAMES[index]));
            assert_says(lines[index], if other == draft { "this draft" } else { &other.url });
        }
    }
}

#[test]
fn a_cascade_opens_the_smallest_edits_shows_them_in_the_queue_and_outlives_its_state() {
    let (team, slack) = (Diamond::on_github(), FakeSlack::start());
    assert_eq!(steps(&team.propose(0)), OPEN);
    let drafts = NAMES.map(|name| team.draft(name));
    assert_linked_in_order(drafts.each_ref());
    assert_eq!(team.added("cart"), ["version = '1.2.4'"]);
    assert_eq!(team.added("wallet"), ["version=3.1.1", "cartVersion=1.2.4"]);
    assert_eq!(team.added("till").len(), 2);
    let catalog = team.repo("basket").read(CATALOG).replace("1.2.3", "1.2.4");
    assert_eq!(team.check_out("basket", &drafts[1].head).read(CATALOG), catalog);

    let run = team.call(&["run"]).env("SLACK_WEBHOOK_URL", slack.webhook(CHANNEL));
    let terminal = run.run().expect(0).stdout;
    team.call(&["queue", "--html", "queue.html"]).run().expect(0);
    let page = fs::read_to_string(team.folder().join("queue.html")).unwrap();
    for view in [terminal, page, String::from_iter(slack.messages().iter().map(transcript))] {
        for words in ["Cascades", "cart 1.2.4", "wallet 3.1.1", "Not built against"] {
            assert_says(&view, words);
        }
    }

    team.lose_state();
    let model = model();
    team.call(&["run"]).model(&model).run().expect(0);
    assert_eq!(model.requests().len(), 0);
    assert_eq!(steps(&team.cascade_in(team.folder())), OPEN);
    assert_eq!(team.pulls(), drafts.clone().map(|draft| vec![draft]));
    team.forge("cart").merge(1);
    team.forge("basket").merge(1);
    team.lose_state();
    assert_eq!(
        steps(&team.night(0)),
        ["cart 1.2.4 merged", "basket 2.0.1 merged", OPEN[2], OPEN[3]]
    );
    assert_eq!(team.draft("till").head_commit, drafts[3].head_commit);
    assert!(team.pulls().iter().all(|pulls| pulls.len() == 1 && pulls[0].draft));
}

#[test]
fn a_cascade_follows_its_targets_and_keeps_what_a_person_has_committed() {
    let team = Diamond::on_github();
    team.propose(0);
    let before = NAMES.map(|name| team.draft(name));
    team.push("cart", "main", "settings.gradle", ("'cart'", "'cart' // Shared"));
    team.night(0);
    assert_eq!(NAMES.map(|name| team.draft(name)), before);

    // Two libraries are released without the fix, and a person takes over the third's draft.
    team.push("cart", "main", "build.gradle", ("1.2.3", "1.3.0"));
    team.push("basket", "main", "build.gradle", ("2.0.0", "2.0.1"));
    team.push("wallet", &before[2].head, "gradle.properties", ("3.1.1", "3.2.0"));
    let persons = team.draft("wallet").head_commit;
    let expected = ["cart 1.3.1 open", "basket 2.0.2 open", "wallet 3.2.0 hands_off", "till open"];
    assert_eq!(steps(&team.night(0)), expected);
    assert_eq!(team.added("cart"), ["version = '1.3.1'"]);
    assert_eq!(team.added("basket"), ["version = '2.0.2'", "cart   = \"1.3.1\" # Ours"]);
    assert_says(
        team.added("till").join(" "),
        "basket:2.0.2' // Ask before a major version. implementation 'com.example:wallet:3.2.0",
    );
    assert_says(team.draft("till").body, "cart 1.3.1");
    let claims = team.repo("wallet").git(&["ls-remote", "origin", "refs/crashlane/versions/*"]);
    assert_says(claims, "3.2.0");
    assert_says(team.draft("wallet").body, "Take `com.example:cart` 1.3.1");

    team.forge("cart").close(1);
    let states = ["rejected", "withdrawn", "hands_off", "withdrawn"];
    for _ in 0..2 {
        let steps = steps(&team.night(0));
        assert!(steps.iter().zip(states).all(|(step, it)| step.ends_with(it)), "{steps:?}");
    }
    assert_eq!(team.draft("wallet").head_commit, persons);
    assert_says(team.draft("wallet").body, "closing it is left to them");
    team.lose_state();
    team.night(0);
    for name in ["basket", "till"] {
        let [pull] = &team.forge(name).pulls()[..] else { panic!("{name} has a second draft") };
        assert_eq!((pull.state, pull.comments.len()), (PullState::Closed, 1));
        assert_says(&pull.comments[0], "The draft in cart was closed unmerged");
        assert_eq!(team.repo(name).git(&["ls-remote", "origin", "crash-fix/*"]), "");
    }
}

#[test]
fn a_cascade_that_is_overtaken_by_a_later_fix_is_given_numbers_above_it() {
    let (team, model) = (Diamond::on_github(), model());
    team.propose(0);
    let other = team.machine(Bug::LastPrice);
    let later = ["cart 1.2.5 open", "basket 2.0.2 open", "wallet 3.1.2 open", "till open"];
    assert_eq!(steps(&team.propose_second(other.path())), later);

    // Both change one file, so the first fix is carried over and proven again.
    NAMES.iter().for_each(|name| team.forge(name).merge(2));
    let again = ["cart 1.2.6 open", "basket 2.0.3 open", "wallet 3.1.3 open", "till open"];
    team.call(&["run"]).model(&model).run().expect(0);
    assert_eq!(steps(&team.cascade_in(team.folder())), again);
    assert_eq!(team.added("cart"), ["version = '1.2.6'"]);
    assert_eq!(team.added("wallet"), ["version=3.1.3", "cartVersion=1.2.6"]);
    assert_linked_in_order(NAMES.map(|name| team.draft(name)).each_ref());
}

#[test]
fn a_cascade_releases_a_fix_that_was_merged_bare_and_goes_round_a_refused_bump() {
    let team = Diamond::on_gitlab();
    team.propose(0);
    team.push("cart", &team.draft("cart").head, "build.gradle", ("1.2.4", "1.2.3"));
    team.forge("cart").merge(1);
    team.forge("basket").close(1);
    let cascade = team.night(0);
    assert_eq!(steps(&cascade), [OPEN[0], "basket 2.0.1 rejected", OPEN[2], OPEN[3]]);
    assert_eq!(team.added("cart"), ["version = '1.2.4'"]);
    assert_eq!(team.added("till"), ["implementation 'com.example:wallet:3.1.1'"]);
    assert_says(&cascade["left_to_do"], "Its draft was closed");
    assert_eq!(team.pulls().map(|pulls| pulls.len()), [2, 1, 1, 1]);

    // The release is merged and taken back, so the later drafts must not be called sound.
    team.forge("cart").merge(2);
    team.push("cart", "main", "build.gradle", ("1.2.4", "1.2.3"));
    assert_eq!(steps(&team.night(0))[0], "cart 1.2.4 merged");
    assert_says(team.draft("till").body, "gone back from 1.2.4 to 1.2.3");
}

#[test]
fn a_cascade_names_what_it_cannot_bump_and_the_fix_still_goes_out() {
    let team = Diamond::on_github();
    let left = |cascade: &Value, words: &str| {
        assert_says(&cascade["left_to_do"], words);
        assert_says(team.draft("cart").body.split_once("Bumps left to do").unwrap().1, words);
    };
    team.push("wallet", "main", "gradle.properties", ("=1.2.3", "=1.+"));
    fs::rename(team.bare("basket"), team.bare("away")).unwrap();
    let cascade = team.propose(1);
    assert_eq!(steps(&cascade), OPEN[..1]);
    left(&cascade, "It cannot be reached");
    left(&cascade, "The version is a range");

    fs::rename(team.bare("away"), team.bare("basket")).unwrap();
    team.push("wallet", "main", "build.gradle", ("$cartVersion", "${newest()}"));
    team.call(&["fix", "crashes/0.txt"]).run().expect(0);
    let cascade = team.cascade_in(team.folder());
    assert_eq!(steps(&cascade), [OPEN[0], OPEN[1], OPEN[3]]);
    left(&cascade, "The version is computed");

    // A draft is not taken back because what it follows is out of sight.
    fs::rename(team.bare("basket"), team.bare("away")).unwrap();
    assert_eq!(steps(&team.night(1)), [OPEN[0], OPEN[1], OPEN[3]]);
    team.lose_state();
    assert_eq!(steps(&team.night(1)), [OPEN[0], OPEN[3]]);
    fs::rename(team.bare("away"), team.bare("basket")).unwrap();

    team.push(
        "wallet",
        "main",
        "build.gradle",
        ("${newest()}\"", "1.2.3\"; api 'com.example:basket:2.0.0'"),
    );
    team.push(
        "basket",
        "main",
        "build.gradle",
        ("libs.cart", "libs.cart; api 'com.example:wallet:3.1.0'"),
    );
    left(&team.night(0), "dependency cycle");
    assert!(team.pulls().iter().all(|pulls| pulls.len() == 1));
}

#[test]
fn a_cascade_killed_at_each_write_finishes_with_no_duplicate() {
    let team = Diamond::on_github();
    let (sender, writes) = mpsc::channel();
    let relays = NAMES.map(|name| {
        let site = team.forge(name).clone_url().replace(&format!("/team/{name}.git"), "");
        let relay = Relay::start(&site);
        team.reconfigure(&format!("{site}\""), &format!("{}\"", relay.url()));
        // Each write is left hanging the first time, and passes the second.
        let (sender, mut hangs) = (sender.clone(), false);
        relay.follow(move |passage| {
            hangs ^= passage.method != "GET";
            (hangs && passage.method != "GET" && sender.send(()).is_ok()).then_some(Mishap::Silence)
        });
        relay
    });
    report(team.folder(), Bug::Coupon);
    fs::write(team.folder().join("fix.json"), &*COUPON).unwrap();
    let (mut kills, mut args) = (0, &["stage", "pr"][..]);
    let status = loop {
        let input = fs::File::open(team.folder().join("fix.json")).unwrap();
        let mut command = team.call(args).into_command();
        let log = fs::File::create(team.folder().join("log")).unwrap();
        command.stdin(input).stderr(log.try_clone().unwrap()).stdout(log);
        let mut child = command.spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            if writes.recv_timeout(Duration::from_millis(20)).is_ok() {
                child.kill().unwrap();
            }
        }
        match child.wait().unwrap().code() {
            Some(status) => break status,
            None => (kills, args) = (kills + 1, &["run"]),
        }
        assert!(kills < 20, "it makes no progress");
    };
    assert_eq!(status, 0, "{}", fs::read_to_string(team.folder().join("log")).unwrap());
    assert!(kills >= relays.len() * 2, "{kills}");
    assert_eq!(steps(&team.cascade_in(team.folder())), OPEN);
    assert!(team.pulls().iter().all(|pulls| pulls.len() == 1));
    assert_linked_in_order(NAMES.map(|name| team.draft(name)).each_ref());
}

#[test]
fn a_cascade_waits_at_a_cap_and_with_no_forge_leaves_branches() {
    let team = Diamond::local();
    team.reconfigure("[libraries.wallet]", "[libraries.wallet]\npull_requests.max_open = 1");
    let branches = |name| team.repo(name).git(&["branch", "--list", "crash-fix/*"]);
    let first = team.propose(0);
    assert_eq!(steps(&first), OPEN);
    let file = first["steps"][3]["description_file"].as_str().unwrap();
    let text = fs::read_to_string(file).unwrap();
    assert_says(&text, "3. `wallet 3.1.1`, on `crash-fix/");
    // A person writes over the merge order, and leaves the mark that opens it.
    fs::write(file, text.split_once("### ").unwrap().0.to_owned() + "Ask the till's team.\n")
        .unwrap();

    for _ in 0..2 {
        team.night(0);
    }
    assert_says(fs::read_to_string(file).unwrap(), "Ask the till's team.");

    let second = team.propose_second(team.folder());
    assert_eq!(steps(&second), ["cart 1.2.5 open", "basket 2.0.2 open"]);
    assert_says(&second["left_to_do"][0], "`max_open` is 1");
    assert_says(&second["left_to_do"][1], "It waits for wallet.");
    assert_eq!(NAMES.map(|name| branches(name).lines().count()), [2, 2, 1, 1]);

    // Refusing the first fix makes room.
    team.repo("cart").git(&["branch", "-D", first["branch"].as_str().unwrap()]);
    let second = team.night(0);
    assert_eq!(steps(&second)[2..], ["wallet 3.1.2 open", "till open"]);
    assert_eq!(branches("till"), second["steps"][3]["branch"]);
}

#[test]
fn a_cascade_carries_a_fix_that_the_library_has_made_itself() {
    let team = Diamond::on_github();
    team.push("cart", "main", CART, (COUPON_BUG, COUPON_FIX));
    report(team.folder(), Bug::Coupon);
    team.call(&["run"]).model(&model()).run().expect(0);
    assert_eq!(steps(&team.cascade_in(team.folder())), OPEN);
    assert_says(team.draft("till").body, "It is fixed there already");

    // The team releases it without the draft.
    team.push("cart", "main", "build.gradle", ("1.2.3", "1.3.0"));
    assert_eq!(steps(&team.night(0)), ["cart 1.3.0 needless", OPEN[1], OPEN[2], OPEN[3]]);
    assert_eq!(team.forge("cart").pulls()[0].state, PullState::Closed);
    assert_eq!(team.added("wallet"), ["version=3.1.1", "cartVersion=1.3.0"]);

    team.lose_state();
    team.call(&["run"]).model(&model()).run().expect(0);
    assert_eq!(steps(&team.cascade_in(team.folder()))[1..], OPEN[1..]);
    assert!(team.pulls().iter().all(|pulls| pulls.len() == 1));
}

#[test]
fn a_cascade_tries_a_build_that_does_not_finish_in_three_runs() {
    let (team, gradle) = (Diamond::local(), tempfile::tempdir().unwrap());
    let program = gradle.path().join("bin/gradle");
    fs::create_dir(gradle.path().join("bin")).unwrap();
    fs::write(&program, "#!/bin/sh\necho 'The daemon has disappeared.'\nexit 1\n").unwrap();
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    team.configure(team.folder(), &format!("toolchains = [{:?}]\nfetch = false", gradle.path()));
    let cascades = [team.propose(0), team.night(0), team.night(0), team.night(0)];
    let builds = cascades.each_ref().map(|cascade| &cascade["steps"][3]["build"]);
    assert_says(&builds[3]["detail"], "cart could not be built for it");
    assert_eq!(builds.map(|build| &build["retries"]), [2, 1, 0, 0]);
}

#[test]
fn a_cascade_of_swift_packages_goes_by_the_tag_that_a_person_makes() {
    let team = Diamond::local();
    team.reconfigure("['wallet', 'cart', 'basket']", "['cart']");
    let (cart, till) = (team.repo("cart"), team.repo("till"));
    cart.git(&["rm", "--quiet", "build.gradle", "settings.gradle"]);
    cart.write("Package.swift", "").commit("Become a package");
    cart.git(&["tag", "v4.0.0"]);
    let name = cart.path().file_name().unwrap().display();
    let manifest =
        format!("let p = [.package(url: \"https://example.com/{name}\", from: \"4.0.0\")]\n");
    till.write("Package.swift", &manifest).commit("Take the package");
    let cascade = team.propose(0);
    assert_eq!(steps(&cascade), ["cart 4.0.1 open", "till open"], "{cascade:#}");
    let bumped = format!("{}:Package.swift", cascade["steps"][1]["branch"].as_str().unwrap());
    assert_says(till.git(&["show", &bumped]), "from: \"4.0.1\"");

    cart.git(&["merge", "--quiet", "--no-edit", cascade["branch"].as_str().unwrap()]);
    assert_says(&team.night(0)["left_to_do"], "as 4.0.1");
    cart.git(&["tag", "v4.1.0"]);
    assert_eq!(steps(&team.night(0)), ["cart 4.1.0 merged", "till open"]);
    assert_says(till.git(&["show", &bumped]), "from: \"4.1.0\"");
}

#[test]
fn a_cascade_in_ci_builds_nothing_where_the_token_is_and_needs_a_forge_for_each_draft() {
    let (team, model) = (Diamond::on_github(), model());
    let keys = team.forge("till").settings().trim().replace('\n', ", ");
    team.reconfigure(&format!("forge = {{ {keys} }}"), "");
    report(team.folder(), Bug::Coupon);
    let with_key = |call: Call, name| call.env(name, format!("{name} is long enough for a key"));
    let with_forge = |job| with_key(team.call(&["ci", job]), "CRASHLANE_STATE_KEY");
    let worker = crashlane(team.folder(), &["ci", "work", "linux"]).model(&model);
    for job in [with_forge("plan"), worker, with_forge("publish")] {
        with_key(job, "CRASHLANE_WORK_KEY").run().expect(0);
    }
    let body = team.draft("basket").body;
    assert_eq!(body.matches("Not built against the patched library. In CI,").count(), 2, "{body}");
    assert_says(&body, "`till`: It has no");
    assert_eq!(team.repo("till").git(&["ls-remote", "origin", "crash-fix/*"]), "");
}

#[test]
fn a_cascade_is_not_doubled_by_another_way_in_and_keeps_an_app_whose_table_has_a_mistake() {
    let team = Diamond::on_github();
    team.propose(0);
    team.forge("cart").merge(1);
    let file = |number| team.folder().join(format!("crashes/{number}.txt"));
    let first = fs::read_to_string(file(0)).unwrap();
    fs::write(file(9), first.replace("shop.Cart.checkout", "java.lang.Thread.run")).unwrap();
    let test = r#"@Test public void pays() { assertEquals(0, new Cart().discount("WELCOME")); }"#;
    let model = FakeModel::start(move |_| {
        Answer::call("submit_test", json!({ "hypothesis": "No dash.", "content": test }))
    });
    team.call(&["run"]).model(&model).run().expect(0);
    let queue = team.call(&["queue", "--json"]).run().expect(0).json();
    assert_says(&queue["items"], "already_fixed");
    assert_eq!(team.pulls().map(|pulls| pulls.len()), [1; 4]);

    team.reconfigure("mode = 'cascade'", "mode = 'cascades'");
    let cascade = team.night(1);
    assert_eq!(steps(&cascade)[1..], OPEN[1..]);
    assert_says(&cascade["left_to_do"], "cascades");
}

#[test]
fn a_cascade_starts_anew_when_the_library_takes_its_own_fix_back() {
    let team = Diamond::on_github();
    report(team.folder(), Bug::Coupon);
    for edit in [(COUPON_BUG, COUPON_FIX), (COUPON_FIX, &format!("{COUPON_BUG} // Reverted"))] {
        team.push("cart", "main", CART, edit);
        team.call(&["run"]).model(&model()).run().expect(0);
    }
    let queue = team.call(&["queue", "--json"]).run().expect(0).json();
    let own = queue["cascades"].as_array().unwrap().iter().find(|it| it["already_fixed"] == false);
    assert_eq!(steps(own.unwrap())[..2], ["cart 1.2.5 open", "basket 2.0.2 open"]);
}
