//! What a night needs of this machine.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use crashlane_agent::Prompts;
use crashlane_queue::Finding;
use crashlane_store::Store;

use crate::{Assets, Config, pipeline::DATABASE};

/// The first with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
const LEAST_GB: f64 = 0.2;
/// Three builds of an app are kept at once.
const AMPLE_GB: f64 = 5.0;

pub fn git() -> Finding {
    let remedy = "Install git 2.38 or later, on the PATH that the nightly job has.";
    let version = match crashlane_checkout::git_version() {
        Ok(version) => version,
        Err(error) => return Finding::of_error(&error, remedy),
    };
    let numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    if numbers.take(2).lt(OLDEST_GIT) {
        Finding::failed(format!("Version {version} is too old."), remedy)
    } else {
        Finding::ok(format!("Version {version}."))
    }
}

pub fn disk(name: &str, folder: &Path) -> Finding {
    let Some(free) = crashlane_store::free_bytes(folder) else {
        return Finding::skipped(format!("The {name} folder's disk states no free space."));
    };
    let free = free as f64 / 1e9;
    let detail = format!("The {name} folder, {}, has {free:.1} GB free.", folder.display());
    let remedy = "Make room for three builds of the app. TMPDIR moves the temporary folder.";
    match free {
        ..LEAST_GB => Finding::failed(detail, remedy),
        ..AMPLE_GB => Finding::warning(detail, remedy),
        _ => Finding::ok(detail),
    }
}

pub fn prompts(config: &Config, assets: &Assets) -> Finding {
    let remedy = "Correct each of these, or delete the file to get the built-in words.";
    let Some(folder) = config.prompts_folder() else {
        return match Prompts::load(assets.prompts.clone(), None) {
            Ok(prompts) => Finding::ok(format!("The built-in ones, {}.", prompts.version())),
            Err(error) => Finding::of_error(&error, "Install crashlane again."),
        };
    };
    let check = match Prompts::check(&assets.prompts, folder) {
        Ok(check) => check,
        Err(error) => return Finding::of_error(&error, "Correct or remove `prompts`."),
    };
    let problems = check.errors.iter().chain(&check.warnings).map(|it| it.located_in(folder));
    let (problems, folder) = (Vec::from_iter(problems).join("\n"), folder.display());
    let finding = match check.version {
        None => Finding::failed(format!("Those in {folder} cannot be used."), remedy),
        Some(version) if problems.is_empty() => {
            Finding::ok(format!("Those in {folder}, {version}."))
        }
        Some(_) => Finding::warning(format!("Those in {folder} have mistakes."), remedy),
    };
    finding.showing(&problems)
}

pub fn is_writable(config: &Config) -> Result<()> {
    config.make_state_folder().map(drop)
}

pub fn state(config: &Config) -> Finding {
    let folder = config.state_folder();
    let database = folder.join(DATABASE);
    let writable = is_writable(config).and_then(|()| {
        let opened = database.exists().then(|| fs::File::options().append(true).open(&database));
        opened.transpose().with_context(|| format!("cannot write to {}", database.display()))
    });
    match writable.map(|file| file.is_some()) {
        Err(error) => Finding::of_error(
            &error,
            "Let the nightly job's user write to that folder and its files.",
        ),
        Ok(false) => {
            Finding::ok(format!("{} is writable, and has no database yet.", folder.display()))
        }
        Ok(true) => match Store::is_current(&database) {
            Ok(true) => Finding::ok(format!("{} is writable, and opens.", database.display())),
            Ok(false) => {
                Finding::ok("The database is an older release's. The next run upgrades it.")
            }
            Err(error) => Finding::of_error(
                &error,
                "Upgrade crashlane if a newer one wrote it. If it is damaged, move it aside: no \
                 pull request will be opened twice.",
            ),
        },
    }
}
