//! JavaScript's strings: UTF-16 code units, in which a surrogate may stand alone.

use std::borrow::Cow;
use std::fmt::Write;

/// As most ids, keys and names are. The fold has no branch, so it takes many bytes at a time.
#[inline]
fn is_plain_ascii(literal: &[u8]) -> bool {
    literal.iter().fold(true, |is_plain, &byte| is_plain & byte.is_ascii() & (byte != b'\\'))
}

/// The strict check is several times faster, and nearly always passes.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Cuts a valid string literal, given without its quotes, into runs of plain text, each with the
/// code unit of the escape that follows it.
fn runs(literal: &str) -> impl Iterator<Item = (&str, Option<u16>)> {
    let mut rest = Some(literal);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = memchr::memchr(b'\\', text.as_bytes()) else { return Some((text, None)) };
        let (unit, length) = match text.as_bytes()[at + 1] {
            b'u' => (u16::from_str_radix(&text[at + 2..at + 6], 16).unwrap_or(0xfffd), 6),
            b'b' => (8, 2),
            b't' => (9, 2),
            b'n' => (10, 2),
            b'f' => (12, 2),
            b'r' => (13, 2),
            itself => (itself.into(), 2),
        };
        rest = Some(&text[at + length..]);
        Some((&text[..at], Some(unit)))
    })
}

pub(super) fn units(literal: &[u8], out: &mut Vec<u16>) {
    if is_plain_ascii(literal) {
        return out.extend(literal.iter().map(|&byte| u16::from(byte)));
    }
    runs(&lossy(literal)).for_each(|(plain, escaped)| out.extend(plain.encode_utf16().chain(escaped)));
}

/// The literal's text, with U+FFFD for whatever is not Unicode.
pub(super) fn decode(literal: &[u8]) -> Cow<'_, str> {
    let text = lossy(literal);
    if !literal.contains(&b'\\') {
        return text;
    }
    let (mut decoded, mut escaped) = (String::with_capacity(text.len()), Vec::new());
    for (plain, unit) in runs(&text) {
        // Escapes that directly follow each other may be a surrogate pair.
        if !plain.is_empty() || unit.is_none() {
            decoded.extend(char::decode_utf16(escaped.drain(..)).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        }
        decoded.push_str(plain);
        escaped.extend(unit);
    }
    Cow::Owned(decoded)
}

/// The one spelling that all equal literals share.
pub(super) fn canonical(literal: &[u8]) -> Cow<'_, [u8]> {
    let is_rare_escape = |(&first, &second): (&u8, &u8)| (first == b'\\') & ((second == b'u') | (second == b'/'));
    let is_respelled = || literal.iter().zip(&literal[1..]).fold(false, |found, pair| found | is_rare_escape(pair));
    if is_plain_ascii(literal) || !is_respelled() && str::from_utf8(literal).is_ok() {
        return Cow::Borrowed(literal);
    }
    let mut decoded = Vec::with_capacity(literal.len());
    units(literal, &mut decoded);
    Cow::Owned(escape(&decoded).into_bytes())
}

/// Spells code units as `JSON.stringify` does, without the quotes.
pub(super) fn escape(units: &[u16]) -> String {
    let mut out = String::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied()) {
        let _ = match decoded {
            Ok('"') => out.write_str("\\\""),
            Ok('\\') => out.write_str("\\\\"),
            Ok('\u{8}') => out.write_str("\\b"),
            Ok('\t') => out.write_str("\\t"),
            Ok('\n') => out.write_str("\\n"),
            Ok('\u{c}') => out.write_str("\\f"),
            Ok('\r') => out.write_str("\\r"),
            Ok(control @ ..' ') => write!(out, "\\u{:04x}", u32::from(control)),
            Ok(other) => out.write_char(other),
            Err(lone) => write!(out, "\\u{:04x}", lone.unpaired_surrogate()),
        };
    }
    out
}

/// Whether JavaScript's `trim` leaves nothing. Unlike Rust's, it strips U+FEFF and keeps U+0085.
pub fn is_blank(units: &[u16]) -> bool {
    let is_space = |c: char| c == '\u{feff}' || c.is_whitespace() && c != '\u{85}';
    units.iter().all(|&unit| char::from_u32(unit.into()).is_some_and(is_space))
}

/// Whether a literal is `text` written with escapes.
#[inline(never)]
pub(super) fn respells(literal: &[u8], text: &str) -> bool {
    literal.contains(&b'\\') && decode(literal) == text
}
