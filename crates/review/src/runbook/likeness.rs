//! What a crash is known by, and how much of that something earlier shares.

use std::collections::{BTreeSet, HashSet};

use crashlane_checkout::file_stem;
use crashlane_schema::{Fix, Triage};

/// So many unrelated crashes have one of these, or a signal's name, that it means nothing alone.
const COMMONPLACE: &[&str] = &[
    "Error",
    "Exception",
    "IllegalArgumentException",
    "IllegalStateException",
    "NSInternalInconsistencyException",
    "NSInvalidArgumentException",
    "NullPointerException",
    "RuntimeException",
    "TypeError",
];
const SIGNAL_PREFIXES: &[&str] = &["EXC_", "SIG"];
/// A shorter message, such as `closed`, could be anyone's.
const LEAST_MESSAGE_BYTES: usize = 20;
/// What any one telling trait is worth.
const SIMILAR: u32 = 3;

pub struct Signs<'a> {
    fingerprint: &'a str,
    /// Without its package.
    pub exception: Option<&'a str>,
    message: Option<&'a str>,
    /// Such as `Cart.total`.
    function: Option<&'a str>,
    /// Where it crashes, and the app files that its fix changes.
    pub paths: BTreeSet<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    Crash,
    Exception,
    CommonException,
    Message,
    Function,
    File,
}

pub struct Likeness(BTreeSet<Trait>);

impl<'a> Signs<'a> {
    pub fn of(triage: &'a Triage, fix: &'a Fix) -> Self {
        let (exception, message) = triage.crash.headline();
        let changed = fix.files.iter().filter(|file| !file.is_test).map(|file| file.path.as_str());
        Self {
            fingerprint: &triage.crash.fingerprint,
            exception: exception
                .and_then(|name| name.split_whitespace().next()?.rsplit(['.', '$']).next())
                .filter(|name| name.starts_with(char::is_uppercase)),
            message: message.filter(|message| message.len() >= LEAST_MESSAGE_BYTES),
            function: triage.focus().and_then(|site| site.function.as_deref()),
            paths: changed.chain(triage.focus().map(|site| site.path.as_str())).collect(),
        }
    }

    pub fn shared_with(&self, other: &Signs<'_>) -> Likeness {
        let is_same = |ours: Option<&str>, theirs| ours.is_some() && ours == theirs;
        Likeness::of([
            (Trait::Crash, self.fingerprint == other.fingerprint),
            (self.exception_trait(), is_same(self.exception, other.exception)),
            (Trait::Message, is_same(self.message, other.message)),
            (Trait::Function, is_same(self.function, other.function)),
            (Trait::File, !self.paths.is_disjoint(&other.paths)),
        ])
    }

    /// What a commit message or a runbook names.
    pub fn named_in(&self, text: &str) -> Likeness {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: HashSet<&str> = words.filter(|word| !word.is_empty()).collect();
        Likeness::of([
            (self.exception_trait(), self.exception.is_some_and(|name| words.contains(name))),
            (Trait::Message, self.message.is_some_and(|message| text.contains(message))),
            (
                Trait::Function,
                self.function.is_some_and(|it| it.contains('.') && text.contains(it)),
            ),
            (Trait::File, self.paths.iter().any(|path| words.contains(file_stem(path)))),
        ])
    }

    fn exception_trait(&self) -> Trait {
        let name = self.exception.unwrap_or_default();
        let is_signal = SIGNAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if is_signal || COMMONPLACE.contains(&name) {
            Trait::CommonException
        } else {
            Trait::Exception
        }
    }
}

impl Likeness {
    fn of(traits: impl IntoIterator<Item = (Trait, bool)>) -> Self {
        Self(traits.into_iter().filter_map(|(it, is_shared)| is_shared.then_some(it)).collect())
    }

    pub fn in_the_same_file(mut self) -> Self {
        self.0.insert(Trait::File);
        self
    }

    pub fn score(&self) -> u32 {
        let worth = |shared: &Trait| match shared {
            Trait::Crash => 4 * SIMILAR,
            Trait::Function => 2 * SIMILAR,
            Trait::Exception | Trait::Message | Trait::File => SIMILAR,
            Trait::CommonException => 1,
        };
        self.0.iter().map(worth).sum()
    }

    pub fn is_similar(&self) -> bool {
        self.score() >= SIMILAR
    }

    /// Such as `the same exception, function and file`.
    pub fn words(&self) -> String {
        let name = |shared: &Trait| match shared {
            Trait::Crash => "crash",
            Trait::Exception | Trait::CommonException => "exception",
            Trait::Message => "message",
            Trait::Function => "function",
            Trait::File => "file",
        };
        match Vec::from_iter(self.0.iter().map(name)).as_slice() {
            _ if self.0.contains(&Trait::Crash) => "the same crash".to_owned(),
            [most @ .., last] if !most.is_empty() => {
                format!("the same {} and {last}", most.join(", "))
            }
            one => format!("the same {}", one.concat()),
        }
    }
}
