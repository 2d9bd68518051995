//! How strongly a commit's change to some suspect code speaks against it.

use std::collections::HashSet;

use crashlane_checkout::{Authorship, Commit, Doubt, Extent, file_name};
use crashlane_schema::SuspectCommit;

use super::{Footing, Scene};
use crate::sources::Place;

/// With fewer events, a release may have been without the crash by chance.
const TELLING_EVENTS: u64 = 10;

pub struct Evidence<'s> {
    pub authorship: Authorship,
    pub extent: Extent,
    pub place: &'s Place,
    /// How many app frames are above the place.
    pub depth: usize,
    /// After the last clean release, and in the first that crashed.
    pub is_in_range: bool,
    pub is_after_clean: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Strong,
    Fair,
    Weak,
}

/// Each commit once, with its best evidence: those in the range first, then in stack order, with
/// those that only brought the code from elsewhere last.
pub fn weigh(all: &[Evidence<'_>], scene: &Scene<'_>) -> Vec<SuspectCommit> {
    let mut ranked = Vec::from_iter(all);
    ranked.sort_by_key(|one| {
        let is_carrier = matches!(one.authorship.doubt, Some(Doubt::Import | Doubt::Conversion));
        (!one.is_in_range, one.is_after_clean && !one.is_in_range, is_carrier)
    });
    let mut suspects = Vec::new();
    for one in &ranked {
        let (strength, caveat) = one.doubts(scene).max_by_key(|(strength, _)| *strength).unzip();
        let caveat = caveat.map(|caveat| format!(", but {caveat}")).unwrap_or_default();
        let strength = strength.unwrap_or(Strength::Strong).max(one.at_best(scene));
        suspects.push(suspect(
            &one.authorship.commit,
            format!("{strength:?}: {}{caveat}.", one.claim(scene)),
        ));
    }
    // A conversion can itself bring a crash, as Kotlin checks for null where Java did not.
    for one in ranked.iter().filter(|one| one.depth == 0) {
        if let Some(Doubt::BeforeConversion(commit)) = &one.authorship.doubt {
            let reason =
                format!("{:?}: it converted {} to Kotlin.", Strength::Weak, one.code(scene));
            suspects.push(suspect(commit, reason));
        }
    }
    let mut seen = HashSet::new();
    suspects.retain(|suspect| seen.insert(suspect.commit.clone()));
    suspects
}

impl Evidence<'_> {
    fn code(&self, scene: &Scene<'_>) -> String {
        let Place { path, line, member, .. } = self.place;
        let file = file_name(path);
        let today = scene.leads[self.depth].on_target.as_ref().map(|found| &found.location);
        let when = match scene.footing {
            _ if today.is_some_and(|it| (file_name(&it.path), it.line) == (file, *line)) => "",
            Footing::Unknown => " at the time of the crash",
            Footing::Shipped | Footing::Approximate => " as it shipped",
        };
        match (member, self.extent, self.depth) {
            (Some(member), Extent::Function, _) => member.name.clone(),
            (_, _, 0) => format!("the failing line, {file}:{line}{when}"),
            _ => format!("the call at {file}:{line}{when}"),
        }
    }

    fn claim(&self, scene: &Scene<'_>) -> String {
        match scene.range.filter(|_| self.is_in_range).map(|range| &range.clean) {
            Some(clean) => format!(
                "between {}, which did not crash, and {} it changed {}",
                clean.version,
                clean.first_crashing,
                self.code(scene)
            ),
            None => format!("it last changed {}", self.code(scene)),
        }
    }

    fn at_best(&self, scene: &Scene<'_>) -> Strength {
        let is_failing_line = self.depth == 0 && self.extent == Extent::Line;
        let is_telling = self.is_in_range && scene.crash.impact.events >= TELLING_EVENTS;
        if is_failing_line || (self.depth == 0 && is_telling) {
            Strength::Strong
        } else if self.depth == 0 || self.is_in_range {
            Strength::Fair
        } else {
            Strength::Weak
        }
    }

    /// What limits the evidence, and to what. Of equals, the last is the one to tell.
    fn doubts(&self, scene: &Scene<'_>) -> impl Iterator<Item = (Strength, &'static str)> {
        use Strength::{Fair, Weak};
        let is_stale = scene.leads.iter().any(|lead| {
            let misfits = |place: &Place| place.path == self.place.path && !place.line_fits;
            lead.frame.line.is_some() && lead.origin.as_ref().is_some_and(misfits)
        });
        let footing = match scene.footing {
            Footing::Shipped => None,
            Footing::Approximate => Some((Fair, "the shipped commit is approximate")),
            Footing::Unknown => Some((Fair, "the shipped commit is unknown")),
        };
        let lines = is_stale.then_some((
            if self.place.line_fits { Fair } else { Weak },
            "the report's lines do not all fit this code",
        ));
        let stranger = scene.leads.first().filter(|first| first.origin.is_none());
        let stranger = stranger.map(|_| (Weak, "the crashing frame is not in this code"));
        let binary = self.place.is_chance.then_some((Weak, "the report may be another app's"));
        let range = scene.range.filter(|_| !self.is_in_range).map(|_| match self.is_after_clean {
            true => (Weak, "the crash is older than it"),
            false => (Weak, "a release that had it did not crash"),
        });
        let origin = self.authorship.doubt.as_ref().map(|doubt| match doubt {
            Doubt::Import => {
                (Weak, "it is the first commit or a bulk import, and the code may be older")
            }
            Doubt::Conversion => {
                (Weak, "it converted the file from Java, and the code may be older")
            }
            Doubt::BeforeConversion(_) => (Fair, "that was in Java, before a conversion"),
            Doubt::BeforeReformatting => (Fair, "the code was reformatted since"),
        });
        [footing, lines, stranger, range, origin, binary].into_iter().flatten()
    }
}

pub fn suspect(commit: &Commit, reason: String) -> SuspectCommit {
    let Commit { id, author, authored, subject, .. } = commit.clone();
    SuspectCommit { commit: id, author, date: authored, subject, reason }
}
