//! Who wrote the code that a report names, when none of its frames is the app's.

use anyhow::Result;
use crashlane_checkout::{Authorship, Extent, Fate, Line, file_name};
use crashlane_schema::{Location, SuspectCommit};

use super::{Footing, History, MOST_BLAMED, Scene, evidence::suspect};

impl History<'_> {
    /// The first of some places on the target, as they stood in the scene's commit.
    pub fn lines_then(&self, scene: &Scene<'_>, places: &[Location]) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for place in places.iter().take(MOST_BLAMED) {
            let line = Line { path: place.path.clone(), number: place.line };
            match self.repo.carry(self.target, &line, scene.at)? {
                Fate::Kept(line) | Fate::Rewrapped(line) | Fate::Changed(line) => lines.push(line),
                Fate::Gone => {}
            }
        }
        Ok(lines)
    }

    pub fn blame_off_stack(
        &mut self,
        scene: &Scene<'_>,
        lines: &[Line],
    ) -> Result<Vec<SuspectCommit>> {
        let ignored = self.ignored()?;
        let seen = scene.crash.impact.first_seen.filter(|_| scene.footing == Footing::Unknown);
        let mut suspects = Vec::<SuspectCommit>::new();
        for line in lines {
            let last = self.repo.blame(scene.at, line, Extent::Function, &ignored)?.next();
            if let Some(Authorship { commit, .. }) = last.transpose()?
                && !commit.is_shallow_boundary
                && seen.is_none_or(|seen| commit.authored <= seen)
                && suspects.iter().all(|earlier| earlier.commit != commit.id)
            {
                let file = file_name(&line.path);
                let reason = format!(
                    "Weak: it last changed the suspect code in {file}, but that is off the stack."
                );
                suspects.push(suspect(&commit, reason));
            }
        }
        Ok(suspects)
    }
}
