//! The two output streams. Results go to standard output; progress and hints go to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use dsh_session::store;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints a line of results. Colour is dropped unless a terminal shows it.
pub fn print(text: impl Display) {
    note_failure(writeln!(anstream::stdout().lock(), "{text}"));
}

/// Prints results exactly as they are.
pub fn print_raw(text: &str) {
    note_failure(io::stdout().lock().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()));
}

pub fn print_json(value: &impl serde::Serialize) {
    match serde_json::to_string(value) {
        Ok(json) => print_raw(&format!("{}\n", escape_where(&json, |c| format!("\\u{:04x}", u32::from(c)), false))),
        Err(error) => note_failure(Err(error.into())),
    }
}

/// A reader that has gone away changes neither the work nor the status.
fn note_failure(outcome: io::Result<()>) {
    if let Err(cause) = outcome
        && cause.kind() != ErrorKind::BrokenPipe
        && !HAS_FAILED.swap(true, Ordering::Relaxed)
    {
        error(&anyhow::anyhow!("standard output: {cause}"));
    }
}

pub fn has_failed() -> bool {
    HAS_FAILED.load(Ordering::Relaxed)
}

pub fn hint(text: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{}", super::layout::fitted(&text.to_string()));
}

pub fn warn(text: impl Display) {
    hint(format!("{} {}", paint(YELLOW, "warning:"), line(&text.to_string())));
}

pub fn error(error: &anyhow::Error) {
    if let Some(store::Error::Ambiguous { name, candidates }) = error.downcast_ref() {
        hint(format!("{} \"{}\" fits several sessions. Name one by its id:", paint(RED, "error:"), line(name)));
        candidates.iter().for_each(|(id, title)| hint(format!("  {}  {}", line(id), quoted(title))));
        hint("To tell them apart by project and date: dsh-session list");
    } else {
        hint(format!("{} {}", paint(RED, "error:"), line(&format!("{error:#}"))));
    }
}

/// Text from a log or a path, on one line, with nothing that a terminal would act on.
pub fn line(text: &str) -> String {
    escape_where(text, |c| c.escape_default().to_string(), false)
}

/// The same for text that keeps its line feeds and tabs.
pub fn lines(text: &str) -> String {
    escape_where(&text.replace("\r\n", "\n"), |c| c.escape_default().to_string(), true)
}

pub fn path(path: &Path) -> String {
    line(&path.to_string_lossy())
}

fn escape_where(text: &str, escape: impl Fn(char) -> String, keeps_layout: bool) -> String {
    let is_active = |c: char| match c {
        '\n' | '\t' => !keeps_layout,
        // These break or reorder a line, and the last two are not allowed in XML.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    };
    let (mut escaped, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, c) in text.char_indices().filter(|(_, c)| !matches!(c, ' '..='~') && is_active(*c)) {
        escaped.extend([&text[copied..at], &escape(c)]);
        copied = at + c.len_utf8();
    }
    escaped + &text[copied..]
}

/// The start of a text, in quotes, on one line.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let words = text.split_whitespace().take(LONGEST).collect::<Vec<_>>().join(" ");
    let start: String = words.chars().take(LONGEST).collect();
    format!("\"{}{}\"", line(&start), if start.len() < words.len() { "…" } else { "" })
}

/// A path or name as one word of a command that can be pasted into a shell.
pub fn shell_word(word: &str) -> String {
    let word = line(&if word.len() > 1 && word.starts_with('-') { format!("./{word}") } else { word.into() });
    if !word.is_empty()
        && word.chars().all(|c| c.is_alphanumeric() || "/._-:+".contains(c) || cfg!(windows) && c == '\\')
    {
        word
    } else if !cfg!(windows) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else if word.contains(['$', '`']) {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!("\"{word}\"")
    }
}

/// "1 log", "2 logs".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}{}", if noun.ends_with('x') { "es" } else { "s" }),
    }
}
