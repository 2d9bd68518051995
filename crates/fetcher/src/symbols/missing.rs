//! Says which symbols a crash lacks. These sentences leave the crate as they are, so whatever
//! they quote from a report is masked here.

use crashlane_schema::Frame;
use crashlane_trace::{Language, jvm::Symbol};
use symbolic_common::Uuid;

use super::{
    choice::{Refusal, mapping_ids},
    native::Binaries,
    retrace::{call, source_name},
};
use crate::{
    event::Event,
    ownership::{unreadable_frames, was_moved},
    scrub,
};

const MOST_SENTENCES: usize = 10;
const SOURCE_MAP: &str = "The JavaScript frames lie in a bundle. crashlane reads no source maps: \
                          supply a report that has been through this build's.";

pub fn sentences(event: &Event, refusal: Option<Refusal>, binaries: &Binaries) -> Vec<String> {
    let mut sentences = Vec::new();
    let unreadable = || unreadable_frames(&event.stacks);
    let is_partly_retraced =
        matches!(refusal, Some(Refusal::Unlisted(..) | Refusal::Ambiguous(..)));
    if is_partly_retraced
        || unreadable().any(|it| call(it).is_some())
        || fails_in_moved_class(event)
    {
        sentences.push(mapping(event, refusal));
    }
    if unreadable().any(|frame| Language::of(frame) == Language::JavaScript) {
        sentences.push(SOURCE_MAP.to_owned());
    }
    for frame in unreadable() {
        let Some(library) = &frame.library else { continue };
        let sentence = binary(event, &scrub::code(library), frame, binaries);
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
        if sentences.len() == MOST_SENTENCES {
            break;
        }
    }
    sentences
}

/// A minifier moves the app's classes out of its packages. Above a class that it kept, which looks
/// readable, such a frame is likely the one at fault.
fn fails_in_moved_class(event: &Event) -> bool {
    let frames = event.telling_stack().into_iter().flat_map(|stack| &stack.frames);
    frames.take_while(|frame| !frame.in_app).any(|frame| {
        // The minified code of Play services and WebView has lines, and odd names for files.
        let is_from_the_apk = source_name(frame.file.as_deref()).is_some() || frame.line.is_none();
        let symbol = call(frame).and(frame.symbol.as_deref());
        is_from_the_apk && symbol.is_some_and(|symbol| was_moved(&Symbol::parse(symbol), frame))
    })
}

fn mapping(event: &Event, refusal: Option<Refusal>) -> String {
    let wanted = match mapping_ids(event).first() {
        Some(id) => format!("with id {}", scrub::identifier(id)),
        None => format!("of {}", release(event)),
    };
    let quoted = |frame: Box<Frame>| scrub::code(&frame.to_string());
    let why = match refusal {
        None => String::new(),
        Some(Refusal::OtherBuilds) => ": the ids or paths of those given name other builds".into(),
        Some(Refusal::Undecided) => ": several are given, and nothing says which it is".into(),
        Some(Refusal::Damaged(file)) => format!(": {file} is damaged"),
        Some(Refusal::Misfit(file, frame)) => format!(": {file} does not fit {}", quoted(frame)),
        Some(Refusal::Unlisted(file, frame)) => {
            return format!("The mapping {wanted} is incomplete: {file} lacks {}.", quoted(frame));
        }
        Some(Refusal::Ambiguous(file, frame)) => {
            return format!(
                "In {file}, {} stands for several methods. Build with \
                 `-keepattributes SourceFile,LineNumberTable`.",
                quoted(frame)
            );
        }
    };
    format!("The R8 or ProGuard mapping {wanted} is missing{why}.")
}

fn binary(event: &Event, name: &str, frame: &Frame, binaries: &Binaries) -> String {
    let is_elf = name.ends_with(".so") || name.ends_with(".apk");
    let (what, id_name) = if is_elf { ("unstripped copy", "build id") } else { ("dSYM", "UUID") };
    let Some(id) = frame.library_id.as_deref() else {
        return format!(
            "The {what} of {name} for {} is needed, but the report gives no {id_name} to find it \
             by. Supply the full report, or a symbolicated one.",
            release(event)
        );
    };
    let shown = match Uuid::try_parse(id) {
        Ok(uuid) if !is_elf => format!("{uuid:X}"),
        _ => scrub::identifier(id),
    };
    match binaries.file(id) {
        Some(file) => format!("{file} has {name}'s {id_name}, {shown}, but not all of its frames."),
        None => format!("The {what} of {name} with {id_name} {shown} is missing."),
    }
}

fn release(event: &Event) -> String {
    let Some(release) = &event.details.release else { return "this build".to_owned() };
    let build = release.build.as_deref().map(|build| format!(" (build {})", scrub::label(build)));
    format!("version {}{}", scrub::label(&release.version), build.unwrap_or_default())
}
