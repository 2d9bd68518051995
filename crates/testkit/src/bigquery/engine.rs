//! ZetaSQL, in one Python process for all the tests of a binary. It ends when its input closes.

use std::{
    collections::HashMap,
    env,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

static ENGINE: LazyLock<Mutex<Engine>> = LazyLock::new(|| Mutex::new(Engine::start()));

struct Engine {
    process: Child,
    output: BufReader<ChildStdout>,
    /// Tests of the transport ask the same of the same tables.
    answers: HashMap<String, Value>,
}

impl Engine {
    fn start() -> Self {
        let cache = env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let mut process = Command::new(cache.join("crashlane/python/bin/python"))
            .arg("-I")
            .arg(crate::project_root().join("crates/testkit/src/bigquery/engine.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("ZetaSQL is missing; scripts/test installs it");
        let output = BufReader::new(process.stdout.take().unwrap());
        Self { process, output, answers: HashMap::new() }
    }
}

/// Fails in the test's own thread if there is no engine, where the reason is seen.
pub fn start() {
    LazyLock::force(&ENGINE);
}

pub fn run(request: &Value, tables: &Value) -> Result<Vec<String>, String> {
    let request =
        json!({ "query": request["query"], "queryParameters": request["queryParameters"] });
    let question = json!({ "request": request, "tables": tables }).to_string();
    let Engine { process, output, answers } = &mut *ENGINE.lock().unwrap();
    let answer = answers.entry(question).or_insert_with_key(|question| {
        let _ = writeln!(process.stdin.as_mut().unwrap(), "{question}");
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or(json!({ "error": "ZetaSQL stopped; see above" }))
    });
    serde_json::from_value(answer["rows"].clone()).map_err(|_| answer["error"].to_string())
}
