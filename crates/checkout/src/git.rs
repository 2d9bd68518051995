//! The one place that starts git.

use std::{
    ffi::OsStr,
    io::Write,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command, Output, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

const NO_GIT: &str = "cannot start git; install it and put it on PATH";

/// Settings that would run a program, or change what git prints or sends.
const OVERRIDES: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "protocol.ext.allow=never",
    "push.pushOption=",
    "push.followTags=false",
    "push.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// What git needs from the environment to find its programs and settings.
const INHERITED: &[&str] = &["PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR", "GIT_EXEC_PATH"];

/// Its certificates, proxies and keys, which it gets only to talk to a remote.
const FOR_REMOTES: &[&str] = &[
    "SSH_AUTH_SOCK",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
];

/// As git words it, such as `2.39.5 (Apple Git-154)`.
pub fn git_version() -> Result<String> {
    Ok(Git::as_user(None, "version").text()?.replace("git version ", ""))
}

pub(crate) struct Git {
    command: Command,
    subcommand: &'static str,
    input: Vec<u8>,
    options: usize,
}

impl Git {
    /// A command that ignores the user's own configuration, so its output is the same everywhere.
    pub fn new(git_dir: &Path, subcommand: &'static str) -> Self {
        Self::as_user(Some(git_dir), subcommand)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            // Reading a partial clone would otherwise download into it.
            .env("GIT_NO_LAZY_FETCH", "1")
    }

    /// A command that needs the user's configuration: safe directories, credentials, URL rewrites.
    pub fn as_user(git_dir: Option<&Path>, subcommand: &'static str) -> Self {
        let mut command = Command::new("git");
        let is_remote = matches!(subcommand, "fetch" | "push" | "ls-remote");
        let inherited = || INHERITED.iter().chain(FOR_REMOTES.iter().filter(|_| is_remote));
        // Clearing the whole environment would make each start copy this process's page tables.
        for (name, _) in std::env::vars_os() {
            if !inherited().any(|inherited| name == *inherited) {
                command.env_remove(name);
            }
        }
        command.envs([("LC_ALL", "C"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0")]);
        if let Some(git_dir) = git_dir {
            // Inside the git directory, no path is taken as relative to the user's folder.
            command.current_dir(git_dir).arg("--git-dir").arg(git_dir);
        }
        for setting in OVERRIDES {
            command.args(["-c", setting]);
        }
        command.arg(subcommand);
        Self { command, subcommand, input: Vec::new(), options: 0 }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets an option through the environment, which other users cannot list.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        let index = self.options;
        self.options += 1;
        self.env("GIT_CONFIG_COUNT", (index + 1).to_string())
            .env(&format!("GIT_CONFIG_KEY_{index}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{index}"), value)
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Standard output, or `None` on status 1, which is git's "no such thing".
    pub fn optional_bytes(self) -> Result<Option<Vec<u8>>> {
        let subcommand = self.subcommand;
        optional(subcommand, self.output()?)
    }

    /// What a search found, and whether it ran without complaint, as of a file that is missing.
    pub fn findings(self) -> Result<(String, bool)> {
        let subcommand = self.subcommand;
        let output = self.output()?;
        let is_whole = output.stderr.is_empty();
        Ok((text(&optional(subcommand, output)?.unwrap_or_default()), is_whole))
    }

    pub fn optional_text(self) -> Result<Option<String>> {
        Ok(self.optional_bytes()?.as_deref().map(text))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let subcommand = self.subcommand;
        checked(subcommand, self.output()?)
    }

    /// Standard output without its last newline.
    pub fn text(self) -> Result<String> {
        Ok(text(&self.bytes()?))
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Starts a git that answers requests for as long as it is kept.
    pub fn converse(mut self) -> Result<Child> {
        let command = self.command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null()).spawn().context(NO_GIT)
    }

    fn output(mut self) -> Result<Output> {
        let mut child = self
            .command
            .stdin(if self.input.is_empty() { Stdio::null() } else { Stdio::piped() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context(NO_GIT)?;
        thread::scope(|scope| {
            if let Some(mut stdin) = child.stdin.take() {
                // If git stops reading, its own error says why.
                scope.spawn(move || stdin.write_all(&self.input));
            }
            Ok(child.wait_with_output()?)
        })
    }
}

fn optional(subcommand: &str, output: Output) -> Result<Option<Vec<u8>>> {
    (output.status.code() != Some(1)).then(|| checked(subcommand, output)).transpose()
}

fn checked(subcommand: &str, output: Output) -> Result<Vec<u8>> {
    // SIGINT or SIGTERM has most likely reached crashlane too, which must not call this a failure.
    if matches!(output.status.signal(), Some(2 | 15)) {
        thread::sleep(Duration::from_secs(2));
    }
    ensure!(output.status.success(), "git {subcommand} failed: {}", text(&output.stderr));
    Ok(output.stdout)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}
