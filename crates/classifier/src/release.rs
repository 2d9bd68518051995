//! The commit that a release was built from.

use std::collections::BTreeMap;

use crashlane_schema::{AppName, CommitId, Crash, Release};

/// How tags usually end, the most exact first.
const USUAL_ENDINGS: &[&[&str]] =
    &[&["{version}+{build}", "{version}-{build}", "{version}({build})"], &["{version}"]];

/// The commit tagged for the crash's release, or a sentence on why there is none.
pub fn shipped<'a>(
    tags: &'a BTreeMap<String, CommitId>,
    crash: &Crash,
    app: &AppName,
    pattern: Option<&str>,
) -> Result<&'a CommitId, String> {
    let release = crash.release.as_ref().ok_or("The report names no release.")?;
    let tiers = match pattern {
        Some(pattern) => vec![vec![pattern.to_owned()]],
        None => usual_patterns(app, crash),
    };
    for patterns in tiers {
        let names = patterns.iter().filter_map(|pattern| tag_name(pattern, release));
        let found: Vec<_> = names.filter_map(|name| tags.get_key_value(&name)).collect();
        let Some(&(name, commit)) = found.first() else { continue };
        return match found.iter().find(|(_, other)| *other != commit) {
            Some((other, _)) => Err(format!(
                "The tags {name} and {other} are different commits; set `tag_pattern`."
            )),
            None => Ok(commit),
        };
    }
    let version = &release.version;
    Err(match pattern.map(|pattern| tag_name(pattern, release)) {
        Some(Some(name)) => format!("There is no tag {name}; fetch or create it."),
        Some(None) => format!("The report of {version} lacks the build that `tag_pattern` needs."),
        None => format!("No tag names release {version}; fetch the tags or set `tag_pattern`."),
    })
}

/// Groups of equally exact patterns. Where apps share a repository, an app's own tag comes first.
fn usual_patterns(app: &AppName, crash: &Crash) -> Vec<Vec<String>> {
    let after = |name: &str| vec![format!("{name}/"), format!("{name}-")];
    let plain = ["", "release/", "release-", "releases/"].map(String::from).to_vec();
    let mut tiers = Vec::new();
    for prefixes in [after(app.as_str()), after(crash.platform.as_str()), plain] {
        for endings in USUAL_ENDINGS {
            let starts = prefixes.iter().flat_map(|prefix| [format!("{prefix}v"), prefix.clone()]);
            let patterns =
                starts.flat_map(|start| endings.iter().map(move |end| format!("{start}{end}")));
            tiers.push(patterns.collect());
        }
    }
    tiers
}

fn tag_name(pattern: &str, release: &Release) -> Option<String> {
    let pattern = match &release.build {
        Some(build) => pattern.replace("{build}", build),
        None if pattern.contains("{build}") => return None,
        None => pattern.to_owned(),
    };
    Some(pattern.replace("{version}", &release.version))
}
