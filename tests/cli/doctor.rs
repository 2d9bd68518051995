//! `crashlane doctor` on a healthy set-up, and with each thing broken.

use std::{fs, os::unix::fs::PermissionsExt};

use crashlane_testkit::{
    crash_service::{Event, FakeService, Issue, Service, TOKEN},
    forge::TestForge,
    gitea::Gitea,
    github::{FakeGithub, Fault, Ruleset},
    gitlab::{FakeGitlab, Quirk},
    model::{Answer, FakeModel},
    project_root,
    slack::{BOT_TOKEN, FakeSlack, WEBHOOK_SECRET},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{
    Call, assert_says, crashlane,
    shop::{Bug, CART, Shop},
};

/// It costs no build.
const ANALYZE: &str = "[app_defaults]\nmode = \"analyze\"\n";
const RULES: &str =
    "[[modules]]\npaths = [\"src/\"]\nowners = [\"@example/mobile\"]\nchannel = \"#cart\"\n";

struct Checkup(Value);

impl Checkup {
    /// Whatever is found, each problem has a remedy, the exit status fits, and no secret shows.
    fn of(call: Call, env: &[(&str, String)]) -> Self {
        let ran = env.iter().fold(call, |call, (name, value)| call.env(name, value)).run();
        let values = env.iter().filter(|(name, _)| !name.ends_with("_ID")).map(|(_, it)| &**it);
        for secret in values.chain([FakeModel::KEY, WEBHOOK_SECRET, "installation-token"]) {
            assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{secret}");
        }
        let checkup = Self(ran.json());
        for check in checkup.all() {
            let is_problem = check["status"] == "failed" || check["status"] == "warning";
            assert_eq!(check["remedy"].is_string(), is_problem, "{check:#}");
        }
        ran.expect(i32::from(checkup.all().any(|check| check["status"] == "failed")));
        checkup
    }

    fn all(&self) -> impl Iterator<Item = &Value> {
        self.0["checks"].as_array().unwrap().iter()
    }

    #[track_caller]
    fn find(&self, name: &str, status: &str, words: &str) -> &Value {
        let of_name = || self.all().filter(|check| check["check"] == name);
        let found = of_name().find(|it| it["status"] == status && it.to_string().contains(words));
        let Some(found) = found else {
            panic!(
                "no {name} is {status} with {words:?}: {:#}",
                Value::from_iter(of_name().cloned())
            )
        };
        found
    }

    #[track_caller]
    fn has(&self, name: &str, status: &str, words: &str) -> &Self {
        self.find(name, status, words);
        self
    }
}

fn doctor(shop: &Shop) -> Call {
    shop.call(&["doctor", "--json"])
}

fn ready() -> FakeModel {
    FakeModel::start(|_| Answer::call("ready", json!({ "word": "yes" })))
}

/// The shop, pushed to `forge`, with `top` before its table.
fn hosted(forge: &dyn TestForge, top: &str) -> Shop {
    let shop = Shop::with(|repo| _ = repo.write("crashlane-rules.toml", RULES));
    shop.repo.git(&["push", "--quiet", "--tags", &forge.persons_url(), "main"]);
    shop.repo.git(&["remote", "add", "origin", &forge.clone_url()]);
    let top = format!("{top}\n[app_defaults.forge]\n{}", forge.settings());
    shop.configure(&top, "").crashes(&[Bug::LastPrice]);
    shop
}

#[test]
fn a_healthy_set_up_passes_once_for_all_its_apps_and_nothing_changes() {
    let (gitea, model, slack) = (Gitea::start(), ready(), FakeSlack::start());
    let top = "[model]\nrecord_to = \"tapes\"\n\
               [slack.webhooks]\n\"#cart\" = \"CART_HOOK\"\n\
               [slack.mentions.owners]\n\"Example/Mobile\" = [\"S0123456789\"]\n\
               [app_defaults.pull_requests]\nanalysis = \"ticket\"";
    let shop = hosted(&gitea, top);
    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    let table = &config[config.find("[apps.shop]").unwrap()..];
    let twins = ["till", "kiosk"].map(|name| table.replace("apps.shop", &format!("apps.{name}")));
    shop.write("crashlane.toml", &(config.clone() + &twins.concat()));
    gitea.call(
        "POST",
        "/branch_protections",
        json!({ "rule_name": "main", "required_approvals": 1 }),
    );
    slack.add_channel("#cart", false);
    let mut env = gitea.env();
    env.extend([("SLACK_WEBHOOK_URL", slack.url()), ("CART_HOOK", slack.webhook("#cart"))]);
    let refs =
        || [shop.repo.git(&["ls-remote", &gitea.persons_url()]), shop.repo.git(&["show-ref"])];
    let before = refs();

    let checkup = Checkup::of(doctor(&shop).model(&model), &env);

    for (name, words) in [
        ("configuration", "valid"),
        ("repository", "GITEA_TOKEN"),
        ("rules", "crashlane-rules.toml"),
        ("source", "1 crash"),
        ("symbols", "every crash"),
        ("versions", "tag v1.2.3"),
        ("forge", "GITEA_TOKEN"),
        ("push", "dry run"),
        ("pull_requests", "may open"),
        ("tickets", "may open"),
        ("ci", "can be read"),
        ("protection", "main"),
        ("sandbox", "bubblewrap"),
        ("test", "shop.CartTest#addsUpPrices passed in the sandbox"),
    ] {
        assert_eq!(checkup.find(name, "ok", words)["apps"], json!(["kiosk", "shop", "till"]));
    }
    checkup.has("model", "ok", "OPENAI_API_KEY").has("model", "ok", "cost $0.0");
    checkup.has("slack", "ok", "digest").has("slack", "ok", "#cart").has("mentions", "ok", "");
    checkup.has("fix_branches", "skipped", "a branch that exists").has("git", "ok", "");
    assert!(checkup.all().all(|check| check["status"] != "failed"));
    assert!(checkup.0["usd"].as_f64() > Some(0.0));

    assert_eq!((model.requests().len(), model.violations().len()), (1, 0));
    assert_eq!((gitea.pulls().len(), gitea.tickets().len(), slack.messages().len()), (0, 0, 0));
    assert_eq!(refs(), before);
    assert_eq!(fs::read_dir(shop.folder().join(".crashlane/repos")).unwrap().count(), 1);
    for unwritten in [".crashlane/crashlane.db", "tapes"] {
        assert!(!shop.folder().join(unwritten).exists(), "{unwritten}");
    }
}

#[test]
fn gitea_shows_each_missing_right_and_rule() {
    let gitea = Gitea::start();
    let shop = hosted(&gitea, ANALYZE);
    let with = |token: String| Checkup::of(doctor(&shop), &[("GITEA_TOKEN", token)]);

    with(gitea.bot_token(&["read:repository", "read:user"]))
        .has("forge", "ok", "crashlane, by GITEA_TOKEN")
        .has("push", "failed", "write access")
        .has("pull_requests", "failed", "write:repository")
        .has("protection", "failed", "pushing to main");

    shop.repo.git(&["push", "--quiet", &gitea.persons_url(), "main^:refs/heads/crash-fix/a"]);
    gitea.call(
        "POST",
        "/pulls",
        json!({ "title": "A fix", "head": "crash-fix/a", "base": "main" }),
    );
    gitea.call("POST", "/branch_protections", json!({ "rule_name": "**" }));
    with(gitea.bot_token(&["write:repository"]))
        .has("push", "ok", "")
        .has("pull_requests", "failed", "cannot comment")
        .has("protection", "warning", "needs no approval")
        .has("fix_branches", "failed", "crash-fix/a");

    let config = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap();
    shop.write("crashlane.toml", &config.replace("\"example/shop", "\"example/old-shop"));
    Checkup::of(doctor(&shop), &gitea.env()).has("forge", "failed", "404").has(
        "push",
        "warning",
        "not the forge's `repo`",
    );

    shop.write("crashlane.toml", &config);
    with("a-token-that-was-revoked".into())
        .has("repository", "failed", "cannot reach")
        .has("forge", "failed", "401")
        .has("push", "skipped", "repository")
        .has("source", "ok", "");

    // Gitea allows a reader's dry run.
    let gitea = Gitea::start_read_only();
    Checkup::of(doctor(&hosted(&gitea, ANALYZE)), &gitea.env()).has(
        "push",
        "failed",
        "may only read",
    );
}

#[test]
fn a_first_day_gets_no_false_finding() {
    let shop = Shop::new();
    let ios = "[apps.ios]\nrepo = REPO\nplatform = \"react-native\"\napp_prefixes = [\"My.Shop\"]\n\
               mode = \"fix\"";
    shop.configure(ANALYZE, &ios.replace("REPO", &format!("{:?}", shop.repo.path())));
    shop.repo.write("crashlane-rules.toml", RULES);
    let report = "java.lang.Error: x\n\tat shop.Cart.total(Cart.java:1)\n";
    shop.write("crashes/bare.txt", report);

    let checkup = Checkup::of(doctor(&shop), &[]);
    checkup.has("rules", "warning", "not on the target branch");
    checkup.has("versions", "skipped", "No crash that was read names a release");
    // The Java tests are another app's.
    assert_eq!(checkup.find("test", "warning", "No unit test")["apps"], json!(["ios"]));
    assert!(checkup.all().all(|check| check["check"] != "serve"));

    let signed =
        |secret: &str| Checkup::of(doctor(&shop), &[("SLACK_SIGNING_SECRET", secret.into())]);
    signed("t00-sh0rt").has("serve", "failed", "short enough to guess");
    signed("one-that-is-long-enough").has("serve", "failed", "no app of crashlane.toml has issues");
    let source = "source = { kind = \"sentry\", organization = \"a\", project = \"b\", \
                  api_url = \"http://127.0.0.1:1\" }";
    shop.configure(ANALYZE, &format!("[apps.web]\nrepo = \"nowhere\"\n{source}"));
    signed("one-that-is-long-enough").has("serve", "warning", "Slack will hear of no result");

    let elsewhere = tempfile::tempdir().unwrap();
    let call = crashlane(elsewhere.path(), &["doctor", "--json"]);
    Checkup::of(call, &[]).has("configuration", "failed", "crashlane init");
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
}

#[test]
fn github_shows_its_rules_a_blind_token_and_one_that_soon_expires() {
    let bare = crashlane_testkit::git::TestRepo::default();
    bare.git(&["config", "core.bare", "true"]);
    let github = FakeGithub::start("team/shop", bare.path().join(".git"));
    let shop = hosted(&github, ANALYZE);
    let rule = |prefix, rule, bypass| Ruleset { prefix, rule, approvals: 1, bypass };
    github.expire_token_at(Timestamp::now() + SignedDuration::from_hours(72));

    github.set_rules(vec![rule("", "pull_request", "never")], None);
    Checkup::of(doctor(&shop), &[("GITHUB_TOKEN", FakeGithub::FINE_GRAINED_TOKEN.into())])
        .has("forge", "warning", "expires on")
        .has("pull_requests", "ok", "")
        .has("ci", "warning", "no other service's check runs")
        .has("protection", "ok", "main")
        .has("fix_branches", "failed", "House rules");

    github.set_rules(vec![rule("crash-fix/", "non_fast_forward", "never")], Some(1));
    Checkup::of(doctor(&shop), &github.app_env())
        .has("forge", "ok", "crashlane[bot], by GITHUB_APP_ID")
        .has("push", "ok", "GITHUB_APP_ID")
        .has("ci", "ok", "")
        .has("protection", "ok", "main")
        .has("fix_branches", "warning", "non_fast_forward");

    github.set_rules(vec![rule("", "pull_request", "always")], None);
    github.fail(Fault::HidesStatuses);
    Checkup::of(doctor(&shop), &github.env())
        .has("ci", "failed", "docs/access.md")
        .has("protection", "failed", "pushing to main")
        .has("fix_branches", "skipped", "classic");
    assert!(github.pulls().is_empty());
}

#[test]
fn gitlab_shows_its_protected_branches_and_its_tokens_end() {
    let gitlab = FakeGitlab::start();
    let shop = hosted(&gitlab, ANALYZE);
    gitlab.protect("main");
    Checkup::of(doctor(&shop), &gitlab.env())
        .has("forge", "ok", "expires on 2100-01-01")
        .has("forge", "ok", "crashlane, by GITLAB_TOKEN")
        .has("pull_requests", "ok", "")
        .has("ci", "ok", "")
        .has("protection", "ok", "main")
        .has("fix_branches", "ok", "");

    gitlab.protect("crash-*");
    gitlab.adopt(Quirk::NoPipelines);
    Checkup::of(doctor(&shop), &gitlab.env()).has("ci", "warning", "CI/CD").has(
        "fix_branches",
        "failed",
        "`crash-*`",
    );
    assert!(gitlab.pulls().is_empty());
}

#[test]
fn one_failure_hides_no_other() {
    let shop = Shop::with(|repo| _ = repo.write("crashlane-rules.toml", "modules = 3"));
    shop.repo.write(CART, "class Cart { int broken }").commit("Break the build");
    let [sentry, crashlytics] = [Service::Sentry, Service::Crashlytics].map(|service| {
        let issue =
            |number| Issue::open(number, vec![Event::in_method(&format!("method{number}"))]);
        FakeService::start(service, (1..=12).map(issue).collect())
    });
    crashlytics.fail("", 503, u32::MAX);
    let app = |name: &str, service: &FakeService| {
        let settings = service.settings();
        let keys = settings.as_object().unwrap().iter().map(|(key, it)| format!("{key} = {it}\n"));
        format!(
            "[apps.{name}]\nrepo = \"nowhere\"\n[apps.{name}.source]\n{}",
            String::from_iter(keys)
        )
    };
    let others = app("web", &sentry) + &app("till", &crashlytics) + "[apps.typo]\nrepos = \".\"";
    shop.configure("prompts = \"words\"\n[slack.mentions.apps]\nshpo = [\"U0123456789\"]", &others);
    fs::create_dir(shop.folder().join("words")).unwrap();
    shop.write("words/patch.md", "{{ nonsense }}").write(".crashlane", "A file is in the way.");
    let minified =
        "# Version: 2.4 (7)\n\nFatal Exception: java.lang.Error\n\tat a.a.a(SourceFile:1)\n";
    shop.crashes(&[Bug::LastPrice]).write("crashes/minified.txt", minified);
    shop.write("crashes/note.txt", "Not a crash.");
    let tokens =
        [Service::Sentry, Service::Crashlytics].map(|it| (it.token_variable(), TOKEN.into()));
    let env = [&tokens[..], &[("SLACK_BOT_TOKEN", BOT_TOKEN.into())]].concat();
    let model = FakeModel::start(|_| Answer::text("Yes."));

    Checkup::of(doctor(&shop).model(&model), &env)
        .has("configuration", "failed", "repos")
        .has("prompts", "failed", "nonsense")
        .has("state", "failed", "cannot write")
        .has("repository", "ok", "shop")
        .has("repository", "failed", "nowhere")
        .has("rules", "failed", "crashlane-rules.toml:1")
        .has("source", "failed", "note.txt")
        .has("source", "failed", "503")
        .has("source", "failed", "status page")
        .has("source", "ok", "Read 8 distinct crashes")
        .has("source", "ok", "SENTRY_AUTH_TOKEN")
        .has("symbols", "warning", "mapping of version 2.4")
        .has("versions", "warning", "No commit is known for 2.4")
        .has("model", "failed", "not with a tool call")
        .has("slack", "failed", "no channel is named")
        .has("mentions", "warning", "shpo")
        .has("test", "failed", "Cart.java");
    assert_eq!(crashlytics.requests().len(), 2);

    shop.write("crashlane.toml", "top = ");
    let text = shop.call(&["doctor"]).env("PATH", "/nonexistent").run().expect(1).stdout;
    assert_says(&text, "failed    Configuration: crashlane.toml is not valid TOML");
    assert_says(&text, "To mend it: Install git 2.38");
}

#[test]
fn slack_is_posted_to_only_when_asked() {
    let (shop, slack) =
        (Shop::with(|repo| _ = repo.write("crashlane-rules.toml", RULES)), FakeSlack::start());
    let table = format!("[slack]\nchannel = \"#crashes\"\napi_url = {:?}\n", slack.api_url());
    let mentions = "[slack.mentions.owners]\n\"@example/mobil\" = [\"S0123456789\"]";
    shop.configure(&format!("{ANALYZE}{table}{mentions}"), "");
    slack.add_channel("#cart", false);
    let bot = [("SLACK_BOT_TOKEN", BOT_TOKEN.to_owned())];

    Checkup::of(doctor(&shop), &bot)
        .has("slack", "ok", "crashlane in Example")
        .has("slack", "skipped", "#crashes, #cart; add --post")
        .has("mentions", "warning", "`@example/mobil` owns nothing")
        .has("source", "warning", "no crash")
        .has("model", "warning", "ANTHROPIC_API_KEY");
    assert!(slack.messages().is_empty());

    Checkup::of(shop.call(&["doctor", "--json", "--post"]), &bot)
        .has("slack", "ok", "Posted a line to #crashes")
        .has("slack", "failed", "In #cart, type /invite");
    assert_eq!(slack.messages().len(), 1);

    slack.set_revoked(true);
    Checkup::of(doctor(&shop), &bot).has("slack", "failed", "token_revoked");
    Checkup::of(doctor(&shop), &[("SLACK_WEBHOOK_URL", slack.url())])
        .has("slack", "failed", "no_service")
        .has("slack", "warning", "SLACK_BOT_TOKEN is not set")
        .has("slack", "warning", "#cart, which gets nothing");
}

#[test]
fn the_teams_own_agent_is_started_and_an_old_database_is_left_as_it_is() {
    let shop = Shop::new();
    let script = "#!/bin/sh\ngrep -q give_up || exit 9\n\
                  [ \"$MY_KEY\" = a-good-key ] || { echo \"bad key $MY_KEY\" >&2; exit 1; }\n\
                  echo '{\"give_up\": {}, \"usage\": {\"usd\": 0.02}}'\n";
    let agent = "[delegate]\nagent = \"command\"\ncommand = [\"./agent\"]\nenv = [\"MY_KEY\"]";
    shop.write("agent", script).configure(&format!("{ANALYZE}{agent}"), "");
    fs::set_permissions(shop.folder().join("agent"), fs::Permissions::from_mode(0o755)).unwrap();
    let file = shop.folder().join(".crashlane/crashlane.db");
    fs::create_dir(file.parent().unwrap()).unwrap();
    let change = |sql: &str| rusqlite::Connection::open(&file).unwrap().execute_batch(sql).unwrap();
    change(&fs::read_to_string(project_root().join("tests/released/0.1.0.sql")).unwrap());
    let before = fs::read(&file).unwrap();

    Checkup::of(doctor(&shop), &[("MY_KEY", "a-good-key".into())])
        .has("agent", "ok", "That cost $0.0200")
        .has("model", "skipped", "own agent")
        .has("state", "ok", "older release");
    assert!(fs::read(&file).unwrap() == before);

    change("PRAGMA user_version = 999");
    let call = shop.call(&["doctor", "--json", "--app", "shop"]).model(&ready());
    Checkup::of(
        call,
        &[("MY_KEY", "a-stale-key".into()), ("OPENAI_API_KEY", "with a space".into())],
    )
    .has("agent", "failed", "bad key [MY_KEY]")
    .has("model", "failed", "OPENAI_API_KEY")
    .has("state", "failed", "a newer crashlane");
    assert_says(shop.call(&["doctor", "--app", "shpo"]).run().expect(2).stderr, "no [apps.shpo]");
}
