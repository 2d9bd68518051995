//! What a dying process prints, as Xcode's console, lldb and crash logs show it.

use std::sync::LazyLock;

use crashlane_schema::Frame;
use crashlane_trace::apple::{Trap, UNKNOWN_LIBRARY, file_name, trap, uncaught_exception};
use regex::Regex;

use super::{Report, fields};
use crate::regex;

pub(super) struct LastWords<'a> {
    /// From the log's prefix.
    process: Option<&'a str>,
    pub said: Said<'a>,
}

pub(super) enum Said<'a> {
    /// An uncaught NSException. Its reason may go on in the next lines.
    Exception {
        name: &'a str,
        reason: &'a str,
    },
    /// Swift's message, with the path and line that it names.
    Trap {
        message: &'a str,
        place: Option<(&'a str, &'a str)>,
    },
    Fault {
        name: &'a str,
        rest: &'a str,
    },
}

pub(super) fn last_words(line: &str) -> Option<LastWords<'_>> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        regex("uncaught exception|atal error|(?:ion|runtime) fail|Fatal access|EXC_|SIG|Signal ")
    });
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^.*?[0-9]:[0-9]{2}[0-9.+-]* (?<process>[^\[\]:]+)\[[0-9]+(?::[0-9a-f]+)?\]:? ")
    });
    if !SIGN.is_match(line) {
        return None;
    }
    let prefix = PREFIX.captures(line);
    let process = prefix.as_ref().and_then(|prefix| prefix.name("process"));
    let line = &line[prefix.as_ref().map_or(0, |prefix| prefix[0].len())..];
    let said = uncaught_exception(line)
        .map(|(name, reason)| Said::Exception { name, reason })
        .or_else(|| trap(line).map(|Trap { message, place }| Said::Trap { message, place }))
        .or_else(|| fault(line))?;
    Some(LastWords { process: process.map(|name| name.as_str()), said })
}

/// The name and reason with which Bugsnag, Sentry and Kotlin/Native head a backtrace.
pub(super) fn title(line: &str) -> Option<(String, String)> {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:Uncaught Kotlin exception: ([A-Za-z0-9_.]+)|(NS[A-Za-z]+Exception))(?::? |$)(.*)$",
        )
    });
    let (_, [name, reason]) = TITLE.captures(line)?.extract();
    Some((name.to_owned(), reason.to_owned()))
}

fn fault(line: &str) -> Option<Said<'_>> {
    if let Some((number, _)) = line.strip_prefix("*** Signal ").and_then(|it| it.split_once(':')) {
        return Some(Said::Fault { name: fields::signal(number.parse().ok()?)?, rest: "" });
    }
    let (name, rest) = fields::fault(line.strip_prefix("Application received ").unwrap_or(line))?;
    Some(Said::Fault { name, rest })
}

impl LastWords<'_> {
    /// Whether nothing but an Apple crash prints this. PHP and compilers have fatal errors too.
    pub fn is_proof(&self) -> bool {
        let swifts = ["nexpectedly found nil", "Index out of range", "'try!' expression"];
        match self.said {
            Said::Exception { .. } | Said::Trap { place: Some(_), .. } => true,
            Said::Trap { message, .. } => swifts.iter().any(|words| message.contains(words)),
            Said::Fault { name, rest } => name.starts_with("EXC_") && rest.starts_with("(code="),
        }
    }

    pub fn tell(self, report: &mut Report) {
        if let Some(process) = self.process {
            report.binaries.entered_at(process);
        }
        match self.said {
            Said::Exception { name, reason } => {
                report.exception = Some(name.to_owned());
                report.reason = Some(reason.trim_end_matches(['\'', '’']).to_owned());
            }
            Said::Trap { message, place } => {
                report.reason.get_or_insert_with(|| message.to_owned());
                let frame = place.map(|(path, line)| trap_frame(path, line, self.process));
                report.trap = report.trap.take().or(frame);
            }
            Said::Fault { name, rest } => {
                report.fault.get_or_insert_with(|| name.to_owned());
                report.note(rest);
            }
        }
    }
}

/// The path is `Module/File.swift`, or in older releases the build machine's.
fn trap_frame(path: &str, line: &str, process: Option<&str>) -> Frame {
    let module = path.split_once('/').filter(|(_, file)| !file.contains('/'));
    let module = module.map(|(module, _)| module).filter(|module| !module.is_empty());
    let apples = ["Swift", "_Concurrency", "Foundation", "SwiftUI", "SwiftUICore", "SwiftData"];
    let is_apples = module.is_some_and(|module| apples.contains(&module))
        || ["/stdlib/", "/com.apple.xbs/"].iter().any(|part| path.contains(part));
    Frame {
        file: module.map_or(file_name(path), |_| Some(path)).map(str::to_owned),
        line: line.parse().ok().filter(|&line| line > 0),
        library: Some(module.or(process.filter(|_| !is_apples)).unwrap_or(UNKNOWN_LIBRARY).into()),
        in_app: !is_apples,
        ..Frame::default()
    }
}
