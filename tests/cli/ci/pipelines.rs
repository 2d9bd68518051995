//! The pipeline files that `init --ci` writes, and `doctor` checks.

use std::{env, path::PathBuf, process::Command};

use crashlane_testkit::git::TestRepo;

use crate::support::{assert_says, crashlane};

#[test]
fn init_writes_pipelines_that_pass_their_linters_with_only_the_secrets_that_are_needed() {
    let repo = TestRepo::default();
    let config = r##"
        model.provider = "anthropic"
        slack.webhooks."#checkout" = "SLACK_CHECKOUT"
        app_defaults.forge = { kind = "github", repo = "team/shop" }
        [apps.shop]
        platform = "ios"
        repo = "https://github.com/team/shop"
        source = { kind = "bigquery", project = "shop-app", table = "shop_IOS" }
    "##;
    repo.write("crashlane.toml", config).write(".gitlab-ci.yml", "mine").commit("Start");
    let init = |engine| crashlane(repo.path(), &["init", "--ci", engine]).run();
    let tool = |variable, path: &str| {
        let cache = env::home_dir().unwrap().join(".cache/crashlane");
        env::var_os(variable).map_or(cache.join(path), PathBuf::from)
    };
    let lint = |tool: PathBuf, args: &[&str]| {
        let output = Command::new(tool).args(args).current_dir(repo.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    };

    assert_says(init("github").expect(0).stdout, "CRASHLANE_GITHUB_TOKEN");
    let file = ".github/workflows/crashlane.yml";
    lint(tool("CRASHLANE_TEST_ACTIONLINT", "actionlint/bin/actionlint"), &[file]);
    let workflow = repo.read(file);
    let (plan, rest) = workflow.split_once("\n  work:\n").unwrap();
    let (work, publish) = rest.split_once("\n  publish:\n").unwrap();
    let secrets = |job: &str| {
        let names = job.split("secrets.").skip(1).map(|it| it.split(' ').next().unwrap());
        Vec::from_iter(names).join(" ")
    };
    let keys = "CRASHLANE_STATE_KEY CRASHLANE_WORK_KEY CRASHLANE_GITHUB_TOKEN";
    assert_eq!(secrets(plan), format!("{keys} GOOGLE_APPLICATION_CREDENTIALS"));
    assert_eq!(secrets(work), "ANTHROPIC_API_KEY CRASHLANE_WORK_KEY");
    assert_eq!(secrets(publish), format!("{keys} SLACK_CHECKOUT SLACK_WEBHOOK_URL"));
    assert_says(plan, "map([.runner, .slot, .slots, .labels])");
    repo.write(file, "edited");
    assert_says(init("github").expect(2).stderr, "exists already");

    assert_says(init("gitlab").expect(0).stdout, "under `include:`");
    assert_eq!([repo.read(file), repo.read(".gitlab-ci.yml")], ["edited", "mine"]);
    let schema = ["--builtin-schema", "gitlab-ci", ".gitlab/crashlane.yml"];
    lint(tool("CRASHLANE_TEST_CHECK_JSONSCHEMA", "python/bin/check-jsonschema"), &schema);
    assert_says(repo.read(".gitlab/crashlane.yml"), "crashlane-macos:");
}

#[test]
fn doctor_finds_a_pipeline_that_the_configuration_has_outgrown() {
    let repo = TestRepo::default();
    let config = "[apps.shop]\nmode = \"analyze\"\nsource = { kind = \"files\", path = \".\" }\n";
    repo.write("crashlane.toml", config).commit("Start");
    crashlane(repo.path(), &["init", "--ci", "github"]).run().expect(0);
    let check = |config: &str| {
        repo.write("crashlane.toml", config);
        let checkup = crashlane(repo.path(), &["doctor", "--json"]).run().json();
        let mut checks = checkup["checks"].as_array().unwrap().iter();
        checks.find(|it| it["check"] == "pipeline").unwrap().clone()
    };

    assert_eq!(check(config)["status"], "ok");
    let routed = check(&format!("slack.webhooks.\"#cart\" = \"CART_HOOK\"\n{config}"));
    assert_eq!(routed["detail"], ".github/workflows/crashlane.yml lacks CART_HOOK.");
    assert_eq!(check(&config.replace("analyze", "fix"))["status"], "failed");
}
