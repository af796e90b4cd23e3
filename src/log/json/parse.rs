//! One pass over a JSON text that accepts exactly what `JSON.parse` accepts, and indexes it.
//!
//! It works on bytes: a lossy UTF-8 decode never changes an ASCII byte, so it cannot change the
//! syntax, and strings are decoded only when someone reads them.

use super::skip;

/// The most object members and nested containers that one row may hold.
pub const MAX_NODES: usize = 8_000_000;

const NO_PARENT: u32 = u32::MAX;

/// An object member, or a container inside an array. Scalars in arrays get no node, because a
/// reply's stream holds thousands of them and they are seldom read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Node {
    pub key: Key,
    pub start: u32,
    pub end: u32,
    /// How many nodes lie inside this one. While it is being parsed, the index of its parent.
    pub inner: u32,
}

/// Where a member's quoted key is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Key {
    pub start: u32,
    marked_len: u32,
}

impl Key {
    const ESCAPED: u32 = 1 << 31;

    pub fn len(self) -> u32 {
        self.marked_len & !Self::ESCAPED
    }

    pub fn is_escaped(self) -> bool {
        self.marked_len & Self::ESCAPED != 0
    }
}

/// Why a text is not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The offset at which it stops being JSON.
    Syntax(usize),
    TooManyNodes,
}

pub(super) struct Parser<'a> {
    text: &'a [u8],
    /// Goes up with each string that holds an escape.
    escaped_strings: usize,
    pub has_surrogate_escape: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, escaped_strings: 0, has_surrogate_escape: false }
    }

    /// Appends the first value to `tape`, and returns the offset after it and any white space.
    pub fn value(&mut self, tape: &mut Vec<Node>) -> Result<usize, Failure> {
        let limit = tape.len() + MAX_NODES;
        let (mut open, mut in_object, mut at) = (NO_PARENT, false, 0);
        loop {
            let mut key = Key::default();
            at = self.skip_space(at);
            if in_object {
                (key, at) = self.key(at)?;
            }
            let (start, first) = (at as u32, self.byte(at));
            if first == b'{' || first == b'[' {
                push(tape, limit, Node { key, start, end: 0, inner: open })?;
                (open, in_object) = (tape.len() as u32 - 1, first == b'{');
                at = self.skip_space(at + 1);
                if self.byte(at) != closer(in_object) {
                    continue;
                }
            } else if in_object || open == NO_PARENT {
                at = self.scalar(at)?;
                push(tape, limit, Node { key, start, end: at as u32, inner: 0 })?;
            } else {
                at = self.scalars_in_array(at)?;
            }
            loop {
                at = self.skip_space(at);
                if open == NO_PARENT {
                    return Ok(at);
                }
                let next = self.byte(at);
                if next != b',' && next != closer(in_object) {
                    return Err(Failure::Syntax(at));
                }
                at += 1;
                if next == b',' {
                    break;
                }
                let inner = tape.len() as u32 - open - 1;
                let node = &mut tape[open as usize];
                node.end = at as u32;
                open = std::mem::replace(&mut node.inner, inner);
                in_object = open != NO_PARENT && self.byte(tape[open as usize].start as usize) == b'{';
            }
        }
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn skip_space(&self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && matches!(self.byte(at), b' ' | b'\t' | b'\r' | b'\n') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn key(&mut self, start: usize) -> Result<(Key, usize), Failure> {
        if self.byte(start) != b'"' {
            return Err(Failure::Syntax(start));
        }
        let before = self.escaped_strings;
        let end = self.string(start)?;
        let mark = if self.escaped_strings == before { 0 } else { Key::ESCAPED };
        let colon = self.skip_space(end);
        if self.byte(colon) != b':' {
            return Err(Failure::Syntax(colon));
        }
        Ok((Key { start: start as u32, marked_len: (end - start) as u32 | mark }, self.skip_space(colon + 1)))
    }

    /// Takes a whole run of strings or of numbers at once, since token lists are most of a log.
    #[inline(always)]
    fn scalars_in_array(&mut self, at: usize) -> Result<usize, Failure> {
        let at = self.scalar(at)?;
        match self.text.get(at..at + 2) {
            Some(b",\"") => self.rest_of_string::<true>(at + 2),
            Some([b',', b'0'..=b'9']) => Ok(skip::counts(self.text, at)),
            _ => Ok(at),
        }
    }

    #[inline(always)]
    pub fn scalar(&mut self, at: usize) -> Result<usize, Failure> {
        let word: &[u8] = match self.byte(at) {
            b'"' => return self.string(at),
            b't' => b"true",
            b'f' => b"false",
            b'n' => b"null",
            _ => return self.number(at),
        };
        if self.text[at..].starts_with(word) { Ok(at + word.len()) } else { Err(Failure::Syntax(at)) }
    }

    #[inline(always)]
    fn string(&mut self, quote: usize) -> Result<usize, Failure> {
        let at = skip::plain_text(self.text, quote + 1);
        if self.byte(at) == b'"' { Ok(at + 1) } else { self.rest_of_string::<false>(at) }
    }

    /// In a list, it takes the strings that directly follow too.
    #[inline(never)]
    fn rest_of_string<const IN_LIST: bool>(&mut self, mut at: usize) -> Result<usize, Failure> {
        self.escaped_strings += 1;
        loop {
            at = skip::escaped_text::<IN_LIST>(self.text, at);
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => {}
                _ => return Err(Failure::Syntax(at)),
            }
            while self.byte(at) == b'\\' {
                at = self.escape(at)?;
            }
        }
    }

    fn escape(&mut self, backslash: usize) -> Result<usize, Failure> {
        match &self.text[backslash + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(backslash + 2),
            [b'u', hex @ ..] if hex.get(..4).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit)) => {
                self.has_surrogate_escape |= hex[0].eq_ignore_ascii_case(&b'd') && hex[1] >= b'8';
                Ok(backslash + 6)
            }
            _ => Err(Failure::Syntax(backslash)),
        }
    }

    #[inline(always)]
    fn number(&self, start: usize) -> Result<usize, Failure> {
        let mut at = start + usize::from(self.byte(start) == b'-');
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if self.byte(at) | 0x20 == b'e' {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn digits(&self, start: usize) -> Result<usize, Failure> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at == start { Err(Failure::Syntax(at)) } else { Ok(at) }
    }
}

fn closer(in_object: bool) -> u8 {
    if in_object { b'}' } else { b']' }
}

#[inline(always)]
fn push(tape: &mut Vec<Node>, limit: usize, node: Node) -> Result<(), Failure> {
    if tape.len() == limit {
        return Err(Failure::TooManyNodes);
    }
    tape.push(node);
    Ok(())
}
