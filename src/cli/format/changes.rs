//! The differences between two logs, for `diff` and for `repair --diff`.

use anstyle::{AnsiColor, Style};
use dsh_session::log::{Json, Row};
use dsh_session::replay::Passage;
use dsh_session::replay::diff::{Diff, Difference, DifferenceKind, MemberChange};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::cli::layout;
use crate::cli::term::{self, CYAN, DIM, count, paint};

const OLD: Style = AnsiColor::Red.on_default();
const NEW: Style = AnsiColor::Green.on_default();
/// The room that `repair` takes for its indent.
const MARGIN: usize = 2;
/// How many of the bytes that two values open with are shown before the first that differs.
const LEAD: usize = 20;
/// More changed values than this in one event are counted. The JSON has them all.
const SHOWN: usize = 12;

const KINDS: [(DifferenceKind, &str); 4] = [
    (DifferenceKind::Changed, "changed"),
    (DifferenceKind::Moved, "moved"),
    (DifferenceKind::Added, "added"),
    (DifferenceKind::Removed, "removed"),
];

pub fn human(diff: &Diff) -> Vec<String> {
    let room = layout::width().unwrap_or(160) - MARGIN;
    let mut lines: Vec<String> = diff.differences.iter().flat_map(|difference| describe(difference, room)).collect();
    let counted = KINDS.iter().map(|&(kind, word)| (diff.count(kind), word)).filter(|(number, _)| *number > 0);
    let counts: Vec<String> = counted.map(|(number, word)| format!("{number} {word}")).collect();
    let counts = if counts.is_empty() { "no event differs".into() } else { counts.join(", ") };
    let renumbered = if diff.renumbered > 0 { format!(" ({} renumbered)", diff.renumbered) } else { String::new() };
    lines.push(format!("{counts}; {} the same{renumbered}", count(diff.same, "event")));
    lines
}

fn describe(difference: &Difference, room: usize) -> Vec<String> {
    let (old, new) = match (difference.before, difference.after) {
        (Some(old), Some(new)) => (old, new),
        (Some(row), None) => return vec![paint(OLD, whole("-", row, room))],
        (None, row) => return row.map(|row| paint(NEW, whole("+", row, room))).into_iter().collect(),
    };
    let (mark, moved) = if difference.kind == DifferenceKind::Moved { ('>', ", moved") } else { ('~', "") };
    let former = old.seq.filter(|_| old.seq != new.seq).map(|seq| format!(", was seq {seq}")).unwrap_or_default();
    let title = format!("{mark} {}{former}{moved}", name(new));
    let mut lines = vec![paint(CYAN, title)];
    lines.extend(difference.members.iter().take(SHOWN).flat_map(|change| member(change, room)));
    let more = difference.members.len().saturating_sub(SHOWN);
    lines.extend((more > 0).then(|| paint(DIM, format!("    … and {more} more"))));
    lines
}

fn name(row: &Row) -> String {
    let kind = layout::start_of(&row.json().get("type").text(), 45);
    match row.seq {
        Some(seq) => format!("seq {seq} {kind}"),
        None if kind == "session" => "header".into(),
        None => kind,
    }
}

/// A row that only one log has: its words if it has any, or else its data.
fn whole(mark: &str, row: &Row, room: usize) -> String {
    let words = Passage::all_in(row).into_iter().map(|passage| passage.text).rfind(|text| !text.is_empty());
    let data = if row.data().is_present() { row.data() } else { row.json() };
    labelled(&format!("{mark} {}  ", name(row)), &words.unwrap_or_else(|| spelled(data).unwrap_or_default()), room)
}

fn labelled(label: &str, text: &str, room: usize) -> String {
    format!("{label}{}", layout::start_of(text, room.saturating_sub(label.width()).max(16)))
}

fn member(change: &MemberChange, room: usize) -> Vec<String> {
    let label = |mark| format!("    {mark} {}: ", layout::start_of(&change.path, room / 2));
    let [old, new] = [change.before, change.after].map(spelled);
    let skipped = match (&old, &new) {
        (Some(old), Some(new)) if old == new => {
            return vec![format!("{}{}", labelled(&label('!'), old, room / 2), ", which names other events now")];
        }
        (Some(old), Some(new)) if old.len().max(new.len()) + label('-').width() > room => {
            let shared = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
            old.floor_char_boundary(shared.saturating_sub(LEAD))
        }
        _ => 0,
    };
    let line = |mark, style, text: Option<String>| {
        let label = label(mark) + if skipped > 0 { "…" } else { "" };
        text.map(|text| paint(style, label_and_value(&label, &text[skipped..], room)))
    };
    [line('-', OLD, old), line('+', NEW, new)].into_iter().flatten().collect()
}

/// Unlike prose, a value keeps its spaces, since they may be what changed.
fn label_and_value(label: &str, value: &str, room: usize) -> String {
    let value = term::line(&value[..value.floor_char_boundary(32 * room)]);
    format!("{label}{}", layout::cut(&value, room.saturating_sub(label.width()).max(2 * LEAD), false))
}

/// A value as JSON text, in which lone surrogates and any depth are safe.
fn spelled(value: Json) -> Option<String> {
    value.is_present().then(|| String::from_utf8_lossy(value.raw()).into())
}

pub fn json(diff: &Diff) -> Value {
    let member = |change: &MemberChange| json!({ "path": change.path, "before": spelled(change.before), "after": spelled(change.after) });
    let entry = |difference: &Difference| {
        let row = difference.after.or(difference.before).map(Row::json).unwrap_or_default();
        let is_lone = difference.before.is_none() || difference.after.is_none();
        json!({
            "change": difference.kind,
            "type": row.get("type").string(),
            "seqBefore": difference.before.and_then(|row| row.seq),
            "seqAfter": difference.after.and_then(|row| row.seq),
            "members": difference.members.iter().map(member).collect::<Vec<_>>(),
            "row": is_lone.then(|| spelled(row)),
        })
    };
    json!({ "changes": diff.differences.iter().map(entry).collect::<Vec<_>>(), "same": diff.same, "renumbered": diff.renumbered })
}
