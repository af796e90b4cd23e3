//! `restore`: puts a backup back.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use dsh_session::check::{self, Report, Rule};
use dsh_session::log::{Header, Input};
use dsh_session::store::{Edit, backup};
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
    let edit = Edit::lock(&source, context.host)?;
    let log = edit.path().unwrap_or(Path::new(""));
    let from = match &args.from {
        Some(from) if from.exists() => from.clone(),
        Some(name) => log.with_file_name(name),
        None => backup::latest(log)?.with_context(|| format!("{} has no backup", log.display()))?,
    };
    let bytes = Input::open_as(&from, edit.input().named).with_context(|| from.display().to_string())?;
    let earlier = check::check(&bytes, &edit.options).with_context(|| from.display().to_string())?;
    // A backup beside the log is this session's, however damaged it is.
    if !backup::is_of(log, &from) {
        refuse_foreign(&earlier, edit.report.header.as_ref(), &from)?;
    }
    let turns = |report: &Report| report.state.outline.turns.len();
    let added = turns(&edit.report).saturating_sub(turns(&earlier));
    let committed = edit.commit_bytes(&bytes)?;
    writing::refresh_cache(&committed);
    let replaced = committed.backup.unwrap_or_default();
    match args.format {
        Format::Json => term::print_json(
            &json!({ "path": source.label(), "from": from.to_string_lossy(), "backup": replaced.to_string_lossy(), "turnsAddedSince": added, "loads": earlier.loads }),
        ),
        Format::Human => {
            term::print(format!("{} {}", paint(GREEN, "restored:"), term::line(&from.to_string_lossy())));
            term::print(format!("{} had been added since that backup.", count(added, "turn")));
            term::print(format!("The replaced log is kept as {}", term::line(&replaced.to_string_lossy())));
        }
    }
    if let Some(error) = earlier.errors().next() {
        term::warn(format!("the restored log has the errors that it had then: {}", error.message));
    }
    Ok(Status::Fine)
}

/// Another session's log in this one's folder would empty dsh's list.
fn refuse_foreign(earlier: &Report, own: Option<&Header>, from: &Path) -> Result<()> {
    let identity = |header: &Header| (header.folder(), header.version());
    match &earlier.header {
        _ if earlier.has(Rule::WrongEncoding) => {
            bail!("{} is not in the encoding of this session's log", from.display())
        }
        Some(header) if own.is_none_or(|own| identity(own) == identity(header)) => Ok(()),
        _ => bail!("{} is no backup of this session", from.display()),
    }
}
