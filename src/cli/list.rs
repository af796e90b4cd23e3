//! `list`: the sessions, newest first, each with its state.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anstyle::Style;
use anyhow::Result;
use dsh_session::check::Rule;
use dsh_session::store::{Found, Generation, Source, Store};
use serde_json::json;

use super::layout::{self, Column};
use super::reading::{Reading, State};
use super::term::{self, BOLD, DIM, count};
use super::{Context, Format, Status, progress};

const SCREENFUL: usize = 40;

/// List sessions, newest first, with their ids and their state
///
/// A session is fine, damaged, recoverable (a failed turn holds a reply that can be brought back), or in
/// an older or a newer format. Other commands take the id of a session in the store as SESSION.
#[derive(clap::Args)]
pub struct Args {
    /// Logs, folders, session ids, export ZIPs, or - for standard input [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,

    /// Only sessions with errors
    #[arg(long)]
    damaged: bool,

    /// Only sessions with a reply that can be recovered
    #[arg(long)]
    recoverable: bool,

    /// Only sessions whose working directory holds this text, in any case
    #[arg(long, value_name = "TEXT")]
    project: Option<String>,

    /// Only sessions whose title holds this text, in any case
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,

    /// Only the newest N of those
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// The form of the list
    #[arg(long, default_value = "human")]
    format: Format,
}

impl Args {
    fn wants(&self, session: &Reading) -> bool {
        let holds = |text: Option<&str>, part: &Option<String>| {
            part.as_ref().is_none_or(|part| text.unwrap_or_default().to_lowercase().contains(&part.to_lowercase()))
        };
        (!self.damaged || matches!(session.state, State::Damaged | State::Unreadable))
            && (!self.recoverable || session.recoverable_turns().next().is_some())
            && holds(session.header_text("cwd").as_deref(), &self.project)
            && holds(session.title(), &self.title)
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let Found { logs, problems, .. } = context.logs(&args.targets)?;
    let out_of_place: HashSet<&Path> = problems.iter().map(|problem| &*problem.path).collect();
    let mut sessions = progress::map("reading", logs, |source| {
        let mut session = Reading::of(source, context.host).closed();
        if session.source.path().is_some_and(|path| out_of_place.contains(path)) {
            session.state = State::Damaged;
        }
        session
    });
    let total = sessions.len();
    let unread = sessions.iter().filter(|session| session.state == State::Unreadable);
    let failures: Vec<_> = unread
        .flat_map(|session| session.report.findings.iter().map(|finding| (session.source.label(), finding.clone())))
        .chain(problems.iter().map(|problem| (problem.path.display().to_string(), problem.finding.clone())))
        .collect();
    sessions.retain(|session| args.wants(session));
    sessions.sort_by_key(|session| Reverse(session.updated_at()));
    sessions.truncate(args.limit.map_or(usize::MAX, usize::from));
    match args.format {
        Format::Json => {
            term::print_json(&json!({ "sessions": sessions.iter().map(Reading::json).collect::<Vec<_>>() }))
        }
        Format::Human if sessions.is_empty() => term::hint(format!("No session fits, of {total}.")),
        Format::Human => {
            term::print(table(&sessions, context).join("\n"));
            sum_up(&sessions, total, &args.targets, context);
        }
    }
    failures.iter().for_each(|(path, finding)| term::warn(format!("{path}: {}", finding.message)));
    if problems.iter().any(|problem| problem.remedy.is_some()) {
        let command = context.command_on("repair", &args.targets, "");
        term::hint(format!("dsh shows no sessions while a log is out of place. To mend that: {command}"));
    }
    Ok(if failures.iter().any(|(_, finding)| finding.rule == Rule::Unreadable) {
        Status::Failure
    } else {
        Status::Fine
    })
}

fn table(sessions: &[Reading], context: &Context) -> Vec<String> {
    let is_roomy = layout::width().is_none_or(|width| width >= 110);
    let plain = |text| (text, Style::new());
    let row = |session: &Reading| {
        let name = context.short_id(&session.source).map_or_else(|| path_of(&session.source), String::from);
        let title = format!("{}{}", if session.is_subagent() { "↳ " } else { "" }, session.title().unwrap_or("-"));
        let directory = session.header_text("cwd").unwrap_or_default();
        let project = directory.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or("-");
        let pattern = if is_roomy { "%F %R" } else { "%F" };
        let (state, style) = session.state.label();
        [
            (term::line(&name), BOLD),
            plain(layout::start_of(&title, 70)),
            (layout::start_of(project, 30), DIM),
            plain(session.updated_at().and_then(|time| layout::local_time(time, pattern)).unwrap_or("-".into())),
            plain(session.outline().turns.len().to_string()),
            plain(size(session.size)),
            (state.into(), style),
        ]
    };
    let has_paths = sessions.iter().any(|session| context.short_id(&session.source).is_none());
    let columns = [
        ("SESSION", if has_paths { Column::Path(3) } else { Column::Whole }),
        ("TITLE", Column::Text(3)),
        ("PROJECT", Column::Text(1)),
        ("UPDATED", Column::Whole),
        ("TURNS", Column::Number),
        ("SIZE", Column::Number),
        ("STATE", Column::Whole),
    ];
    layout::table(columns, &sessions.iter().map(row).collect::<Vec<_>>())
}

/// Logs all have the same name, so where room may be short, their folders stand for them.
fn path_of(source: &Source) -> String {
    let path = PathBuf::from(source.label());
    let is_brief = layout::width().is_some() && Generation::of(&path).is_some();
    path.parent().filter(|folder| is_brief && !folder.as_os_str().is_empty()).unwrap_or(&path).display().to_string()
}

/// In at most four columns, as `ls -h` has it.
fn size(bytes: u64) -> String {
    let (scale, unit) = [(1e9, "G"), (1e6, "M"), (1e3, "K")]
        .into_iter()
        .find(|(scale, _)| bytes as f64 >= 0.9995 * scale)
        .unwrap_or((1.0, "B"));
    let amount = bytes as f64 / scale;
    format!("{amount:.*}{unit}", usize::from(amount < 9.95 && scale > 1.0))
}

/// A long list scrolls away, so its end says what in it needs a look.
fn sum_up(sessions: &[Reading], total: usize, targets: &[PathBuf], context: &Context) {
    let of_total = if sessions.len() < total { format!(", of {total}") } else { String::new() };
    term::hint(format!("\n{}{of_total}. To look at one: {}", count(sessions.len(), "session"), {
        context.command("show", &sessions[0].source, "")
    }));
    if sessions.len() > SCREENFUL {
        term::hint("The newest are at the top. To see fewer, add -n 20, --title TEXT or --project TEXT.");
    }
    for (state, what) in [
        (State::Damaged, "damaged"),
        (State::Recoverable, "with a reply to recover"),
        (State::OlderFormat, "in an older format"),
    ] {
        let with_state: Vec<&Reading> = sessions.iter().filter(|session| session.state == state).collect();
        let command = match (state, &with_state[..]) {
            (_, []) => continue,
            (State::Damaged, [session]) => context.command("validate", &session.source, ""),
            (State::Damaged, _) => context.command_on("validate", targets, ""),
            (State::OlderFormat, _) => context.command_on("upgrade", targets, "--dry-run"),
            (_, [_, _, ..]) if with_state.len() < sessions.len() => {
                context.command_on("list", targets, "--recoverable")
            }
            (_, [newest, ..]) => context.command("recover", &newest.source, ""),
        };
        let which = if state == State::Recoverable && with_state.len() == sessions.len() && sessions.len() > 1 {
            ". For the newest"
        } else {
            ""
        };
        let counted = term::paint(state.label().1, format!("{} {what}", with_state.len()));
        term::hint(format!("{counted}{which}: {command}"));
    }
    let other_store = sessions[0].source.path().and_then(Store::holding).filter(|store| !store.is(&context.store));
    if let Some(store) = other_store {
        term::hint(format!("For short ids, add --root {}", term::shell_word(&store.root.to_string_lossy())));
    }
}
