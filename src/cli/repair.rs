//! `repair`: makes logs load and resume again, and clears the store of what empties dsh's list.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use dsh_session::check::{Effect, Group, Host, Level, Rule};
use dsh_session::edit::repair::repair;
use dsh_session::replay::diff::Diff;
use dsh_session::store::{Problem, Remedy, Source};

use super::format::changes;
use super::outcome::{Outcome, Tally, Verdict};
use super::term::{self, GREEN, paint};
use super::writing::{self, Destination};
use super::{Context, Format, Status, attach};

/// Mend damaged logs, keeping everything that is still in them
///
/// Without --backup or --output it shows the fixes and writes nothing. The result is checked before
/// it replaces anything; if errors would remain, nothing is written.
#[derive(clap::Args)]
pub struct Args {
    /// Logs, folders or session ids [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,

    #[command(flatten)]
    destination: Destination,

    /// Also make the fixes that guess, or drop something
    #[arg(long)]
    lossy: bool,

    /// Also show how the events change
    #[arg(long)]
    diff: bool,

    /// The form of the report
    #[arg(long, default_value = "human")]
    format: Format,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let mut found = context.logs(&args.targets)?;
    if args.destination.output.is_some() {
        found.problems.retain(|problem| problem.remedy.is_none());
        if found.logs.len() > 1 {
            bail!("--output takes one log, but {} were found", found.logs.len());
        }
    }
    let mut tally = Tally::new(args.format, found.logs.len() + found.problems.len(), context);
    let (mut gone, mut arrived) = (HashSet::new(), Vec::new());
    for problem in &found.problems {
        let mut outcome = Outcome::new(&Source::File(problem.path.clone()));
        match refile(problem, args, context, &mut outcome) {
            Ok(None) => {}
            Ok(Some(moved)) => {
                gone.insert(&*problem.path);
                arrived.extend((!is_set_aside(problem)).then_some(Source::File(moved)));
            }
            Err(error) => outcome.fail(error),
        }
        tally.add(&outcome);
    }
    found.logs.retain(|source| source.path().is_none_or(|path| !gone.contains(path)));
    found.logs.extend(arrived);
    tally.run("repairing", &found.logs, |source, outcome| repair_log(source, args, context, outcome));
    let status = tally.finish("repaired");
    if tally.has(Verdict::OlderFormat) {
        let command = context.command_on("upgrade", &args.targets, "");
        term::hint(format!("To convert and repair a log in an older format: {command}"));
    }
    suggest_writing(&tally, &found.logs, args, context);
    Ok(status)
}

fn suggest_writing(tally: &Tally, logs: &[Source], args: &Args, context: &Context) {
    let unwritable = logs.iter().find(|source| !source.is_editable());
    let writes = match (&args.destination.output, unwritable) {
        (Some(path), _) => format!("--output {}", term::shell_word(&path.to_string_lossy())),
        (None, Some(source)) => writing::options_for(source, None),
        (None, None) => "--backup".into(),
    };
    let (lossy, on_all) =
        (format!("{writes} --lossy"), |words: &str| context.command_on("repair", &args.targets, words));
    if tally.has(Verdict::Previewed) {
        let which = if tally.has(Verdict::NeedsLossy) { "the safe" } else { "these" };
        let command = on_all(if args.lossy { &lossy } else { &writes });
        term::hint(format!("Nothing was written. To make {which} fixes: {command}"));
    }
    let command = match tally.with(Verdict::NeedsLossy).collect::<Vec<_>>()[..] {
        [] => return,
        [source] if logs.len() > 1 => context.command("repair", source, &lossy),
        _ => on_all(&lossy),
    };
    term::hint(format!("A log that needs a lossy fix was left as it is. To accept its fixes: {command}"));
}

/// Returns where the log was moved to, if it was.
fn refile(problem: &Problem, args: &Args, context: &Context, outcome: &mut Outcome) -> Result<Option<PathBuf>> {
    let Some((store, remedy)) = &problem.remedy else { bail!("{}", problem.finding.message) };
    outcome.fixes.push(problem.finding.clone());
    if problem.finding.level() == Some(Level::Lossy) && !args.lossy {
        outcome.end(Verdict::NeedsLossy);
        return Ok(None);
    }
    if !args.destination.backup {
        preview(outcome);
        return Ok(None);
    }
    let moved = store.refile(&problem.path, remedy)?;
    outcome.end(Verdict::Written);
    outcome.remarks.push(format!("{} it is now {}", paint(GREEN, "moved:"), term::path(&moved)));
    if !is_set_aside(problem) {
        outcome.remarks.extend(attach::after_write(&moved, &Source::File(moved.clone()).check(context.host), context));
    }
    Ok(Some(moved))
}

fn is_set_aside(problem: &Problem) -> bool {
    matches!(problem.remedy, Some((_, Remedy::SetAside(_))))
}

/// A preview leaves the errors where they are, which the status says.
fn preview(outcome: &mut Outcome) {
    outcome.end(Verdict::Previewed);
    if outcome.fixes.iter().any(|fix| fix.is_error()) {
        outcome.status = Status::Faults;
    }
}

fn repair_log(source: &Source, args: &Args, context: &Context, outcome: &mut Outcome) -> Result<()> {
    let mut edit = args.destination.open(source, context, |report| report.fix_level().is_some())?;
    let report = std::mem::take(&mut edit.report);
    if report.has(Rule::OlderFormat) {
        outcome.end(Verdict::OlderFormat);
        outcome.remarks.push("the log is in an older format".into());
        return Ok(());
    }
    let was_hidden =
        report.errors().any(|error| error.rule.info().group <= Group::Header && error.effect == Effect::Refuses);
    let is_foreign = report.has(Rule::ForeignPath) && context.host == Host::Auto;
    let is_torn = report.has(Rule::TornTail);
    let original = args.diff.then(|| edit.log.clone());
    let repaired = repair(&mut edit.log, report, &edit.options)?;
    if let Some(original) = original.filter(|_| !repaired.mended.is_empty()) {
        let diff = Diff::between(&original, &edit.log);
        match args.format {
            Format::Human => outcome.remarks.extend(changes::human(&diff)),
            Format::Json => outcome.diff = Some(changes::json(&diff)),
        }
    }
    if !outcome.review(repaired, args.lossy) {
        return Ok(());
    }
    if outcome.fixes.is_empty() && args.destination.output.is_none() {
        outcome.remarks.push("nothing needs repair".into());
        return Ok(());
    }
    outcome.remarks.extend(is_torn.then(|| writing::TORN_TAIL.into()));
    let Some(committed) = args.destination.commit(edit)? else {
        preview(outcome);
        return Ok(());
    };
    outcome.end(Verdict::Written);
    let done = if outcome.fixes.is_empty() { "nothing needs repair;" } else { "repaired:" };
    outcome.remarks.push(format!("{} {}", paint(GREEN, done), writing::describe(&committed)));
    if was_hidden && args.destination.backup {
        outcome.remarks.extend(attach::after_write(&committed.path, &committed.report, context));
    }
    // --lossy asks for a log that loads whatever it takes, but only the user knows on which platform.
    if is_foreign && args.lossy {
        outcome.remarks.push(
            "its working directory is kept, so it loads on Windows only; --host stock would make it load here".into(),
        );
        outcome.status = Status::Faults;
    }
    outcome.committed = Some(committed);
    Ok(())
}
