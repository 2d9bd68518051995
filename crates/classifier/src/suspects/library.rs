//! Clues for a crash with no app frame: the files that use what threw. The rarer a name is in
//! the repository, and the nearer the top of the stack, the more it counts.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{Crash, Frame};
use crashlane_trace::{Language, jvm::Symbol};

use super::{
    clue::{Anchor, Clue, Standing},
    message,
};
use crate::{callee::Callee, files::Files, words};

/// The weight of the best user, which is under that of any name in the message.
const BEST_USER: f64 = 14.0;
/// How many frames of the root cause and of each exception around it are read.
const MOST_FRAMES: usize = 12;
const MOST_TERMS: usize = 48;
/// A name that is in more than a tenth of the files, and more than this many, says nothing.
const FEW_FILES: usize = 10;
const PLATFORM: &[&str] = &[
    "java",
    "javax",
    "jdk",
    "sun",
    "kotlin",
    "kotlinx",
    "dalvik",
    "libcore",
    "android",
    "androidx",
    "com.android",
];
/// What runs on every stack, whatever it does.
const PLUMBING: &[&str] = &[
    "java.lang",
    "java.util",
    "kotlin",
    "kotlinx.coroutines",
    "dalvik",
    "com.android.internal.os",
    "android.os.Handler",
    "android.os.HandlerThread",
    "android.os.Looper",
    "android.os.Binder",
    "android.os.Parcel",
    "android.app.ActivityThread",
];

pub fn is_platform(package: &str) -> bool {
    PLATFORM.iter().any(|prefix| crashlane_trace::jvm::is_within(package, prefix))
}

pub fn clues(files: &mut Files, crash: &Crash) -> Result<Vec<Clue>> {
    let total = files.code_count();
    let mut users: BTreeMap<String, Vec<(f64, String)>> = BTreeMap::new();
    for (term, weight) in terms(crash) {
        let paths = files.mentioning(&term)?;
        if paths.len() <= FEW_FILES.max(total / 10) {
            let rarity = (1.0 + total as f64 / paths.len().max(1) as f64).ln();
            for path in paths.iter() {
                users.entry(path.clone()).or_default().push((weight * rarity, term.clone()));
            }
        }
    }
    let score = |terms: &[(f64, String)]| terms.iter().map(|(weight, _)| weight).sum::<f64>();
    let best = users.values().map(|terms| score(terms)).fold(0.0, f64::max);
    let clue = |(path, mut terms): (String, Vec<(f64, String)>)| {
        let weight = BEST_USER * score(&terms) / best;
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let terms: Vec<String> = terms.into_iter().map(|(_, term)| term).collect();
        let shown = terms[..terms.len().min(2)].join(" and ");
        let reason = format!("It uses {shown}, which the report names.");
        Clue { path, anchor: Anchor::Use(terms), weight, standing: Standing::Weak, reason }
    };
    Ok(users.into_iter().map(clue).collect())
}

/// Each once, with a weight of at most 1.
fn terms(crash: &Crash) -> Vec<(String, f64)> {
    let mut terms: Vec<(String, f64)> = Vec::new();
    let mut add = |term: &str, weight: f64| {
        if terms.len() < MOST_TERMS && terms.iter().all(|(earlier, _)| earlier != term) {
            terms.push((term.to_owned(), weight));
        }
    };
    for (stack, text) in crash.stacks.iter().rev().zip(message::texts(crash)) {
        let names = words::names(text).filter(|name| words::is_compound(name));
        names.take(MOST_FRAMES).for_each(|name| add(name, 1.0));
        let frames = stack.interrupted_frames().iter().map(names_in).filter(|all| !all.is_empty());
        for (depth, names) in frames.take(MOST_FRAMES).enumerate() {
            names.iter().for_each(|name| add(name, 4.0 / (4.0 + depth as f64)));
        }
    }
    terms
}

/// What code that uses a frame's library might write: its package, its class and its method.
fn names_in(frame: &Frame) -> Vec<String> {
    let symbol = frame.symbol.as_deref().unwrap_or_default();
    let (mut names, method) = match Language::of(frame) {
        Language::Jvm => {
            if PLUMBING.iter().any(|prefix| crashlane_trace::jvm::is_within(symbol, prefix)) {
                return Vec::new();
            }
            let Symbol { package, outer_class, method, .. } = Symbol::parse(symbol);
            let public = package.split(".internal").next().unwrap_or_default();
            (vec![public.to_owned(), format!("{package}.{outer_class}")], method)
        }
        Language::Apple => match Callee::parse(symbol) {
            Some(callee) => (callee.types.clone(), callee.keyword().to_owned()),
            None => return Vec::new(),
        },
        Language::Dart => {
            let package = frame.file.as_deref().and_then(crashlane_trace::dart::package);
            (Vec::from_iter(package.map(|name| format!("package:{name}"))), String::new())
        }
        Language::Ndk | Language::JavaScript => return Vec::new(),
    };
    names.extend(Some(method).filter(|method| words::is_compound(method)));
    names
}
