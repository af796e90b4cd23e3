//! `fork-at`: a new session that starts as a copy of another's first turns.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::ArgGroup;
use dsh_session::edit::fork::{Cut, Fork, NextPrompt, Refusal, Request, fork};
use dsh_session::store::{Edit, Store};
use serde_json::json;

use super::term::{self, GREEN, count, paint};
use super::writing::{self, Declined};
use super::{Context, Format, Status, TurnName, attach};

/// Branch a session before a turn, or after an event, into a new session
///
/// The source is never changed, and may be open in dsh. Prompts that were waiting at the cut are
/// cancelled. Standard output is the new session's id.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("cut").required(true))]
pub struct Args {
    /// A log, a session folder, a session id or the start of one, or a title
    session: PathBuf,

    /// Keep all that came before this turn: a number, or `last`
    #[arg(long, value_name = "N", group = "cut")]
    turn: Option<TurnName>,

    /// Keep all up to and including the event with this seq
    #[arg(long, value_name = "S", group = "cut")]
    seq: Option<u64>,

    /// Queue the dropped turn's own prompt
    #[arg(long, conflicts_with = "prompt")]
    retry: bool,

    /// Queue this prompt, with the attachments of the dropped turn's
    #[arg(long, value_name = "TEXT", value_parser = text)]
    prompt: Option<String>,

    /// The new session's title [default: the source's, with a number]
    #[arg(long, value_name = "TEXT", value_parser = text)]
    title: Option<String>,

    /// Write the fork to this file instead of into the store
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show what the fork would be, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

fn text(text: &str) -> Result<String, &'static str> {
    if text.chars().all(|c| c.is_whitespace() || c.is_control()) { Err("it is blank") } else { Ok(text.into()) }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let source = context.session(&args.session)?;
    let store = if context.has_root { Some(context.store.clone()) } else { source.path().and_then(Store::holding) };
    if store.is_none() && args.output.is_none() && !args.dry_run {
        bail!("{} is in no store; name a file for the fork with --output, or a store with --root", source.label());
    }
    let request = Request {
        cut: match (args.seq, args.turn) {
            (Some(seq), _) => Cut::AfterSeq(seq),
            (_, Some(TurnName::Number(number))) => Cut::BeforeTurn(number),
            _ => Cut::BeforeLastTurn,
        },
        next_prompt: args.prompt.clone().map(NextPrompt::Edited).or(args.retry.then_some(NextPrompt::Same)),
        title: args.title.clone(),
        id: format!("session-{}", uuid::Uuid::new_v4()),
        now: jiff::Timestamp::now().as_millisecond(),
    };
    let mut edit = Edit::read_some(&source, context.host, request.cut.needed_rows())?;
    let forked = fork(&mut edit.log, &edit.report, &request, &edit.options).map_err(|refusal| match refusal {
        Refusal::Damaged(_) => anyhow!(
            writing::decline_unsound(&edit.report, &source, context).unwrap_or_else(|| Declined(refusal.to_string()))
        ),
        other => anyhow!(other),
    })?;
    describe(&forked);
    let committed = match (&args.output, &store) {
        _ if args.dry_run => None,
        (Some(path), _) => Some(edit.commit_to(path)?),
        (None, store) => store.as_ref().map(|store| edit.commit_into(store)).transpose()?,
    };
    // The process ends sooner than the rows could be freed one by one.
    std::mem::forget(edit);
    if let Some(committed) = &committed {
        writing::warn_of_cache(committed);
        term::hint(format!("{} {}", paint(GREEN, "forked:"), writing::describe(committed)));
        attach::after_write(&committed.path, &committed.report, context).into_iter().for_each(term::hint);
    } else {
        term::hint("Nothing was written.");
    }
    let id = committed.as_ref().map(|_| &request.id);
    match args.format {
        Format::Human => id.into_iter().for_each(term::print),
        Format::Json => term::print_json(&json!({
            "id": id,
            "written": committed.as_ref().map(|committed| committed.path.to_string_lossy()),
            "title": forked.title,
            "inheritedEvents": forked.inherited,
            "turns": forked.report.state.outline.turns.len(),
            "cancelled": forked.cancelled,
            "queued": forked.queued,
        })),
    }
    Ok(Status::Fine)
}

fn describe(forked: &Fork) {
    let turns = forked.report.state.outline.turns.len();
    term::hint(format!(
        "{} keeps {} ({}).",
        term::quoted(&forked.title),
        count(turns, "turn"),
        count(forked.inherited, "event")
    ));
    for prompt in &forked.cancelled {
        term::hint(format!(
            "This prompt is dropped, and will not run:\n  {}",
            term::lines(prompt).replace('\n', "\n  ")
        ));
    }
    if let Some(prompt) = &forked.queued {
        term::hint(format!(
            "Queued: {}. It runs when you send your next message in the fork, ahead of that message.",
            term::quoted(prompt)
        ));
    } else if turns == 0 {
        term::hint("The fork is empty, and dsh hides an empty session once you leave it without sending a prompt.");
    }
    if let Some(turn) = forked.dropped_turn.as_ref().filter(|turn| turn.has_side_effects()) {
        let tools = turn
            .tools
            .keys()
            .map(String::as_str)
            .chain((turn.commands > 0).then_some("a command"))
            .collect::<Vec<_>>()
            .join(", ");
        term::warn(format!(
            "turn {} ran {tools}. A fork does not undo that, and running the turn again may repeat it",
            turn.number
        ));
    }
}
