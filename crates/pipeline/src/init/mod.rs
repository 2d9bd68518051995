//! A first configuration, from what a repository shows of its apps.
//!
//! It reads the default branch and the tags, and from the working tree the files of Firebase and
//! Sentry, which teams often keep out of git. It runs nothing of the repository's and uses no network.

mod apps;
mod files;
mod reporters;

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use crashlane_checkout::{Repo, Snapshot};
use crashlane_classifier::TEAM_FILES;
use crashlane_pr::ForgeSettings;
use serde::Serialize;

pub use self::apps::FoundApp;
use crate::config::FILE;

#[derive(Default, Serialize)]
pub struct Initialised {
    pub apps: Vec<FoundApp>,
    /// The folders of apps that look like samples.
    pub passed_over: Vec<String>,
    pub forge: Option<ForgeSettings>,
    /// The text of `crashlane.toml` for these apps, whether or not it was written.
    pub configuration: String,
    pub written: Vec<String>,
    /// Already there, and left as they are.
    pub kept: Vec<String>,
    /// What is left to do, in order.
    pub next: Vec<String>,
}

/// Where `init` was started.
struct Place<'a> {
    /// The top of the working tree.
    top: &'a Path,
    /// The way from there to the current folder: empty, or ending in `/`.
    below: String,
    files: Snapshot,
    origin: Option<String>,
}

/// Writes `crashlane.toml` and the team's rules into `folder`, unless they exist.
pub fn init(folder: &Path) -> Result<Initialised> {
    let mut result = Initialised::default();
    let found = Place::open(folder).and_then(|place| {
        (result.apps, result.passed_over) = apps::find(&place)?;
        ensure!(
            !result.apps.is_empty(),
            "the default branch has no Java, Kotlin, Swift package or Xcode project"
        );
        Ok(place)
    });
    let place = match found {
        Ok(place) => place,
        // The folder may be one that only describes other repositories.
        Err(_) if folder.join(FILE).exists() => {
            result.kept.push(FILE.to_owned());
            result.next = files::next_steps(&result);
            return Ok(result);
        }
        Err(error) => {
            let cause = error.to_string();
            anyhow::bail!("found no app: {cause}; run `crashlane init` in a clone of the app")
        }
    };
    let paths = Vec::from_iter(place.files.paths()?);
    let has = |start: &str| paths.iter().any(|path| path.starts_with(start));
    result.forge = place.origin.as_deref().and_then(|url| ForgeSettings::of_remote(url, has));

    let rules = TEAM_FILES.into_iter().find(|it| paths.contains(it) || place.top.join(it).exists());
    // Only the top of the repository is searched for rules.
    let named_rules = (rules.is_none() && !place.below.is_empty()).then_some(TEAM_FILES[0]);
    result.configuration = files::configuration(&result, &place.way_up(), named_rules);
    result.write(folder, FILE, &result.configuration.clone())?;
    match rules {
        Some(path) => result.kept.push("../".repeat(place.below.matches('/').count()) + path),
        None => result.write(folder, TEAM_FILES[0], &files::rules(&result.apps))?,
    }
    result.next = files::next_steps(&result);
    Ok(result)
}

impl Initialised {
    /// Writes the file `name` of `folder` unless it exists, and lists it as written or kept.
    pub fn write(&mut self, folder: &Path, name: &str, text: &str) -> Result<()> {
        let list =
            if write_new(&folder.join(name), text)? { &mut self.written } else { &mut self.kept };
        list.push(name.to_owned());
        Ok(())
    }
}

/// Writes a file unless something is at `path`, and says whether it did.
pub fn write_new(path: &Path, text: &str) -> Result<bool> {
    let written = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        // Half a file would pass for a person's the next time.
        file => file.and_then(|mut file| {
            file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
        }),
    };
    written.map(|()| true).with_context(|| format!("cannot write to {}", path.display()))
}

impl<'a> Place<'a> {
    fn open(folder: &'a Path) -> Result<Self> {
        let repo = Repo::open(folder)?;
        let files = repo.snapshot(&repo.target(None)?.commit)?;
        let top = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
        let names = folder.strip_prefix(top)?.iter();
        let below = names.map(|name| format!("{}/", name.to_string_lossy())).collect();
        Ok(Self { top, below, files, origin: repo.origin()? })
    }

    fn way_up(&self) -> String {
        match self.below.matches('/').count() {
            0 => ".".to_owned(),
            depth => vec![".."; depth].join("/"),
        }
    }
}
