//! `upgrade`: adds a V4 log beside one in an older format.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use dsh_session::check::Rule;
use dsh_session::log::{Encoding, Input, Log, VERSION};
use dsh_session::store::{Edit, Generation, Source, Store};
use dsh_session::upgrade::{Child, Note, Rescued, rescue};

use super::outcome::{Outcome, Tally, Verdict};
use super::term::{self, GREEN, YELLOW, paint};
use super::{Context, Format, Status, writing};

/// Convert V0 to V3 logs to V4, including those that dsh refuses to migrate
///
/// It adds session.v4.jsonl[.zstd] beside each old log, repaired as needed. The old file is never
/// changed, and a V4 log is never replaced.
#[derive(clap::Args)]
pub struct Args {
    /// Logs, folders or session ids [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,

    /// Write the V4 log to this file, compressed if its name ends in .zstd
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also make the fixes that guess, or drop something
    #[arg(long)]
    lossy: bool,

    /// Show what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// The form of the report
    #[arg(long, default_value = "human")]
    format: Format,
}

/// The logs of subagents, by store and then by the id of their parent.
type Families = HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>;

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let found = context.logs(&args.targets)?;
    if args.output.is_some() && found.logs.len() > 1 {
        bail!("--output takes one log, but {} were found", found.logs.len());
    }
    let (mut tally, mut families) = (Tally::new(args.format, found.logs.len(), context), Families::new());
    for problem in found.problems.iter().filter(|problem| problem.remedy.is_none()) {
        let mut outcome = Outcome::new(&Source::File(problem.path.clone()));
        outcome.fail(anyhow::anyhow!("{}", problem.finding.message));
        tally.add(&outcome);
    }
    tally.run("upgrading", &found.logs, |source, outcome| upgrade_log(source, args, context, &mut families, outcome));
    let status = tally.finish("upgraded");
    if tally.has(Verdict::NeedsLossy) {
        let output = args
            .output
            .as_ref()
            .map(|path| format!(" --output {}", term::shell_word(&path.to_string_lossy())))
            .unwrap_or_default();
        term::hint(format!(
            "To accept the lossy fixes above: {}",
            context.command_on("upgrade", &args.targets, &format!("--lossy{output}"))
        ));
    }
    Ok(status)
}

fn upgrade_log(
    source: &Source,
    args: &Args,
    context: &Context,
    families: &mut Families,
    outcome: &mut Outcome,
) -> Result<()> {
    let beside = source
        .path()
        .map(|old| old.with_file_name(Generation { version: VERSION, encoding: Encoding::of_name(old) }.file_name()));
    let is_current = || source.peek_header().is_some_and(|header| header.version() == Some(VERSION));
    let has_successor =
        source.path().and_then(Generation::of).is_some() && beside.as_ref().is_some_and(|new| new.exists());
    if args.output.is_none() && (has_successor || is_current()) {
        outcome.remarks.push("it has a V4 log already".into());
        return Ok(());
    }
    let mut edit = if args.output.is_none() && !args.dry_run {
        Edit::lock(source, context.host)
    } else {
        Edit::read(source, context.host)
    }?;
    if !edit.report.has(Rule::OlderFormat) {
        let cause = writing::decline_unsound(&edit.report, source, context)
            .unwrap_or_else(|| writing::Declined("the log is in format V4 already".into()));
        return Err(cause).context(source.label());
    }
    let children = children_of(source, &edit, families);
    let Rescued { log, notes, repair } = rescue(edit.input(), edit.report.header.as_ref(), &children, &edit.options)?;
    edit.log = log;
    let remark = |note: &Note| {
        format!("{}{}", if note.is_lossy { paint(YELLOW, "lossy: ") } else { String::new() }, term::line(&note.message))
    };
    outcome.remarks.extend(notes.iter().map(remark));
    if !outcome.review(repair, args.lossy) {
        return Ok(());
    }
    if !args.lossy && notes.iter().any(|note| note.is_lossy) {
        outcome.end(Verdict::NeedsLossy);
    } else if args.dry_run {
        outcome.end(Verdict::Previewed);
        outcome.remarks.push("it can be upgraded; nothing was written".into());
    } else {
        let committed = edit
            .commit_to(args.output.as_ref().or(beside.as_ref()).context("name a file for the V4 log with --output")?)?;
        writing::warn_of_cache(&committed);
        outcome.end(Verdict::Written);
        outcome.remarks.push(format!("{} {}", paint(GREEN, "upgraded:"), writing::describe(&committed)));
        outcome.committed = Some(committed);
    }
    Ok(())
}

fn children_of(source: &Source, edit: &Edit, families: &mut Families) -> Vec<Child> {
    let (Some(store), Some(header)) = (source.path().and_then(Store::holding), &edit.report.header) else {
        return Vec::new();
    };
    let logs = families.entry(store.root.clone()).or_insert_with(|| store.subagents()).get(&*header.id());
    logs.into_iter().flatten().filter_map(|path| Child::of(&Log::read(&Input::open(path).ok()?).ok()?)).collect()
}
