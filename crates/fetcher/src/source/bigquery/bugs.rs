//! Tells from samples which signatures and variants are one bug, so that BigQuery can count each
//! bug as a whole. Counts of users could not be added up afterwards.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, anyhow};
use crashlane_schema::Platform;
use url::Url;

use super::queries::{Sample, Signature};
use crate::{event::Event, export_row::Row, intake::Intake, scrub};

#[derive(Default)]
pub struct Bugs<'a> {
    /// Each bug's samples, by its number.
    pub samples: Vec<Vec<Event>>,
    /// The bug of each signature and variant that has a sample.
    pub numbers: Vec<(&'a str, usize)>,
}

impl<'a> Bugs<'a> {
    pub fn sort(
        signatures: &'a [Signature],
        samples: Vec<Sample>,
        project: &str,
        intake: &mut Intake<'_>,
    ) -> Result<Self> {
        let mut rows: HashMap<_, _> = samples.into_iter().map(|it| (it.id, it.event)).collect();
        let mut bugs = Self::default();
        // A variant whose samples disagree is counted apart, and the intake shares it out.
        let mut numbers: HashMap<BTreeSet<String>, usize> = HashMap::new();
        for signature in signatures {
            let (mut commonest, mut problem) = (None, None);
            for variant in &signature.variants {
                let mut events = Vec::new();
                for pick in &variant.picks {
                    match event(rows.remove(&pick.id), project) {
                        Ok(event) => events.push(event),
                        Err(error) => problem = Some(error),
                    }
                }
                if events.is_empty() {
                    continue;
                }
                let fingerprints = events.iter().map(|event| intake.fingerprint_of(event));
                let next = numbers.len();
                let number = *numbers.entry(fingerprints.collect::<Result<_>>()?).or_insert(next);
                bugs.samples.resize_with(numbers.len(), Vec::new);
                bugs.samples[number].extend(events);
                bugs.numbers.push((&variant.key, number));
                commonest.get_or_insert(number);
            }
            bugs.numbers.extend(commonest.map(|number| (signature.key.as_str(), number)));
            if let (None, Some(problem)) = (commonest, problem) {
                let issue =
                    scrub::identifier(signature.issue.as_deref().unwrap_or("without an id"));
                intake.fail(format!(
                    "issue {issue}: no sample of {} of its events could be read: {problem}; look \
                     at it in the Firebase console",
                    signature.size
                ));
            }
        }
        Ok(bugs)
    }
}

fn event(json: Option<String>, project: &str) -> Result<Event> {
    let json = json.context("it left the table while it was being read")?;
    // The parser's own error could quote the row.
    let row: Row = serde_json::from_str(&json).map_err(|_| anyhow!("a column has an odd type"))?;
    let mut event = row.into_event()?;
    event.details.link = link(&event, project);
    Ok(event)
}

fn link(event: &Event, project: &str) -> Option<String> {
    let platform = if event.platform == Platform::Android { "android" } else { "ios" };
    let app = format!("{platform}:{}", event.details.application.as_deref()?);
    let issue = event.details.issue.as_deref()?;
    let mut url = Url::parse("https://console.firebase.google.com/project").ok()?;
    url.path_segments_mut().ok()?.extend([project, "crashlytics", "app", &app, "issues", issue]);
    Some(url.into())
}
