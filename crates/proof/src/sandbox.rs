//! The walls around the project's code: bubblewrap with no network, secrets or home folder.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use anyhow::Result;
use tokio::process::Command;

use crate::{
    Machine, SandboxSettings, Unavailable,
    runner::Invocation,
    toolchain::{Toolchain, on_path},
};

/// Where the checkout and the private home appear inside.
const CHECKOUT: &str = "/checkout";
const HOME: &str = "/home/crashlane";

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// The rest of `/etc` stays out, because it holds credentials. These are name prefixes.
const SYSTEM_SETTINGS: &[&str] =
    &["alternatives", "fonts", "java", "ld.so.", "localtime", "os-release"];

static WORKING_BUBBLEWRAP: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    let program = on_path("bwrap").ok_or("bubblewrap is not installed")?;
    probe(&program).map(|()| program)
});

#[derive(Clone, Debug)]
pub enum Sandbox {
    Bubblewrap {
        program: PathBuf,
        /// Folders with secrets in them, to cover if a system folder holds them.
        private: Vec<PathBuf>,
    },
    /// The configuration vouches for the machine. The environment is still cleared.
    Absent,
}

/// The folders of one throwaway checkout.
pub struct Grounds {
    root: PathBuf,
    /// The object stores that its git directory borrows from.
    pub objects: Vec<PathBuf>,
}

impl Grounds {
    pub fn lay_out(root: &Path) -> Result<Self> {
        let grounds = Self { root: root.to_owned(), objects: Vec::new() };
        for folder in [grounds.checkout(), grounds.home(), root.join("tmp")] {
            fs::create_dir(folder)?;
        }
        // Java reads its home folder from here, and Gradle looks the host's name up.
        fs::write(root.join("passwd"), format!("crashlane:x:1000:1000::{HOME}:/bin/sh\n"))?;
        fs::write(root.join("hosts"), "127.0.0.1 localhost\n")?;
        Ok(grounds)
    }

    pub fn checkout(&self) -> PathBuf {
        self.root.join("checkout")
    }

    fn home(&self) -> PathBuf {
        self.root.join("home")
    }
}

impl Sandbox {
    pub fn find(settings: &SandboxSettings, private: &[PathBuf]) -> Result<Self, Unavailable> {
        let private = private.iter().cloned().chain(std::env::home_dir()).collect::<Vec<_>>();
        match WORKING_BUBBLEWRAP.clone() {
            Ok(program) => Ok(Self::Bubblewrap { program, private }),
            Err(_) if settings.machine != Machine::Protected => Ok(Self::Absent),
            Err(cause) => Err(Unavailable(format!(
                "no sandbox here, so nothing was run: {cause}. Install bubblewrap and allow user \
                 namespaces, or set `machine = \"disposable\"` or `\"trusted\"` under [sandbox] \
                 in crashlane.toml"
            ))),
        }
    }

    pub fn is_enforced(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. })
    }

    pub fn command(&self, grounds: &Grounds, toolchain: &Toolchain, run: &Invocation) -> Command {
        let mut command;
        let home;
        match self {
            Self::Bubblewrap { program, private } => {
                command = Command::from(walls(program));
                let in_system = |folder: &&PathBuf| {
                    SYSTEM
                        .iter()
                        .any(|system| folder.starts_with(system) && *folder != Path::new(system))
                };
                for folder in private.iter().filter(in_system).filter(|folder| folder.is_dir()) {
                    command.arg("--tmpfs").arg(folder);
                }
                let mut mount = |how: &str, from: &Path, to: &Path| {
                    command.arg(how).args([from, to]);
                };
                mount("--bind", &grounds.root.join("tmp"), Path::new("/tmp"));
                mount("--bind", &grounds.home(), Path::new(HOME));
                mount("--bind", &grounds.checkout(), Path::new(CHECKOUT));
                mount(
                    "--ro-bind",
                    &grounds.checkout().join(".git"),
                    &Path::new(CHECKOUT).join(".git"),
                );
                for name in ["passwd", "hosts"] {
                    mount("--ro-bind", &grounds.root.join(name), &Path::new("/etc").join(name));
                }
                for path in toolchain.readable.iter().chain(&grounds.objects) {
                    if !is_mounted(path, private) {
                        mount("--ro-bind-try", path, path);
                    }
                }
                command
                    .args(["--remount-ro", "/", "--chdir"])
                    .arg(Path::new(CHECKOUT).join(&run.folder));
                command.args(["--", &run.program]);
                home = PathBuf::from(HOME);
            }
            Self::Absent => {
                let folder = grounds.checkout().join(&run.folder);
                let is_path = run.program.contains('/');
                command = Command::new(if is_path {
                    folder.join(&run.program)
                } else {
                    (&run.program).into()
                });
                command.current_dir(folder);
                home = grounds.home();
            }
        }
        command.args(&run.args).env_clear().env("PATH", toolchain.search_path());
        command
            .env("GRADLE_USER_HOME", home.join(".gradle"))
            .env("HOME", home)
            .envs(&toolchain.env);
        command
    }
}

/// Whether the system mounts already show `path`.
fn is_mounted(path: &Path, covered: &[PathBuf]) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
        && !covered.iter().any(|folder| path.starts_with(folder))
}

fn walls(bubblewrap: &Path) -> std::process::Command {
    let mut command = std::process::Command::new(bubblewrap);
    command.args(["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000"]);
    command.args(["--hostname", "localhost", "--cap-drop", "ALL"]);
    command.args(["--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc"]);
    // A root that is mapped to an ordinary user can still write the kernel's settings.
    command.args(["--remount-ro", "/proc"]);
    let is_needed = |entry: &fs::DirEntry| {
        SYSTEM_SETTINGS.iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix))
    };
    let settings = fs::read_dir("/etc").into_iter().flatten().flatten().filter(is_needed);
    for path in SYSTEM.iter().map(PathBuf::from).chain(settings.map(|entry| entry.path())) {
        command.arg("--ro-bind-try").args([&path, &path]);
    }
    command
}

fn probe(bubblewrap: &Path) -> Result<(), String> {
    let mut command = walls(bubblewrap);
    let output = command.args(["--", "/bin/sh", "-c", ":"]).stdin(Stdio::null()).output();
    match output {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            Err(format!("bubblewrap failed ({})", String::from_utf8_lossy(&output.stderr).trim()))
        }
        Err(error) => Err(format!("bubblewrap does not start ({error})")),
    }
}
