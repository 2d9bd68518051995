//! Merge requests, their reviewers and their notes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    FakeGitlab, Quirk,
    project::{Answer, MEMBERS, Project, WEB_URL, text, user},
};
use crate::forge::{Pull, PullState};

const DRAFT_PREFIXES: [&str; 3] = ["draft:", "[draft]", "(draft)"];

pub struct MergeRequest {
    pub shown: Pull,
    /// With any prefix.
    title: String,
    pub is_from_fork: bool,
    /// GitLab works this out in the background. Here it waits for a pipeline, or for the end.
    pub diff_head: Option<String>,
    squashed_as: Option<String>,
    ended: Option<Timestamp>,
}

impl MergeRequest {
    pub fn is_own_and_open(&self) -> bool {
        !self.is_from_fork && self.shown.state == PullState::Open
    }

    fn state(&self) -> &str {
        match self.shown.state {
            PullState::Open => "opened",
            PullState::Closed => "closed",
            PullState::Merged => "merged",
        }
    }

    fn json(&self) -> Value {
        let ended_as = |state| self.ended.filter(|_| self.shown.state == state);
        json!({
            "iid": self.shown.number,
            "web_url": self.shown.url,
            "title": self.title,
            "description": self.shown.body,
            "state": self.state(),
            "draft": self.shown.draft,
            "source_branch": self.shown.head,
            "target_branch": self.shown.base,
            "source_project_id": if self.is_from_fork { 8 } else { 7 },
            "target_project_id": 7,
            "sha": self.diff_head,
            "merge_commit_sha": null,
            "squash_commit_sha": self.squashed_as,
            "merged_at": ended_as(PullState::Merged),
            "closed_at": ended_as(PullState::Closed),
            "updated_at": "2026-01-07T09:00:00.000+01:00",
            "author": user(FakeGitlab::BOT),
            "reviewers": self.shown.reviewers.iter().map(|name| user(name)).collect::<Value>(),
        })
    }
}

impl Project {
    pub fn list_requests(&self, query: &Value) -> Answer {
        let branch = query["source_branch"].as_str().filter(|_| !self.has(Quirk::IgnoresFilter));
        let state = query["state"].as_str().filter(|state| *state != "all");
        let is_wanted = |request: &&MergeRequest| {
            branch.is_none_or(|branch| branch == request.shown.head)
                && state.is_none_or(|state| state == request.state())
        };
        (200, self.requests.iter().rev().filter(is_wanted).map(MergeRequest::json).collect())
    }

    pub fn whole_request(&self, iid: usize) -> Value {
        let mut request = self.requests[iid - 1].json();
        request["head_pipeline"] = self.head_pipeline(iid);
        request
    }

    pub fn create_request(&mut self, asked: &Value) -> Answer {
        let (head, base) = (text(asked, "source_branch"), text(asked, "target_branch"));
        if let Some(refusal) = too_long(asked) {
            return refusal;
        }
        for (field, branch) in [("source_branch", head), ("target_branch", base)] {
            if !self.branches.contains_key(branch) {
                return (400, json!({ "message": { field: ["does not exist"] } }));
            }
        }
        if head == base {
            let words = "You can't use same project/branch for source and target";
            return (422, json!({ "message": [words] }));
        }
        let is_twin = |it: &&MergeRequest| it.shown.head == head && it.shown.base == base;
        if let Some(twin) = self.requests.iter().filter(is_twin).find(|it| it.is_own_and_open()) {
            let words = "Another open merge request already exists for this source branch";
            return (409, json!({ "message": [format!("{words}: !{}", twin.shown.number)] }));
        }
        self.add_request(text(asked, "title"), text(asked, "description"), head, base);
        (201, self.whole_request(self.requests.len()))
    }

    pub fn add_request(
        &mut self,
        title: &str,
        body: &str,
        head: &str,
        base: &str,
    ) -> &mut MergeRequest {
        let number = self.requests.len() + 1;
        let shown = Pull {
            number,
            url: format!("{WEB_URL}/merge_requests/{number}"),
            title: String::new(),
            body: body.into(),
            head: head.into(),
            head_commit: self.branches.get(head).cloned().unwrap_or_default(),
            base: base.into(),
            draft: false,
            state: PullState::Open,
            reviewers: Vec::new(),
            comments: Vec::new(),
        };
        self.requests.push(MergeRequest {
            shown,
            title: String::new(),
            is_from_fork: false,
            diff_head: None,
            squashed_as: None,
            ended: None,
        });
        self.retitle(number, title);
        &mut self.requests[number - 1]
    }

    pub fn edit_request(&mut self, iid: usize, asked: &Value) -> Answer {
        if let Some(refusal) = too_long(asked) {
            return refusal;
        }
        if let Some(title) = asked["title"].as_str() {
            self.retitle(iid, title);
        }
        if asked["state_event"] == "close" {
            self.mark(iid, PullState::Closed);
        }
        let most_reviewers = if self.has(Quirk::FreeTier) { 1 } else { usize::MAX };
        let shown = &mut self.requests[iid - 1].shown;
        if let Some(body) = asked["description"].as_str() {
            shown.body = body.into();
        }
        if let Some(ids) = asked["reviewer_ids"].as_array() {
            let name = |id: &Value| MEMBERS[id.as_u64().unwrap() as usize].to_owned();
            shown.reviewers = ids.iter().map(name).take(most_reviewers).collect();
        }
        (200, self.whole_request(iid))
    }

    pub fn retitle(&mut self, iid: usize, title: &str) {
        let mut bare = title;
        while let Some(prefix) =
            DRAFT_PREFIXES.iter().find(|it| bare.to_lowercase().starts_with(*it))
        {
            bare = bare[prefix.len()..].trim_start();
        }
        let is_draft = bare != title && !self.has(Quirk::IgnoresDrafts);
        let request = &mut self.requests[iid - 1];
        (request.title, request.shown.title) = (title.into(), bare.into());
        request.shown.draft = is_draft;
    }

    /// Newest first unless asked otherwise, and with GitLab's own among them.
    pub fn notes(&self, iid: usize, query: &Value) -> Answer {
        let mut notes = vec![json!({ "body": "added 1 commit", "system": true })];
        let comments = &self.requests[iid - 1].shown.comments;
        notes.extend(comments.iter().map(|body| json!({ "body": body, "system": false })));
        if query["sort"] != "asc" {
            notes.reverse();
        }
        (200, notes.into())
    }

    pub fn merge(&mut self, iid: usize) {
        let Pull { base, head, title, .. } = self.requests[iid - 1].shown.clone();
        let squashed = (!self.has(Quirk::FastForward)).then(|| {
            let tree = self.repo.git(&["merge-tree", "--write-tree", &base, &head]);
            self.repo.git(&["commit-tree", "-p", &base, "-m", &title, &tree])
        });
        self.repo.git(&[
            "update-ref",
            &format!("refs/heads/{base}"),
            squashed.as_ref().unwrap_or(&head),
        ]);
        self.requests[iid - 1].squashed_as = squashed;
        self.end(iid, PullState::Merged);
    }

    pub fn end(&mut self, iid: usize, state: PullState) {
        self.mark(iid, state);
        let branch = &self.requests[iid - 1].shown.head;
        self.repo.git(&["update-ref", "-d", &format!("refs/heads/{branch}")]);
    }

    fn mark(&mut self, iid: usize, state: PullState) {
        let request = &mut self.requests[iid - 1];
        request.diff_head = Some(request.shown.head_commit.clone());
        (request.shown.state, request.ended) = (state, Some(Timestamp::now()));
    }
}

fn too_long(asked: &Value) -> Option<Answer> {
    let fault = json!({ "message": { "title": ["is too long (maximum is 255 characters)"] } });
    (text(asked, "title").chars().count() > 255).then_some((400, fault))
}
