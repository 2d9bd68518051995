//! Headless Chromium, driven by the DevTools protocol over a pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads commands from descriptor 3 and answers on 4.
const LAUNCH: &str = r#"exec "${CRASHLANE_TEST_CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >&2"#;
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-dev-shm-usage --no-startup-window";

pub struct Chromium {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
    session: Option<Value>,
    calls: u32,
    /// Since the page was opened.
    events: Vec<Value>,
}

impl Chromium {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut it = Self { process, answers, folder, session: None, calls: 0, events: vec![] };
        let mut tab = it.call("Target.createTarget", json!({"url": "about:blank"}));
        tab["flatten"] = true.into();
        it.session = Some(it.call("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Page", "Network", "Log"] {
            it.call(&format!("{domain}.enable"), json!({}));
        }
        it
    }

    /// Opens `page` as a file, in a window `width` pixels wide.
    pub fn open(&mut self, page: &str, width: u32) {
        let file = self.folder.path().join(format!("{}.html", self.calls));
        fs::write(&file, page).unwrap();
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.read();
            self.events.push(event);
        }
    }

    /// The value of a JavaScript expression. The page's policy does not bind it.
    pub fn value(&mut self, expression: &str) -> Value {
        let request =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// One property of each element that `selector` finds and a reader can see.
    pub fn visible(&mut self, selector: &str, property: &str) -> Vec<String> {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        let shown = format!("{found}.filter(it => it.checkVisibility()).map(it => it.{property})");
        serde_json::from_value(self.value(&shown)).unwrap()
    }

    /// Clicks with the mouse on the first visible element that `selector` finds.
    pub fn click(&mut self, selector: &str) {
        let at = self.value(&format!(
            "{{ const it = [...document.querySelectorAll({})].find(it => it.checkVisibility());
                it.scrollIntoView(); const box = it.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "ArrowRight" => (39, ""),
                _ => panic!("no code for the key {key}"),
            };
            for kind in ["keyDown", "keyUp"] {
                let event =
                    json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    pub fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|it| it["method"] == method).map(|it| &it["params"]).collect()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        // If it has gone, reading says so.
        let _ = self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut message = self.read();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn read(&mut self) -> Value {
        let mut message = Vec::new();
        self.answers.read_until(0, &mut message).unwrap();
        assert!(message.pop().is_some(), "Chromium ended or is missing; scripts/test installs it");
        let message: Value = serde_json::from_slice(&message).unwrap();
        // It would block every later call.
        assert_ne!(message["method"], "Page.javascriptDialogOpening", "a script ran");
        message
    }
}

impl Drop for Chromium {
    /// It quits when its pipe closes, which `wait` sees to.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
