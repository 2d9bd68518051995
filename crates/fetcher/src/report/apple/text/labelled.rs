//! The `Label: value` lines of a crash log. Only those named here pass.

use std::sync::LazyLock;

use regex::Regex;

use super::draft::{Draft, Open};
use crate::{
    event::Details,
    regex,
    report::apple::{
        fields,
        images::{Image, library_id},
    },
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Incident,
    ReporterKey,
    Model,
    Process,
    Path,
    Identifier,
    Version,
    Time,
    System,
    ExceptionType,
    ExceptionCodes,
    ExceptionReason,
    CrashedThread,
    /// One line that explains the fault.
    Note,
    /// Several.
    Explanation,
    /// Umeng's export ends in these three, in place of a list of binaries.
    BinaryId,
    BinaryName,
    BinaryBase,
}

impl Label {
    /// Whether it comes once in a report, before any frames.
    pub fn is_in_header(self) -> bool {
        matches!(self, Self::Incident | Self::Model | Self::Process | Self::ExceptionType)
    }
}

pub(super) fn parse(line: &str) -> Option<(Label, &str)> {
    let (label, value) = line.split_once(':')?;
    let label = match label {
        "Incident Identifier" => Label::Incident,
        "CrashReporter Key" | "Anonymous UUID" => Label::ReporterKey,
        "Hardware Model" => Label::Model,
        "Process" => Label::Process,
        "Path" => Label::Path,
        "Identifier" => Label::Identifier,
        "Version" => Label::Version,
        "Date/Time" => Label::Time,
        "OS Version" => Label::System,
        "Exception Type" => Label::ExceptionType,
        "Exception Codes" => Label::ExceptionCodes,
        "Exception Reason" => Label::ExceptionReason,
        "Crashed Thread" | "Triggered by Thread" | "Highlighted Thread" => Label::CrashedThread,
        "Exception Subtype" | "Exception Message" | "Exception Note" => Label::Note,
        "Termination Reason"
        | "Termination Description"
        | "Application Specific Information"
        | "Dyld Error Message" => Label::Explanation,
        "dSYM UUID" => Label::BinaryId,
        "Binary Image" => Label::BinaryName,
        "Base Address" => Label::BinaryBase,
        _ => return None,
    };
    Some((label, value.trim()))
}

/// Whether the line is a field of its own, such as `Terminating Process: …`.
pub(super) fn is_field(line: &str) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(?:[A-Z][A-Za-z/]+ ){0,3}(?:[A-Z][a-z][A-Za-z/]*|U?U?ID):(?:\s|$)")
    });
    FIELD.is_match(line)
}

impl Draft {
    pub(super) fn read(&mut self, label: Label, value: &str, line: usize) {
        if label == Label::Explanation {
            self.report.quote(value);
            self.open = if value.contains("SIGNAL") { Open::Nothing } else { Open::Notes };
            return;
        }
        if value.is_empty() {
            self.open = Open::Value(label);
            return;
        }
        // A download's header is read with every platform's. Later ones are a plug-in's or parent's.
        let is_first = self.labels.insert(label);
        if self.is_download || !(is_first || label == Label::Note) {
            return;
        }
        let report = &mut self.report;
        let (details, binaries) = (&mut report.details, &mut report.binaries);
        match label {
            Label::Incident => details.session = fields::id(value),
            Label::ReporterKey => details.user = fields::id(value),
            Label::Model => details.device = fields::word(value),
            Label::Process => {
                binaries.own.extend(value.split('[').next().map(|name| name.trim().to_owned()));
            }
            Label::Path => value.clone_into(&mut binaries.path),
            Label::Identifier => {
                details.application = fields::word(value);
                // Older macOS names a binary by its bundle's identifier.
                binaries.own.push(value.to_owned());
            }
            Label::Version => {
                let (version, build) = value.split_once(" (").unwrap_or((value, ""));
                details.release = fields::release(version, build.strip_suffix(')'));
            }
            Label::Time => details.time = fields::time(value),
            Label::System => details.system = fields::system(value),
            Label::ExceptionType => {
                // The signal, in brackets, may be the only one of the two that has a name.
                let fault = value.split(['(', ' ']).find_map(fields::fault);
                report.fault = fault.map(|(name, _)| name.to_owned());
                if fault.is_some() || value.starts_with('0') {
                    self.prove(line);
                }
            }
            // Bare numbers explain nothing, except in the logs that give the watchdog's code here.
            Label::ExceptionCodes if value.starts_with("0x") && !value.contains("8badf00d") => {}
            Label::Note if value == "EXC_CORPSE_NOTIFY" => {}
            Label::ExceptionCodes | Label::Note | Label::Explanation => report.note(value),
            Label::ExceptionReason => report.reason = Some(value.to_owned()),
            Label::CrashedThread => {
                self.crashed_thread = value.split([' ', ',']).next().and_then(|n| n.parse().ok());
            }
            Label::BinaryId => {
                binaries.images.push(Image { id: library_id(value), ..Image::default() })
            }
            Label::BinaryName => {
                binaries.own.push(value.to_owned());
                if let Some(image) = binaries.images.last_mut() {
                    value.clone_into(&mut image.name);
                }
            }
            Label::BinaryBase => {
                let base = u64::from_str_radix(value.trim_start_matches("0x"), 16);
                if let (Some(image), Ok(base)) = (binaries.images.last_mut(), base) {
                    image.base = base;
                }
            }
        }
    }
}

/// iOS before 15, and the reporters that copy it, print `build (version)`.
pub(super) fn order_release(details: &mut Details) {
    let Some(release) = &mut details.release else { return };
    let Some(build) = release.build.as_mut().filter(|build| build.contains('.')) else { return };
    let ios = details.system.as_deref().and_then(|system| system.strip_prefix("iOS "));
    let major = ios.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    if !release.version.contains('.') || major.is_some_and(|major| major < 15) {
        std::mem::swap(&mut release.version, build);
    }
}
