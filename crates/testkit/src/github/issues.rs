//! Issues, and the comments on pull requests, which GitHub counts among them.

use serde_json::{Value, json};

use super::hub::{Answer, Hub, bad_text, page, text};
use crate::forge::{PullState, Ticket};

pub struct Issue {
    pub shown: Ticket,
    number: usize,
    is_open: bool,
}

impl Hub {
    pub fn list_issues(&self, query: &Value) -> Answer {
        let pulls = self.pulls.iter().map(|pull| {
            let pull = &pull.shown;
            let mut issue =
                issue_json(pull.number, &pull.title, &pull.url, pull.state == PullState::Open);
            issue["pull_request"] = json!({ "html_url": pull.url });
            issue
        });
        let mut issues: Vec<_> = self.issues.iter().map(Issue::json).chain(pulls).collect();
        let state = query["state"].as_str().unwrap_or("open");
        issues.retain(|issue| state == "all" || issue["state"] == state);
        issues.sort_by_key(|issue| issue["number"].as_u64());
        if query["direction"] != "asc" {
            issues.reverse();
        }
        (200, page(issues, query))
    }

    pub fn create_issue(&mut self, asked: &Value) -> Answer {
        bad_text(asked).unwrap_or_else(|| {
            (201, self.add_issue(text(asked, "title"), text(asked, "body"), true).json())
        })
    }

    pub fn add_issue(&mut self, title: String, body: String, is_open: bool) -> &Issue {
        let number = self.next_number();
        let shown = Ticket { url: self.web_url("issues", number), title, body };
        self.issues.push(Issue { shown, number, is_open });
        self.issues.last().unwrap()
    }

    pub fn list_comments(&mut self, number: usize, query: &Value) -> Answer {
        let comments = self.pull(number).shown.comments.iter().zip(1..);
        (200, page(comments.map(|(body, id)| json!({ "id": id, "body": body })), query))
    }

    pub fn comment(&mut self, number: usize, asked: &Value) -> Answer {
        bad_text(asked).unwrap_or_else(|| {
            let comments = &mut self.pull(number).shown.comments;
            comments.push(text(asked, "body"));
            (201, json!({ "id": comments.len(), "body": asked["body"] }))
        })
    }
}

impl Issue {
    fn json(&self) -> Value {
        issue_json(self.number, &self.shown.title, &self.shown.url, self.is_open)
    }
}

fn issue_json(number: usize, title: &str, url: &str, is_open: bool) -> Value {
    let state = if is_open { "open" } else { "closed" };
    json!({ "number": number, "title": title, "html_url": url, "state": state })
}
