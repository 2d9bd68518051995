//! All that goes to standard error while a command works.
//!
//! crashlane's events at the `info` level are progress: one line that is redrawn on a terminal, and
//! a line each anywhere else. Their fields `place`, `stage` and `title` say where a run is. Other
//! events are log lines.

use std::{
    fmt,
    io::{self, IsTerminal, StderrLock, Write},
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use crashlane_queue::clip;
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, layer::Context, prelude::*};

use crate::output::columns;

const ERASE: &str = "\r\x1b[2K";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME: Duration = Duration::from_millis(125);
const MOST_COLUMNS: usize = 500;

/// Whoever needs both takes standard error's lock first.
static STATUS: LazyLock<Mutex<Status>> = LazyLock::new(|| {
    Mutex::new(Status { start: Instant::now(), is_live: false, now: Update::default() })
});

struct Status {
    start: Instant,
    is_live: bool,
    now: Update,
}

pub fn install() {
    LazyLock::force(&STATUS);
    let filter =
        EnvFilter::try_from_env("CRASHLANE_LOG").unwrap_or_else(|_| "crashlane=info".into());
    let log = tracing_subscriber::fmt::layer()
        .with_writer(cleared_line)
        .with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
        .with_target(false)
        .without_time()
        .with_filter(filter_fn(|event| !is_progress(event)));
    tracing_subscriber::registry().with(filter).with(log).with(Progress).init();
}

/// Keeps a live line on the terminal, if there is one, until `work` is done.
pub async fn during<T>(work: impl Future<Output = T>) -> T {
    let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
    if is_dumb || columns(io::stderr()).is_none() || !tracing::enabled!(Level::INFO) {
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
            let line = format!("{spinner} {}", status().line());
            // A line that wrapped could not be erased.
            let line = clip(&line, columns(&stderr).unwrap_or(0).saturating_sub(1));
            let _ = stderr.write_all(format!("{ERASE}{line}").as_bytes());
        }
    });
    let result = work.await;
    drop(stop);
    let _ = painter.join();
    drop(cleared_line());
    status().is_live = false;
    result
}

fn status() -> MutexGuard<'static, Status> {
    STATUS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Standard error, without the live line until the next frame. Failing to write stops no run.
fn cleared_line() -> StderrLock<'static> {
    let mut stderr = io::stderr().lock();
    if status().is_live {
        let _ = stderr.write_all(ERASE.as_bytes());
    }
    stderr
}

fn is_progress(event: &Metadata<'_>) -> bool {
    *event.level() == Level::INFO && event.target().starts_with("crashlane")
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

    /// Takes an event in, and gives the line that it leaves for good, if any.
    fn advance(&mut self, Update { place, stage, title, message }: Update) -> Option<String> {
        let is_worded = message.is_some();
        self.now.place = place.or(self.now.place.take());
        self.now.stage = stage.or(self.now.stage.take());
        self.now.message = message;
        match title {
            Some(title) => Some(self.stamped(&title)),
            None => (is_worded && !self.is_live).then(|| self.line()),
        }
    }
}

struct Progress;

impl<S: Subscriber> Layer<S> for Progress {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !is_progress(event.metadata()) {
            return;
        }
        let mut update = Update::default();
        event.record(&mut update);
        let line = status().advance(update);
        if let Some(line) = line {
            let _ = writeln!(cleared_line(), "{}", clip(&line, MOST_COLUMNS));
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

impl Visit for Update {
    fn record_str(&mut self, field: &Field, text: &str) {
        let slot = match field.name() {
            "place" => &mut self.place,
            "stage" => &mut self.stage,
            "title" => &mut self.title,
            "message" => &mut self.message,
            _ => return,
        };
        *slot = Some(text.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
