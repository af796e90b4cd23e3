//! A row on its way through the steps.

use crate::log::{Draft, Error, Header, Json, Row, event};

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub row: Row,
    /// The old seq of this row, or of the row that it was added for.
    pub seq: u64,
    /// The index of the [`Run`](super::runs::Run) in which that seq was used.
    pub run: u32,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// An old event, which others may refer to.
    Stored,
    /// A row of V0 or V1 that holds this many streamed chunks, each with a seq.
    Chunks(u32),
    Added,
    /// An added system message. Whatever it refers to is the previous one.
    Prompt,
}

impl Source {
    /// How many seqs the row has in the old log.
    pub fn width(self) -> u64 {
        match self {
            Self::Stored => 1,
            Self::Chunks(count) => count.into(),
            Self::Added | Self::Prompt => 0,
        }
    }
}

impl Entry {
    pub fn name(&self) -> Json<'_> {
        self.row.json().get("type")
    }

    pub fn time(&self) -> i64 {
        self.row.time().unwrap_or_default()
    }

    pub fn replace(&mut self, draft: &Draft) -> Result<(), Error> {
        self.row = self.row.rewritten(&draft.to_bytes())?;
        Ok(())
    }

    pub fn set(&mut self, path: &str, value: impl Into<Draft>) -> Result<(), Error> {
        self.replace(&self.row.draft().with(path, value))
    }

    /// A new row that belongs next to this one.
    pub fn beside(&self, draft: &Draft) -> Result<Self, Error> {
        Ok(Self { row: self.row.rewritten(&draft.to_bytes())?, source: Source::Added, ..*self })
    }

    /// A new event with this one's place and time.
    pub fn event(&self, name: &str, data: Draft) -> Result<Self, Error> {
        self.beside(&event(name, self.time(), data))
    }
}

/// Adds an event at the end, at the time of the last one.
pub(super) fn append(header: &Header, entries: &mut Vec<Entry>, name: &str, data: Draft) -> Result<(), Error> {
    let entry = match entries.last() {
        Some(last) => last.event(name, data)?,
        None => {
            let row = header.0.rewritten(&event(name, header.created_at().unwrap_or_default(), data).to_bytes())?;
            Entry { row, seq: 0, run: 0, source: Source::Added }
        }
    };
    entries.push(entry);
    Ok(())
}

/// Puts each new entry before the one that has its index now. The indexes must not decrease.
pub(super) fn insert_all(entries: &mut Vec<Entry>, added: Vec<(usize, Entry)>) {
    // Filling from the back moves each entry once, and needs no second list.
    let mut unmoved = entries.len();
    entries.reserve_exact(added.len());
    entries.extend(added.iter().map(|(_, entry)| entry.clone()));
    for (earlier, (index, entry)) in added.into_iter().enumerate().rev() {
        for at in (index..unmoved).rev() {
            entries.swap(at, at + earlier + 1);
        }
        entries[index + earlier] = entry;
        unmoved = index;
    }
}
