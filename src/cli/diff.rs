//! `diff`: how two logs differ, event by event.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use dsh_session::check::Group;
use dsh_session::replay::diff::Diff;
use dsh_session::store::{Source, backup};

use super::format::changes;
use super::reading::{Reading, State};
use super::term::{self, BOLD, paint};
use super::{Context, Format, Status};

/// Compare two sessions, or one with its latest backup, event by event
///
/// An event that only got another seq, or is only spelled or compressed differently, is the same. An
/// older log is compared as `upgrade` would make it. The exit status is 1 if the logs differ.
#[derive(clap::Args)]
pub struct Args {
    /// A log, a backup, a session folder, a session id or the start of one, a title, an export ZIP, or -
    #[arg(value_name = "A")]
    first: PathBuf,

    /// The log that A became [default: compare A's latest backup with A]
    #[arg(value_name = "B")]
    second: Option<PathBuf>,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let first = context.session(&args.first)?;
    let (before, after) = match &args.second {
        Some(second) => (first, context.session(second)?),
        None => {
            let latest = first.path().map(backup::latest).transpose()?.flatten();
            let no_backup = || format!("{} has no backup; name a second log to compare it with", first.label());
            (Source::File(latest.with_context(no_backup)?), first)
        }
    };
    if matches!((&before, &after), (Source::Stdin, Source::Stdin)) {
        bail!("only one of the two logs can come from standard input");
    }
    let (mut before, mut after) = (Reading::open(before, context)?, Reading::open(after, context)?);
    let logs = (before.take_log()?, after.take_log()?);
    let diff = Diff::between(&logs.0, &logs.1);
    if args.format == Format::Json {
        let mut report = changes::json(&diff);
        (report["before"], report["after"]) = (before.source.label().into(), after.source.label().into());
        term::print_json(&report);
    } else {
        let name = |mark, log: &Reading| paint(BOLD, format!("{mark} {}", term::line(&log.source.label())));
        term::print([vec![name("---", &before), name("+++", &after)], changes::human(&diff)].concat().join("\n"));
    }
    [before, after].iter().for_each(tell_what_is_not_compared);
    Ok(if diff.differences.is_empty() { Status::Fine } else { Status::Faults })
}

fn tell_what_is_not_compared(log: &Reading) {
    let label = term::line(&log.source.label());
    if log.state == State::OlderFormat {
        term::hint(format!("{label} is in an older format, and was compared as `upgrade` would make it."));
    } else if let Some(fault) = log.report.errors().find(|error| error.rule.info().group == Group::Bytes) {
        term::hint(format!("Only the whole events of {label} were compared: {}.", term::line(&fault.message)));
    }
}
