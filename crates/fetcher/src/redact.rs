//! The one way out of this crate: a crash is built from named fields, each of them masked.

use crashlane_schema::{
    Baseline, Crash, CrashId, CrashKind, Frame, InLibrary, Release, Sample, Stack,
};

use crate::{Allow, event::Event, group::Group, ownership::is_symbolicated, scrub, tally::Spread};

const TOP_FRAMES: usize = 8;
/// The last ones before the crash.
const MOST_LOG_LINES: usize = 30;

pub fn crash(group: Group, app: Option<(Baseline, &Spread)>, allow: &Allow) -> Option<Crash> {
    let Group { fingerprint, issues, own_ids, mut samples, report, was_fatal, tally } = group;
    for event in &mut samples {
        event.stacks.iter_mut().chain(&mut event.details.lock_holder).for_each(mask);
        event.details.library.iter_mut().flat_map(|it| &mut it.caller).for_each(mask_frame);
    }
    let best = samples.first()?;
    let frames = best.telling_stack().map_or(&[][..], |stack| &stack.frames);
    let (in_app, others): (Vec<&Frame>, Vec<&Frame>) =
        frames.iter().partition(|frame| frame.in_app);
    let symbolicated = is_symbolicated(&best.stacks) && best.details.missing_symbols.is_empty();
    // Crashlytics names a download after its session.
    let session = best.details.session.as_deref().filter(|id| id.len() >= 8);
    let report = report.map(|name| session.map_or(name.clone(), |id| name.replace(id, "<id>")));

    Some(Crash {
        id: CrashId::new(&fingerprint),
        issues: issues.iter().map(|issue| scrub::identifier(issue)).collect(),
        fingerprint,
        platform: best.platform,
        kind: if best.kind == CrashKind::Nonfatal && was_fatal {
            CrashKind::Crash
        } else {
            best.kind
        },
        exception_type: best.exception_type().map(String::from),
        message: best.stacks.last().and_then(|root| root.message.clone()),
        symbolicated,
        missing_symbols: best.details.missing_symbols.clone(),
        first_app_frame: in_app.first().map(|&frame| frame.clone()),
        top_frames: in_app.into_iter().chain(others).take(TOP_FRAMES).cloned().collect(),
        stacks: best.stacks.clone(),
        lock_holder: best.details.lock_holder.clone(),
        samples: samples.iter().map(|event| sample(event, best, allow)).collect(),
        revision: best.details.revision(),
        release: best.details.release.as_ref().map(release),
        impact: tally.into_impact(app),
        report: report.as_deref().map(scrub::file_name),
        link: best.details.link.clone(),
        library: (best.details.library.clone())
            .map(|it| InLibrary { own_ids: Vec::from_iter(own_ids), ..it }),
    })
}

fn sample(event: &Event, best: &Event, allow: &Allow) -> Sample {
    let details = &event.details;
    let last_lines = |lines: &[String], is_allowed: bool| -> Vec<String> {
        let kept = if is_allowed { lines.len().min(MOST_LOG_LINES) } else { 0 };
        lines[lines.len() - kept..].iter().map(|line| scrub::message(line)).collect()
    };
    let allowed_keys =
        details.custom_keys.iter().filter(|(key, _)| allow.custom_keys.contains(key));
    let is_same_path = event.app_frames().eq(best.app_frames());
    Sample {
        message: event.stacks.last().and_then(|root| root.message.clone()),
        release: details.release.as_ref().map(release),
        device: details.device.as_deref().map(scrub::label),
        system: details.system.as_deref().map(scrub::label),
        app_frames: if is_same_path {
            Vec::new()
        } else {
            event.app_frames().take(TOP_FRAMES).cloned().collect()
        },
        custom_keys: allowed_keys
            .map(|(key, value)| (key.clone(), scrub::message(value)))
            .collect(),
        logs: last_lines(&details.logs, allow.logs),
        breadcrumbs: last_lines(&details.breadcrumbs, allow.breadcrumbs),
    }
}

fn release(release: &Release) -> Release {
    Release {
        version: scrub::label(&release.version),
        build: release.build.as_deref().map(scrub::label),
    }
}

fn mask(stack: &mut Stack) {
    stack.thread = stack.thread.as_deref().map(scrub::message);
    stack.message = stack.message.as_deref().map(scrub::message);
    stack.exception_type = stack.exception_type.as_deref().map(scrub::exception_type);
    stack.frames.iter_mut().for_each(mask_frame);
}

fn mask_frame(frame: &mut Frame) {
    for name in [&mut frame.symbol, &mut frame.file, &mut frame.library].into_iter().flatten() {
        *name = scrub::code(name);
    }
}
