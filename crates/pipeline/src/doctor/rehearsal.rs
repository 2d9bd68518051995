//! The sandbox, and one of the app's own tests in it.

use anyhow::Result;
use crashlane_classifier::Code;
use crashlane_proof::{Rehearsal, Rehearsed, Rig, Unavailable, sandbox_here};
use crashlane_queue::{Finding, Need};
use crashlane_schema::{CrashId, CrashKey, Platform};
use crashlane_store::Store;
use serde_json::json;

use super::notes::Subject;
use crate::{approach::Mode, pipeline::private_folders};

const MEND_BUILD: &str = "Make the app's tests run on this machine, and set its `tests` table as \
                          docs/runners.md says. Until then, no fix is proven. If this machine \
                          cannot build the app, set its `mode` to \"analyze\".";

/// `crashing` is the file that the app's most urgent crash is in.
pub async fn examine(subject: &Subject<'_>, code: Option<&Code>, crashing: Option<&str>) {
    let Subject { app, config, .. } = subject;
    if app.mode == Mode::Analyze {
        return subject
            .skip(&[Need::Sandbox, Need::Test], "The mode is `analyze`, so no code runs.");
    }
    let is_apple = app.platform.and_then(|platform| match platform {
        Platform::Ios | Platform::Macos => Some(true),
        Platform::Android | Platform::Jvm => Some(false),
        Platform::Flutter | Platform::ReactNative => names_binaries(&app.app_prefixes),
    });
    let folders = Vec::from_iter(app.app_prefixes.iter().map(|prefix| prefix.replace('.', "/")));
    let chosen =
        code.map(|code| (code, Rehearsal::choose(&code.files, crashing, &folders, is_apple)));
    let is_apple = match &chosen {
        Some((_, Ok(Some(rehearsal)))) => rehearsal.is_apple(),
        _ => is_apple == Some(true),
    };

    let sandbox = sandbox_here(&config.settings.sandbox, &private_folders(config, app), is_apple);
    let finding = match &sandbox {
        Ok(Some(name)) => Finding::ok(format!("{name} starts here.")),
        Ok(None) => Finding::warning(
            "There is none, and [sandbox] vouches for the machine: model-written code runs unconfined.",
            "Keep this machine disposable, or use Linux with bubblewrap.",
        ),
        Err(Unavailable(why)) => Finding::failed(
            why,
            "On Linux, install bubblewrap. On a machine that is thrown away after each job, set \
             `machine = \"disposable\"` under [sandbox].",
        ),
    };
    subject.add(Need::Sandbox, finding);

    let finding = match chosen {
        None => Finding::skipped("The repository could not be read."),
        Some((_, Err(error))) => Finding::of_error(&error, MEND_BUILD),
        Some((_, Ok(None))) => Finding::warning(
            "No unit test was found in Java, Kotlin, Swift or Objective-C, so no fix can be proven.",
            "Add one passing test to the app's module, or set the app's `mode` to \"analyze\".",
        ),
        Some(_) if sandbox.is_err() => Finding::skipped("There is no sandbox to run it in."),
        Some((code, Ok(Some(rehearsal)))) => {
            let inputs = json!([code.target.commit, app.tests, app.tests.env, rehearsal.path()]);
            let run = async {
                let ran = run(subject, code, &rehearsal).await;
                ran.unwrap_or_else(|error| Finding::of_error(&error, MEND_BUILD))
            };
            return subject.once(Need::Test, inputs, run).await;
        }
    };
    subject.add(Need::Test, finding);
}

/// Whether the native prefixes are Apple's binaries or else the JVM's packages, if all are alike.
fn names_binaries(prefixes: &[String]) -> Option<bool> {
    let native = prefixes.iter().filter(|prefix| !prefix.starts_with("package:"));
    let mut kinds = native.map(|it| !(it.starts_with(char::is_lowercase) && it.contains('.')));
    let first = kinds.next()?;
    kinds.all(|kind| kind == first).then_some(first)
}

async fn run(subject: &Subject<'_>, code: &Code, rehearsal: &Rehearsal) -> Result<Finding> {
    let Subject { app, config, name, .. } = *subject;
    let (sandbox, private) = (&config.settings.sandbox, private_folders(config, app));
    let rig = match Rig::find(&app.tests, sandbox, &private, &code.files, &rehearsal.subject)? {
        Ok(rig) => rig,
        Err(Unavailable(why)) => return Ok(Finding::failed(why, MEND_BUILD)),
    };
    tracing::info!("{name}: building, to run {}", crashlane_queue::printable(rehearsal.path()));
    let key = CrashKey { app: name.clone(), crash: CrashId::new("") };
    let journal = Store::in_memory()?.journal(key, String::new());
    let place = if rig.is_sandboxed() { "in the sandbox" } else { "with no sandbox" };
    Ok(match rehearsal.run(&rig, &journal, &code.target.commit, &code.files).await? {
        Rehearsed::Passed => Finding::ok(format!("{} passed {place}.", rehearsal.test)),
        Rehearsed::OthersPassed { has_failed: false } => {
            Finding::ok(format!("Tests of the module of {} passed {place}.", rehearsal.test))
        }
        Rehearsed::OthersPassed { has_failed: true } => Finding::warning(
            format!("{} failed, but others of its module passed {place}.", rehearsal.test),
            "If it passes elsewhere, it may need the network or a variable in the app's `tests.env`.",
        ),
        Rehearsed::Broken(broken) => {
            Finding::failed(broken.cause + ".", MEND_BUILD).showing(&broken.output)
        }
    })
}
