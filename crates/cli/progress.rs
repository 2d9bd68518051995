//! Where a run is: one line that is redrawn on a terminal, and a line each anywhere else.
//!
//! crashlane's unmarked events at the `info` level are progress. Their fields `place`, `stage` and
//! `title` say where a run is.

use std::{
    collections::HashMap,
    io::{self, StderrLock, Write},
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use crashlane_queue::clip;
use tracing::Level;

use crate::{
    log::{self, Fields},
    output::columns,
};

const ERASE: &str = "\r\x1b[2K";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME: Duration = Duration::from_millis(125);
const MOST_COLUMNS: usize = 500;

/// Whoever needs both takes standard error's lock first.
static STATUS: LazyLock<Mutex<Status>> = LazyLock::new(|| {
    let (now, stages) = Default::default();
    Mutex::new(Status { start: Instant::now(), is_live: false, now, stages })
});

struct Status {
    start: Instant,
    is_live: bool,
    now: Update,
    /// That of each place, since crashes speak in turns.
    stages: HashMap<Option<String>, String>,
}

pub fn start_clock() {
    LazyLock::force(&STATUS);
}

/// Takes an event in, and gives the line that it leaves for good, if any.
pub fn advance(event: &Fields) -> Option<String> {
    let [place, stage, title, message] = ["place", "stage", "title", "message"]
        .map(|name| Some(event.get(name)?.as_str()?.to_owned()));
    let line = status().advance(Update { place, stage, title, message })?;
    Some(clip(&line, MOST_COLUMNS))
}

/// Takes the live line away for good.
pub fn stop() {
    let _stderr = cleared_line();
    status().is_live = false;
}

/// Keeps a live line on the terminal, if there is one, until `work` is done.
pub async fn during<T>(work: impl Future<Output = T>) -> T {
    let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
    if is_dumb
        || !log::is_brief()
        || columns(io::stderr()).is_none()
        || !tracing::enabled!(Level::INFO)
    {
        return work.await;
    }
    status().is_live = true;
    // A thread, because git and the classifier hold the runtime's only one for seconds on end.
    let (stop, stopped) = mpsc::channel::<()>();
    let painter = thread::spawn(move || {
        for spinner in SPINNER.into_iter().cycle() {
            if stopped.recv_timeout(FRAME) != Err(RecvTimeoutError::Timeout) {
                break;
            }
            let mut stderr = io::stderr().lock();
            if !status().is_live {
                break;
            }
            let line = format!("{spinner} {}", status().line());
            // A line that wrapped could not be erased.
            let line = clip(&line, columns(&stderr).unwrap_or(0).saturating_sub(1));
            let _ = stderr.write_all(format!("{ERASE}{line}").as_bytes());
        }
    });
    let result = work.await;
    drop(stop);
    let _ = painter.join();
    self::stop();
    result
}

fn status() -> MutexGuard<'static, Status> {
    STATUS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Standard error, without the live line until the next frame. Failing to write stops no run.
pub fn cleared_line() -> StderrLock<'static> {
    let mut stderr = io::stderr().lock();
    if status().is_live {
        let _ = stderr.write_all(ERASE.as_bytes());
    }
    stderr
}

impl Status {
    /// Such as `1:07 [2/5] patch: running the test with the fix`.
    fn line(&self) -> String {
        let Update { stage, message, .. } = &self.now;
        let parts: Vec<_> = [stage, message].into_iter().flatten().map(String::as_str).collect();
        self.stamped(&parts.join(": "))
    }

    fn stamped(&self, text: &str) -> String {
        let seconds = self.start.elapsed().as_secs();
        let place = self.now.place.as_deref().filter(|place| !place.is_empty());
        let place = place.map(|place| format!("[{place}] ")).unwrap_or_default();
        format!("{}:{:02} {place}{text}", seconds / 60, seconds % 60)
    }

    fn advance(&mut self, Update { place, stage, title, message }: Update) -> Option<String> {
        let is_worded = message.is_some();
        self.now.place = place.or(self.now.place.take());
        self.stages.extend(stage.map(|stage| (self.now.place.clone(), stage)));
        self.now.stage = self.stages.get(&self.now.place).cloned().or(self.now.stage.take());
        self.now.message = message;
        match title {
            Some(title) => Some(self.stamped(&title)),
            None => (is_worded && !self.is_live).then(|| self.line()),
        }
    }
}

#[derive(Default)]
struct Update {
    /// Which crash of how many.
    place: Option<String>,
    stage: Option<String>,
    /// The crash that is being taken up.
    title: Option<String>,
    message: Option<String>,
}
