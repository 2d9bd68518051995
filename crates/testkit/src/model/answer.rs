//! What a script can have the model do.

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) kind: Kind,
    pub(super) headers: HeaderMap,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Said(Said),
    Http(StatusCode, String),
    Hang,
}

#[derive(Clone, Debug)]
pub(super) struct Said {
    pub text: String,
    /// Names and arguments.
    pub calls: Vec<(String, String)>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Clean,
    CutShort,
    Refused,
}

impl Said {
    pub fn is_silent(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty()
    }
}

impl Answer {
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls(vec![(name, arguments)])
    }

    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.iter().map(|(name, json)| (name.to_string(), json.to_string()));
        Self::said("", calls.collect(), Ending::Clean)
    }

    /// With an empty text, a turn of reasoning alone.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::said(text.as_ref(), Vec::new(), Ending::Clean)
    }

    /// Arguments that need not be JSON. Messages can carry only an object, and sends `{}` instead.
    pub fn raw_arguments(name: &str, arguments: &str) -> Self {
        Self::said("", vec![(name.into(), arguments.into())], Ending::Clean)
    }

    /// The same text or calls, stopped by the limit on output.
    pub fn cut_short(mut self) -> Self {
        let Kind::Said(said) = &mut self.kind else { panic!("only a turn can be cut short") };
        said.ending = Ending::CutShort;
        self
    }

    pub fn refusal() -> Self {
        Self::said("", Vec::new(), Ending::Refused)
    }

    /// Any response. It says `Retry-After: 0`, so that a client that retries does not wait.
    pub fn http(status: u16, body: impl ToString) -> Self {
        let kind = Kind::Http(StatusCode::from_u16(status).unwrap(), body.to_string());
        Self { kind, headers: HeaderMap::new() }.header("retry-after", "0")
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    /// No response, ever.
    pub fn hang() -> Self {
        Self { kind: Kind::Hang, headers: HeaderMap::new() }
    }

    fn said(text: &str, calls: Vec<(String, String)>, ending: Ending) -> Self {
        let kind = Kind::Said(Said { text: text.into(), calls, ending });
        Self { kind, headers: HeaderMap::new() }
    }
}
