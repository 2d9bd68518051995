//! Runs that cannot go on.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use crashlane_testkit::{
    model::{Answer, FakeModel},
    slack::{FakeSlack, transcript},
};

use super::{json_lines, last_run};
use crate::support::{
    assert_says,
    model::competent,
    shop::{Bug, Shop},
    stored,
};

fn signal(name: &str, child: &std::process::Child) {
    let kill = format!("kill -s {name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[test]
fn a_broken_configuration_leaves_a_result_a_fatal_line_and_a_message_in_slack() {
    let (shop, slack) = (Shop::new(), FakeSlack::start());
    shop.write("crashlane.toml", "repo = \"https://me:hunter2@example.com/a <!channel>\n");

    let ran = shop.call(&["run", "--json"]).env("SLACK_WEBHOOK_URL", slack.url()).run().expect(2);

    let result = last_run(&shop);
    assert_eq!((&ran.json()["result"], &result["exit_status"]), (&result, &2.into()));
    let [fatal, last] = Vec::from_iter(ran.stderr.lines()).try_into().unwrap();
    let run = result["run"].as_str().unwrap();
    assert_says(fatal, &format!("Z run={run} mark=fatal | error: crashlane.toml is not valid"));
    assert!(last.ends_with(&format!("mark=result | {result}")), "{last}");
    let [message] = slack.messages().try_into().unwrap();
    assert_says(transcript(&message), "crashlane.toml is not valid TOML");
    assert!(!format!("{message}{}", ran.stderr).contains("hunter2"));
}

#[test]
fn a_panic_is_a_fatal_stop_with_a_result() {
    let shop = Shop::new();
    // No thread can start with such a stack.
    let call =
        shop.call(&["run", "--log-format", "json"]).env("RUST_MIN_STACK", (1u64 << 60).to_string());
    let [fatal, last] = json_lines(&call.run().expect(101).stderr).try_into().unwrap();
    assert_eq!((&fatal["mark"], &last["result"]), (&"fatal".into(), &last_run(&shop)));
    assert_says(&fatal["message"], "panicked at");
    assert_eq!(last["result"]["exit_status"], 101);
}

#[test]
fn a_signal_ends_a_run_with_its_result_and_the_queue_is_read_meanwhile() {
    let (shop, slack, model) =
        (Shop::new(), FakeSlack::start(), FakeModel::start(|_| Answer::hang()));
    shop.crashes(&[Bug::Coupon]).write("crashlane.toml", &shop.app_table("shop"));
    let call = || shop.call(&["run"]).model(&model).env("SLACK_WEBHOOK_URL", slack.url());
    let mut working = call().start();
    while model.requests().is_empty() {
        assert_eq!(working.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(20));
    }
    let queue = shop.call(&["queue", "--json"]).run().expect(0).json();
    shop.call(&["stats"]).run().expect(0);
    shop.call(&["show", queue["items"][0]["crash_id"].as_str().unwrap()]).run().expect(0);

    let mut waiting = call().into_command().stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(waiting.stderr.take().unwrap()).lines();
    assert_says(log.next().unwrap().unwrap(), "waiting for another crashlane");
    signal("INT", &waiting);
    assert_eq!((waiting.wait().unwrap().code(), slack.messages().len()), (Some(130), 0));
    assert_says(&last_run(&shop)["error"], "SIGINT");

    signal("TERM", &working);
    assert_eq!(working.wait().unwrap().code(), Some(143));
    assert_eq!(last_run(&shop)["run"], queue["last_run"]);
    assert_says(transcript(&slack.messages()[0]), "stopped by SIGTERM");
    assert!(!shop.folder().join(".crashlane/crashlane.db-wal").exists());
    assert_eq!(stored(shop.folder(), "SELECT json FROM failures"), [""; 0]);
}

#[test]
fn a_test_run_that_fills_the_disk_ends_the_run_and_is_no_result() {
    let shop = Shop::with(|repo| {
        repo.write("run-tests", "#!/bin/sh\nhead -c 9000000 /dev/zero >big; rm big; exit 1\n");
    });
    // Two are at work at once, and the third is never reached.
    shop.crashes(&[Bug::Coupon, Bug::LastPrice, Bug::Quantity]);
    let tests = "[apps.shop.tests]\nrunner = \"command\"\ncommand = [\"sh\", \"run-tests\"]\nreports = \"*.xml\"";
    shop.write("crashlane.toml", &(shop.app_table("shop") + tests));
    let (small, model) = (tempfile::tempdir().unwrap(), competent());
    let run = shop.call(&["run"]).model(&model).env("TMPDIR", small.path()).into_command();
    let mount = "mount -t tmpfs -o size=4m none \"$TMPDIR\" && exec \"$0\" run";
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", mount])
        .arg(run.get_program())
        .current_dir(shop.folder())
        .env_clear()
        .envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .output()
        .unwrap();

    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), log.matches("taken_up").count()), (Some(2), 2), "{log}");
    assert_says(
        &last_run(&shop)["error"],
        &format!("the disk is full: {}", small.path().display()),
    );
    for rows in ["failures", "journal WHERE kind = 'tests'", "payloads WHERE crash IS NOT NULL"] {
        assert_eq!(stored(shop.folder(), &format!("SELECT '' FROM {rows}")).len(), 0, "{rows}");
    }
    assert_eq!(stored(shop.folder(), "PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn every_command_refuses_a_newer_database_and_changes_no_byte_of_it() {
    let shop = Shop::new();
    shop.crashes(&[Bug::Sdk]).call(&["run"]).run().expect(0);
    let path = shop.folder().join(".crashlane/crashlane.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let state = || (fs::read(&path).unwrap(), File::open(path.with_extension("db-wal")).is_ok());
    let before = state();

    for command in [
        "run",
        "run --dry-run",
        "fix crashes/0.txt",
        "queue",
        "stats",
        "show a",
        "replay",
        "prune",
        "prune --dry-run",
        "forget a",
        "forget a --readmit",
        "stage fetch",
        "stage queue",
        "serve --listen 127.0.0.1:0",
        "ci seal",
    ] {
        let call = shop.call(&Vec::from_iter(command.split(' ')));
        let ran = call.env("CRASHLANE_STATE_KEY", "k".repeat(32)).run().expect(2);
        assert_says(&ran.stderr, "a newer crashlane wrote it");
        assert!(state() == before, "{command}");
    }
    shop.write("crashlane.toml", &shop.app_table("shop"));
    assert_says(shop.call(&["doctor", "--json"]).run().expect(1).stdout, "a newer crashlane");
    // It has databases of its own.
    shop.call(&["backtest"]).run();
    assert!(state() == before && shop.folder().join(".crashlane/backtest").exists());
}
