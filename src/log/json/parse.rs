//! One pass over a JSON text that accepts exactly what `JSON.parse` accepts, and indexes it.
//!
//! It works on bytes: a lossy UTF-8 decode never changes an ASCII byte, so it cannot change the
//! syntax, and strings are decoded only when someone reads them.

use wide::u8x16;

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
    /// Escapes seen so far.
    escapes: usize,
    pub has_surrogate_escape: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, escapes: 0, has_surrogate_escape: false }
    }

    /// Parses the first value into `tape`, and returns the offset after it and any white space.
    pub fn value(&mut self, tape: &mut Vec<Node>) -> Result<usize, Failure> {
        tape.clear();
        let (mut open, mut in_object, mut at) = (NO_PARENT, false, 0);
        loop {
            let mut key = Key::default();
            at = self.skip_space(at);
            if in_object {
                (key, at) = self.key(at)?;
            }
            let (start, first) = (at as u32, self.byte(at));
            if first == b'{' || first == b'[' {
                push(tape, Node { key, start, end: 0, inner: open })?;
                (open, in_object) = (tape.len() as u32 - 1, first == b'{');
                at = self.skip_space(at + 1);
                if self.byte(at) != closer(in_object) {
                    continue;
                }
            } else if in_object || open == NO_PARENT {
                at = self.scalar(at)?;
                push(tape, Node { key, start, end: at as u32, inner: 0 })?;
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
        let escapes = self.escapes;
        let end = self.string(start)?;
        let mark = if self.escapes == escapes { 0 } else { Key::ESCAPED };
        let colon = self.skip_space(end);
        if self.byte(colon) != b':' {
            return Err(Failure::Syntax(colon));
        }
        Ok((Key { start: start as u32, marked_len: (end - start) as u32 | mark }, self.skip_space(colon + 1)))
    }

    /// Takes a whole run of strings or of numbers in one loop, since token lists are most of a log.
    #[inline(always)]
    fn scalars_in_array(&mut self, mut at: usize) -> Result<usize, Failure> {
        at = self.scalar(at)?;
        while self.text.get(at..at + 2) == Some(b",\"") {
            at = self.string(at + 1)?;
        }
        at = self.skip_counts(at);
        while self.byte(at) == b',' && self.byte(at + 1).is_ascii_digit() {
            at = self.number(at + 1)?;
        }
        Ok(at)
    }

    /// From a comma, passes over plain whole numbers, up to the comma before one of the last.
    /// Their lengths are random, so a branch for each digit would often be mispredicted.
    #[inline(always)]
    fn skip_counts(&self, mut at: usize) -> usize {
        while let Some(chunk @ [b',', ..]) = self.text.get(at..).and_then(|rest| rest.first_chunk::<16>()) {
            let bytes = u8x16::from(*chunk);
            let values = bytes - u8x16::splat(b'0');
            let digits = values.min(u8x16::splat(9)).simd_eq(values).to_bitmask();
            let [commas, zeros] = [b',', b'0'].map(|byte| bytes.simd_eq(u8x16::splat(byte)).to_bitmask());
            let (empty, leading_zero) = (commas << 1 & commas, (commas << 1 & zeros) << 1 & digits);
            if digits | commas != 0xffff || empty | leading_zero != 0 || commas == 1 {
                break;
            }
            at += commas.ilog2() as usize;
        }
        at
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
        let mut at = quote + 1;
        loop {
            at = self.next_special(at);
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => at = self.escape(at)?,
                _ => return Err(Failure::Syntax(at)),
            }
        }
    }

    /// The next quote, backslash or control character, or the end.
    #[inline(always)]
    fn next_special(&self, mut at: usize) -> usize {
        while let Some(chunk) = self.text.get(at..).and_then(|rest| rest.first_chunk::<16>()) {
            let bytes = u8x16::from(*chunk);
            let control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
            let found = (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask();
            if found != 0 {
                return at + found.trailing_zeros() as usize;
            }
            at += 16;
        }
        while !matches!(self.byte(at), b'"' | b'\\' | ..=0x1f) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn escape(&mut self, backslash: usize) -> Result<usize, Failure> {
        const IS_SHORT_ESCAPE: [bool; 256] = {
            let (mut table, letters, mut at) = ([false; 256], b"\"\\/bfnrt", 0);
            while at < letters.len() {
                table[letters[at] as usize] = true;
                at += 1;
            }
            table
        };
        self.escapes += 1;
        if IS_SHORT_ESCAPE[self.byte(backslash + 1) as usize] {
            return Ok(backslash + 2);
        }
        match self.text.get(backslash + 1..backslash + 6) {
            Some([b'u', hex @ ..]) if hex.iter().all(u8::is_ascii_hexdigit) => {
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
fn push(tape: &mut Vec<Node>, node: Node) -> Result<(), Failure> {
    if tape.len() == MAX_NODES {
        return Err(Failure::TooManyNodes);
    }
    tape.push(node);
    Ok(())
}
