//! The host's verdict on a log, and every fault in it, each with the changes that would mend it.
//!
//! `shape` looks at one row at a time, in parallel. `reader`, `order` and `folds` then see each
//! row once, in order.

mod bytes;
mod finding;
mod folds;
mod header;
mod order;
mod phrases;
mod reader;
mod rules;
mod shape;
mod sink;

use rayon::prelude::*;

pub(crate) use finding::{Change, FollowUp, Gap, set_aside_event};
pub use finding::{Effect, Finding, Fix, Level, Place, Severity};
pub use folds::State;
pub(crate) use folds::{provenance, route_of};
use reader::Reader;
pub use rules::{Group, Rule, RuleInfo};

use crate::log::{self, Error, Header, Input, Item, Log, Row, Rows};

/// The dsh to judge by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Host {
    /// What only a patched or a later dsh loads, or one on another platform, is a warning.
    #[default]
    Auto,
    /// 0.2.1-rc.2 on this platform.
    Stock,
    /// That version with the patch of the dsh-response-recovery plugin.
    Recovery,
}

impl Host {
    /// The effect of something that some dsh loads, though not the stock one here.
    fn elsewhere_only(self) -> Effect {
        if self == Self::Auto { Effect::Risk } else { Effect::Refuses }
    }
}

/// How to check a log.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub host: Host,
    /// What the log's place in a store suggests, should its header need rebuilding.
    pub likely_id: Option<String>,
    pub likely_cwd: Option<String>,
    pub likely_version: Option<u64>,
}

/// What a check found.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub header: Option<Header>,
    /// Whether the host loads the log. `None` if it was not checked.
    pub loads: Option<bool>,
    /// How many stored events the host reads, if it loads the log.
    pub events: Option<usize>,
    /// In file order.
    pub findings: Vec<Finding>,
    pub(crate) follow_ups: Vec<FollowUp>,
    pub state: State,
}

impl Report {
    /// The report on an input of which nothing more can be said.
    pub fn of(finding: Finding) -> Self {
        Self { loads: finding.effect.refuses().then_some(false), findings: vec![finding], ..Self::default() }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    /// The level of repair that mends all that can be mended, if anything needs it.
    pub fn fix_level(&self) -> Option<Level> {
        self.findings.iter().filter_map(Finding::level).max()
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }
}

impl From<&Error> for Finding {
    fn from(error: &Error) -> Self {
        Self::new(if matches!(error, Error::Limit(_)) { Rule::TooLarge } else { Rule::Unreadable }, error.to_string())
    }
}

/// Checks a log as it is read, in bounded memory.
pub fn check(input: &Input, options: &Options) -> Result<Report, Error> {
    read(input, Rows::Passing, options, |_| Ok(()))
}

/// Checks a log and keeps its rows. The report's positions are indexes into them.
pub fn check_and_keep(input: &Input, options: &Options) -> Result<(Log, Report), Error> {
    check_and_keep_some(input, options, |_| true)
}

/// Keeps only the `wanted` rows. Positions are indexes up to the first row that is left out.
pub(crate) fn check_and_keep_some(
    input: &Input,
    options: &Options,
    mut wanted: impl FnMut(&Row) -> bool + Send,
) -> Result<(Log, Report), Error> {
    let mut log = Log::default();
    let report = read(input, Rows::Kept, options, |item| match item {
        Item::Row(row, _) if !wanted(row) => Ok(()),
        item => log.take(item, input),
    })?;
    Ok((log, report))
}

/// Like [`check`], and shows `watch` each row as it passes.
pub(crate) fn check_watching(
    input: &Input,
    options: &Options,
    mut watch: impl FnMut(&Row) + Send,
) -> Result<Report, Error> {
    read(input, Rows::Passing, options, |item| {
        if let Item::Row(row, _) = item {
            watch(row);
        }
        Ok(())
    })
}

fn read(
    input: &Input,
    rows: Rows,
    options: &Options,
    mut watch: impl FnMut(&Item<shape::Shape>) -> Result<(), Error> + Send,
) -> Result<Report, Error> {
    if input.size() == 0 {
        return Ok(Report::of(Finding::new(Rule::NotALog, "the file is empty")));
    }
    let mut reader = Reader::new(options);
    reader.set_encodings(input.named, input.actual);
    log::scan(
        input,
        rows,
        |row| shape::check(row, options.host),
        |item| {
            watch(&item)?;
            reader.take(item)
        },
    )?;
    Ok(reader.finish())
}

/// Checks rows in memory, as if they were written out.
pub fn check_rows(header: Option<&Header>, rows: &[Row], options: &Options) -> Result<Report, Error> {
    Ok(RowCheck::new(header, options).add(rows)?.finish())
}

/// A check of rows in memory that more rows can be added to.
#[derive(Clone, Debug)]
pub(crate) struct RowCheck<'a>(Reader<'a>);

impl<'a> RowCheck<'a> {
    pub fn new(header: Option<&Header>, options: &'a Options) -> Self {
        let mut reader = Reader::new(options);
        reader.header = header.cloned();
        Self(reader)
    }

    /// Folds one batch of rows while it looks at the shapes of the next.
    pub fn add(mut self, rows: &[Row]) -> Result<Self, Error> {
        const BATCH: usize = 2_048;
        let host = self.0.options.host;
        let shapes_of = |batch: Option<&&[Row]>| -> Vec<_> {
            let rows = batch.copied().unwrap_or_default();
            rows.par_iter().with_min_len(128).map(|row| shape::check(row, host)).collect()
        };
        let mut batches = rows.chunks(BATCH).peekable();
        let mut shapes = shapes_of(batches.peek());
        while let Some(batch) = batches.next() {
            let items = batch.iter().zip(shapes).map(|(row, shape)| Item::Row(row.as_stored(), shape));
            let fold = || items.into_iter().try_for_each(|item| self.0.take(item));
            let (outcome, next) = rayon::join(fold, || shapes_of(batches.peek()));
            match outcome {
                Err(Error::Stopped) => break,
                outcome => outcome?,
            }
            shapes = next;
        }
        Ok(self)
    }

    pub fn finish(self) -> Report {
        self.0.finish()
    }
}
