//! The forge that a repository's remote points to.

use url::Url;

use super::{ForgeSettings, is_name};

/// Files that only one forge reads, and so tell what a server with a neutral name is.
const SIGNS: [(&str, &str); 3] =
    [(".gitlab-ci.yml", "gitlab"), (".gitea/", "gitea"), (".forgejo/", "gitea")];
const OTHER_FORGES: [&str; 4] = ["bitbucket", "azure", "visualstudio", "googlesource"];

impl ForgeSettings {
    /// Only the host and the path of `remote` are used, so no credential in it can come along.
    /// `has` says whether any path of the repository starts in a given way.
    pub fn of_remote(remote: &str, has: impl Fn(&str) -> bool) -> Option<Self> {
        let url = match remote.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(remote),
            (host, path) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
        };
        let url = url.ok()?;
        let host = url.host_str()?.to_lowercase();
        let repo = url.path().trim_matches('/').trim_end_matches(".git").to_owned();
        let depth = repo.split('/').count();
        if depth < 2 || !repo.split('/').all(is_name) {
            return None;
        }
        let is_http = matches!(url.scheme(), "http" | "https");
        // It is an alias of SSH's. A guess could send the token to someone else's server.
        if !is_http && !host.contains('.') {
            return None;
        }
        let is_hosted = |kind: &str| {
            let Some((start, end)) = host.split_once(&format!("{kind}.com")) else { return false };
            // `github.com-work` and `work.github.com` are the usual aliases for a second account.
            let is_alias = !is_http
                && end.strip_prefix(['-', '_', '.']).is_some_and(|name| !name.contains('.'));
            (start.is_empty() || start.ends_with('.')) && (end.is_empty() || is_alias)
        };
        let site = match is_http {
            true => url.origin().ascii_serialization(),
            false => format!("https://{host}"),
        };
        let named = ["github", "gitlab", "gitea", "forgejo", "codeberg"];
        let named = named.into_iter().find(|kind| host.contains(kind));
        let is_other = OTHER_FORGES.iter().any(|name| host.contains(name));
        let shown = || SIGNS.iter().find(|(path, _)| !is_other && has(path)).map(|(_, kind)| *kind);
        let kind = named.or_else(shown)?;
        let own_api = |path| (!is_hosted(kind)).then(|| format!("{site}/api/{path}"));
        let may_be_alias = !is_http && host.matches('.').count() == 1 && !is_hosted(kind);
        match kind {
            // Such as `github.work`, a name that anyone could own.
            "github" | "gitlab" if may_be_alias => None,
            "gitlab" => Some(Self::Gitlab { repo, api_url: own_api("v4") }),
            _ if depth > 2 => None,
            "github" => Some(Self::Github { repo, api_url: own_api("v3") }),
            _ => Some(Self::Gitea { repo, api_url: format!("{site}/api/v1"), draft_prefix: None }),
        }
    }
}
