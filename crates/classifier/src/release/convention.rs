//! How a team tags an app's releases, as its newest tags show.

use std::{cmp::Reverse, collections::BTreeMap, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::{AppName, Platform};
use regex::Regex;
use serde::Serialize;

use super::tags::Tags;

/// Teams change their ways, so older releases say nothing.
const MOST_TAGS: usize = 30;

#[allow(clippy::unwrap_used, reason = "the expression is a constant")]
static RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"(?<version>[0-9]+(?:\.[0-9]+)+|^[0-9]+$)";
    let trial =
        r"(?<trial>[-._]?(?:alpha|beta|rc|pre|preview|dev|eap|snapshot|[abm][0-9])[a-z0-9.]*)?";
    let build = r"(?:(?<sign>[-+(_/])[0-9][0-9.]*)?";
    Regex::new(&format!("(?i)^(?<prefix>[^{{}}]*?){version}{trial}{build}(?<suffix>[^{{}}]*)$"))
        .unwrap()
});

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TagConvention {
    /// As `tag_pattern` takes it.
    pub pattern: String,
    /// The newest such tag.
    pub example: String,
    /// Whether it is understood without a `tag_pattern`.
    pub is_usual: bool,
}

struct Shape<'a> {
    tag: &'a str,
    pattern: String,
    version: String,
    is_trial: bool,
    is_named: bool,
}

/// The convention of one of a repository's apps. `own` and `others` are the names that the app
/// and its neighbours go by.
pub fn tag_convention(
    repo: &Repo,
    app: &AppName,
    platform: Platform,
    own: &[String],
    others: &[String],
) -> Result<Option<TagConvention>> {
    let (own, others) = (words(&own.join(" ")), words(&others.join(" ")));
    let tags = repo.tags_newest_first()?;
    let mut shapes: Vec<Shape<'_>> =
        tags.iter().filter_map(|tag| shape(tag, &own, &others)).collect();
    if shapes.iter().any(|shape| !shape.is_trial) {
        shapes.retain(|shape| !shape.is_trial);
    }
    shapes.truncate(MOST_TAGS);

    let mut usual = Tags::new(app, None, repo);
    let usual = usual.releases(platform)?;
    let mut families = BTreeMap::<&str, (&Shape<'_>, usize)>::new();
    for shape in &shapes {
        families.entry(&shape.pattern).or_insert((shape, 0)).1 += 1;
    }
    let is_usual = |shape: &Shape<'_>| {
        usual.iter().any(|tag| tag.name == shape.tag && tag.release.version == shape.version)
    };
    let most = families.values().map(|(_, count)| *count).max().unwrap_or(0);
    let best = families.into_values().max_by_key(|&(shape, count)| {
        // Beside a library's own tags, the bare ones are the app's, unless they are strays.
        let is_plain = is_usual(shape) && count * 4 >= most;
        (shape.is_named, is_plain, count, Reverse(shape.pattern.len()))
    });
    Ok(best.map(|(shape, _)| TagConvention {
        pattern: shape.pattern.clone(),
        example: shape.tag.to_owned(),
        is_usual: is_usual(shape),
    }))
}

/// None unless it is a release's, and may be this app's.
fn shape<'a>(tag: &'a str, own: &[String], others: &[String]) -> Option<Shape<'a>> {
    let parts = RELEASE.captures(tag)?;
    let part = |name| parts.name(name).map_or("", |found| found.as_str());
    let (prefix, suffix) = (part("prefix"), part("suffix"));
    // A hash or a date, which no pattern can hold.
    if suffix.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    // `tv` names `tvos`.
    let names = |names: &[String], word: &String| names.iter().any(|name| name.starts_with(word));
    let said = words(&format!("{prefix} {suffix}"));
    if said.iter().any(|word| names(others, word) && !names(own, word)) {
        return None;
    }
    let build = if part("sign").is_empty() { "" } else { "{build}" };
    Some(Shape {
        tag,
        pattern: format!("{prefix}{{version}}{}{build}{suffix}", part("sign")),
        version: format!("{}{}", part("version"), part("trial")),
        is_trial: !part("trial").is_empty(),
        is_named: !others.is_empty() && said.iter().any(|it| names(own, it) && !names(others, it)),
    })
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1);
    words.map(str::to_lowercase).collect()
}
