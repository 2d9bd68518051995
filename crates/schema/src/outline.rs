//! As much of a crash as a proof needs, small enough to be an argument of `crashlane verify`.

use serde::{Deserialize, Serialize};

use crate::{
    AppName, Crash, CrashId, CrashKind, Cycle, InLibrary, Platform, Release, Stack, Triage,
};

/// App frames kept, and others kept above the first of them.
const APP_FRAMES: usize = 30;
const FRAMES_ABOVE: usize = 10;
const MESSAGE_CHARS: usize = 400;

/// Its frames say which are the app's, so reading it takes no prefixes and no symbol files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrashOutline {
    pub app: AppName,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_library: bool,
    pub id: CrashId,
    pub platform: Platform,
    pub kind: CrashKind,
    pub release: Option<Release>,
    pub stack: Stack,
    pub lock_holder: Option<Stack>,
}

impl CrashOutline {
    /// `None` if no stack passes through the app.
    pub fn new(Triage { app, crash, .. }: &Triage) -> Option<Self> {
        Some(Self {
            app: app.clone(),
            is_library: crash.library.is_some(),
            id: crash.id.clone(),
            platform: crash.platform,
            kind: crash.kind,
            release: crash.release.clone(),
            stack: trimmed(crash.app_stack()?),
            lock_holder: crash.lock_holder.as_ref().map(trimmed),
        })
    }

    pub fn into_crash(self) -> Crash {
        let first_app_frame = self.stack.app_frames().next().cloned();
        let library = InLibrary { name: self.app, own_ids: Vec::new(), caller: None };
        Crash {
            fingerprint: self.id.to_string(),
            id: self.id,
            kind: self.kind,
            exception_type: self.stack.exception_type.clone(),
            message: self.stack.message.clone(),
            first_app_frame,
            stacks: vec![self.stack],
            lock_holder: self.lock_holder,
            release: self.release,
            library: self.is_library.then_some(library),
            ..Crash::empty(self.platform)
        }
    }
}

/// The top frame, those just above the app's first, the app's own, and the main cycle.
fn trimmed(stack: &Stack) -> Stack {
    let in_app = stack.frames.iter().enumerate().filter(|(_, frame)| frame.in_app);
    let mut kept: Vec<usize> = in_app.map(|(index, _)| index).take(APP_FRAMES).collect();
    let first = kept.first().copied().unwrap_or(0);
    let cycle = stack.cycles.iter().max_by_key(|cycle| cycle.len.saturating_mul(cycle.times));
    let cycle = cycle.filter(|_| !stack.main_cycle().is_empty());
    kept.extend(cycle.into_iter().flat_map(|cycle| cycle.start..cycle.start + cycle.len));
    kept.extend((first.saturating_sub(FRAMES_ABOVE)..first).chain([0]));
    kept.sort_unstable();
    kept.dedup();
    let moved =
        |cycle: &Cycle| Cycle { start: kept.partition_point(|&it| it < cycle.start), ..*cycle };
    Stack {
        thread: None,
        exception_type: stack.exception_type.clone(),
        message: stack.message.as_ref().map(|text| text.chars().take(MESSAGE_CHARS).collect()),
        frames: kept.iter().filter_map(|&index| stack.frames.get(index).cloned()).collect(),
        cycles: cycle.map(moved).into_iter().collect(),
    }
}
