//! Extracts of Crashlytics' BigQuery export: rows of JSON, in files of any size.
//!
//! Nearly every row repeats a stack that an earlier one had. So every core takes `chunks` of lines
//! and `skim`s each row for what is counted and a hash of its stacks. This thread then takes the
//! rows in the file's order, and parses in full only those that show something new.

mod array;
mod chunks;
mod digest;
mod skim;

use std::{fmt, io::Read};

use anyhow::{Result, bail};
use crashlane_trace::TooLarge;
use foldhash::{HashMap, HashSet};
use memchr::memmem;

use crate::{
    event::Event,
    export_row::{NO_STACK, Row},
    group::GroupId,
    intake::Intake,
};
use array::OneRowALine;
use skim::{Skimmed, Skimmer};

/// How much of a file tells whether it is an extract.
pub const HEAD_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: usize = 16 << 20;
const MOST_NAMED_ROWS: usize = 3;
/// How many rows are tried as further samples of one bug.
const MOST_TRIES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// One row on each line, as `bq extract` writes.
    Lines,
    /// Rows that may span lines, as in the array that the console saves.
    Array,
}

/// What the shards of one app's extracts have shown so far. Each number is a hash.
#[derive(Default)]
pub struct Extracts {
    events: HashSet<u64>,
    bugs_by_shape: HashMap<u64, GroupId>,
    tried_looks: HashMap<GroupId, Vec<u64>>,
}

/// Why a row is left out. It never quotes the row.
#[derive(Clone, Copy)]
enum BadRow {
    NotJson,
    CutShort,
    WrongType,
    NoStack,
    TooLong,
    TooLarge(TooLarge),
}

impl Layout {
    /// None unless the file starts as an extract does. Its first row may be a bad one.
    pub fn of(head: &[u8]) -> Option<Self> {
        const COLUMNS: &str = "issue_id issue_title event_timestamp error_type bundle_identifier \
                               installation_uuid blame_frame exceptions";
        let holds = |text: &str| memmem::find(head, text.as_bytes()).is_some();
        if COLUMNS.split(' ').filter(|name| holds(&format!("\"{name}\":"))).count() < 3 {
            return None;
        }
        match head.trim_ascii_start() {
            [b'[', ..] | [b'{', b'\n' | b'\r', ..] => Some(Self::Array),
            [b'{', ..] => Some(Self::Lines),
            _ => holds("\n{\"").then_some(Self::Lines),
        }
    }
}

impl Extracts {
    pub fn is_empty(&self) -> bool {
        self.bugs_by_shape.is_empty()
    }

    /// Counts every good row of the file `name`. An error names the bad ones.
    pub fn read(
        &mut self,
        intake: &mut Intake<'_>,
        name: &str,
        layout: Layout,
        content: &mut (dyn Read + Send),
    ) -> Result<()> {
        let mut array = None;
        let (lines, unit): (&mut (dyn Read + Send), _) = match layout {
            Layout::Lines => (content, "line"),
            Layout::Array => (array.insert(OneRowALine::new(content)), "row"),
        };
        let (mut number, mut bad_rows, mut named) = (0_u64, 0, Vec::new());
        chunks::for_each_line(lines, MAX_ROW_BYTES, Skimmer::skim, |line, skimmed| {
            number += 1;
            let outcome = match skimmed {
                Ok(Some(row)) => self.add(intake, name, line, row)?,
                Ok(None) => Ok(()),
                Err(why) => Err(*why),
            };
            if let Err(why) = outcome {
                bad_rows += 1;
                if bad_rows <= MOST_NAMED_ROWS {
                    named.push(format!("{unit} {number}: {why}"));
                }
            }
            Ok(())
        })?;

        let rows = if bad_rows == 1 { "row" } else { "rows" };
        if bad_rows > MOST_NAMED_ROWS {
            named.push(format!("and {} more", bad_rows - MOST_NAMED_ROWS));
        }
        if bad_rows > 0 {
            let named = named.join("; ");
            bail!("left out {bad_rows} bad {rows} ({named}); extract the table again, whole");
        }
        if array.is_some_and(|array| array.is_open()) {
            bail!("the array has no end, so rows may be missing; save it again");
        }
        Ok(())
    }

    /// The outer error is not the row's fault, and ends the file.
    fn add(
        &mut self,
        intake: &mut Intake<'_>,
        name: &str,
        line: &[u8],
        row: &Skimmed,
    ) -> Result<Result<(), BadRow>> {
        if row.event.is_some_and(|event| self.events.contains(&event)) {
            return Ok(Ok(()));
        }
        let bug = match self.bugs_by_shape.get(&row.shape).copied() {
            Some(bug) if !(intake.lacks_samples(bug) && self.is_new_look(bug, row.look)) => bug,
            _ => match parse(line) {
                Ok(event) => {
                    let bug = intake.add_sample(event, name)?;
                    self.bugs_by_shape.insert(row.shape, bug);
                    bug
                }
                Err(why) => return Ok(Err(why)),
            },
        };
        self.events.extend(row.event);
        intake.count(bug, row.occurrence());
        Ok(Ok(()))
    }

    fn is_new_look(&mut self, bug: GroupId, look: u64) -> bool {
        let tried = self.tried_looks.entry(bug).or_default();
        let is_new = tried.len() < MOST_TRIES && !tried.contains(&look);
        tried.extend(is_new.then_some(look));
        is_new
    }
}

fn parse(line: &[u8]) -> Result<Event, BadRow> {
    let row: Row = serde_json::from_str(&skim::decode(line))?;
    row.into_event().map_err(|error| error.downcast().map_or(BadRow::NoStack, BadRow::TooLarge))
}

impl From<serde_json::Error> for BadRow {
    fn from(error: serde_json::Error) -> Self {
        match error.classify() {
            serde_json::error::Category::Eof => Self::CutShort,
            serde_json::error::Category::Data => Self::WrongType,
            _ => Self::NotJson,
        }
    }
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJson => f.write_str("it is not JSON"),
            Self::CutShort => f.write_str("it is cut short"),
            Self::WrongType => f.write_str("a column is not of the export's type"),
            Self::NoStack => f.write_str(NO_STACK),
            Self::TooLong => write!(f, "it is larger than {} MiB", MAX_ROW_BYTES >> 20),
            Self::TooLarge(limit) => limit.fmt(f),
        }
    }
}
