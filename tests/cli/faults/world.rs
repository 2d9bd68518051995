//! Two apps and the services of their nights. `shop` has two crashes, and uses the service that
//! fails, through a relay. `till` has one, and a repository of its own with no forge.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crashlane_schema::CiState;
use crashlane_testkit::{
    bigquery::{self, FakeBigQuery, crash_row},
    crash_service::{self, Event, FakeService, Issue},
    forge::TestForge,
    git::TestRepo,
    gitea::Gitea,
    github::FakeGithub,
    gitlab::FakeGitlab,
    model::{Answer, FakeModel, Seen},
    relay::{Mishap, Passage, Relay},
    slack::{self, FakeSlack},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::table::{Cell, Moment, Service, Trouble};
use crate::{
    delegate::{claude, replace},
    follow::{LAST_PRICE, QUANTITY, guess},
    sources::last_price,
    support::{
        Ran, jdk,
        model::is_cautious,
        shop::{Bug, CART, COUPON_BUG, COUPON_FIX, Shop},
    },
};

const REFRESH_TOKEN: &str = "refresh-token-of-the-login";
const GRANT: &str = r#"{"access_token":"Zq7Token","token_type":"Bearer","expires_in":3600}"#;

pub struct World<'a> {
    cell: &'a Cell,
    pub shop: Shop,
    till: Shop,
    pub model: FakeModel,
    pub slack: FakeSlack,
    pub forge: Box<dyn TestForge>,
    pub env: Vec<(&'static str, String)>,
    source: String,
    _sources: (Option<FakeService>, Option<FakeBigQuery>),
    programs: TempDir,
    /// Where the service that fails really is.
    site: String,
    relay: Relay,
    /// Bound and not listening, so it refuses connections, and no other server can take its port.
    closed: TcpSocket,
    struck: Arc<AtomicUsize>,
}

impl<'a> World<'a> {
    pub fn new(cell: &'a Cell) -> Self {
        let (shop, till, service) = (Shop::new(), Shop::new(), cell.service);
        let bugs = [Bug::LastPrice, Bug::Quantity];
        shop.crashes(if cell.moment == Moment::Repair { &bugs[..1] } else { &bugs });
        till.crashes(&[Bug::Coupon]);
        let (model, slack) = (FakeModel::start(answer), FakeSlack::start());
        let (forge, mut env) = host(&shop, service);

        let (mut issues, mut tables) = (None, None);
        let mut source = r#"{ kind = "files", path = "crashes" }"#.to_owned();
        match service {
            Service::BigQuery => {
                source = tables.insert(FakeBigQuery::with_crashes(&rows())).source_toml();
                env.push(("GOOGLE_OAUTH_ACCESS_TOKEN", bigquery::TOKEN.into()));
            }
            Service::Sentry | Service::Crashlytics | Service::GoogleTokens => {
                let kind = match service {
                    Service::Sentry => crash_service::Service::Sentry,
                    _ => crash_service::Service::Crashlytics,
                };
                let settings = issues.insert(FakeService::start(kind, two_issues())).settings();
                source = toml::Value::try_from(settings).unwrap().to_string();
                env.push((kind.token_variable(), crash_service::TOKEN.into()));
            }
            _ => {}
        }
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let site = site_in(&match service {
            _ if service.is_model() => model.url(),
            _ if service.is_forge() => forge.settings(),
            _ if service.is_slack() => slack.url(),
            Service::Agent | Service::GoogleTokens => url_of(&closed),
            _ => source.clone(),
        });
        env.push(match service {
            Service::Bot => ("SLACK_BOT_TOKEN", slack::BOT_TOKEN.into()),
            _ => ("SLACK_WEBHOOK_URL", slack.url()),
        });
        env.extend(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|it| (it, FakeModel::KEY.into())));
        Self {
            relay: Relay::start(&site),
            programs: tempfile::tempdir().unwrap(),
            struck: Arc::default(),
            _sources: (issues, tables),
            closed,
            cell,
            shop,
            till,
            model,
            slack,
            forge,
            env,
            source,
            site,
        }
    }

    /// What people do between a first night and the follow-up.
    pub fn move_on(&self) {
        if self.cell.moment == Moment::Repair {
            let head = &self.forge.pulls()[0].head_commit;
            return self.forge.report_ci(head, "lint", CiState::Red, "Put the constant first");
        }
        for [line, _] in [LAST_PRICE, QUANTITY] {
            self.shop.repo.replace(CART, &format!("{line};"), &format!("{line}; // as typed"));
        }
        self.shop.repo.commit("Explain the cart");
        push(&self.shop.repo, &*self.forge);
    }

    /// How many requests met the trouble.
    pub fn struck(&self) -> usize {
        self.struck.load(Ordering::SeqCst)
    }

    pub fn secrets(&self) -> Vec<&str> {
        let values = self.env.iter().filter(|(name, _)| *name != "GITHUB_APP_ID");
        let lines = values.flat_map(|(_, value)| value.lines()).filter(|it| it.len() >= 8);
        lines.chain([REFRESH_TOKEN, slack::WEBHOOK_SECRET]).collect()
    }

    pub fn night(&self, trouble: Option<&Trouble>) -> Ran {
        let service = self.cell.service;
        let is_refused = matches!(trouble, Some(Trouble::Refused));
        let site = if is_refused { url_of(&self.closed) } else { self.relay.url().to_owned() };
        let relayed = |text: &str| {
            text.replace(&format!("{}/", self.site), &format!("{site}/"))
                .replace(&format!("{}\"", self.site), &format!("{site}\""))
        };
        self.set_relay(trouble);
        self.install_agent(trouble);
        self.shop.write("crashlane.toml", &relayed(&self.configuration()));

        let path = format!("{}:{}", self.programs.path().display(), jdk::path());
        let mut call = self.shop.call(&["run", "--json"]).env("PATH", path);
        let unset = match service {
            _ if !matches!(trouble, Some(Trouble::Unset)) => "none",
            Service::Agent => "ANTHROPIC",
            Service::Sentry => "SENTRY",
            _ => "GIT",
        };
        for (name, value) in self.env.iter().filter(|(name, _)| !name.starts_with(unset)) {
            call = call.env(name, relayed(value));
        }
        if service == Service::GoogleTokens {
            let login = json!({
                "type": "authorized_user", "client_id": "id", "client_secret": REFRESH_TOKEN,
                "refresh_token": REFRESH_TOKEN, "token_uri": format!("{site}/token"),
            });
            self.shop.write("login.json", &login.to_string());
        }
        call.env("CRASHLANE_LOG", "crashlane=debug").run()
    }

    fn configuration(&self) -> String {
        let Cell { service, moment, way } = self.cell;
        let (provider, root) = match service {
            Service::Messages => ("anthropic", ""),
            Service::Responses => ("openai", "/v1"),
            _ => ("openai-compatible", "/v1"),
        };
        // With two places, `till` gets one only if `shop` gives its own up.
        let is_lasting = !matches!(way.trouble, Trouble::Passing(_));
        let top = if service.is_forge() && *moment == Moment::First && is_lasting { 2 } else { 3 };
        let mut text = format!(
            "top = {top}\n[model]\nprovider = {provider:?}\nname = \"any\"\nbase_url = \"{}{root}\"\n",
            self.model.url()
        );
        if way.name == "silence" && (service.is_model() || *service == Service::Agent) {
            text += "[limits]\nseconds = 40\n";
        }
        let mut source = self.source.clone();
        match service {
            Service::Agent => text += "[delegate]\nagent = \"claude-code\"\n",
            Service::Bot => {
                let url = self.slack.api_url();
                text += &format!("[slack]\nchannel = {:?}\napi_url = {url:?}\n", slack::CHANNEL);
            }
            Service::GoogleTokens => source = source.replace('{', "{ key_file = \"login.json\","),
            Service::BigQuery => source = source.replace('{', "{ timeout_seconds = 100,"),
            _ => {}
        }
        // Only git's own cells depend on git over HTTP. Gitea's address has a login in it, and so
        // does not go through the relay.
        let repo = match service {
            Service::Git => self.forge.clone_url(),
            _ => self.forge.persons_url(),
        };
        text += &format!(
            "[app_defaults]\napp_prefixes = [\"shop\"]\nlanes = {{ monthly_revenue = 1000 }}\n\
             [apps.till]\nrepo = {:?}\nweight = 0.01\nsource = {{ kind = \"files\", path = {:?} }}\n\
             [apps.shop]\nrepo = {repo:?}\nsource = {source}\n[apps.shop.forge]\n{}",
            self.till.repo.path(),
            self.till.folder().join("crashes"),
            self.forge.settings()
        );
        if *moment == Moment::Repair {
            text += "[apps.shop.tests]\ncommand = [\"./run-tests\"]\nreports = \"build/reports/*.xml\"\n";
        }
        text
    }

    fn set_relay(&self, trouble: Option<&Trouble>) {
        let (service, moment, struck) = (self.cell.service, self.cell.moment, self.struck.clone());
        let (mut mishap, is_passing) = match trouble {
            Some(Trouble::Lasting(mishap)) => (Some(mishap.clone()), false),
            Some(Trouble::Passing(mishap)) => (Some(mishap.clone()), true),
            _ => (None, false),
        };
        let well = (service == Service::GoogleTokens).then_some(Mishap::Answer(200, &[], GRANT));
        if well.is_some() && mishap == Some(Mishap::LostAnswer) {
            mishap = Some(Mishap::Cut);
        }
        let (mut count, mut has_begun) = (0, false);
        self.relay.follow(move |Passage { method, path, .. }| {
            if path.contains(".git/") != (service == Service::Git) {
                return None;
            }
            count += 1;
            has_begun |= match moment {
                Moment::First | Moment::Refresh => true,
                Moment::Midway if service.is_model() => count == 2,
                Moment::Midway => path.contains("/events") && !path.contains("/team/events"),
                Moment::Review => count == 3,
                // The push itself, for an answer to be lost; else the request that signs in for it.
                Moment::Push if mishap == Some(Mishap::LostAnswer) => {
                    path.ends_with("/git-receive-pack")
                }
                Moment::Push => path.ends_with("git-receive-pack"),
                Moment::Create => {
                    method == "POST" && (path.ends_with("/pulls") || path.ends_with("_requests"))
                }
                Moment::Repair => service.is_model() || path.ends_with("/logs"),
            };
            // Only the log is out of reach, or the run would not get as far as the repair.
            let is_spared =
                moment == Moment::Repair && service.is_forge() && !path.ends_with("/logs");
            if !has_begun || is_spared || mishap.is_none() {
                return well.clone();
            }
            struck.fetch_add(1, Ordering::SeqCst);
            if is_passing { mishap.take() } else { mishap.clone() }
        });
    }

    fn install_agent(&self, trouble: Option<&Trouble>) {
        let script = match trouble {
            Some(Trouble::Says(words)) => claude("success", true, words) + "exit 1",
            Some(Trouble::Lasting(_)) => "sleep 600".to_owned(),
            _ => {
                let account = json!({ "submit_unproven_patch": {
                    "hypothesis": "Its input is unusual.", "checks": "It fits.", "confidence": "high",
                    "summary": "Handles it.", "risk": "low", "risk_reason": "Small.", "rollback": "Safe.",
                    "manual_steps": ["Check out."], "next_evidence": ["The input."],
                }});
                let edit = |[old, new]: [&str; 2]| replace(CART, old, new);
                format!(
                    "case $(cat) in\n*ArrayIndexOutOfBounds*) {};;\n*NumberFormatException*) {};;\n*) {};;\nesac\n{}",
                    edit([COUPON_BUG, COUPON_FIX]),
                    edit(QUANTITY),
                    edit(LAST_PRICE),
                    claude("success", false, &account.to_string())
                )
            }
        };
        let path = self.programs.path().join("claude");
        fs::write(&path, format!("#!/bin/bash\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// It looks before it writes a fix, so that a conversation has a middle.
fn answer(seen: &Seen) -> Answer {
    if seen.texts[2].contains("CI failed") {
        let edit =
            json!({ "path": CART, "old": LAST_PRICE[1], "new": "prices.get(-1 + prices.size())" });
        let patch = json!({ "edits": [edit], "summary": "", "risk": "low", "risk_reason": "", "rollback": "" });
        Answer::call("submit_patch", patch)
    } else if is_cautious(seen) && seen.replies_so_far == 0 {
        Answer::call("search", json!({ "pattern": "prices" }))
    } else {
        guess(seen)
    }
}

fn host(shop: &Shop, service: Service) -> (Box<dyn TestForge>, Vec<(&'static str, String)>) {
    let mut app = None;
    let forge: Box<dyn TestForge> = match service {
        Service::Gitlab => Box::new(FakeGitlab::start()),
        Service::Gitea => Box::new(Gitea::start()),
        _ => {
            let hosted = shop.folder().join("hosted.git");
            shop.repo.git(&["init", "--quiet", "--bare", "-b", "main", hosted.to_str().unwrap()]);
            let github = FakeGithub::start("team/shop", hosted);
            app = (service == Service::GithubApp).then(|| github.app_env());
            Box::new(github)
        }
    };
    push(&shop.repo, &*forge);
    let env = app.unwrap_or_else(|| forge.env());
    (forge, env)
}

fn push(repo: &TestRepo, forge: &dyn TestForge) {
    repo.git(&["push", "--quiet", "--tags", &forge.persons_url(), "main"]);
}

fn url_of(socket: &TcpSocket) -> String {
    format!("http://{}", socket.local_addr().unwrap())
}

fn site_in(text: &str) -> String {
    let (_, rest) = text.split_once("http://127.0.0.1:").unwrap();
    format!("http://127.0.0.1:{}", String::from_iter(rest.chars().take_while(char::is_ascii_digit)))
}

fn line_of(bug: Bug) -> u32 {
    bug.report().split_once("Cart.java:").unwrap().1.split_once(')').unwrap().0.parse().unwrap()
}

fn two_issues() -> Vec<Issue> {
    let calls = vec![("quantity".into(), line_of(Bug::Quantity))];
    let quantity = Event { exception: "NumberFormatException", calls, ..Event::in_method("") };
    vec![last_price("Index: 1"), Issue::open(42, vec![quantity])]
}

fn rows() -> [Value; 2] {
    let time = Event::in_method("").time;
    [(Bug::LastPrice, "IndexOutOfBounds", "lastPrice"), (Bug::Quantity, "NumberFormat", "quantity")]
        .map(|(bug, class, method)| {
            let frame = (&*format!("shop.Cart.{method}"), "Cart.java", line_of(bug));
            crash_row(method, time, &format!("java.lang.{class}Exception"), &[frame])
        })
}
