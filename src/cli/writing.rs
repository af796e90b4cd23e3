//! What the commands that write have in common.

use std::path::PathBuf;

use anyhow::Result;
use dsh_session::check::{Level, Report, Rule};
use dsh_session::store::{self, Committed, Edit, Source};

use super::{Context, term};

/// The log does not allow what was asked. The status is 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Declined(pub String);

/// With neither option, a command only shows what it would do.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Destination {
    /// Change the log in place, and keep an exact copy beside it
    #[arg(long)]
    pub backup: bool,

    /// Write the result to a new file, compressed if its name ends in .zstd
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Destination {
    pub fn is_preview(&self) -> bool {
        !self.backup && self.output.is_none()
    }

    /// A session that dsh holds is in the way only if its check shows that there `is_work` to do.
    pub fn open(&self, source: &Source, context: &Context, is_work: impl Fn(&Report) -> bool) -> Result<Edit> {
        match self.backup.then(|| Edit::lock(source, context.host)) {
            Some(Err(held @ store::Error::InUse(_))) => {
                Some(Edit::read(source, context.host)?).filter(|edit| !is_work(&edit.report)).ok_or(held.into())
            }
            locked => Ok(locked.unwrap_or_else(|| Edit::read(source, context.host))?),
        }
    }

    /// Returns `None` for a preview.
    pub fn commit(&self, edit: Edit) -> Result<Option<Committed>> {
        let committed = match &self.output {
            Some(path) => Some(edit.commit_to(path)?),
            None => self.backup.then(|| edit.commit()).transpose()?,
        };
        Ok(committed.inspect(warn_of_cache))
    }
}

/// The options that write the result of a command on this source.
pub fn options_for(source: &Source, level: Option<Level>) -> String {
    let destination = if source.is_editable() { "--backup" } else { "--output session.v4.jsonl" };
    format!("{destination}{}", if level == Some(Level::Lossy) { " --lossy" } else { "" })
}

/// Where a log and its backup are now.
pub fn describe(committed: &Committed) -> String {
    match (&committed.backup, committed.has_moved) {
        (Some(backup), false) => format!("the original is kept as {}", term::path(backup)),
        (Some(backup), true) => {
            format!(
                "its header now places it at {}, and the original is kept as {}",
                term::path(&committed.path),
                term::path(backup)
            )
        }
        (None, _) => format!("written to {}", term::path(&committed.path)),
    }
}

pub fn warn_of_cache(committed: &Committed) {
    if let Some(error) = &committed.cache_error {
        term::warn(format!("the sidebar may show an old title until the session is opened: {error}"));
    }
}

pub const TORN_TAIL: &str = "the unfinished end of the last write is left out, as dsh would do; the original has it";

pub const PLUGIN_SEQS: &str = "events of a plugin were renumbered; any seqs inside their data were left as they are";

/// Declines a log that is no V4 log, or has errors, and says which command comes first.
pub fn decline_unsound(report: &Report, source: &Source, context: &Context) -> Option<Declined> {
    let error = report.errors().next()?;
    Some(Declined(match error.rule {
        Rule::OlderFormat => {
            format!("the log is in an older format; first run: {}", context.command("upgrade", source, ""))
        }
        _ if error.fix.is_none() => error.message.clone(),
        _ => format!(
            "the log is damaged ({}); first run: {}",
            error.message,
            context.command("repair", source, &options_for(source, report.fix_level()))
        ),
    }))
}
