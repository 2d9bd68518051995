//! One command inside the sandbox's file walls, but with the network.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;

use crate::{
    SandboxSettings, Unavailable,
    process::{self, Finished},
    sandbox::{Sandbox, Walls},
    scratch::Scratch,
    toolchain::{Toolchain, on_path},
};

/// A command, and all that it gets besides the system's files and an empty home and `/tmp`.
#[derive(Default)]
pub struct Errand {
    /// It starts here and may write here, but not to `.git`. It may see this under another path.
    pub folder: PathBuf,
    /// A name on crashlane's `PATH`, or a path. Its installation is made readable.
    pub program: String,
    pub args: Vec<String>,
    /// Its only variables besides `PATH`, `HOME`, `TMPDIR` and `LANG`, which these replace.
    pub env: BTreeMap<String, OsString>,
    pub input: Vec<u8>,
    /// Programs on crashlane's `PATH` that it may start, such as its interpreter.
    pub tools: Vec<String>,
    /// Absolute paths, which it sees as they are.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub limit: Duration,
}

/// Runs errands. They can reach the network, so they must hold nothing that may not leave.
#[derive(Clone, Debug)]
pub struct OnlineSandbox {
    sandbox: Sandbox,
    private: Vec<PathBuf>,
}

impl OnlineSandbox {
    /// No errand sees the `private` folders or the user's home, unless it is given a part of them.
    pub fn find(settings: &SandboxSettings, private: &[PathBuf]) -> Result<Self, Unavailable> {
        Sandbox::find(settings, private).map(|sandbox| Self { sandbox, private: private.to_vec() })
    }

    /// False where there is no sandbox and the configuration vouches for the machine.
    pub fn is_enforced(&self) -> bool {
        self.sandbox.is_enforced()
    }

    /// When this returns or is dropped, every process of the errand has ended.
    pub async fn run(&self, errand: Errand) -> Result<Finished> {
        let path = Path::new(&errand.program);
        let installed = match errand.program.contains('/') {
            true => path.canonicalize().ok().filter(|_| path.is_absolute()),
            false => on_path(&errand.program),
        };
        let mut toolchain = Toolchain::default();
        let tools = errand.tools.iter().filter_map(|tool| on_path(tool));
        for program in installed.clone().into_iter().chain(tools) {
            toolchain.admit(&program);
        }

        let scratch = Scratch::new()?;
        let mut walls = Walls::around(&errand.folder, scratch.path())?;
        toolchain.furnish(&mut walls);
        // A project with a `bin` and a `lib` looks like the installation of its own scripts.
        walls.readable.retain(|shown| !self.private.iter().any(|it| it.starts_with(shown)));
        walls.readable.extend(installed.clone());
        // A program from npm loads the packages around it.
        let above = installed.iter().flat_map(|program| program.ancestors());
        let packages = above.filter(|folder| folder.ends_with("node_modules")).last();
        walls.readable.extend(packages.map(PathBuf::from).into_iter().chain(errand.readable));
        walls.writable = errand.writable;
        walls.env.extend(errand.env);
        walls.has_network = true;

        let program = installed.map_or(errand.program, |path| path.to_string_lossy().into_owned());
        let mut command = self.sandbox.command(&walls, "", &program)?;
        command.args(errand.args);
        process::ask(command, errand.input, errand.limit).await
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, net::TcpListener};

    use super::*;
    use crate::{End, Machine};

    fn bash(folder: &Path, script: &str) -> Errand {
        Errand {
            folder: folder.to_owned(),
            program: "bash".to_owned(),
            args: vec!["-ec".to_owned(), script.to_owned()],
            limit: Duration::from_secs(60),
            ..Errand::default()
        }
    }

    #[tokio::test]
    async fn an_errand_has_the_network_and_only_the_files_and_variables_it_is_given() {
        let (folder, outside) = (Scratch::new().unwrap(), Scratch::new().unwrap());
        let [shown, secret] = ["shown", "secret"].map(|name| outside.path().join(name));
        fs::write(&shown, "shown ").unwrap();
        fs::write(&secret, "secret").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let script = format!(
            "cat {shown:?} -; echo \" $KEY$CARGO\"; test ! -e {secret:?}; echo log >&2
            : >/dev/tcp/127.0.0.1/{port}; : >made"
        );
        let errand = Errand {
            env: BTreeMap::from([("KEY".to_owned(), "key".into())]),
            input: b"input".to_vec(),
            readable: vec![shown],
            ..bash(folder.path(), &script)
        };

        let settings = SandboxSettings { machine: Machine::Protected };
        let ran = OnlineSandbox::find(&settings, &[]).unwrap().run(errand).await.unwrap();

        assert_eq!((ran.end, &*ran.stderr), (End::Exited(0), "log\n"));
        assert_eq!(ran.stdout, "shown input key\n");
        assert!(folder.path().join("made").exists());
    }

    #[tokio::test]
    async fn a_daemon_ends_with_its_errand_even_without_a_sandbox() {
        let folder = Scratch::new().unwrap();
        let script = "read -r id < <(setsid sh -c 'echo $$; exec sleep 600'); echo $id";

        let ran = OnlineSandbox { sandbox: Sandbox::Absent, private: Vec::new() }
            .run(bash(folder.path(), script))
            .await
            .unwrap();

        let daemon: u32 = ran.stdout.trim().parse().unwrap();
        assert_eq!(fs::read(format!("/proc/{daemon}/cmdline")).unwrap_or_default(), b"");
    }
}
