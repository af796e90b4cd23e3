//! Text in columns: cut, wrapped and lined up by the room that it takes on a terminal.

use anstyle::Style;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::term::{self, DIM, paint};

const GAP: usize = 2;
/// Longer lines of prose are hard to read.
const PROSE_WIDTH: usize = 100;

/// How many columns there are to fill. A pipe has no edge, unless `COLUMNS` gives it one.
pub fn width() -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let actual = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    asked.or_else(actual).map(|width: usize| width.max(40))
}

/// The start of a text from a log, on one line of at most `room` columns.
pub fn start_of(text: &str, room: usize) -> String {
    let head = &text[..text.floor_char_boundary(32 * room)];
    let words = head.split_whitespace().collect::<Vec<_>>().join(" ");
    cut(&(term::line(&words) + if head.len() < text.len() { "…" } else { "" }), room, false)
}

/// Fits text that is safe to print into `room` columns.
pub fn cut(text: &str, room: usize, keeps_end: bool) -> String {
    match (text.width() <= room, keeps_end) {
        (true, _) => text.into(),
        (false, false) => format!("{}…", text.unicode_truncate(room.saturating_sub(1)).0),
        (false, true) => format!("…{}", text.unicode_truncate_start(room.saturating_sub(1)).0),
    }
}

/// Prose that is safe to print, broken between words to fit the terminal. `lead` opens its first line.
pub fn wrapped(lead: &str, indent: usize, text: &str) -> String {
    let Some(width) = width() else { return format!("{lead}{text}") };
    let indent = " ".repeat(indent);
    let options = textwrap::Options::new(width.min(PROSE_WIDTH))
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(lead).subsequent_indent(&indent))
}

/// Text from a log that is safe to print, two columns in, also where the terminal would break a line.
pub fn indented(text: &str) -> String {
    let broken = width().map(|width| textwrap::fill(text, width - 2));
    textwrap::indent(broken.as_deref().unwrap_or(text), "  ")
}

/// Wraps the lines of a message that are too long. A command that ends one gets a line of its own, to be pasted.
pub fn fitted(message: &str) -> String {
    let fit = |line: &str| {
        let indent = line.len() - line.trim_start().len() + 2;
        match line.rfind(": dsh-session ").map(|at| line.split_at(at + 1)) {
            _ if width().is_none_or(|width| textwrap::core::display_width(line) <= width) => line.into(),
            Some((prose, command)) => format!("{}\n{:indent$}{}", wrapped("", indent, prose), "", command.trim()),
            None => wrapped("", indent, line),
        }
    };
    message.split('\n').map(fit).collect::<Vec<_>>().join("\n")
}

/// A time of a log, in the user's zone.
pub fn local_time(milliseconds: i64, pattern: &str) -> Option<String> {
    let time = Timestamp::from_millisecond(milliseconds).ok()?;
    Some(time.to_zoned_datetime(TimeZone::system()).strftime(pattern).to_string())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Whole,
    Number,
    /// Loses its end when room is short. Such columns share the room by these weights.
    Text(usize),
    /// Loses its start instead, and only on a terminal.
    Path(usize),
}

/// The lines of a table, its headings first. Cells must be safe to print.
pub fn table<const N: usize>(columns: [(&str, Column); N], rows: &[[(String, Style); N]]) -> Vec<String> {
    let headings = columns.map(|(heading, _)| (heading.to_owned(), DIM));
    let all = || [&headings].into_iter().chain(rows);
    let mut widths: [usize; N] = std::array::from_fn(|at| all().map(|row| row[at].0.width()).max().unwrap_or(0));
    let room = width().unwrap_or(usize::MAX);
    while widths.iter().sum::<usize>() + GAP * (N - 1) > room {
        let excess = |at: usize| match columns[at] {
            (heading, Column::Text(weight) | Column::Path(weight)) if widths[at] > heading.len() => {
                Some((widths[at] * 60 / weight, at))
            }
            _ => None,
        };
        let Some((_, widest)) = (0..N).filter_map(excess).max() else { break };
        widths[widest] -= 1;
    }
    let line = |row: &[(String, Style); N]| {
        let cell = |(at, (text, style)): (usize, &(String, Style))| {
            let text = cut(text, widths[at], matches!(columns[at].1, Column::Path(_)));
            let padding = " ".repeat(widths[at].saturating_sub(text.width()));
            let text = paint(*style, text);
            if columns[at].1 == Column::Number { padding + &text } else { text + &padding }
        };
        row.iter().enumerate().map(cell).collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    all().map(line).collect()
}
