//! Which app an issue that is named on the command line belongs to.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use crashlane_fetcher::{IssueRef, Source};
use crashlane_schema::AppName;

use crate::{
    AppChoice, Config,
    config::{App, FILE},
};

pub(crate) struct NamedIssue {
    pub issue: IssueRef,
    pub app: AppName,
    pub source: Source,
}

/// None if `subject` is to be read as a report. A file wins over an issue of the same name.
pub(crate) fn named_issue(
    config: &Config,
    choice: &AppChoice,
    subject: &Path,
) -> Result<Option<NamedIssue>> {
    let is_missing = subject.try_exists().is_ok_and(|exists| !exists);
    let Some(text) = subject.to_str().filter(|&text| text != "-" && is_missing) else {
        return Ok(None);
    };
    let is_link = text.contains("://");
    let Some(issue) = IssueRef::parse(text) else {
        ensure!(!is_link, "that is no link to a Crashlytics or Sentry issue; copy the issue's own");
        // Said now, or several apps would first ask which of them the missing file belongs to.
        bail!("{text}: No such file or directory; give a crash report, or an issue's id or link");
    };

    let names = choice.app.as_ref().map_or_else(|| config.app_names().collect(), |name| vec![name]);
    let apps = names.into_iter().map(|name| Ok((name.clone(), config.app(name)?)));
    let mut found = holders(&issue, &apps.collect::<Result<Vec<_>>>()?);
    let (service, id) = (issue.service(), issue.id());
    if found.len() > 1 {
        let names: Vec<&str> = found.iter().map(|it| it.app.as_str()).collect();
        bail!(
            "cannot tell whose {service} issue {id} is; add --app with one of {}",
            names.join(", ")
        );
    }
    if found.is_empty() {
        let no_file = format!("{text}: No such file or directory, and ");
        let no_file = if is_link { "" } else { &no_file };
        let whose = choice.app.as_ref().map_or("any app".to_owned(), AppName::to_string);
        bail!("{no_file}{FILE} has no source for {whose} that could hold {service} issue {id}");
    }
    Ok(found.pop())
}

/// The apps that the issue's name points at, or else all whose source could hold it.
pub(crate) fn holders<'a>(
    issue: &IssueRef,
    apps: impl IntoIterator<Item = &'a (AppName, App)>,
) -> Vec<NamedIssue> {
    let (mut possible, mut suggested) = (Vec::new(), Vec::new());
    for (name, app) in apps {
        if let Some(source) = app.source.clone().filter(|source| issue.may_be_in(source)) {
            let is_suggested = issue.suggests(&source, &app.app_prefixes);
            let list = if is_suggested { &mut suggested } else { &mut possible };
            list.push(NamedIssue { issue: issue.clone(), app: name.clone(), source });
        }
    }
    if suggested.is_empty() { possible } else { suggested }
}
