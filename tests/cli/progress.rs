//! What a run says while it works, in a pipe and on a terminal.

use std::process::Command;

use crate::support::{
    assert_says, jdk,
    shop::{Bug, Shop},
};

const ERASE: &str = "\r\x1b[2K";

fn shop() -> Shop {
    let shop = Shop::new();
    let hostile = Bug::Coupon.report().replace("ArrayIndex", "Array\u{9b}31m\x1b[2JIndex");
    shop.crashes(&[Bug::LastPrice]).write("crashes/hostile.txt", &hostile);
    shop
}

#[test]
fn piped_progress_is_plain_lines_beside_the_json() {
    let shop = shop();
    let ran = shop.call(&["run", "--json"]).run().expect(0);
    assert_eq!(ran.json()["items"].as_array().unwrap().len(), 2);
    for words in [" fetch: shop: distinct crashes: 2\n", " [1/2] shop: ", " [2/2] shop: "] {
        assert_says(&ran.stderr, words);
    }
    assert!(!ran.stderr.contains(['\x1b', '\u{9b}', '\r']), "{:?}", ran.stderr);
    assert_eq!(shop.call(&["run"]).env("CRASHLANE_LOG", "warn").run().expect(0).stderr, "");
}

#[test]
fn on_a_terminal_the_live_line_fits_and_is_gone_before_the_queue_and_its_table() {
    let shop = shop();
    let line = format!("stty cols 40 rows 20 && '{}' run", env!("CARGO_BIN_EXE_crashlane"));
    // `script` lends it a terminal.
    let output = Command::new("script")
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .current_dir(shop.folder())
        .env_clear()
        .env("PATH", jdk::path())
        .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
        .output()
        .unwrap();
    let screen = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{screen}");
    let (progress, result) = screen.rsplit_once(ERASE).unwrap();
    assert!(result.starts_with("Morning queue"), "{screen:?}");
    assert_says(result, "This run took up 2 crashes");
    assert_says(progress, " [2/2] shop: ");
    let mut live = progress.split(ERASE).filter(|line| !line.ends_with('\n'));
    assert!(live.all(|line| line.chars().count() < 40), "{progress:?}");
    assert!(!screen.replace(ERASE, "").contains(['\x1b', '\u{9b}']), "{screen:?}");
}
