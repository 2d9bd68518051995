//! The services, the ways in which each fails, and the moments at which it starts to.

use crashlane_testkit::relay::Mishap::{self, Answer, Cut, LostAnswer, Silence};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Messages,
    Responses,
    Chat,
    Agent,
    BigQuery,
    GoogleTokens,
    Crashlytics,
    Sentry,
    Github,
    GithubApp,
    Gitlab,
    Gitea,
    Git,
    Webhook,
    Bot,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    First,
    /// The second request of a conversation, or the first for an issue's events.
    Midway,
    Review,
    Push,
    Create,
    /// On a later night, when both proposals conflict with their target.
    Refresh,
    /// On a later night, when a proven fix has a red CI: at the job's log, or the model's repair.
    Repair,
}

#[derive(Clone, Debug)]
pub enum Trouble {
    /// Strikes each request from the moment on.
    Lasting(Mishap),
    /// Strikes one, which the run must get over.
    Passing(Mishap),
    Refused,
    /// Its credential is not in the environment.
    Unset,
    /// What a coding agent says as it fails.
    Says(&'static str),
}

#[derive(Clone, Debug)]
pub struct Way {
    pub name: &'static str,
    pub trouble: Trouble,
    /// Whether asking again cannot help.
    pub is_final: bool,
    /// Words of the remedy, with `|` between alternatives.
    pub remedy: &'static str,
}

pub struct Cell {
    pub service: Service,
    pub moment: Moment,
    pub way: Way,
}

const LATER: &str =
    "run again|try again|tries again|next run|check the|check model|check that|raise the";
const NOW: &[(&str, &str)] = &[("retry-after", "0")];
const HOUR: &[(&str, &str)] = &[("retry-after", "3600")];
const ECHO: &str = r#"{"message":"Not for {credentials}","detail":"Not for {credentials}","error":{"message":"Not for {credentials}"}}"#;

fn stop(name: &'static str, mishap: Mishap, remedy: &'static str) -> Way {
    Way { name, trouble: Trouble::Lasting(mishap), is_final: true, remedy }
}

fn outage(name: &'static str, mishap: Mishap) -> Way {
    Way { name, trouble: Trouble::Lasting(mishap), is_final: false, remedy: LATER }
}

fn other(name: &'static str, trouble: Trouble, remedy: &'static str) -> Way {
    Way { name, is_final: matches!(trouble, Trouble::Unset), trouble, remedy }
}

/// What any server or network can do.
fn common_ways() -> Vec<Way> {
    vec![
        stop("long-limit", Answer(429, HOUR, "{}"), LATER),
        other("short-limit", Trouble::Passing(Mishap::RateLimit(1)), ""),
        outage("5xx", Answer(503, NOW, "<html>Service Unavailable</html>")),
        other("refused", Trouble::Refused, LATER),
        outage("cut", Cut),
        outage("garbled", Answer(200, &[], "<html>Sign in to this network</html>")),
        outage("lost", LostAnswer),
        outage("silence", Silence),
    ]
}

impl Service {
    pub fn is_model(self) -> bool {
        matches!(self, Self::Messages | Self::Responses | Self::Chat)
    }

    pub fn is_forge(self) -> bool {
        matches!(self, Self::Github | Self::GithubApp | Self::Gitlab | Self::Gitea | Self::Git)
    }

    pub fn is_slack(self) -> bool {
        matches!(self, Self::Webhook | Self::Bot)
    }

    fn moments(self) -> &'static [Moment] {
        use Moment::*;
        match self {
            Self::Chat => &[First, Midway, Review, Refresh, Repair],
            Self::Messages | Self::Responses => &[First, Review],
            Self::Crashlytics | Self::Sentry => &[First, Midway],
            Self::Github => &[First, Create, Refresh, Repair],
            Self::Gitlab | Self::Gitea => &[First, Create, Refresh],
            Self::GithubApp => &[First, Create],
            Self::Git => &[First, Push, Refresh],
            Self::Agent => &[First, Refresh],
            Self::BigQuery | Self::GoogleTokens | Self::Webhook | Self::Bot => &[First],
        }
    }

    fn ways(self) -> Vec<Way> {
        let denied = |credential, right| {
            vec![
                stop("credential", Answer(401, &[], ECHO), credential),
                stop("no-right", Answer(403, &[], ECHO), right),
            ]
        };
        let quota = |name, status, body| stop(name, Answer(status, &[], body), "add credit");
        let unset = |remedy| other("unset", Trouble::Unset, remedy);
        let model = |quotas: Vec<Way>| [denied("_API_KEY to", "_API_KEY to"), quotas].concat();
        let forge = |token| {
            let missing = stop("not-found", Answer(404, &[], ECHO), "`repo`");
            [denied(token, "token|App"), vec![missing, unset("set GIT")]].concat()
        };
        let own = match self {
            Self::Messages => model(vec![
                quota("billing", 402, r#"{"error":{"type":"billing_error","message":"Unpaid"}}"#),
                quota(
                    "quota",
                    429,
                    r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                ),
                quota(
                    "own-limit",
                    400,
                    r#"{"error":{"message":"You have reached your specified limits"}}"#,
                ),
                outage("overloaded", Answer(529, NOW, r#"{"error":{"type":"overloaded_error"}}"#)),
            ]),
            Self::Responses => {
                model(vec![quota("quota", 429, r#"{"error":{"code":"insufficient_quota"}}"#)])
            }
            Self::Chat => model(vec![quota(
                "quota",
                429,
                r#"[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}]"#,
            )]),
            Self::Agent => return agent_ways(),
            Self::BigQuery => vec![
                stop(
                    "credential",
                    Answer(
                        401,
                        &[],
                        r#"{"error":{"code":401,"message":"Expired","status":"UNAUTHENTICATED","errors":[{"reason":"authError"}]}}"#,
                    ),
                    "renew",
                ),
                stop(
                    "no-right",
                    Answer(
                        403,
                        &[],
                        r#"{"error":{"code":403,"message":"Denied","status":"PERMISSION_DENIED","errors":[{"reason":"accessDenied"}]}}"#,
                    ),
                    "grant",
                ),
                stop(
                    "quota",
                    Answer(
                        403,
                        &[],
                        r#"{"error":{"code":403,"message":"Spent","status":"PERMISSION_DENIED","errors":[{"reason":"quotaExceeded"}]}}"#,
                    ),
                    "raise",
                ),
            ],
            Self::GoogleTokens => vec![
                stop("credential", Answer(400, &[], r#"{"error":"invalid_grant"}"#), "gcloud auth"),
                stop("no-right", Answer(403, &[], r#"{"error":"access_denied"}"#), "gcloud auth"),
            ],
            Self::Crashlytics => denied("renew|credentials", "grant|Viewer|role"),
            Self::Sentry => {
                [denied("SENTRY_AUTH_TOKEN", "scope|:read"), vec![unset("set SENTRY")]].concat()
            }
            Self::Github => {
                let spent = &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "9999999999")];
                [forge("GITHUB_TOKEN"), vec![stop("quota", Answer(403, spent, "{}"), LATER)]]
                    .concat()
            }
            Self::GithubApp => forge("GITHUB_"),
            Self::Gitlab => forge("GITLAB_TOKEN"),
            Self::Gitea => forge("GITEA_TOKEN"),
            Self::Git => vec![
                stop("credential", Answer(401, &[("www-authenticate", "Basic")], ""), "token"),
                stop("no-right", Answer(403, &[], ""), "token"),
                stop("not-found", Answer(404, &[], ""), "`repo`"),
                unset("set GITHUB_TOKEN"),
            ],
            Self::Webhook => vec![
                stop("credential", Answer(404, &[], "no_service"), "SLACK_WEBHOOK_URL|webhook"),
                stop("no-right", Answer(403, &[], "action_prohibited"), "admin|webhook|channel"),
                stop("archived", Answer(410, &[], "channel_is_archived"), "channel"),
            ],
            Self::Bot => vec![
                stop(
                    "credential",
                    Answer(200, &[], r#"{"ok":false,"error":"token_revoked"}"#),
                    "SLACK_BOT_TOKEN",
                ),
                stop(
                    "no-right",
                    Answer(200, &[], r#"{"ok":false,"error":"missing_scope"}"#),
                    "chat:write",
                ),
                stop(
                    "not-invited",
                    Answer(200, &[], r#"{"ok":false,"error":"not_in_channel"}"#),
                    "invite|Invite",
                ),
            ],
        };
        let mut common = common_ways();
        match self {
            // Google names no wait, and backs off instead.
            Self::BigQuery | Self::GoogleTokens => common[0].is_final = false,
            // git has no retries.
            Self::Git => common.retain(|way| way.name != "short-limit"),
            // Five tries of 90 seconds.
            Self::Crashlytics | Self::Sentry => common.retain(|way| way.name != "silence"),
            _ => {}
        }
        [own, common].concat()
    }
}

fn agent_ways() -> Vec<Way> {
    let says = |name, words, is_final| Way {
        is_final,
        ..other(name, Trouble::Says(words), "check [delegate]|next run|run again")
    };
    vec![
        says("credential", "Invalid API key", true),
        says("no-right", r#"API Error: 403 {"error":{"type":"permission_error"}}"#, true),
        says("quota", "Credit balance is too low", true),
        says("limit", r#"API Error: 429 {"error":{"type":"rate_limit_error"}}"#, false),
        says("5xx", r#"API Error: 529 {"error":{"type":"overloaded_error"}}"#, false),
        says("refused", "API Error: Connection error.", false),
        outage("silence", Silence),
        other("unset", Trouble::Unset, "set it"),
    ]
}

pub fn cells() -> Vec<Cell> {
    use Service::*;
    let services = [
        Messages,
        Responses,
        Chat,
        Agent,
        BigQuery,
        GoogleTokens,
        Crashlytics,
        Sentry,
        Github,
        GithubApp,
        Gitlab,
        Gitea,
        Git,
        Webhook,
        Bot,
    ];
    let mut cells = Vec::new();
    for service in services {
        for &moment in service.moments() {
            let fits = |way: &Way| match (moment, &way.trouble) {
                // Each costs a proof.
                (Moment::Repair, _) => matches!(way.name, "credential" | "5xx"),
                (_, Trouble::Refused | Trouble::Unset) => {
                    matches!(moment, Moment::First | Moment::Refresh)
                }
                _ => true,
            };
            let ways = service.ways().into_iter().filter(fits);
            cells.extend(ways.map(|way| Cell { service, moment, way }));
        }
    }
    cells
}

impl Cell {
    pub fn name(&self) -> String {
        format!("{:?}/{:?}/{}", self.service, self.moment, self.way.name)
    }
}
