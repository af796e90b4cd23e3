//! `recover`: prints the reply that a failed turn lost, and can put it back.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use dsh_session::check::{Report, Rule};
use dsh_session::edit::recover::{Recovery, insert};
use dsh_session::replay::{NothingToRecover, Turn};
use dsh_session::store::{Committed, Edit, Source};
use serde_json::json;

use super::term::{self, BOLD, GREEN, count, paint};
use super::writing::{self, Declined, Destination};
use super::{Context, Format, Status, TurnName};

/// Get back the reply that was cut off when a turn failed
///
/// It takes the longest visible text among the attempts of the turn's last step. Without --backup or
/// --output it prints that text, ready for `> reply.md`, and writes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// A log, a session folder, a session id or the start of one, or a title
    session: PathBuf,

    /// The turn to recover: a number, or `last` [default: every turn that can be]
    #[arg(long, value_name = "N")]
    turn: Option<TurnName>,

    #[command(flatten)]
    destination: Destination,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

impl Args {
    /// The turn that was asked for, or else all that failed.
    fn turns<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a Turn> {
        let has_failed = |turn: &Turn| turn.ending.as_ref().is_some_and(|ending| ending.is_error());
        let (outline, asked) = (&report.state.outline, self.turn.map(|turn| turn.number_in(&report.state.outline)));
        outline.turns.iter().filter(move |turn| asked.map_or_else(|| has_failed(turn), |number| turn.number == number))
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let source = context.session(&args.session)?;
    let mut edit =
        args.destination.open(&source, context, |report| args.turns(report).any(|turn| turn.recoverable().is_ok()))?;
    let declined = writing::decline_unsound(&edit.report, &source, context);
    if let Some(rescued) = source.rescue_if_older(&edit.report, Some(edit.input()), context.host).transpose()? {
        (edit.log, edit.report) = (rescued.log, rescued.repair.report);
    } else if edit.report.state.outline.turns.is_empty()
        && let Some(declined) = declined
    {
        bail!(declined);
    }
    let (mut recoveries, mut skipped) = (Vec::new(), Vec::new());
    for turn in args.turns(&edit.report) {
        match Recovery::of(turn, &edit.log.rows) {
            Ok(recovery) => recoveries.push(recovery),
            Err(reason) => {
                explain_skip(turn, &reason, &source, context);
                skipped.push((turn.number, reason.to_string()));
            }
        }
    }
    let (outline, is_unmatched) = (&edit.report.state.outline, recoveries.is_empty() && skipped.is_empty());
    let (asked, turns) = (args.turn.map(|turn| turn.number_in(outline)), count(outline.turns.len(), "turn"));
    match asked {
        Some(turn) if is_unmatched => {
            term::hint(format!("There is no turn {turn}: the session has {turns}."));
            skipped.push((turn, "there is no such turn".into()));
        }
        None if is_unmatched => {
            term::hint(format!("There is nothing to recover: none of the session's {turns} failed."))
        }
        _ => {}
    }
    recoveries.iter().for_each(explain_choice);
    let writes = !args.destination.is_preview() && declined.is_none() && !recoveries.is_empty();
    let committed = if writes { write(edit, &mut recoveries, &args.destination)? } else { None };
    recoveries.iter().for_each(explain_consequences);
    match args.format {
        Format::Json => print_json(&recoveries, &skipped, committed.as_ref()),
        Format::Human if committed.is_none() => print_text(&recoveries),
        Format::Human => {}
    }
    if recoveries.is_empty() {
        return Ok(Status::Faults);
    }
    conclude(args, asked, &source, context, declined, committed.map(|committed| (committed, recoveries.len())))
}

fn conclude(
    args: &Args,
    asked: Option<u64>,
    source: &Source,
    context: &Context,
    declined: Option<Declined>,
    written: Option<(Committed, usize)>,
) -> Result<Status> {
    match (declined, written) {
        (Some(declined), _) if args.destination.is_preview() => {
            term::hint(format!("It cannot be put back yet: {}", term::line(&declined.0)))
        }
        (Some(declined), _) => bail!(Declined(format!("nothing was written: {declined}"))),
        (None, Some((committed, replies))) if args.format == Format::Human => {
            term::print(format!(
                "{} {}; {}",
                paint(GREEN, "recovered:"),
                count(replies, "reply"),
                writing::describe(&committed)
            ));
        }
        (None, Some(_)) => {}
        (None, None) => {
            let turn = asked.map(|turn| format!("--turn {turn} ")).unwrap_or_default();
            let writes = writing::options_for(source, None);
            term::hint(format!(
                "To put it back in the conversation: {}",
                context.command("recover", source, &format!("{turn}{writes}"))
            ));
        }
    }
    Ok(Status::Fine)
}

fn write(mut edit: Edit, recoveries: &mut [Recovery], destination: &Destination) -> Result<Option<Committed>> {
    if insert(&mut edit.log, recoveries, &edit.options)?.moved_plugin_events {
        term::warn(writing::PLUGIN_SEQS);
    }
    if edit.report.has(Rule::TornTail) {
        term::warn(writing::TORN_TAIL);
    }
    destination.commit(edit)
}

fn explain_choice(recovery: &Recovery) {
    let (turn, ending) = (&recovery.turn, recovery.turn.ending.as_ref());
    let error = ending
        .map(|ending| format!(" ({} {})", term::line(&ending.code), term::quoted(&ending.message)))
        .unwrap_or_default();
    term::hint(format!(
        "{}{error}, after {}:",
        paint(BOLD, format!("Turn {} failed", turn.number)),
        count(turn.final_attempts().len(), "attempt")
    ));
    for attempt in turn.final_attempts() {
        let mark = if attempt.position == recovery.attempt.position {
            paint(GREEN, "  <- the longest")
        } else {
            String::new()
        };
        term::hint(format!(
            "  attempt {} (seq {}): {}{mark}",
            attempt.ordinal,
            attempt.seq.unwrap_or_default(),
            count(attempt.length, "character")
        ));
    }
}

fn explain_skip(turn: &Turn, reason: &NothingToRecover, source: &Source, context: &Context) {
    term::hint(format!("Turn {} has nothing to recover: {}.", turn.number, term::line(&reason.to_string())));
    if turn.has_unrecoverable_text() {
        let command = context.command("show", source, &format!("--turn {}", turn.number));
        term::hint(format!("To read what its attempts hold: {command}"));
    }
}

fn explain_consequences(Recovery { turn, is_compacted, .. }: &Recovery) {
    let number = turn.number;
    if *is_compacted {
        term::hint(format!(
            "Turn {number} was compacted since, so the chat will show its reply, but the model will not see it."
        ));
    } else if turn.ending.as_ref().is_some_and(|ending| ending.is_content_filter()) {
        term::warn(format!(
            "a content filter ended turn {number}; once the text is put back, it is sent to the provider again with every request"
        ));
    }
}

fn print_text(recoveries: &[Recovery]) {
    let replies: Vec<String> = recoveries.iter().map(|recovery| recovery.text.strings().join("\n\n")).collect();
    let text = replies.join("\n\n---\n\n");
    if !text.is_empty() {
        let text = if std::io::stdout().is_terminal() { term::lines(&text) } else { text };
        term::print_raw(&format!("{text}{}", if text.ends_with('\n') { "" } else { "\n" }));
    }
}

fn print_json(recoveries: &[Recovery], skipped: &[(u64, String)], committed: Option<&Committed>) {
    let entry = |recovery: &Recovery| {
        json!({
            "turn": recovery.turn.number,
            "step": recovery.attempt.step,
            "attemptSeq": recovery.attempt.seq,
            "length": recovery.attempt.length,
            "blocks": recovery.text.strings(),
            "attempts": recovery.turn.final_attempts().iter().map(|attempt| json!({ "seq": attempt.seq, "length": attempt.length })).collect::<Vec<_>>(),
            "compacted": committed.map(|_| recovery.is_compacted),
        })
    };
    term::print_json(&json!({
        "recoveries": recoveries.iter().map(entry).collect::<Vec<_>>(),
        "skipped": skipped.iter().map(|(turn, reason)| json!({ "turn": turn, "reason": reason })).collect::<Vec<_>>(),
        "written": committed.map(|committed| committed.path.to_string_lossy()),
        "backup": committed.and_then(|committed| Some(committed.backup.as_ref()?.to_string_lossy())),
    }));
}
