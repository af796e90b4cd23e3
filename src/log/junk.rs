//! Text between rows that the host cannot read, and the complete rows that can be picked out of it.

use memchr::memmem;

use super::json::Failure;
use super::{Document, Row};

const BOM: &[u8] = b"\xef\xbb\xbf";

/// One or more lines in a row that are no rows.
#[derive(Clone, Debug)]
pub struct Junk {
    pub line: u64,
    pub cause: JunkCause,
    /// False for the bytes after the last line feed.
    pub is_terminated: bool,
    /// How many complete rows were found in it. They follow it.
    pub rows: usize,
    /// What is left beside those rows, white space and zeros aside.
    pub remains: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JunkCause {
    Blank,
    ByteOrderMark,
    Utf16,
    CarriageReturns,
    PrettyPrinted,
    Zeros,
    /// Complete rows that lack a line feed after them.
    NoLineFeed,
    NotJson,
}

/// Whether a parsed line is meant as a header or an event, however damaged.
pub(super) fn is_row(row: &Row) -> bool {
    row.seq.is_some() || row.json().members().any(|(key, _)| key.is_any(&["type", "seq", "createdAt"]))
}

pub(super) fn examine(text: &[u8], line: u64) -> (Junk, Vec<Row>) {
    let (rows, remains, spans_lines) = pick_rows(text);
    let has_bare_return = memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1) == Some(&b'{'));
    let cause = match text {
        [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] | [b'{', 0, _, 0, ..] | [0, b'{', 0, ..] => JunkCause::Utf16,
        _ if spans_lines => JunkCause::PrettyPrinted,
        _ if has_bare_return => JunkCause::CarriageReturns,
        _ if text.starts_with(BOM) => JunkCause::ByteOrderMark,
        _ if memmem::find(text, &[0; 4]).is_some() => JunkCause::Zeros,
        _ if text.trim_ascii().is_empty() => JunkCause::Blank,
        _ if remains.is_empty() && !rows.is_empty() && (rows.len() > 1 || !text.ends_with(b"\n")) => {
            JunkCause::NoLineFeed
        }
        _ => JunkCause::NotJson,
    };
    (Junk { line, cause, is_terminated: text.ends_with(b"\n"), rows: rows.len(), remains }, rows)
}

/// Returns the rows, the rest, and whether any row was spread over several lines.
fn pick_rows(text: &[u8]) -> (Vec<Row>, Vec<u8>, bool) {
    let (mut rows, mut remains, mut spans_lines) = (Vec::new(), Vec::new(), false);
    let mut keep = |bytes: &[u8]| {
        let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let is_content = |byte: &u8| *byte > b' ';
        if let (Some(first), Some(last)) = (bytes.iter().position(is_content), bytes.iter().rposition(is_content)) {
            remains.extend(&bytes[first..=last]);
        }
    };
    // Each brace may start a parse that runs to the end, so the total is bounded.
    let (mut done, mut effort) = (0, text.len() * 16);
    for start in memchr::memchr_iter(b'{', text) {
        if start < done {
            continue;
        }
        let spent = match Document::parse_prefix(&text[start..]) {
            Ok(document) if is_complete(&document) => {
                let bytes = document.root().raw();
                spans_lines |= bytes.contains(&b'\n');
                rows.extend(Row::from_bytes(&on_one_line(bytes)));
                keep(&text[done..start]);
                done = start + bytes.len();
                0
            }
            Ok(document) => document.bytes().len(),
            Err(Failure::Syntax(length)) => length,
            Err(Failure::TooManyNodes) => effort,
        };
        let Some(left) = effort.checked_sub(spent + 1) else { break };
        effort = left;
    }
    keep(&text[done..]);
    (rows, remains, spans_lines)
}

/// Inside junk, an object may be part of a broken row, so it needs a full envelope to count.
fn is_complete(document: &Document) -> bool {
    let root = document.root();
    root.get("type").is_string()
        && (root.has("data") && (root.has("seq") || root.has("seq0")) || root.has("version") && root.has("createdAt"))
}

/// JSON strings cannot hold a line break, so each one, with its indent, is mere white space.
fn on_one_line(json: &[u8]) -> Vec<u8> {
    json.split(|&byte| byte == b'\n').flat_map(<[u8]>::trim_ascii).copied().collect()
}
