//! The release verdict: when a fix should reach users. Nothing that a model says bears on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bucket, CautionKind, CrashKind, Direction, Fix, Origin, Triage, Verdict, grouped};

/// A crash that is new or growing is urgent from this many users, and any other from ten times that.
const GROWING_USERS: u64 = 100;
const STEADY_USERS: u64 = 1000;
/// Added plus removed, in app files. A hotfix gets little testing besides its review.
const HOTFIX_LINES: u64 = 30;

worded_enum! {
    pub enum ReleaseVerdict {
        Hotfix = "hotfix",
        NextRelease = "next_release",
        Hold = "hold",
    }
}

impl ReleaseVerdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Hotfix => "hotfix",
            Self::NextRelease => "next release",
            Self::Hold => "hold",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseAdvice {
    pub verdict: ReleaseVerdict,
    /// One sentence. It quotes neither the crash nor a model.
    pub reason: String,
}

impl ReleaseAdvice {
    pub fn new(triage: &Triage, fix: &Fix) -> Self {
        let (verdict, reason) = match (untried(fix), urgency(triage)) {
            (Some(check), Ok(urgency)) => {
                (ReleaseVerdict::Hold, format!("{check}, and soon: {urgency}."))
            }
            (Some(check), Err(_)) => (ReleaseVerdict::Hold, format!("{check}.")),
            (None, Err(calm)) => (ReleaseVerdict::NextRelease, format!("It can wait: {calm}.")),
            (None, Ok(urgency)) => match unfit_for_hotfix(fix) {
                Some(flaw) => (ReleaseVerdict::NextRelease, format!("{flaw}, although {urgency}.")),
                None => (ReleaseVerdict::Hotfix, format!("The fix is proven, and {urgency}.")),
            },
        };
        Self { verdict, reason }
    }
}

/// What a person must do first, where no test has run the whole change against the crash.
fn untried(fix: &Fix) -> Option<&'static str> {
    let raises = |kind| fix.proof.cautions.iter().any(|caution| caution.kind == kind);
    Some(match fix.proof.verdict {
        Verdict::Proven if raises(CautionKind::NotCompiled) => {
            "First build the changed file that the tests leave out"
        }
        Verdict::Proven if raises(CautionKind::Configuration) => {
            "First try a release build, as no test checks its packaging"
        }
        Verdict::Proven => return None,
        Verdict::Proxy => "First see on a device that the freeze is gone",
        Verdict::Skipped => "First build it and see that the crash is gone",
        _ => "First see by hand that the crash is gone",
    })
}

/// Why the crash is worth a release of its own, or why it is not.
fn urgency(triage: &Triage) -> Result<String, String> {
    let (crash, direction) = (&triage.crash, triage.trend.map(|trend| trend.direction));
    if crash.kind == CrashKind::Nonfatal {
        return Err("the app survives this error".into());
    }
    if direction == Some(Direction::Quiet) {
        return Err("the crash has not been seen for over a week".into());
    }
    let growth = match direction {
        Some(Direction::Falling) => None,
        _ if triage.bucket == Bucket::Regression => Some("a regression"),
        Some(Direction::New) => Some("a new crash"),
        Some(Direction::Spiking | Direction::Rising) => Some("a growing crash"),
        _ => None,
    };
    let least = if growth.is_some() { GROWING_USERS } else { STEADY_USERS };
    let (count, unit) = crash.impact.users.map_or((crash.impact.events, "event"), |n| (n, "user"));
    let (what, plural) = (growth.unwrap_or("the crash"), if count == 1 { "" } else { "s" });
    let reach = format!("{what} has {} {unit}{plural}", grouped(count));
    if count >= least {
        Ok(reach)
    } else {
        Err(format!("{reach}, and a hotfix takes {}", grouped(least)))
    }
}

fn unfit_for_hotfix(fix: &Fix) -> Option<String> {
    let app_files = fix.files.iter().filter(|file| !file.is_test);
    let lines: u64 = app_files.map(|file| u64::from(file.added) + u64::from(file.removed)).sum();
    if !fix.proof.cautions.is_empty() {
        Some("A fix with a caution should not be rushed".into())
    } else {
        // A revert or a backport is the team's own code.
        (fix.origin == Origin::Model && lines > HOTFIX_LINES)
            .then(|| format!("A change of {} lines should not be rushed", grouped(lines)))
    }
}
