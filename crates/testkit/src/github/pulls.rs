//! Pull requests, in REST and in GraphQL.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    FakeGithub, Fault,
    hub::{Answer, Hub, bad_text, graphql_error, invalid, invalid_field, page, refusal, text},
};
use crate::forge::{Pull, PullState, REVIEWER};

const NO_DRAFTS: &str = "Draft pull requests are not supported in this repository.";
/// What an open or rejected pull request gives as its merge commit.
const TRIAL_MERGE: &str = "e5bd3914e2e596debea16f433f57875b5b90bcd6";

pub struct StoredPull {
    pub shown: Pull,
    pub merged_as: Option<String>,
    ended: Option<Timestamp>,
    is_from_fork: bool,
}

impl StoredPull {
    fn is_open_here(&self) -> bool {
        self.shown.state == PullState::Open && !self.is_from_fork
    }

    fn node_id(&self) -> String {
        format!("PR_node{}", self.shown.number)
    }

    fn end(&mut self, state: PullState) {
        self.shown.state = state;
        self.ended = Timestamp::from_second(Timestamp::now().as_second()).ok();
    }
}

impl Hub {
    pub fn pull(&mut self, number: usize) -> &mut StoredPull {
        self.pulls.iter_mut().find(|pull| pull.shown.number == number).unwrap()
    }

    pub fn follow_branches(&mut self) {
        for index in 0..self.pulls.len() {
            if self.pulls[index].is_open_here() {
                match self.branch(&self.pulls[index].shown.head) {
                    Some(commit) => self.pulls[index].shown.head_commit = commit,
                    None => self.pulls[index].end(PullState::Closed),
                }
            }
        }
    }

    pub fn end(&mut self, number: usize, state: PullState) {
        self.pull(number).end(state);
        let branch = format!("refs/heads/{}", self.pull(number).shown.head);
        self.git(&["update-ref", "-d", &branch]).unwrap();
    }

    pub fn list_pulls(&mut self, query: &Value) -> Answer {
        let head = query["head"].as_str().filter(|head| head.contains(':'));
        let head = head.filter(|_| !self.strikes(Fault::IgnoresFilter));
        let state = query["state"].as_str().unwrap_or("open");
        let is_wanted = |pull: &Value| {
            let label = pull["head"]["label"].as_str().unwrap();
            (state == "all" || pull["state"] == state)
                && head.is_none_or(|head| head.eq_ignore_ascii_case(label))
        };
        let pulls = self.pulls.iter().rev().map(|pull| self.pull_json(pull.shown.number));
        (200, page(pulls.filter(is_wanted), query))
    }

    pub fn create_pull(&mut self, asked: &Value) -> Answer {
        let (head, base) = (text(asked, "head"), text(asked, "base"));
        let Some(head_commit) = self.branch(&head) else { return invalid_field("head") };
        let Some(base_commit) = self.branch(&base) else { return invalid_field("base") };
        if let Some(refusal) = bad_text(asked) {
            return refusal;
        }
        if self.git(&["merge-base", "--is-ancestor", &head_commit, &base_commit]).is_some() {
            return invalid(&format!("No commits between {base} and {head}"));
        }
        let is_twin = |pull: &Pull| pull.head == head && pull.base == base;
        if self.pulls.iter().any(|pull| pull.is_open_here() && is_twin(&pull.shown)) {
            return invalid(&format!("A pull request already exists for {}.", self.label(&head)));
        }
        let wants_draft = asked["draft"] == true;
        if wants_draft && self.strikes(Fault::RefusesDrafts) {
            return invalid(NO_DRAFTS);
        }
        let draft = wants_draft && !self.strikes(Fault::IgnoresDrafts);
        let pull = &mut self.add_pull(asked, head_commit).shown;
        pull.draft = draft;
        let number = pull.number;
        (201, self.pull_json(number))
    }

    pub fn add_pull_from_fork(&mut self, branch: &str) {
        let asked = json!({ "title": "From a fork", "head": branch, "base": "main" });
        self.add_pull(&asked, TRIAL_MERGE.into()).is_from_fork = true;
    }

    fn add_pull(&mut self, asked: &Value, head_commit: String) -> &mut StoredPull {
        let number = self.next_number();
        let shown = Pull {
            number,
            url: self.web_url("pull", number),
            title: text(asked, "title"),
            body: text(asked, "body"),
            head: text(asked, "head"),
            head_commit,
            base: text(asked, "base"),
            draft: false,
            state: PullState::Open,
            reviewers: Vec::new(),
            comments: Vec::new(),
        };
        self.pulls.push(StoredPull { shown, merged_as: None, ended: None, is_from_fork: false });
        self.pull(number)
    }

    pub fn update_pull(&mut self, number: usize, asked: &Value) -> Answer {
        if let Some(refusal) = bad_text(asked) {
            return refusal;
        }
        if asked["state"] == "closed" {
            self.pull(number).end(PullState::Closed);
        }
        let pull = &mut self.pull(number).shown;
        for (field, old) in [("title", &mut pull.title), ("body", &mut pull.body)] {
            if let Some(new) = asked[field].as_str() {
                *old = new.into();
            }
        }
        (200, self.pull_json(number))
    }

    pub fn request_reviewers(&mut self, number: usize, asked: &Value) -> Answer {
        let names = |field: &str| -> Vec<_> {
            let names = asked[field].as_array().into_iter().flatten();
            names.map(|name| name.as_str().unwrap().to_lowercase()).collect()
        };
        let (mut users, teams) = (names("reviewers"), names("team_reviewers"));
        if users.iter().any(|user| user == FakeGithub::AUTHOR) {
            return refusal(422, "Review cannot be requested from pull request author.");
        }
        if teams.iter().any(|team| team != FakeGithub::TEAM) {
            return refusal(422, "Reviews may only be requested from collaborators.");
        }
        users.retain(|user| user == REVIEWER);
        let reviewers = &mut self.pull(number).shown.reviewers;
        for name in users.into_iter().chain(teams) {
            if !reviewers.contains(&name) {
                reviewers.push(name);
            }
        }
        (201, self.pull_json(number))
    }

    /// Knows the two mutations that change a draft, each in one spelling.
    pub fn graphql(&mut self, asked: &Value) -> Answer {
        let query: String = text(asked, "query").split_whitespace().collect();
        let is_asked = |(name, _): &(&str, bool)| {
            let rest = "(input:{pullRequestId:$id}){pullRequest{isDraft}}}";
            query == format!("mutation($id:ID!){{{name}{rest}")
        };
        let known = [("markPullRequestReadyForReview", false), ("convertPullRequestToDraft", true)];
        let Some((name, draft)) = known.into_iter().find(is_asked) else {
            self.breaches.push(format!("unexpected GraphQL: {query}"));
            return graphql_error("UNPROCESSABLE", "Parse error");
        };
        if draft && self.strikes(Fault::RefusesDrafts) {
            return graphql_error("UNPROCESSABLE", NO_DRAFTS);
        }
        match self.pulls.iter_mut().find(|pull| asked["variables"]["id"] == pull.node_id()) {
            None => graphql_error("NOT_FOUND", "Could not resolve to a node with that global id"),
            Some(pull) if !pull.is_open_here() => graphql_error("UNPROCESSABLE", "It is closed"),
            Some(pull) => {
                pull.shown.draft = draft;
                (200, json!({ "data": { name: { "pullRequest": { "isDraft": draft } } } }))
            }
        }
    }

    pub fn pull_json(&self, number: usize) -> Value {
        let stored = self.pulls.iter().find(|pull| pull.shown.number == number).unwrap();
        let pull = &stored.shown;
        let end = |branch: &str, commit: &str, repo: u8| {
            let label = self.label(branch);
            json!({ "label": label, "ref": branch, "sha": commit, "repo": { "id": repo } })
        };
        let asked = |field: &str, name: &str| -> Value {
            pull.reviewers.iter().filter(|it| *it == name).map(|it| json!({ field: it })).collect()
        };
        json!({
            "number": number,
            "node_id": stored.node_id(),
            "html_url": pull.url,
            "title": pull.title,
            "body": pull.body,
            "state": if pull.state == PullState::Open { "open" } else { "closed" },
            "draft": pull.draft,
            "closed_at": stored.ended,
            "merged_at": stored.ended.filter(|_| pull.state == PullState::Merged),
            "merge_commit_sha": stored.merged_as.as_deref().unwrap_or(TRIAL_MERGE),
            "head": end(&pull.head, &pull.head_commit, 1 + u8::from(stored.is_from_fork)),
            "base": end(&pull.base, TRIAL_MERGE, 1),
            "requested_reviewers": asked("login", REVIEWER),
            "requested_teams": asked("slug", FakeGithub::TEAM),
        })
    }

    fn label(&self, branch: &str) -> String {
        format!("{}:{branch}", self.repo.split('/').next().unwrap())
    }

    fn branch(&self, name: &str) -> Option<String> {
        self.git(&["show-ref", "--verify", "--hash", &format!("refs/heads/{name}")])
    }
}
