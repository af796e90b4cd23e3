//! One turn in full, for a terminal.

use anyhow::Result;
use dsh_session::replay::{Passage, PassageKind, Turn};

use super::{View, caption, ending, timeline};
use crate::cli::layout;
use crate::cli::term::{self, BOLD, CYAN, DIM, RED, YELLOW, count, paint};

pub fn print(view: &View) -> Result<()> {
    let mut passages = Vec::new();
    view.passages(|_| (), |index, passage, ()| passages.push((index, passage)))?;
    let (mut lines, mut passages) = (timeline::heading(view), passages.into_iter().peekable());
    for (index, turn) in view.turns() {
        let time = turn.started_at.and_then(|time| layout::local_time(time, "%F %T")).unwrap_or_default();
        lines.push(format!("{}  {}\n", paint(BOLD, format!("Turn {}", turn.number)), paint(DIM, time)));
        while let Some((_, passage)) = passages.next_if(|(of, _)| *of <= Some(index)) {
            lines.push(describe(&passage, turn));
        }
        let ending = paint(timeline::ending_style(turn), term::line(ending(turn)));
        lines.push(format!("{} {ending}", paint(BOLD, "Ending:")));
        lines.extend(timeline::advice(view, turn, "  "));
    }
    term::print(lines.join("\n"));
    Ok(())
}

fn describe(passage: &Passage, turn: &Turn) -> String {
    let style = match passage.kind {
        PassageKind::Prompt | PassageKind::Reply | PassageKind::RecoveredReply => BOLD,
        PassageKind::Attempt => YELLOW,
        PassageKind::ToolError => RED,
        PassageKind::System | PassageKind::Context | PassageKind::Reasoning => DIM,
        _ => CYAN,
    };
    let is_measured = matches!(passage.kind, PassageKind::Attempt | PassageKind::System);
    let is_best = passage.kind == PassageKind::Attempt && turn.recoverable().is_ok_and(|best| best.seq == passage.seq);
    let facts = [
        passage.seq.map(|seq| format!("seq {seq}")),
        is_measured.then(|| count(passage.text.encode_utf16().count(), "character")),
        is_best.then(|| "the one to recover".into()),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let caption = paint(style, caption(passage, |name| layout::start_of(name, 200)));
    let caption = layout::wrapped("", 4, &format!("{caption}  {}", paint(DIM, facts)));
    if passage.text.is_empty() || passage.kind == PassageKind::System {
        return caption + "\n";
    }
    // The indent keeps a text from passing for a caption.
    format!("{caption}\n{}\n", layout::indented(term::lines(&passage.text).trim_end()))
}
