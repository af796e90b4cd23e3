//! `restore`: puts a backup back.

use std::path::PathBuf;

use anyhow::Result;
use dsh_session::store::{Edit, Restored};
use serde_json::json;

use super::term::{self, GREEN, count, paint};
use super::{Context, Format, Status, writing};

/// Put back the log as it was before the latest repair or recovery
///
/// What it replaces is backed up too, so a second restore undoes the first.
#[derive(clap::Args)]
pub struct Args {
    /// A log, a session folder, a session id or the start of one, or a title
    session: PathBuf,

    /// The backup to put back [default: the latest]
    #[arg(long, value_name = "BACKUP")]
    from: Option<PathBuf>,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let source = context.session(&args.session)?;
    let Restored { committed, from, turns_added } = Edit::restore(&source, context.host, args.from.as_deref())?;
    writing::warn_of_cache(&committed);
    let replaced = committed.backup.unwrap_or_default();
    match args.format {
        Format::Json => term::print_json(&json!({
            "path": committed.path.to_string_lossy(),
            "from": from.to_string_lossy(),
            "backup": replaced.to_string_lossy(),
            "turnsAddedSince": turns_added,
            "loads": committed.report.loads,
        })),
        Format::Human => {
            term::print(format!("{} from {}", paint(GREEN, "restored:"), term::path(&from)));
            let turns = if turns_added == 0 { "No turn".into() } else { count(turns_added, "turn") };
            term::print(format!("{turns} had been added since that backup."));
            term::print(format!("The replaced log is kept as {}", term::path(&replaced)));
            if committed.has_moved {
                term::print(format!("Its header now places it at {}", term::path(&committed.path)));
            }
        }
    }
    if let Some(error) = committed.report.errors().next() {
        term::warn(format!("the restored log has the errors that it had then: {}", error.message));
    }
    Ok(Status::Fine)
}
