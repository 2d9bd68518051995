//! A small app with real bugs, a scripted model that fixes them, and a sealed way to run crashlane.

pub mod jdk;
pub mod model;
pub mod modules;
pub mod shop;

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use crashlane_testkit::model::FakeModel;
use serde_json::Value;

/// One call of the binary, with nothing of the tester's environment but `PATH`.
pub struct Call {
    command: Command,
    input: String,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn crashlane(folder: &Path, args: &[&str]) -> Call {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crashlane"));
    command.current_dir(folder).args(args).env_clear();
    command.env("PATH", jdk::path()).env("HOME", folder.join("no-home"));
    Call { command, input: String::new() }
}

impl Call {
    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn model(self, model: &FakeModel) -> Self {
        self.env("OPENAI_BASE_URL", format!("{}/v1", model.url()))
            .env("OPENAI_API_KEY", FakeModel::KEY)
    }

    pub fn input(mut self, text: &str) -> Self {
        text.clone_into(&mut self.input);
        self
    }

    pub fn into_command(self) -> Command {
        self.command
    }

    pub fn start(mut self) -> std::process::Child {
        self.command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn run(mut self) -> Ran {
        let input = tempfile::NamedTempFile::new().unwrap();
        fs::write(&input, &self.input).unwrap();
        let output = self.command.stdin(input.reopen().unwrap()).output().unwrap();
        Ran {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    pub fn payloads(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}

/// The queue's item whose title names `function`.
#[track_caller]
pub fn item<'a>(queue: &'a Value, function: &str) -> &'a Value {
    let mut items = queue["items"].as_array().unwrap().iter();
    let found = items.find(|item| item["title"].as_str().unwrap().contains(function));
    found.unwrap_or_else(|| panic!("no {function} in {queue:#}"))
}

/// Whether any process of this machine has `word` among its arguments.
pub fn is_running(word: &str) -> bool {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut arguments = processes.filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    arguments.any(|line| line.split(|&byte| byte == 0).any(|it| it == word.as_bytes()))
}

/// The first column of a query on the state in `folder`.
pub fn stored(folder: &Path, query: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(folder.join(".crashlane/crashlane.db")).unwrap();
    let mut query = database.prepare(query).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Pastes the description's `crashlane verify` command into `sh`, in a fresh clone of `repository`
/// with no configuration. `tools` is put on `PATH`.
pub fn verify_as_reviewer(description: &str, repository: &Path, tools: &Path) -> Ran {
    let block = description.split("```sh\n").find(|block| block.starts_with("crashlane verify"));
    let command = block.unwrap().split_once("\n```").unwrap().0;
    let binary = Path::new(env!("CARGO_BIN_EXE_crashlane")).parent().unwrap();
    let path = format!("{}:{}:{}", binary.display(), tools.display(), jdk::path());
    let home = tempfile::tempdir().unwrap();
    let script = format!("git clone --quiet \"$0\" clone && cd clone || exit 3\n{command}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(repository).current_dir(&home).env_clear();
    Call { command: shell, input: String::new() }
        .env("PATH", path)
        .env("HOME", home.path().join("no-home"))
        .run()
}
