//! One line of a log: its bytes, with lenient accessors. Damaged rows are the ones that fit no type.

use std::ops::Range;

use super::json::Bookmark;
use super::{Document, Draft, Error, Json, Kind, object};

/// Where a row was in the file that was read. It stays with the row through every edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Counted from 1, the header included.
    pub line: u64,
    pub seq: Option<u64>,
}

/// A header or an event. Clones share their bytes.
#[derive(Clone, Debug)]
pub struct Row {
    document: Document,
    data: Bookmark,
    message: Bookmark,
    time: Option<i64>,
    pub kind: Kind,
    /// The stated seq, if it is a count.
    pub seq: Option<u64>,
    /// `None` for a row that an edit added.
    pub origin: Option<Origin>,
    /// Whether the file holds exactly these bytes as a line.
    pub is_stored: bool,
}

impl Row {
    pub(super) fn of(document: Document) -> Self {
        let ([name, seq, time, data], _) = document.root().pick(["type", "seq", "time", "data"]);
        let (kind, seq, time) = (Kind::spelled(&name.spelling()), seq.count(), time.integer());
        let message = match kind {
            Kind::UserMessage => data,
            kind if kind.is_message() => data.get("message"),
            _ => Json::default(),
        };
        let (data, message) = (document.bookmark(data), document.bookmark(message));
        Self { document, data, message, time, kind, seq, origin: None, is_stored: false }
    }

    /// For JSON that was built here, of which only the size can be wrong. Any other failure is told as that too.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > super::MAX_ROW_BYTES {
            return Err(Error::ROW_TOO_LARGE);
        }
        Document::parse(bytes).map(Self::of).map_err(|_| Error::ROW_TOO_LARGE)
    }

    pub fn new(draft: &Draft) -> Result<Self, Error> {
        Self::from_bytes(&draft.to_bytes())
    }

    /// This row with other content, and the same origin.
    pub(crate) fn rewritten(&self, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { origin: self.origin, ..Self::from_bytes(bytes)? })
    }

    /// Replaces values, given by their spans. Most new seqs are as long as the old, and need no new parse.
    pub(crate) fn splice(&mut self, mut replacements: Vec<(Range<usize>, Draft)>) -> Result<(), Error> {
        replacements.retain(|(span, value)| !self.document.change_digits(span.clone(), &value.to_bytes()));
        *self = if replacements.is_empty() {
            Self { origin: self.origin, ..Self::of(self.document.clone()) }
        } else {
            self.rewritten(&self.json().spliced(replacements))?
        };
        Ok(())
    }

    /// The row to keep. One that a scan lends may hold on to all the text that was read with it.
    pub fn detached(&self) -> Self {
        let (data, message) = (self.data.clone(), self.message.clone());
        Self { document: self.document.detached(), data, message, ..*self }
    }

    /// This row as a line of the file, whatever it was before.
    pub(crate) fn as_stored(&self) -> Self {
        Self { is_stored: true, ..self.clone() }
    }

    pub(crate) fn draft(&self) -> Draft {
        Draft::opened(self.json())
    }

    /// The line, without its line feed.
    pub fn bytes(&self) -> &[u8] {
        self.document.bytes()
    }

    /// About how much memory it takes, with what a check and an edit keep for it.
    pub(super) fn footprint(&self) -> usize {
        self.document.footprint() + 3 * size_of::<Self>()
    }

    #[inline]
    pub fn json(&self) -> Json<'_> {
        self.document.root()
    }

    #[inline]
    pub fn data(&self) -> Json<'_> {
        self.document.at(&self.data)
    }

    /// The seq as the host compares it, to which -0 is 0.
    pub(crate) fn stated_seq(&self) -> Option<u64> {
        self.seq.or_else(|| self.json().get("seq").is_minus_zero().then_some(0))
    }

    pub fn time(&self) -> Option<i64> {
        self.time
    }

    /// The message of a row of one of the five message kinds; otherwise absent.
    #[inline]
    pub fn message(&self) -> Json<'_> {
        self.document.at(&self.message)
    }

    /// Whether the row takes the place of earlier messages, however badly it says so.
    pub fn is_replacement(&self) -> bool {
        self.kind.is_message() && self.json().get("surfaceOp").is_object()
    }

    /// Whether a person typed this message.
    pub fn is_prompt(&self) -> bool {
        self.kind == Kind::UserMessage && self.data().get("source").get("kind").is("user")
    }

    /// Whether this marks the end of the history that a fork inherited.
    pub fn is_fork_marker(&self) -> bool {
        self.kind == Kind::EndSeed && self.data().get("inherited").is_true()
    }

    pub(crate) fn may_hold_surrogates(&self) -> bool {
        self.document.has_surrogate_escape()
    }
}

/// A new event. Its seq is `null` until the log is renumbered.
pub fn event(name: &str, time: i64, data: Draft) -> Draft {
    object! { "type": name, "seq": Draft::null(), "time": time, "data": data }
}

/// A new event that appends a message to the surface.
pub fn message_event(kind: Kind, time: i64, data: Draft) -> Draft {
    event(kind.name(), time, data).with("surfaceOp", "append")
}

pub fn text_block(text: impl Into<Draft>) -> Draft {
    object! { "type": "text", "text": text.into() }
}
