//! A JSON text with its index.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::parse::{Node, Parser};
use super::{Failure, Json};

/// Text that holds several documents, with their indexes. Sharing it spares a copy of each.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub text: Vec<u8>,
    tape: Vec<Node>,
}

/// Where a document is in its batch.
#[derive(Clone, Debug)]
pub struct Extent {
    text: Range<u32>,
    tape: Range<u32>,
    has_surrogate_escape: bool,
}

/// Where a value is in its document, to be kept beside it.
#[derive(Clone, Debug)]
pub struct Bookmark {
    text: Range<u32>,
    tape: Range<u32>,
}

fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Parses the value that a part of `text` starts with, and appends its index to `tape`.
fn index(text: &[u8], part: Range<usize>, tape: &mut Vec<Node>) -> Result<Extent, Failure> {
    let (mut parser, first) = (Parser::new(&text[part.clone()]), tape.len());
    let length = parser.value(tape).inspect_err(|_| tape.truncate(first))?;
    Ok(Extent {
        text: part.start as u32..(part.start + length) as u32,
        tape: first as u32..tape.len() as u32,
        has_surrogate_escape: parser.has_surrogate_escape,
    })
}

impl Extent {
    fn filling(self, length: usize) -> Result<Self, Failure> {
        if self.text.len() == length { Ok(self) } else { Err(Failure::Syntax(self.text.len())) }
    }
}

impl Batch {
    pub fn clear(&mut self) {
        self.text.clear();
        self.tape.clear();
    }

    pub fn values(&self) -> usize {
        self.tape.len()
    }

    pub fn parse(&mut self, part: Range<usize>) -> Result<Extent, Failure> {
        index(&self.text, part.clone(), &mut self.tape)?.filling(part.len())
    }
}

/// A valid JSON text with its index. Clones share both.
#[derive(Clone, Debug)]
pub struct Document {
    batch: Arc<Batch>,
    extent: Extent,
}

impl Document {
    pub fn parse(text: &[u8]) -> Result<Self, Failure> {
        let Self { batch, extent } = Self::parse_prefix(text)?;
        Ok(Self { batch, extent: extent.filling(text.len())? })
    }

    /// Parses the value that `text` starts with, and ignores what follows.
    pub fn parse_prefix(text: &[u8]) -> Result<Self, Failure> {
        thread_local!(static TAPE: RefCell<Vec<Node>> = const { RefCell::new(Vec::new()) });
        TAPE.with_borrow_mut(|tape| {
            tape.clear();
            let extent = index(text, 0..text.len(), tape)?;
            Ok(Self::copied(text, tape, &extent))
        })
    }

    pub(in crate::log) fn within(batch: &Arc<Batch>, extent: Extent) -> Self {
        Self { batch: batch.clone(), extent }
    }

    /// The same document, in a form that keeps no others in memory.
    pub(in crate::log) fn detached(&self) -> Self {
        let Batch { text, tape } = &*self.batch;
        if text.len() == self.extent.text.len() { self.clone() } else { Self::copied(text, tape, &self.extent) }
    }

    fn copied(text: &[u8], tape: &[Node], extent: &Extent) -> Self {
        let batch = Batch { text: text[wide(&extent.text)].into(), tape: tape[wide(&extent.tape)].into() };
        let extent = Extent { text: 0..batch.text.len() as u32, tape: 0..batch.tape.len() as u32, ..*extent };
        Self { batch: Arc::new(batch), extent }
    }

    /// Replaces the value at `span`, if the new one differs in nothing but digits, so that the index still holds.
    pub(in crate::log) fn change_digits(&mut self, span: Range<usize>, new: &[u8]) -> bool {
        let old = &self.bytes()[span.clone()];
        let is_alike =
            |(old, new): (&u8, &u8)| old == new && *old != b'\\' || old.is_ascii_digit() && new.is_ascii_digit();
        let fits = old.len() == new.len() && old.iter().zip(new).all(is_alike);
        if fits {
            *self = self.detached();
            Arc::make_mut(&mut self.batch).text[span].copy_from_slice(new);
        }
        fits
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.batch.text[wide(&self.extent.text)]
    }

    #[inline]
    fn tape(&self) -> &[Node] {
        &self.batch.tape[wide(&self.extent.tape)]
    }

    /// The bytes that it takes in memory.
    pub(in crate::log) fn footprint(&self) -> usize {
        size_of::<Batch>() + self.bytes().len() + size_of_val(self.tape())
    }

    #[inline]
    pub fn root(&self) -> Json<'_> {
        let tape = self.tape();
        Json { text: self.bytes(), start: tape[0].start, end: tape[0].end, inner: &tape[1..] }
    }

    pub(in crate::log) fn bookmark(&self, value: Json) -> Bookmark {
        let first = value.inner.first().and_then(|node| self.tape().element_offset(node)).unwrap_or(0) as u32;
        Bookmark { text: value.start..value.end, tape: first..first + value.inner.len() as u32 }
    }

    #[inline]
    pub(in crate::log) fn at(&self, Bookmark { text, tape }: &Bookmark) -> Json<'_> {
        let bytes = if text.is_empty() { &[] } else { self.bytes() };
        Json { text: bytes, start: text.start, end: text.end, inner: &self.tape()[wide(tape)] }
    }

    /// False means that no string here can hold a lone surrogate.
    pub fn has_surrogate_escape(&self) -> bool {
        self.extent.has_surrogate_escape
    }
}
