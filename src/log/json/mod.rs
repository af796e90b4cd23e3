//! JSON as JavaScript reads it: lone surrogates, invalid UTF-8, duplicate keys, `1.0`, any depth.
//!
//! A [`Document`] is parsed once and read through [`Json`] views, which never fail: a missing
//! member is an absent value, as in JavaScript. A [`Draft`] is JSON being written.

mod digest;
mod document;
mod draft;
mod parse;
mod skip;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::ops::Range;

pub use digest::Digest;
pub use document::Document;
pub(super) use document::{Batch, Bookmark};
pub use draft::Draft;
pub(crate) use draft::object;
pub use parse::Failure;
use parse::{Node, Parser};
pub use text::is_blank;

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Absent,
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// A value inside a [`Document`], or the absence of one.
#[derive(Clone, Copy, Default)]
pub struct Json<'a> {
    text: &'a [u8],
    start: u32,
    end: u32,
    inner: &'a [Node],
}

impl<'a> Json<'a> {
    /// Where the value lies in its document.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The value as it is spelled. Empty when absent.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        &self.text[self.span()]
    }

    #[inline]
    pub fn kind(self) -> Type {
        match self.text.get(self.start as usize) {
            None => Type::Absent,
            Some(b'{') => Type::Object,
            Some(b'[') => Type::Array,
            Some(b'"') => Type::String,
            Some(b'n') => Type::Null,
            Some(b't' | b'f') => Type::Bool,
            Some(_) => Type::Number,
        }
    }

    /// `null` counts as present.
    #[inline]
    pub fn is_present(self) -> bool {
        !self.text.is_empty()
    }

    pub fn is_null(self) -> bool {
        self.kind() == Type::Null
    }

    /// Absent or `null`: reading a member of it throws in JavaScript.
    pub fn is_nullish(self) -> bool {
        !self.is_present() || self.is_null()
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == Type::Object
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.kind() == Type::Array
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.kind() == Type::String
    }

    /// A string that is not empty.
    #[inline]
    pub fn is_name(self) -> bool {
        self.is_string() && self.raw().len() > 2
    }

    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    /// Whether this is the string `text`, which must need no escapes.
    #[inline(always)]
    pub fn is(self, text: &str) -> bool {
        let [b'"', literal @ .., _] = self.raw() else { return false };
        literal == text.as_bytes() || literal.len() > text.len() && text::respells(literal, text)
    }

    pub fn is_any(self, texts: &[&str]) -> bool {
        let is_plain = self.is_string() && texts.iter().any(|text| self.literal() == text.as_bytes());
        is_plain || self.literal().contains(&b'\\') && texts.contains(&&*self.text())
    }

    #[inline]
    fn literal(self) -> &'a [u8] {
        if let [b'"', literal @ .., _] = self.raw() { literal } else { &[] }
    }

    /// A string's text, with U+FFFD for whatever is not Unicode.
    pub fn string(self) -> Option<Cow<'a, str>> {
        self.is_string().then(|| text::decode(self.literal()))
    }

    /// A string's text; empty for any other value.
    pub fn text(self) -> Cow<'a, str> {
        text::decode(self.literal())
    }

    /// The bytes that all equal strings share, which for plain ASCII are its text. Empty for any other value.
    #[inline]
    pub(crate) fn spelling(self) -> Cow<'a, [u8]> {
        text::canonical(self.literal())
    }

    /// A string's exact UTF-16 code units; none for any other value.
    pub fn units(self) -> Vec<u16> {
        let mut units = Vec::new();
        self.push_units(&mut units);
        units
    }

    pub fn push_units(self, out: &mut Vec<u16>) {
        text::units(self.literal(), out);
    }

    pub fn number(self) -> Option<f64> {
        let parsed = || (self.kind() == Type::Number).then(|| str::from_utf8(self.raw()).ok()?.parse().ok())?;
        self.plain_count().map(|count| count as f64).or_else(parsed)
    }

    /// Nearly every number in a log is a few digits and nothing else.
    #[inline]
    fn plain_count(self) -> Option<i64> {
        let digit = |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
        Some(self.raw()).filter(|raw| (1..=15).contains(&raw.len()))?.iter().try_fold(0, digit)
    }

    /// A safe integer other than `-0`.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        if let Some(count) = self.plain_count() {
            return Some(count);
        }
        let number = self.number().filter(|number| number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER)?;
        (!self.is_minus_zero()).then_some(number as i64)
    }

    /// A safe integer that is neither negative nor `-0`.
    #[inline]
    pub fn count(self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn is_minus_zero(self) -> bool {
        self.raw().starts_with(b"-") && self.number() == Some(0.0)
    }

    #[inline]
    fn child(self, at: usize) -> Self {
        let node = &self.inner[at];
        Self { text: self.text, start: node.start, end: node.end, inner: &self.inner[at + 1..][..node.inner as usize] }
    }

    #[inline]
    fn key(self, node: &Node) -> Self {
        Self { text: self.text, start: node.key.start, end: node.key.start + node.key.len(), inner: &[] }
    }

    /// Inlined, the name is compared as a constant.
    #[inline(always)]
    fn is_named(self, node: &Node, name: &str) -> bool {
        if node.key.is_escaped() {
            text::respells(self.key(node).literal(), name)
        } else {
            node.key.len() as usize == name.len() + 2
                && self.text[node.key.start as usize + 1..].starts_with(name.as_bytes())
        }
    }

    /// An object's member; of duplicates, the last.
    #[inline(always)]
    pub fn get(self, name: &str) -> Self {
        let ([member], _) = self.pick([name]);
        member
    }

    /// Several members in one pass, and the key of the first other one.
    #[inline(always)]
    pub fn pick<const N: usize>(self, names: [&str; N]) -> ([Self; N], Option<Self>) {
        let (mut found, mut other, mut at) = ([usize::MAX; N], None, 0);
        'members: while let Some(node) = self.inner.get(at) {
            let here = at;
            at += 1 + node.inner as usize;
            for index in 0..N {
                if self.is_named(node, names[index]) {
                    found[index] = here;
                    continue 'members;
                }
            }
            other = other.or(Some(node));
        }
        let mut members = [Self::default(); N];
        for index in 0..N {
            if found[index] != usize::MAX {
                members[index] = self.child(found[index]);
            }
        }
        (members, other.filter(|_| self.is_object()).map(|node| self.key(node)))
    }

    /// The value at a path of members, such as `data.message.id`.
    pub fn at(self, path: &str) -> Self {
        path.split(['.']).fold(self, Self::get)
    }

    #[inline(always)]
    pub fn has(self, name: &str) -> bool {
        self.get(name).is_present()
    }

    /// An object's keys and values as they are written, duplicates included.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let node = self.inner.get(at).filter(|_| self.is_object())?;
            let member = (self.key(node), self.child(at));
            at += 1 + node.inner as usize;
            Some(member)
        })
    }

    /// An object's keys and values as JavaScript keeps them: each key once, with its last value.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let mut entries: Vec<(Self, Self)> = Vec::new();
        let mut places = foldhash::HashMap::<Digest, usize>::default();
        for (key, value) in self.members() {
            match places.entry(key.digest()) {
                Entry::Occupied(place) => entries[*place.get()].1 = value,
                Entry::Vacant(place) => {
                    place.insert(entries.len());
                    entries.push((key, value));
                }
            }
        }
        entries
    }

    /// An array's items; none for any other value.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        let mut at = if self.is_array() { self.start as usize + 1 } else { self.end as usize };
        let mut next_node = 0;
        std::iter::from_fn(move || {
            let mut parser = Parser::new(self.text);
            let start = parser.skip_space(at);
            if start + 1 >= self.end as usize {
                return None;
            }
            let item = if matches!(self.text[start], b'{' | b'[') {
                let item = self.child(next_node);
                next_node += 1 + item.inner.len();
                item
            } else {
                Self { text: self.text, start: start as u32, end: parser.scalar(start).ok()? as u32, inner: &[] }
            };
            at = parser.skip_space(item.end as usize) + 1;
            Some(item)
        })
    }

    /// The item of an array that has exactly one; otherwise absent.
    pub fn only_item(self) -> Self {
        let mut items = self.items();
        items.next().filter(|_| items.next().is_none()).unwrap_or_default()
    }

    /// Whether this is an array or object with nothing in it.
    pub fn is_empty(self) -> bool {
        self.is_object() && self.inner.is_empty() || self.is_array() && self.items().next().is_none()
    }

    /// Every scalar at any depth, keys aside, in no particular order.
    pub fn scalars(self) -> impl Iterator<Item = Self> {
        let all = std::iter::once(self).chain((0..self.inner.len()).map(move |at| self.child(at)));
        all.flat_map(|value| value.items().chain([value])).filter(|value| !value.is_object() && !value.is_array())
    }

    /// How many values lie inside one another at the deepest point.
    pub fn depth(self) -> usize {
        let (mut ends, mut deepest) = (Vec::new(), 0);
        for node in self.inner {
            while ends.pop_if(|end| *end <= node.start).is_some() {}
            ends.push(node.end);
            deepest = deepest.max(ends.len());
        }
        deepest
    }

    /// The value for a message that must hold no conversation text: a name or number as it is spelled,
    /// and of anything else only its kind.
    pub fn brief(self) -> String {
        const LONGEST: usize = 80;
        match self.kind() {
            Type::Absent => "missing".into(),
            Type::Array => "a list".into(),
            Type::Object => "an object".into(),
            _ if self.raw().len() <= LONGEST && self.raw().iter().all(u8::is_ascii_graphic) => {
                String::from_utf8_lossy(self.raw()).into()
            }
            Type::Number => "a very long number".into(),
            _ => format!("a text of {} characters", self.text().chars().count()),
        }
    }
}
