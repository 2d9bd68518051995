//! What each draft of a cascade says of the others.

use crashlane_schema::{Cascade, CascadeStep};

use super::{
    Description, TITLE_CHARS, bullets,
    inert::{code, link, plain, prose},
};

/// [`super::inert`] splits `[crash-fix/`, so no crash or model can write these.
const START: &str = "<!-- [crash-fix/cascade] -->";
const END: &str = "<!-- [crash-fix/end] -->";
/// Of each list. The queue has the rest.
const MOST_ITEMS: usize = 40;

impl Description {
    /// Of a draft that holds only a bump. What may change is in its merge order.
    pub(crate) fn of_bump(cascade: &Cascade, step: &CascadeStep) -> Self {
        let library = cascade.key.app.as_str();
        let verb = if step.repository == cascade.key.app { "Release" } else { "Take" };
        let crash = plain(&cascade.title, TITLE_CHARS);
        let fix = match (cascade.already_fixed, &cascade.fixed_by) {
            (true, Some(commit)) => format!("It is fixed there already, as of {}", commit.short()),
            (true, None) => "It is fixed there already".to_owned(),
            (false, _) => format!("Its fix is the branch {} there", code(&cascade.branch)),
        };
        let body = format!(
            "**A crash in the library {}:** {}. {fix}.\n\nThis draft changes only versions, to \
             carry that fix to users. No model was involved. **Lane: human review required.**\n",
            code(library),
            code(&cascade.title),
        );
        Self {
            title: format!("{verb} {}'s fix for {crash}", plain(library, 40)),
            body: with_merge_order(&body, cascade, step).unwrap_or(body),
            comments: Vec::new(),
        }
    }
}

pub(crate) fn bump_message(step: &CascadeStep) -> String {
    let subject = match &step.version {
        Some(version) => format!("Set the version to {}", plain(version, 60)),
        None => "Take the fixed versions of its libraries".to_owned(),
    };
    format!("{subject}\n\n{}", bullets(step.changes.iter().map(|it| plain(it, 300))))
}

/// `text` with the cascade as `own`'s reviewer needs it, unless it has that already.
pub(crate) fn with_merge_order(text: &str, cascade: &Cascade, own: &CascadeStep) -> Option<String> {
    // A forge's editor saves CRLF.
    let text = text.replace("\r\n", "\n");
    let section = format!("{START}\n{}\n{END}", blocks(cascade, own).join("\n\n"));
    // A mark whose partner a person has deleted encloses nothing.
    let old = text
        .match_indices(END)
        .find_map(|(end, _)| Some((text[..end].rsplit_once(START)?.0, &text[end + END.len()..])));
    let new = match old {
        Some((top, rest)) => format!("{top}{section}{rest}"),
        // Right under a fix's first screen.
        None => {
            let (top, rest) = text.split_at(text.find("\n### ").unwrap_or(text.len()));
            format!("{}\n\n{section}\n{rest}", top.trim_end())
        }
    };
    (new != text).then_some(new)
}

fn blocks(cascade: &Cascade, own: &CascadeStep) -> Vec<String> {
    let steps = cascade.steps.iter().zip(1..).map(|(step, number)| {
        let place = match (&step.url, &step.branch) {
            _ if step.repository == own.repository => ", **this draft**".to_owned(),
            (Some(url), _) => format!(", {}", link(url)),
            (None, Some(branch)) => format!(", on {}", code(branch)),
            (None, None) => String::new(),
        };
        let after = Vec::from_iter(step.after.iter().map(|name| code(name.as_str()))).join(", ");
        let after = if after.is_empty() { after } else { format!(", after {after}") };
        let remarks = String::from_iter(step.remarks().map(|it| format!(" {}", prose(&it))));
        format!("{number}. {}{place}{after}: {}.{remarks}", code(&step.name()), step.state.label())
    });
    let left = cascade.left_to_do.iter();
    let left = left.map(|it| format!("- {}: {}", code(it.repository.as_str()), prose(&it.reason)));
    let lists = [
        (
            "### Merge order\n\nMerge in this order, and publish each before going on: a draft \
             cannot build until those that it comes after are published.",
            list(steps),
        ),
        ("**Bumps left to do**", list(left)),
        (
            "**Versions in this draft**",
            list(own.changes.iter().map(|it| format!("- {}", prose(it)))),
        ),
    ];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
    lists.map(|(heading, list)| format!("{heading}\n\n{list}")).collect()
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    let shown = Vec::from_iter(items.by_ref().take(MOST_ITEMS)).join("\n");
    match items.count() {
        0 => shown,
        rest => format!("{shown}\n\nAnd {rest} more, which `crashlane queue` lists."),
    }
}
