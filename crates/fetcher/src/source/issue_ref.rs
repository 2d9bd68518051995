//! An issue as a person names it: by its id, or by a link to its page. A link is only parsed.

use url::Url;

use super::Source;

#[derive(Clone, Debug, PartialEq)]
pub struct IssueRef {
    id: String,
    home: Home,
}

/// Where the issue is, as far as its name tells.
#[derive(Clone, Debug, PartialEq)]
enum Home {
    /// `app` is `android:com.shop`, or Firebase's id of the app.
    Crashlytics {
        app: Option<String>,
    },
    Sentry {
        organization: Option<String>,
        project: Option<String>,
    },
}

impl IssueRef {
    /// None if the text has the shape of neither, as most file names do.
    pub fn parse(text: &str) -> Option<Self> {
        // Chats and mail programs put a link in angle brackets.
        let text = text.trim().trim_matches(['<', '>']);
        match Url::parse(text) {
            Ok(link) if link.scheme().starts_with("http") => Self::from_link(&link),
            _ => Self::from_id(text),
        }
    }

    fn from_id(id: &str) -> Option<Self> {
        if id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Some(Self {
                id: id.to_ascii_lowercase(),
                home: Home::Crashlytics { app: None },
            });
        }
        let is_number = id.bytes().all(|byte| byte.is_ascii_digit()) && id.parse::<u64>().is_ok();
        let is_part = |part: &str| {
            let is_capital = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
            !part.is_empty() && part.chars().all(is_capital)
        };
        let is_short_id = id.len() <= 128 && id.contains('-') && id.split('-').all(is_part);
        let home = Home::Sentry { organization: None, project: None };
        (is_number || is_short_id).then(|| Self { id: id.to_owned(), home })
    }

    fn from_link(link: &Url) -> Option<Self> {
        let path: Vec<&str> = link.path_segments()?.collect();
        let at = path.iter().rposition(|&segment| segment == "issues")?;
        let Self { id, home } = Self::from_id(path.get(at + 1)?)?;
        let host = link.host_str()?;
        let home = match (home, &path[..at]) {
            (Home::Crashlytics { .. }, [.., "crashlytics", "app", app]) => {
                Home::Crashlytics { app: Some(app.replace("%3A", ":").replace("%3a", ":")) }
            }
            (Home::Crashlytics { .. }, _) => return None,
            (Home::Sentry { .. }, before) => {
                let (organization, project) = match *before {
                    [.., "organizations", organization] => (organization, None),
                    [] => (host.strip_suffix(".sentry.io")?.split('.').next()?, None),
                    // A forge's issues have this path too.
                    [organization, project] if host.contains("sentry") => {
                        (organization, Some(project.to_owned()))
                    }
                    _ => return None,
                };
                let mut query = link.query_pairs();
                let number = query.find(|(key, value)| key == "project" && value != "-1");
                Home::Sentry {
                    organization: Some(organization.to_owned()),
                    project: project.or(number.map(|(_, value)| value.into_owned())),
                }
            }
        };
        Some(Self { id, home })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn service(&self) -> &'static str {
        match self.home {
            Home::Crashlytics { .. } => "Crashlytics",
            Home::Sentry { .. } => "Sentry",
        }
    }

    /// Whether nothing rules out that `source` has the issue.
    pub fn may_be_in(&self, source: &Source) -> bool {
        match (&self.home, source) {
            (Home::Crashlytics { app }, Source::Crashlytics(settings)) => {
                let platform = settings.project_and_platform().map_or("", |(_, name)| name);
                app.as_ref().is_none_or(|app| *app == settings.app_id || app.starts_with(platform))
            }
            (Home::Crashlytics { app }, Source::Bigquery(settings)) => {
                // Firebase's id of an app, which starts with a digit, does not name its table.
                let is_id = |app: &str| app.starts_with(|c: char| c.is_ascii_digit());
                app.as_deref().is_none_or(|app| is_id(app) || settings.is_of(app))
            }
            (Home::Sentry { organization, project }, Source::Sentry(settings)) => {
                // Either may be given by its slug or by its number.
                let may_be = |named: &Option<String>, ours: &str| {
                    let is_number = |name: &str| name.parse::<u64>().is_ok();
                    named.as_deref().is_none_or(|it| it == ours || is_number(it) != is_number(ours))
                };
                may_be(organization, &settings.organization) && may_be(project, &settings.project)
            }
            _ => false,
        }
    }

    /// Whether the name points at the app with this source and these `app_prefixes`.
    pub fn suggests(&self, source: &Source, prefixes: &[String]) -> bool {
        match (&self.home, source) {
            (Home::Crashlytics { app: Some(app) }, _) => {
                let bundle = app.rsplit(':').next().unwrap_or(app);
                prefixes.iter().any(|prefix| crashlane_trace::jvm::is_within(bundle, prefix))
            }
            (Home::Sentry { project, .. }, Source::Sentry(settings)) => {
                let slug = self.id.rsplit_once('-').map(|(slug, _)| slug).or(project.as_deref());
                slug.is_some_and(|slug| slug.eq_ignore_ascii_case(&settings.project))
            }
            _ => false,
        }
    }
}
