//! All that goes to standard error: one entry for each event, as text or as a line of JSON.
//!
//! An entry has the fields of its event and of the spans around it. Text that crashlane did not
//! write cannot start a line, and every value loses its secrets here, last of all.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    sync::{OnceLock, PoisonError, RwLock},
    thread::{self, ThreadId},
};

use clap::ValueEnum;
use crashlane_pipeline::without_secrets;
use crashlane_queue::{clip, printable};
use crashlane_schema::RunId;
use serde_json::{Map, Value, json};
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id},
};
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, layer::Context, prelude::*, registry::LookupSpan,
};

use crate::{output::inert, progress};

/// What a line of text says before its message.
const HEADING: [&str; 5] = ["run", "app", "crash", "mark", "decision"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    // CI passes a variable that is not set as a blank one.
    #[value(alias = "")]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// For a person who is watching.
    Brief,
    Stamped,
    Json,
}

pub type Fields = Map<String, Value>;

static LAYOUT: OnceLock<Layout> = OnceLock::new();
static RUN: RwLock<Option<RunId>> = RwLock::new(None);
static LAST_SPEAKER: OnceLock<ThreadId> = OnceLock::new();

/// Text is stamped if the command `is_unattended` and no terminal shows it.
pub fn install(format: LogFormat, is_unattended: bool) {
    progress::start_clock();
    LAYOUT.get_or_init(|| match format {
        LogFormat::Json => Layout::Json,
        LogFormat::Text if is_unattended && !io::stderr().is_terminal() => Layout::Stamped,
        LogFormat::Text => Layout::Brief,
    });
    let wanted = std::env::var("CRASHLANE_LOG").ok().filter(|filter| !filter.trim().is_empty());
    let filter = wanted.and_then(|filter| EnvFilter::try_new(filter).ok());
    // Below warnings, HTTP libraries tell of headers and bodies, with tokens that were just issued.
    let is_safe = filter_fn(|event| is_own(event) || *event.level() <= Level::WARN);
    tracing_subscriber::registry()
        .with(filter.unwrap_or_else(|| "crashlane=info".into()))
        .with(is_safe)
        .with(Log)
        .init();
    std::panic::set_hook(Box::new(|panic| {
        let trace = std::backtrace::Backtrace::capture();
        let has_trace = trace.status() == std::backtrace::BacktraceStatus::Captured;
        let trace = if has_trace { format!("\n{trace}") } else { String::new() };
        fatal(&format!("crashlane has a bug; please report it: {panic}{trace}"));
    }));
}

/// Whether a terminal shows the log as text.
pub fn is_brief() -> bool {
    layout() == Layout::Brief
}

/// Every entry from now on is of this run, unless it names another.
pub fn set_run(run: &RunId) {
    *RUN.write().unwrap_or_else(PoisonError::into_inner) = Some(run.clone());
}

/// Written whatever the filter says.
pub fn error(message: &str) {
    write(Level::ERROR, fields(json!({ "message": message })));
}

/// Written whatever the filter says.
pub fn fatal(message: &str) {
    write(Level::ERROR, fields(json!({ "mark": "fatal", "message": message })));
}

/// Work that is being cut short says no more.
pub fn silence_other_threads() {
    LAST_SPEAKER.get_or_init(|| thread::current().id());
    progress::stop();
}

/// A run's last entry.
pub fn result(result: &Value) {
    match layout() {
        Layout::Json => write(
            Level::INFO,
            fields(json!({ "mark": "result", "message": result["summary"], "result": result })),
        ),
        Layout::Stamped if tracing::enabled!(Level::INFO) => {
            let message = inert(&result.to_string());
            write(Level::INFO, fields(json!({ "mark": "result", "message": message })));
        }
        Layout::Stamped | Layout::Brief => {}
    }
}

fn layout() -> Layout {
    LAYOUT.get().copied().unwrap_or(Layout::Brief)
}

fn is_own(event: &Metadata<'_>) -> bool {
    event.target().starts_with("crashlane")
}

fn fields(object: Value) -> Fields {
    if let Value::Object(fields) = object { fields } else { Fields::new() }
}

fn write(level: Level, given: Fields) {
    let mark = match level {
        Level::ERROR => Some("failure"),
        Level::WARN => Some("warning"),
        _ => None,
    };
    let mut entry = fields(json!({
        "time": format!("{:.3}", jiff::Timestamp::now()),
        "level": level.as_str().to_lowercase(),
        "mark": mark,
        "run": *RUN.read().unwrap_or_else(PoisonError::into_inner),
        "app": null,
        "crash": null,
        "message": null,
    }));
    entry.extend(given);
    for value in entry.values_mut() {
        if let Value::String(text) = value {
            *text = without_secrets(text);
        }
    }
    let text = match layout() {
        Layout::Json => json_line(entry),
        layout => text_lines(level, &entry, layout),
    };
    let Some(text) = text else { return };
    let mut stderr = progress::cleared_line();
    if LAST_SPEAKER.get().is_none_or(|last| *last == thread::current().id()) {
        // In one piece, as a pipeline's stages share the log. Failing to write stops no run.
        let _ = stderr.write_all((text + "\n").as_bytes());
    }
}

fn json_line(mut entry: Fields) -> Option<String> {
    if let Some(title) = entry.shift_remove("title") {
        entry["message"] = title;
    }
    (!entry["message"].is_null()).then(|| inert(&Value::Object(entry).to_string()))
}

fn text_lines(level: Level, entry: &Fields, layout: Layout) -> Option<String> {
    let text = |name| entry.get(name).and_then(Value::as_str);
    let body = match (level, text("mark")) {
        (Level::INFO, None) => progress::advance(entry)?,
        // A backlog would fill the screen, and the closing table says as much.
        _ if layout == Layout::Brief
            && matches!(text("decision"), Some("taken_up" | "passed_over")) =>
        {
            return None;
        }
        _ => {
            let label = match level {
                Level::ERROR => "error: ",
                Level::WARN => "warning: ",
                Level::INFO => "",
                _ => "debug: ",
            };
            let message = printable(text("message").unwrap_or_default());
            let lines = Vec::from_iter(message.trim_end().split(['\n', '\u{2028}', '\u{2029}']));
            let indent = if layout == Layout::Brief { "\n  " } else { " ⏎ " };
            let mut body = format!("{label}{}", lines.join(indent));
            let is_told = |name: &str| {
                HEADING.contains(&name) || matches!(name, "time" | "level" | "message" | "place")
            };
            let others = entry.iter().filter(|(name, _)| !is_told(name));
            body.extend(
                others.map(|(name, value)| format!(" {name}={}", inert(&value.to_string()))),
            );
            body
        }
    };
    if layout == Layout::Brief {
        return Some(body);
    }
    let named =
        HEADING.iter().filter_map(|name| Some(format!("{name}={} ", clip(text(name)?, 100))));
    Some(format!("{} {}| {body}", text("time")?, String::from_iter(named)))
}

struct Log;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|span| is_own(span.metadata())) {
            let mut recorded = Recorded::default();
            attributes.record(&mut recorded);
            span.extensions_mut().insert(recorded);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut all = Recorded::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            all.0.extend(
                span.extensions().get::<Recorded>().into_iter().flat_map(|it| it.0.clone()),
            );
        }
        event.record(&mut all);
        write(*event.metadata().level(), all.0);
    }
}

#[derive(Default)]
struct Recorded(Fields);

impl Recorded {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for Recorded {
    fn record_str(&mut self, field: &Field, text: &str) {
        self.set(field, text);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.set(field, number);
    }

    fn record_i64(&mut self, field: &Field, number: i64) {
        self.set(field, number);
    }

    fn record_f64(&mut self, field: &Field, number: f64) {
        self.set(field, number);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field, format!("{value:?}"));
    }
}
