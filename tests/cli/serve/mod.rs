//! `crashlane serve`, from a call on loopback to a branch and a Slack message.

mod server;

use std::{
    fs::{self, File},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use crashlane_testkit::{
    crash_service::{Event, FakeService, Issue, Service},
    slack::FakeSlack,
};
use serde_json::json;

use self::server::{Post, SECRETS, Server, answer, now, secret, serve};
use crate::{
    libraries::Team,
    operations::holding,
    sources::{last_price, with_source},
    support::{
        assert_says,
        model::{give_up, scripted, solve},
        shop::{Bug, Shop},
        stored,
    },
};

const APP_ID: &str = "1:1234:android:0a1b";

/// `shop` reads Sentry, and `till` Crashlytics.
fn configure(shop: &Shop, settings: &str, app: &str, issues: &[Issue]) -> [FakeService; 2] {
    let services =
        [Service::Sentry, Service::Crashlytics].map(|it| FakeService::start(it, issues.to_vec()));
    shop.configure(&format!("[serve]\n{settings}"), "");
    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    let config = with_source(&config, &services[0].settings(), app)
        + &with_source(&shop.app_table("till"), &services[1].settings(), app);
    shop.write("crashlane.toml", &config);
    services
}

fn runs(shop: &Shop) -> usize {
    stored(shop.folder(), "SELECT DISTINCT run FROM payloads").len()
}

fn told(slack: &FakeSlack) -> String {
    json!(slack.messages()).to_string()
}

#[test]
fn bad_calls_start_nothing_and_good_ones_outlive_a_kill_while_a_run_holds_the_lock() {
    let shop = Shop::new();
    let _services = configure(&shop, "read_seconds = 2\nmax_backlog = 3", "", &[]);
    assert_says(shop.call(&["serve"]).run().expect(2).stderr, "needs a secret");
    let weak = shop.call(&["serve"]).env("CRASHLANE_WEBHOOK_SECRET", "guessable").run().expect(2);
    assert!(weak.stderr.contains("short") && !weak.stderr.contains("guessable"));

    let server = Server::start(&shop, serve(&shop));
    assert_says(serve(&shop).run().expect(2).stderr, "another `crashlane serve`");
    let nightly = File::create(shop.folder().join(".crashlane/lock")).unwrap();
    nightly.lock().unwrap();

    let alert = |body| Post::signed("/alert", body);
    let good = [
        Post::firebase("newFatalIssue", APP_ID, 41),
        Post::sentry("created", 41, "shop"),
        alert(json!({ "issue": "https://team.sentry.io/issues/42/" })),
        Post::slack("shop 41 it is the last index"),
    ];
    let slow = [server.open("POST /alert HTTP/1.1\r\n"), server.open(&good[2].head(10))];
    for post in &good {
        let Post { path, body, .. } = post;
        server.expect(&Post { headers: String::new(), ..post.clone() }, 401, "missing");
        server.expect(&Post { body: body.replace('4', "5"), ..post.clone() }, 401, "not match");
        for skew in [-400, 400] {
            server.expect(&Post::signed_at(path, body, now() + skew), 401, "clock");
        }
        assert_eq!(answer(server.open(&post.head(2 << 20))).0, 413);
        for body in ["", "{", "[]", "{}", &"[".repeat(50_000)] {
            server.expect(&Post::signed(path, body), 400, "error");
        }
    }
    let unsized_head = good[2].head(0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let chunks = format!("20000\r\n{}\r\n0\r\n\r\n", " ".repeat(0x20000));
    assert_eq!(answer(server.open(&(unsized_head + &chunks))).0, 413);
    let padding = format!("X-Padding: {}\r\n", "a".repeat(100_000));
    server.expect(&Post { headers: padding, ..good[2].clone() }, 431, "");
    server.expect(&Post { path: "/firebase", ..good[2].clone() }, 401, "not match");
    server.expect(&alert(json!({ "issue": "41", "repo": "." })), 400, "no other key");
    server.expect(&alert(json!({ "issue": "crashlane.toml" })), 422, "id or link");
    server.expect(&alert(json!({ "issue": 41, "app": "../shop" })), 422, "no such app");
    server.expect(&alert(json!({ "issue": 41, "app": "till" })), 422, "no app's source");
    server.expect(&alert(json!({ "issue": 41, "hint": "a".repeat(5000) })), 422, "shorten");
    server.expect(&Post::slack("help"), 200, "Nothing was started");
    for idle in [
        Post::sentry("resolved", 41, "shop"),
        Post::sentry("created", 41, "another"),
        Post::firebase("stabilityDigest", APP_ID, 41),
        Post::firebase("velocity", "1:1234:ios:ffff", 41),
    ] {
        server.expect(&idle, 200, "ignored");
    }
    assert_eq!(slow.map(|stream| answer(stream).0), [408, 408]);
    assert_eq!(server.health(), json!({ "status": "ok", "backlog": 0 }));

    good[..3].iter().for_each(|post| server.expect(post, 202, "queued"));
    let one_too_many = alert(json!({ "issue": 43 }));
    server.expect(&one_too_many, 429, "max_backlog");
    server.expect(&good[3], 200, "shop issue 41: queued");
    let url = "https://sentry.io/api/0/projects/team/shop/events/0a/";
    let event = json!({ "event": { "issue_id": "41", "project": 7, "url": url } });
    let rule = Post::signed("/sentry", json!({ "action": "triggered", "data": event }));
    server.expect(&rule, 202, "merged");

    server.wait_for(|| server.log().contains("waiting for another crashlane"));
    let job = server.job().unwrap();
    let environment = fs::read_to_string(job.join("environ")).unwrap();
    assert_says(&environment, "SENTRY_AUTH_TOKEN");
    assert!(SECRETS.iter().all(|(path, _)| !(server.log() + &environment).contains(&secret(path))));

    drop(server);
    let server = Server::start(&shop, serve(&shop).env("CRASHLANE_FIREBASE_SECRET", ""));
    server.wait_for(|| fs::read(job.join("cmdline")).unwrap_or_default().is_empty());
    assert_eq!(server.health()["backlog"], 4);
    server.expect(&good[0], 404, "");
    good[1..].iter().for_each(|post| server.expect(post, 409, "stored already"));
    let retry = Post { headers: good[1].headers.replace("first", "second"), ..good[1].clone() };
    server.expect(&retry, 200, "duplicate");
    server.expect(&one_too_many, 429, "max_backlog");
    assert_eq!(server.health()["backlog"], 4);
}

#[test]
fn many_alerts_and_a_stop_make_one_fix_and_the_next_issue_meets_the_cap() {
    let (shop, slack) = (Shop::new(), FakeSlack::start());
    let [is_asked, may_answer] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let model = scripted({
        let (is_asked, may_answer) = (is_asked.clone(), may_answer.clone());
        move |seen| {
            is_asked.store(true, SeqCst);
            while !may_answer.load(SeqCst) {
                thread::sleep(Duration::from_millis(20));
            }
            solve(seen)
        }
    });
    let report = Bug::Coupon.report();
    let line = report.split_once("Cart.java:").unwrap().1.split_once(')').unwrap().0;
    let coupon =
        Event { calls: vec![("discount".into(), line.parse().unwrap())], ..Event::in_method("") };
    let issues = [last_price("Index: 1"), Issue::open(42, vec![coupon])];
    let _services = configure(&shop, "grace_seconds = 0", "pull_requests.max_new = 1", &issues);
    let start =
        || Server::start(&shop, serve(&shop).model(&model).env("SLACK_WEBHOOK_URL", slack.url()));
    let flood = |server: &Server, round: &str| {
        for number in 0..40 {
            let alert = json!({ "issue": 41, "hint": format!("{round} {number}") });
            server.expect(&Post::signed("/alert", alert), 202, "merged");
        }
    };

    let server = start();
    server.expect(&Post::sentry("created", 41, "shop"), 202, "queued");
    server.wait_for(|| is_asked.load(SeqCst));
    flood(&server, "during");
    let status = server.terminate();
    may_answer.store(true, SeqCst);
    assert_eq!(status, Some(0));

    let server = start();
    assert_says(server.log(), "shop issue 41: parked");
    server.wait_until_idle();
    assert_eq!((shop.fix_branches().len(), slack.messages().len()), (1, 1), "{}", server.log());
    assert_says(server.log(), "1 proposed");
    let (finished, paid) = (runs(&shop), model.requests().len());
    flood(&server, "after");
    server.expect(&Post::slack("SHOP-41"), 200, "queued");
    server.wait_until_idle();
    assert_says(told(&slack), "Already finished");
    assert_eq!(runs(&shop), finished);

    server.expect(&Post::sentry("unresolved", 42, "shop"), 202, "queued");
    server.wait_until_idle();
    assert_says(told(&slack), "max_new");
    assert_eq!((shop.fix_branches().len(), model.requests().len()), (1, paid));
}

#[test]
fn an_alert_waits_for_its_source_and_heeds_the_thresholds_which_a_person_need_not() {
    let (shop, slack) = (Shop::new(), FakeSlack::start());
    let rare = last_price("Index: 1");
    let frequent = Issue::open(42, Event::in_method("total").times(5));
    let settings = "retry_seconds = [0, 0]\nmax_runs_per_day = 1";
    let [_sentry, crashlytics] =
        configure(&shop, settings, "thresholds.events = 3", &[rare, frequent]);
    // A file of the issue's name is not read in its place.
    shop.write("41", &Bug::Coupon.report());
    let server = Server::start(&shop, serve(&shop).env("SLACK_WEBHOOK_URL", slack.url()));
    let alert = |issue| server.expect(&Post::firebase("velocity", APP_ID, issue), 202, "queued");

    alert(99);
    alert(41);
    server.wait_until_idle();
    assert_eq!(server.log().matches("no event of it yet").count(), 2, "{}", server.log());
    assert_says(server.log(), "below the app's thresholds");
    assert_eq!((runs(&shop), slack.messages().len()), (0, 0));

    crashlytics.fail("topIssues", 403, 1);
    alert(42);
    server.wait_until_idle();
    assert_eq!(server.log().matches("trying again").count(), 3, "{}", server.log());
    assert_eq!(runs(&shop), 1);

    // Past the day's runs, an alert waits and people go by it.
    alert(43);
    server.expect(&Post::slack("`41` look at the index"), 200, "queued");
    server.expect(&Post::slack("shop 98"), 200, "queued");
    server.wait_for(|| server.health()["backlog"] == 1);
    assert_eq!(runs(&shop), 2);
    assert_says(shop.call(&["queue"]).run().stdout, "lastPrice");
    assert_says(told(&slack), "has no event of Sentry issue 98");
    assert!(!server.log().contains(&format!("{}: starting", Service::Crashlytics.issue_id(43))));

    // Firebase tells only once that an issue has grown, however soon that is.
    server.expect(&Post::firebase("regression", APP_ID, 41), 202, "merged");
    assert_eq!(server.health()["backlog"], 2);
}

#[test]
fn a_dead_job_is_tried_again_and_paid_once_and_broken_state_is_never_silent() {
    let (shop, slack) = (Shop::new(), FakeSlack::start());
    let model = scripted(|_| give_up("low_confidence", "It takes a test to tell."));
    let settings = "retry_seconds = [0]\nquiet_seconds = 0\nmax_runs_per_day = 2";
    let _services = configure(&shop, settings, "", &[last_price("Index: 1")]);
    let server =
        Server::start(&shop, serve(&shop).model(&model).env("SLACK_WEBHOOK_URL", slack.url()));
    let alert = |hint: &str, skew| {
        Post::signed_at("/alert", json!({ "issue": 41, "hint": hint }), now() + skew)
    };
    let state = shop.folder().join(".crashlane");

    let nightly = File::create(state.join("lock")).unwrap();
    nightly.lock().unwrap();
    server.expect(&alert("a private remark", 0), 202, "queued");
    server.wait_for(|| server.log().contains("waiting for another crashlane"));
    server.kill_job();
    server.wait_for(|| server.log().contains("(SIGKILL); trying again"));
    drop(nightly);
    server.wait_until_idle();
    assert_says(server.log(), r#""command":"serve""#);
    let paid = model.requests().len();
    for hint in ["a private remark", "another private remark"] {
        server.expect(&alert(hint, 100), 202, "queued");
        server.wait_until_idle();
    }
    assert!(paid > 0);
    assert_eq!((runs(&shop), model.requests().len()), (1, paid), "{}", server.log());

    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    shop.write("crashlane.toml", "top = ");
    server.expect(&alert("", 0), 202, "queued");
    server.wait_until_idle();
    assert_says(told(&slack), "shop issue 41: crashlane.toml is not valid");
    assert_says(server.log(), r#""exit_status":2"#);
    shop.write("crashlane.toml", &config);

    let inbox = rusqlite::Connection::open(state.join("inbox.db")).unwrap();
    inbox.execute_batch("ALTER TABLE receipts RENAME TO lost").unwrap();
    let waiting = alert("the last private remark", 0);
    server.expect(&waiting, 503, "send it again");
    assert_eq!(server.health()["status"], "failing");
    inbox.execute_batch("ALTER TABLE lost RENAME TO receipts").unwrap();
    drop(inbox);
    assert_eq!(server.health(), json!({ "status": "ok", "backlog": 0 }));

    // The day's runs are used up, so these wait.
    server.expect(&waiting, 202, "queued");
    server.expect(&Post::sentry("created", 42, "shop"), 202, "queued");
    shop.call(&["forget", "41"]).run().expect(0);
    assert_eq!(server.health()["backlog"], 1);
    assert_eq!(holding(&state, "private remark"), Vec::<PathBuf>::new());
    assert_eq!(stored(shop.folder(), "SELECT crash FROM efforts"), [""; 0]);
}

#[test]
fn an_alert_for_a_cascade_names_a_library_that_is_down_and_is_taken_up_once_it_is_back() {
    let (team, slack) = (Team::new(&[("till", "com.till")]), FakeSlack::start());
    let (cart, mut issue) = (&team.cart, last_price("Index: 1"));
    issue.events[0].version = "7.0";
    let sentry = FakeService::start(Service::Sentry, vec![issue]);
    let source = with_source(r#"{ kind = "files", path = "crashes" }"#, &sentry.settings(), "");
    team.edit_settings("{ kind = 'files', path = 'till' }", &source);
    let settings = "[serve]\nretry_seconds = [0]\nquiet_seconds = 0\n[libraries.cart]";
    team.edit_settings("[libraries.cart]", &format!("{settings}\nprefixes = ['shop']"));
    let (git, away) = (cart.repo.path().join(".git"), cart.folder().join("away"));
    let server = Server::start(cart, serve(cart).env("SLACK_WEBHOOK_URL", slack.url()));

    fs::rename(&git, &away).unwrap();
    server.expect(&Post::sentry("created", 41, "shop"), 202, "queued");
    server.wait_until_idle();
    assert_says(server.log(), "trying again");
    assert_says(told(&slack), "the crash is in the library cart, which cannot be read");

    fs::rename(&away, &git).unwrap();
    server.expect(&Post::slack("till 41"), 200, "queued");
    server.wait_until_idle();
    let item = team.call(&["queue", "--json"]).expect(0).json()["items"][0].take();
    assert_eq!(item["app"], "cart", "{}", server.log());
    let app = &item["apps"][0];
    assert_eq!((&app["issues"], &app["library_version"]), (&json!(["41"]), &json!("1.2.3")));
}
