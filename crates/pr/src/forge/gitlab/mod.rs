//! GitLab's API. A draft is a merge request whose title has a prefix.
//!
//! GitLab runs a line that starts with `/` as a command of the token's user, so every text is sent
//! through [`without_quick_actions`]. `/merge` also needs the field `merge_request_diff_head_sha`,
//! which must never be sent.

mod access;
mod pipelines;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use crashlane_checkout::Token;
use crashlane_schema::CommitId;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use self::pipelines::Pipeline;
use super::{
    Ci, Draft, Forge, PullRequest, PullState,
    access::segment,
    draft_prefix::DraftPrefixes,
    fix_branches, is_name,
    rest::{Dialect, Listing, Rest, unless_refused},
};
use crate::Description;

pub const API_URL: &str = "https://gitlab.com/api/v4";
const DIALECT: Dialect = Dialect {
    name: "GitLab",
    token_header: "private-token",
    token_prefix: "",
    unauthorized: "set GITLAB_TOKEN to a token that has not expired",
    forbidden: "give the token the scope `api` and the Developer role",
    api_path: "/api/v4",
    page_size: ("per_page", "100"),
};

pub struct Gitlab {
    rest: Rest,
    /// `group/name`, with any subgroups between.
    repo: String,
    prefixes: DraftPrefixes,
    issues: Listing<Issue>,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    state: State,
    #[serde(default)]
    draft: bool,
    source_branch: String,
    /// Null once a fork has been deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    /// The head of its diff, which is worked out some time after it is opened or pushed to.
    sha: Option<CommitId>,
    merge_commit_sha: Option<CommitId>,
    squash_commit_sha: Option<CommitId>,
    merged_at: Option<Timestamp>,
    closed_at: Option<Timestamp>,
    updated_at: Timestamp,
    author: Option<User>,
    reviewers: Option<Vec<User>>,
    /// Lists leave it out.
    head_pipeline: Option<Pipeline>,
}

impl MergeRequest {
    /// Its branch, unless that is a fork's.
    fn own_branch(&self) -> Option<&str> {
        (self.source_project_id == Some(self.target_project_id)).then_some(&self.source_branch)
    }

    fn reviewer_ids(&self) -> Vec<u64> {
        self.reviewers.iter().flatten().map(|user| user.id).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    /// It is locked during a merge, which may yet fail.
    #[serde(alias = "locked")]
    Opened,
    Merged,
    Closed,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
    public_email: Option<String>,
}

#[derive(Deserialize)]
struct Branch {
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    id: CommitId,
}

#[derive(Deserialize)]
struct Note {
    body: String,
    /// GitLab's own record of an event.
    system: bool,
}

#[derive(Deserialize)]
struct Issue {
    iid: u64,
    title: String,
    web_url: String,
}

impl Gitlab {
    pub fn new(repo: &str, api_url: Option<&str>, token: &Token) -> Result<Self> {
        ensure!(
            repo.contains('/') && repo.split('/').all(is_name),
            "the forge's `repo` is not a project's path; write it like \"example/mobile/shop\""
        );
        let project = format!("/projects/{}", segment(repo));
        Ok(Self {
            rest: Rest::new(&DIALECT, api_url.unwrap_or(API_URL), project, token)?,
            repo: repo.into(),
            prefixes: DraftPrefixes::new("Draft:", &["[Draft]", "(Draft)"])?,
            issues: Listing::new("/issues", &[("state", "all")], |issue| issue.iid),
        })
    }

    async fn list(&self, query: &[(&str, &str)]) -> Result<Vec<MergeRequest>> {
        let listed = self.rest.all("/merge_requests", query).await;
        listed.with_context(|| format!("cannot list the merge requests of {}", self.repo))
    }

    /// A person may have changed it since `pull` was read.
    async fn current(&self, pull: &PullRequest) -> Result<MergeRequest> {
        self.rest.get(&route(pull)).await.with_context(|| format!("cannot read {}", pull.url))
    }

    async fn edit(&self, pull: &PullRequest, fields: &Value) -> Result<MergeRequest> {
        let edited = self.rest.write(Method::PUT, &route(pull), fields).await;
        edited.with_context(|| format!("cannot edit {}", pull.url))
    }

    async fn retitle(&self, pull: &PullRequest, fields: &Value, is_draft: bool) -> Result<()> {
        ensure!(
            self.edit(pull, fields).await?.draft == is_draft,
            "GitLab ignored the change to the title's `Draft:`, so make {} {} yourself",
            pull.url,
            if is_draft { "a draft" } else { "ready" },
        );
        Ok(())
    }

    async fn pull_request(&self, request: MergeRequest) -> Result<PullRequest> {
        let (state, ended) = match request.state {
            State::Opened if request.draft => (PullState::Draft, None),
            State::Opened => (PullState::Ready, None),
            State::Merged => (PullState::Merged, request.merged_at.or(Some(request.updated_at))),
            State::Closed => (PullState::Closed, request.closed_at.or(Some(request.updated_at))),
        };
        let head = match request.sha {
            Some(sha) if ended.is_some() => sha,
            sha => self.branch_head(&request.source_branch).await?.or(sha).with_context(|| {
                format!("{} has no commit; restore its branch, or delete it", request.web_url)
            })?,
        };
        // A fast-forward makes no commit of its own.
        let merged_as = request.merge_commit_sha.or(request.squash_commit_sha);
        let merged_as = (state == PullState::Merged).then(|| merged_as.unwrap_or(head.clone()));
        Ok(PullRequest {
            number: request.iid,
            url: request.web_url,
            title: request.title,
            body: request.description.unwrap_or_default(),
            state,
            head,
            ended,
            merged_as,
        })
    }

    async fn branch_head(&self, name: &str) -> Result<Option<CommitId>> {
        let branch = self.rest.get(&format!("/repository/branches/{}", segment(name))).await;
        let branch: Option<Branch> = unless_refused(branch, &[404])
            .with_context(|| format!("cannot read the branch {name} of {}", self.repo))?;
        Ok(branch.map(|branch| branch.commit.id))
    }

    /// The member that an owner names. A group or a role cannot be a reviewer.
    async fn member(&self, owner: &str) -> Result<Option<u64>> {
        let name = owner.strip_prefix('@').unwrap_or(owner);
        if name.starts_with('@') || name.contains('/') {
            return Ok(None);
        }
        let users: Vec<User> = (self.rest.all("/users", &[("search", name)]).await)
            .with_context(|| format!("cannot list the members of {}", self.repo))?;
        // The search also finds whoever has a similar name.
        let is_named = |user: &&User| {
            let mut names = user.public_email.iter().chain([&user.username]);
            names.any(|known| known.eq_ignore_ascii_case(name))
        };
        Ok(users.iter().find(is_named).map(|user| user.id))
    }
}

#[async_trait]
impl Forge for Gitlab {
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let mut pulls = Vec::new();
        for request in self.list(&[("source_branch", branch), ("state", "all")]).await? {
            if request.own_branch() == Some(branch) {
                pulls.push(self.pull_request(request).await?);
            }
        }
        Ok(pulls)
    }

    async fn open_branches(&self) -> Result<Vec<String>> {
        let requests = self.list(&[("state", "opened")]).await?;
        Ok(fix_branches(requests.iter().filter_map(MergeRequest::own_branch)))
    }

    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest> {
        let fields = json!({
            "title": self.prefixes.title(&draft.description.title, true),
            "description": without_quick_actions(&draft.description.body),
            "source_branch": draft.branch,
            "target_branch": draft.base,
        });
        let request = (self.rest.write(Method::POST, "/merge_requests", &fields).await)
            .with_context(|| format!("cannot open a draft merge request in {}", self.repo))?;
        self.pull_request(request).await
    }

    async fn describe(&self, pull: &PullRequest, description: &Description) -> Result<()> {
        let is_draft = self.current(pull).await?.draft;
        let fields = json!({
            "title": self.prefixes.title(&description.title, is_draft),
            "description": without_quick_actions(&description.body),
        });
        self.retitle(pull, &fields, is_draft).await
    }

    async fn set_draft(&self, pull: &PullRequest, is_draft: bool) -> Result<()> {
        let current = self.current(pull).await?;
        if current.draft == is_draft {
            return Ok(());
        }
        let title = self.prefixes.title(&current.title, is_draft);
        self.retitle(pull, &json!({ "title": title }), is_draft).await
    }

    async fn close(&self, pull: &PullRequest) -> Result<()> {
        self.edit(pull, &json!({ "state_event": "close" })).await.map(drop)
    }

    async fn request_review(&self, pull: &PullRequest, owners: &[String]) -> Result<Vec<String>> {
        let current = self.current(pull).await?;
        let author = current.author.as_ref().map(|user| user.id);
        // The list is replaced whole, and the Free tier keeps only its first.
        let mut reviewers = current.reviewer_ids();
        let mut ids = Vec::new();
        for owner in owners {
            let id = self.member(owner).await?.filter(|id| Some(*id) != author);
            reviewers.extend(id.filter(|id| !reviewers.contains(id)));
            ids.push(id);
        }
        if reviewers != current.reviewer_ids() {
            reviewers =
                self.edit(pull, &json!({ "reviewer_ids": reviewers })).await?.reviewer_ids();
        }
        let is_asked = |id: &Option<u64>| id.is_some_and(|id| reviewers.contains(&id));
        let unasked = owners.iter().zip(ids).filter(|(_, id)| !is_asked(id));
        Ok(unasked.map(|(owner, _)| owner.clone()).collect())
    }

    async fn comments(&self, pull: &PullRequest) -> Result<Vec<String>> {
        let (route, query) = (format!("{}/notes", route(pull)), [("sort", "asc")]);
        let notes: Vec<Note> = (self.rest.all(&route, &query).await)
            .with_context(|| format!("cannot read the comments on {}", pull.url))?;
        Ok(notes.into_iter().filter(|note| !note.system).map(|note| note.body).collect())
    }

    async fn comment(&self, pull: &PullRequest, body: &str) -> Result<()> {
        let route = format!("{}/notes", route(pull));
        let fields = json!({ "body": without_quick_actions(body) });
        let _: IgnoredAny = (self.rest.write(Method::POST, &route, &fields).await)
            .with_context(|| format!("cannot comment on {}", pull.url))?;
        Ok(())
    }

    async fn ci(&self, pull: &PullRequest) -> Result<Ci> {
        let latest = self.current(pull).await?.head_pipeline;
        (pipelines::ci(&self.rest, &pull.head, latest).await)
            .with_context(|| format!("cannot read the CI of {}", pull.url))
    }

    async fn find_ticket(&self, marker: &str) -> Result<Option<String>> {
        let marked = |issue: &Issue| issue.title.contains(marker).then(|| issue.web_url.clone());
        let found = (self.issues.select(&self.rest, marked).await).with_context(|| {
            format!("cannot list the issues of {}, which must be turned on", self.repo)
        })?;
        Ok(found.into_iter().next())
    }

    async fn open_ticket(&self, description: &Description) -> Result<String> {
        let body = without_quick_actions(&description.body);
        let fields = json!({ "title": description.title, "description": body });
        let issue: Issue = (self.rest.write(Method::POST, "/issues", &fields).await)
            .with_context(|| format!("cannot open an issue in {}", self.repo))?;
        Ok(issue.web_url)
    }
}

fn route(pull: &PullRequest) -> String {
    format!("/merge_requests/{}", pull.number)
}

/// Puts a zero-width space before each line that starts with `/`, even in a code block, as older
/// servers overlook some. GitLab deletes carriage returns and trims the text before it looks.
fn without_quick_actions(text: &str) -> String {
    let guarded = |line: &str| match line.trim_start().starts_with('/') {
        true => line.replacen('/', "\u{200b}/", 1),
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(guarded).collect()
}
