//! One line for each turn, and below a turn whatever about it needs saying.

use anstyle::Style;
use dsh_session::check::Finding;
use dsh_session::replay::{Failure, FailureClass, Turn};

use super::{View, ending, error_of};
use crate::cli::format::human;
use crate::cli::layout::{self, Column};
use crate::cli::term::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, count, paint};

const INDENT: &str = "      ";

pub fn print(view: &View) {
    let (outline, mut lines) = (view.session.outline(), heading(view));
    let columns =
        [("TURN", Column::Number), ("PROMPT", Column::Text(2)), ("TOOLS", Column::Text(1)), ("ENDING", Column::Whole)];
    let table = layout::table(columns, &outline.turns.iter().map(row).collect::<Vec<_>>());
    let mut errors = view.session.report.errors().peekable();
    let mut errors_before = |end: usize| {
        let here: Vec<&Finding> = std::iter::from_fn(|| errors.next_if(|error| error.place.position < end)).collect();
        human::abridged(here, |error, _| human::finding_at(INDENT.len(), error))
    };
    // The headings stand for the events before the first turn.
    for (line, index) in table.into_iter().zip([None].into_iter().chain((0..).map(Some))) {
        lines.push(line);
        lines.extend(index.map(|index| notes(view, &outline.turns[index])).unwrap_or_default());
        lines.extend(errors_before(
            outline.turns.get(index.map_or(0, |index| index + 1)).map_or(usize::MAX, |next| next.start),
        ));
        if outline.fork_point.is_some_and(|position| outline.index_at(position) == index) {
            let parent = view.session.header_text("parentSession").unwrap_or("another session".into());
            lines.push(paint(CYAN, format!("{INDENT}── forked here from {}", layout::start_of(&parent, 50))));
        }
    }
    term::print(lines.join("\n"));
}

/// Which session this is.
pub fn heading(view: &View) -> Vec<String> {
    let (session, room) = (&view.session, layout::width().unwrap_or(200));
    let (state, style) = session.state.label();
    let facts = [
        session.updated_at().and_then(|time| layout::local_time(time, "%F %R")),
        Some(count(session.outline().turns.len(), "turn")),
        Some(paint(style, state)),
    ];
    let place = ["id", "cwd"].into_iter().filter_map(|member| session.header_text(member));
    let place = Some(place.collect::<Vec<_>>().join(" in ")).filter(|place| !place.is_empty());
    vec![
        paint(BOLD, layout::start_of(session.title().unwrap_or("Untitled"), room)),
        paint(DIM, layout::start_of(&place.unwrap_or_else(|| session.source.label()), room)),
        facts.into_iter().flatten().collect::<Vec<_>>().join(", "),
        String::new(),
    ]
}

pub fn ending_style(turn: &Turn) -> Style {
    match ending(turn) {
        "completed" => GREEN,
        "failed" => RED,
        _ => YELLOW,
    }
}

fn row(turn: &Turn) -> [(String, Style); 4] {
    let tool = |(name, calls): (&String, &usize)| if *calls > 1 { format!("{name}×{calls}") } else { name.clone() };
    let tools: Vec<String> = turn.tools.iter().map(tool).collect();
    let prompt = turn.prompt.as_ref();
    [
        (turn.number.to_string(), BOLD),
        (
            layout::start_of(prompt.map_or("-", |prompt| &prompt.excerpt), 90),
            if prompt.is_some_and(|prompt| prompt.is_typed) { Style::new() } else { DIM },
        ),
        (layout::start_of(&tools.join(" "), 45), DIM),
        (layout::start_of(ending(turn), 14), ending_style(turn)),
    ]
}

fn notes(view: &View, turn: &Turn) -> Vec<String> {
    let was_stopped = Failure::of(turn).is_some_and(|failure| failure.class == FailureClass::Stopped);
    let mut lines = if was_stopped { Vec::new() } else { advice(view, turn, INDENT) };
    if turn.compactions > 0 {
        lines.push(paint(DIM, format!("{INDENT}compacted: the model now sees a summary of earlier messages")));
    }
    lines
}

/// Why a turn did not complete, and what to type next.
pub fn advice(view: &View, turn: &Turn, indent: &str) -> Vec<String> {
    let prose = |text: &str| layout::wrapped(indent, indent.len(), text);
    let room = if view.only.is_some() { 600 } else { 140 };
    let mut lines = Vec::from_iter(error_of(turn).map(|error| prose(&paint(RED, layout::start_of(&error, room)))));
    if turn.recovery.is_some() {
        lines.push(prose(&paint(GREEN, "Its reply was recovered.")));
    } else if let Some(failure) = Failure::of(turn) {
        let kept = turn
            .recoverable()
            .map(|attempt| format!(" {} of the reply had arrived.", count(attempt.length, "character")));
        lines.push(prose(&(failure.advice() + &kept.unwrap_or_default())));
    }
    let step = |(label, command)| format!("{indent}{} {command}", paint(GREEN, format!("{label}:")));
    lines.extend(view.next_steps(turn).into_iter().map(step));
    lines
}
