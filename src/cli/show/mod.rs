//! `show`: what happened in a session, turn by turn.

mod json;
mod markdown;
mod timeline;
mod turn;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueEnum;
use dsh_session::log::Row;
use dsh_session::replay::{Failure, FailureClass, Passage, PassageKind, Turn};
use dsh_session::store::Store;

use super::reading::{Reading, State};
use super::term::{self, count};
use super::{Context, Status, TurnName};

/// Show a session's turns with their numbers, why any failed, and what to do about it
///
/// It also reads logs that are damaged or in an older format, and changes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// A log, a session folder, a session id or the start of one, a title, an export ZIP, or - for standard input
    session: PathBuf,

    /// Show this turn in full, with every attempt: a number, or `last`
    #[arg(long, value_name = "N")]
    turn: Option<TurnName>,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// The whole conversation, as a document
    Markdown,
}

/// A session, and the turn of it that was asked for.
struct View<'a> {
    session: Reading,
    /// A damaged log may have several turns of this number.
    only: Option<u64>,
    context: &'a Context,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let session = Reading::open(context.session(&args.session)?, context)?;
    let turns = &session.outline().turns;
    let only = args.turn.map(|turn| turn.number_in(session.outline()));
    if let Some(number) = only.filter(|&number| session.outline().turn(number).is_none()) {
        bail!("there is no turn {number}: the session has {}", count(turns.len(), "turn"));
    }
    let view = View { session, only, context };
    match (args.format, only) {
        (Format::Human, None) => timeline::print(&view),
        (Format::Human, Some(_)) => turn::print(&view)?,
        (Format::Json, _) => json::print(&view)?,
        (Format::Markdown, _) => markdown::print(&view)?,
    }
    let (source, errors) = (&view.session.source, view.session.report.errors().count());
    match view.session.state {
        State::Damaged => term::hint(format!(
            "{} it has {}, and is shown as it is stored: {}",
            term::paint(term::RED, "damaged:"),
            count(errors, "error"),
            context.command("validate", source, "")
        )),
        State::OlderFormat => term::hint(format!(
            "The log is in an older format, and is shown as this would make it: {}",
            context.command("upgrade", source, if source.path().is_some() { "" } else { "--output session.v4.jsonl" })
        )),
        _ => {}
    }
    Ok(Status::Fine)
}

impl View<'_> {
    fn wants(&self, turn: &Turn) -> bool {
        self.only.is_none_or(|number| turn.number == number)
    }

    /// The turns to show, each with its index in the outline.
    fn turns(&self) -> impl Iterator<Item = (usize, &Turn)> {
        self.session.outline().turns.iter().enumerate().filter(|(_, turn)| self.wants(turn))
    }

    /// Visits the passages of the turns to show, each with the index of its turn and with what `render`
    /// made of it in parallel. What comes before the first turn has no index.
    fn passages<T: Send>(
        &self,
        render: impl Fn(&Passage) -> T + Sync,
        mut visit: impl FnMut(Option<usize>, Passage, T) + Send,
    ) -> Result<()> {
        let outline = self.session.outline();
        let read =
            |row: &Row| Passage::all_in(row).into_iter().map(|passage| (render(&passage), passage)).collect::<Vec<_>>();
        let end_of = |(index, turn): (usize, &Turn)| {
            outline.turns.get(index + 1).map_or(usize::MAX, |next| next.start).max(turn.recovery.unwrap_or(0))
        };
        let end = self.turns().map(end_of).max().unwrap_or(usize::MAX);
        // One turn is so little of a log that it is cheaper read when it comes.
        let prepare = |row: &Row| self.only.is_none().then(|| read(row));
        // A recovery may be stored long after its turn.
        let recoveries: HashMap<usize, usize> =
            self.turns().filter_map(|(index, turn)| Some((turn.recovery?, index))).collect();
        let mut tools = HashMap::new();
        self.session.replay(prepare, |position, row, prepared| {
            let here = outline.index_at(position);
            let is_wanted = here.map_or(self.only.is_none(), |index| self.wants(&outline.turns[index]));
            let turn = if is_wanted { Some(here) } else { recoveries.get(&position).map(|&index| Some(index)) };
            if let Some(turn) = turn {
                for (rendered, mut passage) in prepared.unwrap_or_else(|| read(row)) {
                    passage.name_after_call(&mut tools);
                    visit(turn, passage, rendered);
                }
            }
            position < end
        })
    }

    /// The commands that take a turn that did not complete further, each with what it is for.
    fn next_steps(&self, turn: &Turn) -> Vec<(&'static str, String)> {
        let Some(failure) = Failure::of(turn) else { return Vec::new() };
        let source = &self.session.source;
        let command =
            |name, words: &str| self.context.command(name, source, &format!("--turn {} {words}", turn.number));
        let has_store = self.context.has_root || source.path().and_then(Store::holding).is_some();
        let fork =
            |words| command("fork-at", &format!("{words}{}", if has_store { "" } else { " --output fork.v4.jsonl" }));
        let mut steps = Vec::new();
        steps.extend(turn.recoverable().is_ok().then(|| ("recover", command("recover", ""))));
        if (failure.has_side_effects || turn.has_unrecoverable_text()) && self.only.is_none() {
            steps.push(("see", command("show", "")));
        }
        if !failure.has_side_effects && turn.prompt.is_some() && turn.recovery.is_none() {
            steps.extend(match failure.class {
                FailureClass::BadRequest => Some(("edit", fork("--prompt \"NEW PROMPT\""))),
                FailureClass::DeadRoute => Some(("then", fork("--retry"))),
                FailureClass::Stopped | FailureClass::OutputLimit => None,
                _ => Some(("retry", fork("--retry"))),
            });
        }
        steps
    }
}

/// How a turn ended, in a word or two.
fn ending(turn: &Turn) -> &str {
    match (&turn.ending, Failure::of(turn)) {
        (None, _) => "open",
        (Some(ending), _) if ending.is_error() => "failed",
        (_, Some(failure)) => failure.class.name(),
        (Some(ending), None) if ending.kind.is_empty() => "ended",
        (Some(ending), None) => &ending.kind,
    }
}

/// A failed turn's class, with the provider's words.
fn error_of(turn: &Turn) -> Option<String> {
    let (ending, failure) = (turn.ending.as_ref().filter(|ending| ending.is_error())?, Failure::of(turn)?);
    let status = ending.status.map(|status| status.to_string()).unwrap_or_default();
    let words = [&ending.code, &status, &ending.message].map(|part| part.trim());
    Some(format!(
        "{}: {}",
        failure.class.name(),
        words.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    ))
}

/// What a passage is, with its name as `escape` makes it safe.
fn caption(passage: &Passage, escape: impl Fn(&str) -> String) -> String {
    let what = match passage.kind {
        PassageKind::System => "System prompt",
        PassageKind::Prompt => "Prompt",
        PassageKind::Context => "Context",
        PassageKind::Attachment => "Attachment",
        PassageKind::Reasoning => "Reasoning",
        PassageKind::Reply => "Reply",
        PassageKind::RecoveredReply => "Recovered reply",
        PassageKind::Attempt => "Failed attempt",
        PassageKind::ToolCall => "Tool call",
        PassageKind::ToolResult => "Tool result",
        PassageKind::ToolError => "Tool error",
        PassageKind::Command => "Command",
        PassageKind::CommandResult => "Command result",
        PassageKind::Summary => "Summary of earlier messages",
    };
    if passage.name.trim().is_empty() { what.into() } else { format!("{what}: {}", escape(&passage.name)) }
}
