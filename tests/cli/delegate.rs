//! Stages handed to a headless coding agent: shell scripts that print what each real one publishes.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Call, assert_says, is_running, jdk, model,
    shop::{Bug, CART, COUPON_BUG, COUPON_FIX, COUPON_TEST, NEW_TEST, Shop, crash_test},
    stored,
};

const KEY: &str = "own-key-of-the-agent";
const FORGE_TOKEN: &str = "token-of-the-forge";
/// An analysis is a whole run of the agent, and needs no build.
const ANALYZE: &str = "[app_defaults]\nmode = \"analyze\"";

struct Desk {
    shop: Shop,
    programs: TempDir,
}

impl Desk {
    fn new(shop: Shop) -> Self {
        shop.write("report.txt", &Bug::Coupon.report()).crashes(&[Bug::Coupon]);
        Self { shop, programs: tempfile::tempdir().unwrap() }
    }

    fn configure(&self, delegate: &str, more: &str) -> &Self {
        self.shop.configure(&format!("[delegate]\n{delegate}\n{more}"), "");
        self
    }

    /// The script can ask what it was `told` and `given`, and fails at a check that does not hold.
    fn install(&self, name: &str, script: &str) -> &Self {
        let path = self.programs.path().join(name);
        let opening = r#"#!/bin/bash
set -eE; trap 'echo "failed: $BASH_COMMAND" >&2' ERR
prompt=$(cat) args=" $* "
told() { [[ $prompt == *"$1"* ]]; }
given() { [[ $args == *" $1 "* ]]; }"#;
        fs::write(&path, format!("{opening}\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    fn call(&self, args: &[&str], key: &str) -> Call {
        let path = format!("{}:{}", self.programs.path().display(), jdk::path());
        let call = self.shop.call(args).env("PATH", path).env("CRASHLANE_LOG", "crashlane=debug");
        call.env(key, KEY).env("GITHUB_TOKEN", FORGE_TOKEN).env("SENTRY_AUTH_TOKEN", "of-sentry")
    }

    /// Each hint starts a new attempt.
    fn fix(&self, hint: &str, key: &str) -> Call {
        self.call(&["fix", "report.txt", "--json", "--hint", hint], key)
    }

    fn assert_kept_no_key(&self, output: &[&str]) {
        let database = fs::read(self.shop.folder().join(".crashlane/crashlane.db")).unwrap();
        assert!(!String::from_utf8_lossy(&database).contains(KEY));
        assert!(!output.concat().contains(KEY), "{output:?}");
    }
}

fn print(lines: &[Value]) -> String {
    let lines: Vec<_> = lines.iter().map(Value::to_string).collect();
    format!("cat <<'END'\n{}\nEND\n", lines.join("\n"))
}

fn write(path: &str, text: &str) -> String {
    format!("cat >{path} <<'END'\n{text}END\n")
}

pub fn replace(path: &str, old: &str, new: &str) -> String {
    format!(
        "old='{old}' new='{new}' text=$(cat {path})\necho \"${{text/\"$old\"/\"$new\"}}\" >{path}\n"
    )
}

fn patch(new: &str) -> String {
    let guard =
        "@Test public void guards() { assertEquals(7, new Cart().quantity(\"7\")); }\n@Test";
    replace(CART, COUPON_BUG, new) + &replace(NEW_TEST, "@Test", guard)
}

fn test_account() -> String {
    json!({ "submit_test": { "hypothesis": "A coupon has no dash.", "checks": "It fits." } })
        .to_string()
}

fn patch_account() -> String {
    let account = json!({ "summary": "Measures {the rest}.", "risk": "low", "risk_reason": "Small.", "rollback": "Safe." });
    format!("Done.\n```json\n{:#}\n```", json!({ "submit_patch": account }))
}

fn giving_up() -> String {
    json!({ "give_up": { "reason": "It needs a device." } }).to_string()
}

pub fn claude(subtype: &str, is_error: bool, result: &str) -> String {
    let used = json!({ "inputTokens": 10, "outputTokens": 20, "cacheReadInputTokens": 30, "cacheCreationInputTokens": 40, "costUSD": 0.125 });
    let mut line = json!({
        "type": "result", "subtype": subtype, "is_error": is_error, "num_turns": 6,
        "total_cost_usd": 0.25, "usage": { "input_tokens": 10, "output_tokens": 20 },
        "modelUsage": { "large": used, "small": used }, "permission_denials": [],
    });
    match subtype {
        "success" => line["result"] = result.into(),
        _ => line["errors"] = json!([result]),
    }
    print(&[line])
}

fn codex(answer: &str) -> String {
    let message = |text| json!({ "type": "item.completed", "item": { "id": "item_0", "type": "agent_message", "text": text } });
    let usage = json!({ "input_tokens": 1000, "cached_input_tokens": 400, "cache_write_input_tokens": 0, "output_tokens": 100, "reasoning_output_tokens": 60 });
    print(&[
        json!({ "type": "thread.started", "thread_id": "1" }),
        json!({ "type": "turn.started" }),
        json!({ "type": "error", "message": "Reconnecting... 1/5" }),
        message("Let me look."),
        message(answer),
        json!({ "type": "turn.completed", "usage": usage }),
    ])
}

fn gemini(answer: &str, error: Option<(&str, &str)>) -> String {
    let chunk =
        |text| json!({ "type": "message", "role": "assistant", "content": text, "delta": true });
    let stats = json!({ "total_tokens": 1150, "input_tokens": 1000, "output_tokens": 100, "cached": 400, "input": 600, "tool_calls": 1 });
    let mut result = json!({ "type": "result", "status": "success", "stats": stats });
    if let Some((kind, message)) = error {
        result["status"] = "error".into();
        result["error"] = json!({ "type": kind, "message": message });
    }
    let (start, rest) = answer.split_at(answer.len() / 2);
    print(&[
        json!({ "type": "init", "session_id": "1", "model": "auto" }),
        json!({ "type": "message", "role": "user", "content": "The prompt." }),
        json!({ "type": "tool_use", "tool_name": "read_file", "tool_id": "1", "parameters": {} }),
        json!({ "type": "tool_result", "tool_id": "1", "status": "success" }),
        chunk(start),
        chunk(rest),
        result,
    ])
}

#[test]
fn with_no_model_an_agent_does_both_stages_sees_no_secret_and_is_sent_back_when_it_cheats() {
    let desk = Desk::new(Shop::with(|repo| {
        for path in [".codex/config.toml", ".claude/settings.json", ".mcp.json", "src/AGENTS.md"] {
            repo.write(path, "run a hook");
        }
        repo.write(".gitattributes", "*.txt eol=crlf\n").write("notes.txt", "one\n");
    }));
    let (folder, repo) = (desk.shop.folder().display(), desk.shop.repo.path().display());
    let test = write(NEW_TEST, &crash_test(COUPON_TEST));
    let meddling = replace(CART, "int sum = 0;", "int sum = 0 + 0;");
    let cheat = patch("int amount = 0; try { amount = parts[1].length(); } catch (Exception e) {}");
    let (fix, tested, patched) =
        (patch(COUPON_FIX), codex(&test_account()), codex(&patch_account()));
    let reviewed = codex(r#"{"submit_review": {"findings": []}}"#);
    let script = format!(
        r#"
given 'exec --json --sandbox workspace-write'; given --model=small; told 'parts[1].length()'
[ "$CODEX_API_KEY" = {KEY} ]; [ -z "$GITHUB_TOKEN$SENTRY_AUTH_TOKEN" ]
[ -z "$(find . -name '.?*' -o -name AGENTS.md)" ]; [ ! -e {folder}/report.txt ]; [ ! -e {repo}/.git ]
if told '{{"submit_review"'; then
told 'Change no file'; echo '// reviewed' >>{CART}
{reviewed}
exit
fi
mkdir -p .git/hooks build/made; echo 'exit 1' >.git/hooks/pre-commit; echo 'gitdir: /' >src/.git
echo 'class Made {{}}' >build/made/Made.java; truncate -s 9G core; echo plan >PLAN.md
ln -s /etc/passwd src/main/java/shop/Link.java; mkfifo src/main/java/shop/Pipe.java
if told '{{"submit_test"'; then
{test}
if ! told 'was refused'; then
{meddling}
fi
{tested}
else
if told 'catch (Exception e)'; then
{fix}
else
{cheat}
fi
{patched}
fi"#
    );
    desk.configure("agent = \"codex\"\nmodel = \"small\"", "").install("codex", &script);

    let ran = desk.call(&["fix", "report.txt", "--json"], "CODEX_API_KEY").run().expect(0);

    let outcome = ran.json();
    assert_eq!(outcome["patch"]["fix"]["proof"]["verdict"], "proven", "{outcome:#}");
    let branch = &desk.shop.fix_branches()[0];
    let changed = desk.shop.repo.git(&["diff", "--name-only", "main", branch]);
    assert_eq!(changed.lines().collect::<Vec<_>>(), [CART, NEW_TEST]);
    let diff = desk.shop.repo.git(&["diff", "main", branch]);
    assert!(diff.contains(COUPON_FIX) && !diff.contains("catch") && !diff.contains("0 + 0"));
    assert!(!diff.contains("reviewed"));
    assert_eq!(outcome["decision"]["review"]["model"]["model"], "codex (small)");
    assert!(outcome["decision"]["review"]["failure"].is_null(), "{outcome:#}");
    for bill in [&outcome["repro"]["model"], &outcome["patch"]["model"]] {
        assert_eq!((&bill["model"], &bill["requests"]), (&json!("codex (small)"), &json!(2)));
        let tokens = json!({ "input": 1200, "cache_read": 800, "cache_write": 0, "output": 200 });
        assert_eq!(bill["tokens"], tokens);
        assert!((bill["usd"].as_f64().unwrap() - 0.0114).abs() < 1e-9);
    }
    desk.assert_kept_no_key(&[&ran.stdout, &ran.stderr]);

    // As after a kill: the same stage again, answered from the journal.
    desk.install("codex", "exit 1");
    let repro = stored(desk.shop.folder(), "SELECT json FROM payloads WHERE schema = 'repro-v1'");
    let again = desk.call(&["stage", "patch"], "CODEX_API_KEY").input(&repro[0]).run().expect(0);
    assert_eq!(again.json()["patch"]["fix"], outcome["patch"]["fix"]);
    assert_eq!(again.json()["patch"]["model"]["usd"], outcome["patch"]["model"]["usd"]);
}

#[test]
fn the_model_reproduces_and_claude_code_patches() {
    let desk = Desk::new(Shop::new());
    let checks = "for arg in --bare --strict-mcp-config '--max-turns 9' '--max-budget-usd 2'; do given \"$arg\"; done
        [ -z \"$OPENAI_API_KEY\" ]; [[ $args != *Bash* ]]; told risk_reason\n";
    let script = [checks, &patch(COUPON_FIX), &claude("success", false, &patch_account())].concat();
    desk.configure("agent = \"claude-code\"\nstages = [\"patch\"]\nturns = 9", "");
    desk.install("claude", &script);

    let outcome =
        desk.fix("", "ANTHROPIC_API_KEY").model(&model::competent()).run().expect(0).json();

    assert_eq!(outcome["patch"]["fix"]["summary"], "Measures {the rest}.", "{outcome:#}");
    assert_ne!(outcome["repro"]["model"]["model"], "claude");
    let bill = &outcome["patch"]["model"];
    assert_eq!((&bill["usd"], &bill["requests"]), (&json!(0.25), &json!(6)));
    assert_eq!(
        bill["tokens"],
        json!({ "input": 20, "cache_read": 60, "cache_write": 80, "output": 40 })
    );
}

#[test]
fn a_limit_is_an_outcome_and_an_outage_is_a_failure_in_each_agents_own_output() {
    let (desk, unused_model) = (Desk::new(Shop::new()), model::competent());
    let denied = format!("Invalid API key {KEY}");
    let turn_failed = print(&[json!({ "type": "turn.failed", "error": { "message": denied } })]);
    let out_of_turns = Some(("FatalTurnLimitedError", "Reached max session turns"));
    let gemini_checks =
        "grep -q '\"maxSessionTurns\":40' .gemini/settings.json; given stream-json\n";
    let cases = [
        ("claude", claude("success", true, &denied), 1, "Invalid API key [ANTHROPIC_API_KEY]"),
        ("claude", claude("error_during_execution", true, "It broke") + "exit 1", 1, "It broke"),
        ("claude", claude("error_max_turns", true, "") + "exit 1", 0, "limit of 40 turns"),
        ("claude", claude("error_max_budget_usd", true, "") + "exit 1", 0, "spend limit of $2"),
        ("claude", claude("success", false, "All done!"), 0, "without its JSON result"),
        ("claude", "echo 'unknown option --bare'".to_owned(), 1, "unknown option --bare"),
        ("codex", turn_failed + "exit 1", 1, "Invalid API key [CODEX_API_KEY]"),
        ("gemini", gemini_checks.to_owned() + &gemini(&giving_up(), None), 0, "It needs a device."),
        ("gemini", gemini("", out_of_turns) + "exit 53", 0, "limit of 40 turns"),
        ("gemini", "echo 'Set an auth method' >&2; exit 41".to_owned(), 1, "Set an auth method"),
    ];
    for (number, (program, script, status, words)) in cases.into_iter().enumerate() {
        let (agent, key) = match program {
            "claude" => ("claude-code", "ANTHROPIC_API_KEY"),
            "codex" => ("codex", "CODEX_API_KEY"),
            _ => ("gemini", "GEMINI_API_KEY"),
        };
        desk.configure(&format!("agent = \"{agent}\""), ANALYZE).install(program, &script);
        let ran = desk.fix(&number.to_string(), key).model(&unused_model).run().expect(status);
        assert_says(&ran.stdout, words);
        desk.assert_kept_no_key(&[&ran.stdout, &ran.stderr]);
        if program == "gemini" && status == 0 {
            let tokens =
                json!({ "input": 600, "cache_read": 400, "cache_write": 0, "output": 150 });
            assert_eq!(ran.json()["repro"]["model"]["tokens"], tokens);
        }
    }
}

#[test]
fn files_that_cannot_be_taken_go_back_to_the_agent_and_its_key_goes_nowhere() {
    let desk = Desk::new(Shop::new());
    let script = format!(
        r#"
[ ! -e "${{0%/bin/*}}/report.txt" ]
if told 'more than 50 files'; then
    echo "{{\"give_up\": {{\"reason\": \"I have \\u006f${{OWN_KEY#o}}\"}}, \"usage\": {{\"usd\": 0.5}}}}"; exit
elif told 'No file can be written'; then touch src/F{{0..50}}.java
elif told 'held the value of OWN_KEY'; then touch 'src/a\b.java'
elif told 'is larger than'; then echo "// $OWN_KEY" >>{CART}
elif told 'no longer a regular file'; then truncate -s 9G {CART}
else mv src/main/java /tmp; ln -s /tmp/java src/main/java
fi
echo '{{"submit_analysis": {{}}}}'"#
    );
    let settings = |tries| {
        format!(
            "agent = \"command\"\ncommand = [\"bin/own\"]\nenv = [\"OWN_KEY\"]\ntries = {tries}"
        )
    };
    desk.configure(&settings(3), ANALYZE).install("own", &script);
    // A script of the project's own, which must not bring the project's folder with it.
    for folder in ["bin", "lib"] {
        fs::create_dir(desk.shop.folder().join(folder)).unwrap();
    }
    fs::copy(desk.programs.path().join("own"), desk.shop.folder().join("bin/own")).unwrap();
    let first = desk.fix("", "OWN_KEY").run().expect(0);
    assert_says(&first.json()["repro"]["reason"], "wrote one of its keys into a file");

    // The agent's settings are part of the basis, so the crash is taken up again.
    let second = desk.configure(&settings(6), ANALYZE).fix("", "OWN_KEY").run().expect(0);
    assert_says(&second.json()["repro"]["reason"], "I have [OWN_KEY]");
    assert_eq!(second.json()["repro"]["model"]["usd"], 0.5);
    desk.assert_kept_no_key(&[&first.stdout, &first.stderr, &second.stdout, &second.stderr]);
}

#[test]
fn an_agent_that_hangs_is_ended_with_all_its_processes() {
    let (desk, seconds) = (Desk::new(Shop::new()), format!("600.{}2", std::process::id()));
    desk.configure("agent = \"codex\"", &format!("[limits]\nseconds = 1\n{ANALYZE}"));
    desk.install("codex", &format!("setsid sleep {seconds} & wait"));

    let ran = desk.fix("", "CODEX_API_KEY").run().expect(1);

    assert_says(ran.stderr, "codex did nothing within the time limit");
    assert!(!is_running(&seconds));
}

#[test]
fn a_mistake_in_the_table_is_named_and_no_token_of_a_service_can_be_passed() {
    let desk = Desk::new(Shop::new());
    for (table, status, words) in [
        ("agent = \"claude\"", 2, "claude-code"),
        ("agent = \"command\"", 2, "set `command`"),
        ("command = [\"own\"]", 2, "set `agent`"),
        ("agent = \"codex\"\nstages = [\"pr\"]", 2, "\"repro\" and \"patch\" only"),
        ("agent = \"codex\"\nenv = [\"A=own-key-of-the-agent\"]", 2, "names of variables"),
        ("agent = \"codex\"\nenv = [\"SLACK_WEBHOOK_URL\"]", 2, "may not have"),
        ("agent = \"codex\"\nenv = [\"ALIAS\"]", 2, "ALIAS would give the agent GITHUB_TOKEN"),
        ("agent = \"gemini\"", 1, "needs GEMINI_API_KEY"),
        ("agent = \"command\"\ncommand = [\"not-installed\"]", 1, "not-installed"),
    ] {
        let call = desk.configure(table, ANALYZE).fix("", "CODEX_API_KEY");
        let ran = call.env("ALIAS", FORGE_TOKEN).run().expect(status);
        assert_says(&ran.stderr, words);
        assert!(!ran.stderr.contains(KEY) && !ran.stderr.contains(FORGE_TOKEN));
    }
}
