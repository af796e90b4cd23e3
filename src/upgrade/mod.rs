//! Older generations in, V4 rows out. Nothing else knows the old formats.
//!
//! Each step turns one version's rows into the next one's, and touches only the rows that differ.
//! Seqs keep their old values until the last step. No step validates: a fault that a V4 log can
//! have too is passed on, for the ordinary repair.

mod attempts;
mod catalog;
mod citation;
mod entry;
mod notes;
mod patches;
mod renumber;
mod restarts;
mod rewinds;
mod runs;
mod stream;
#[cfg(test)]
mod tests;
mod v0;
mod v1;
mod v2;
mod v3;

pub use catalog::Child;
pub use notes::Note;

use rayon::prelude::*;

use crate::check::{self, Level, Options};
use crate::edit::repair::{Repair, repair};
use crate::log::{Error, Header, Input, Log, VERSION};
use entry::Entry;
use notes::{Notes, Oddity};

#[derive(Debug)]
pub struct Upgraded {
    /// Each row's origin is its line in the old file and its new seq. The seqs jump ahead only
    /// where rows are lost, and go back only where another writer took over.
    pub log: Log,
    pub notes: Vec<Note>,
}

/// An old log, converted and then repaired.
#[derive(Debug)]
pub struct Rescued {
    pub log: Log,
    pub notes: Vec<Note>,
    pub repair: Repair,
}

impl Rescued {
    /// The level of fix that it took, if the result is sound.
    pub fn level(&self) -> Option<Level> {
        let is_lossy = self.notes.iter().any(|note| note.is_lossy) || self.repair.level() == Some(Level::Lossy);
        (!self.repair.report.has_errors()).then_some(if is_lossy { Level::Lossy } else { Level::Safe })
    }
}

/// Converts and repairs an old log. `header` is the one that its check gave, which may be a guess.
pub fn rescue(input: &Input, header: Option<&Header>, children: &[Child], options: &Options) -> Result<Rescued, Error> {
    let mut log = Log::read(input)?;
    let is_guessed = log.header.as_ref().and_then(Header::version).is_none();
    log.header = header.cloned();
    let Upgraded { mut log, mut notes } = convert(log, children)?;
    if is_guessed {
        notes
            .insert(0, Note { message: "its header was rebuilt from its place and its events".into(), is_lossy: true });
    }
    let report = check::check_rows(log.header.as_ref(), &log.rows, options)?;
    let repair = repair(&mut log, report, options)?;
    Ok(Rescued { log, notes, repair })
}

/// Converts a V0 to V3 log, and lists in it those of its `children` that it does not list yet.
/// Any other log is returned as it is.
pub fn convert(log: Log, children: &[Child]) -> Result<Upgraded, Error> {
    let Some(header) = log.header.clone().filter(Header::is_older) else {
        return Ok(Upgraded { log, notes: Vec::new() });
    };
    let version = header.version().unwrap_or_default();
    let mut notes = Notes::default();
    notes.add_many(Oddity::DamagedFrame, log.damaged_frames);
    notes.add_many(Oddity::UnreadablePart, log.unreadable_parts);
    let (mut entries, mut runs) = runs::read(&header, log.rows, &mut notes)?;
    if version == 0 {
        v0::step(&header, &mut entries)?;
    }
    rewinds::convert(&mut entries, &mut notes)?;
    if version <= 1 {
        entries = v1::step(&header, entries, &mut runs, &mut notes)?;
    }
    if log.unreadable_parts > 0 {
        notes.add_many(Oddity::LostEvents, runs.iter().filter(|run| !run.lost_seqs().is_empty()).count());
    }
    if version <= 2 {
        v2::step(&header, &mut entries, &mut notes)?;
    }
    restarts::close_turns(&mut entries)?;
    catalog::append(&header, &mut entries, children)?;
    let patches = renumber::plan(&mut entries, &runs);
    entries.par_iter_mut().zip(patches).try_for_each(|(Entry { row, .. }, mut patches)| {
        v3::patch(row, &mut patches);
        row.is_stored = false;
        patches.apply(row)
    })?;
    let rows = entries.into_iter().map(|entry| entry.row).collect();
    Ok(Upgraded { log: Log::new(Some(current_header(&header, version)?), rows), notes: notes.into_list() })
}

fn current_header(header: &Header, version: u64) -> Result<Header, Error> {
    let mut draft = header.0.draft().with("version", VERSION);
    if version <= 1 {
        draft = draft.without("seedLength").with("isSeeded", v1::seed_length(header).is_some());
    }
    if version <= 2 && header.get("agentPreset").is(v2::OLD_PTC_PRESET) {
        draft.set("agentPreset", v2::PTC_PRESET);
    }
    Ok(Header(header.0.rewritten(&draft.to_bytes())?))
}
