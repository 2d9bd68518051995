//! The walls around the project's code: no secrets, no home folder and, for tests, no network.
//!
//! [`Walls`] says what a command may touch, and each kind of [`Sandbox`] enforces that.

mod bubblewrap;
mod seatbelt;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tokio::process::Command;

use crate::{Machine, SandboxSettings, Unavailable};
use bubblewrap::Bubblewrap;
use seatbelt::Seatbelt;

const VOUCH: &str =
    "set `machine = \"disposable\"` or `\"trusted\"` under [sandbox] in crashlane.toml";

#[derive(Clone, Debug)]
pub enum Sandbox {
    Bubblewrap(Bubblewrap),
    Seatbelt(Seatbelt),
    /// The configuration vouches for the machine. The environment is still cleared.
    Absent,
}

/// All that a command may touch, besides the system's own files.
pub struct Walls {
    /// Writable, but for its `.git`.
    pub checkout: PathBuf,
    /// Holds the private [`Self::home`] and [`Self::tmp`]. The rest of it is the sandbox's own.
    scratch: PathBuf,
    /// Files and folders, each seen at its own path. They need not exist.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Files that a readable folder holds, each with the text to show in its place.
    pub masked: Vec<(PathBuf, &'static str)>,
    /// The whole environment, but for `HOME` and `TMPDIR`.
    pub env: BTreeMap<String, OsString>,
    /// The machine's network, with its loopback.
    pub has_network: bool,
}

impl Walls {
    pub fn around(checkout: &Path, scratch: &Path) -> Result<Self> {
        let walls = Self {
            checkout: checkout.to_owned(),
            scratch: scratch.to_owned(),
            readable: Vec::new(),
            writable: Vec::new(),
            masked: Vec::new(),
            env: BTreeMap::new(),
            has_network: false,
        };
        for folder in [walls.home(), walls.tmp()] {
            fs::create_dir_all(folder)?;
        }
        Ok(walls)
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.scratch.join("tmp")
    }
}

impl Sandbox {
    /// No command sees the `private` folders or the user's home, even inside a system folder.
    pub fn find(settings: &SandboxSettings, private: &[PathBuf]) -> Result<Self, Unavailable> {
        let private = private.iter().cloned().chain(std::env::home_dir()).collect();
        Bubblewrap::find(private).map(Self::Bubblewrap).or_else(|cause| {
            Self::waived(
                settings,
                format!(
                    "no sandbox here, so nothing was run: {cause}. Install bubblewrap and allow \
                     user namespaces, or {VOUCH}"
                ),
            )
        })
    }

    /// As [`Self::find`], but with macOS's sandbox too. That has no loopback of its own, which
    /// Gradle needs and Swift's tools do not.
    pub fn for_swift(settings: &SandboxSettings, private: &[PathBuf]) -> Result<Self, Unavailable> {
        if !cfg!(target_os = "macos") {
            return Self::find(settings, private);
        }
        let private = private.iter().cloned().chain(std::env::home_dir()).collect();
        Seatbelt::find(private).map(Self::Seatbelt).or_else(|cause| {
            let way_out = format!("Start crashlane outside any other sandbox, or {VOUCH}");
            Self::waived(
                settings,
                format!("no sandbox here, so nothing was run: {cause}. {way_out}"),
            )
        })
    }

    /// For tests that drive `device`, such as "a simulator", which lies outside any walls.
    pub fn for_device(settings: &SandboxSettings, device: &str) -> Result<Self, Unavailable> {
        Self::waived(
            settings,
            format!(
                "no sandbox can hold tests that need {device}, so nothing was run. To run them \
                 unconfined, {VOUCH}"
            ),
        )
    }

    fn waived(settings: &SandboxSettings, refusal: String) -> Result<Self, Unavailable> {
        match settings.machine {
            Machine::Protected => Err(Unavailable(refusal)),
            Machine::Disposable | Machine::Trusted => Ok(Self::Absent),
        }
    }

    pub fn is_enforced(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    /// Starts `program` in `folder` of the checkout. The caller adds its arguments.
    pub fn command(&self, walls: &Walls, folder: &str, program: &str) -> Result<Command> {
        match self {
            Self::Bubblewrap(bubblewrap) => bubblewrap.command(walls, folder, program),
            Self::Seatbelt(seatbelt) => Ok(seatbelt.command(walls, folder, program)),
            Self::Absent => {
                let folder = walls.checkout.join(folder);
                let is_path = program.contains('/');
                let mut command =
                    Command::new(if is_path { folder.join(program) } else { program.into() });
                command.current_dir(folder);
                set_environment(&mut command, walls, &walls.home(), &walls.tmp());
                Ok(command)
            }
        }
    }
}

/// `home` and `tmp` are the private folders as the command sees them.
fn set_environment(command: &mut Command, walls: &Walls, home: &Path, tmp: &Path) {
    command.env_clear().env("HOME", home).env("TMPDIR", tmp);
    // Java's idea of the home folder ignores `HOME`.
    command.env("GRADLE_USER_HOME", home.join(".gradle")).envs(&walls.env);
}
