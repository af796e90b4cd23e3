//! Turns chunks of text into rows. Whole lines are parsed by the worker that decoded them; only
//! the lines that span chunks wait for the serial part.

use std::ops::Range;
use std::sync::Arc;

use super::chunks::{Chunk, Mark};
use super::frames::{Damage, DamageCause};
use super::json::{Batch, Failure};
use super::junk::{self, Junk};
use super::{Document, Error, MAX_ROW_BYTES, Origin, Row, Rows};

/// These bound what a worker holds when a chunk is made of tiny rows or tiny values.
const ROWS_PER_CHUNK: usize = 8_000;
const VALUES_PER_CHUNK: usize = 200_000;

/// What a reader of a log meets, in file order.
pub enum Item<T> {
    /// A row, and what was worked out about it in parallel.
    Row(Row, T),
    Junk(Junk),
    /// A sound frame ends here.
    FrameEnd {
        bytes: Range<u64>,
        /// Whether a row ends here too.
        ends_row: bool,
    },
    /// What follows comes from a last frame that a crash cut short.
    Torn,
    /// What follows, up to the next sound frame, was saved from damage.
    Damage(Damage),
}

/// `None` for a line that is not JSON.
fn if_json<T>(parsed: Result<T, Failure>) -> Result<Option<T>, Error> {
    match parsed {
        Err(Failure::TooManyNodes) => Err(Error::ROW_TOO_LARGE),
        parsed => Ok(parsed.ok()),
    }
}

fn row_of(document: Document) -> Option<Row> {
    Some(Row::of(document)).filter(junk::is_row)
}

/// A chunk whose whole lines are parsed.
pub(super) struct Parsed<T> {
    batch: Arc<Batch>,
    marks: Vec<(usize, Mark)>,
    /// Each with its bytes, the line feed included.
    rows: Vec<(Range<usize>, Row, T)>,
}

pub(super) fn parse_chunk<T>(chunk: Chunk, rows: Rows, prepare: &impl Fn(&Row) -> T) -> Result<Parsed<T>, Error> {
    let Chunk { mut batch, marks } = chunk;
    let (mut extents, mut start) = (Vec::new(), 0);
    for _ in 0..ROWS_PER_CHUNK {
        let Some(end) = memchr::memchr(b'\n', &batch.text[start..]).map(|length| start + length) else { break };
        // The first line may have begun in the previous chunk.
        if start > 0 {
            extents.extend(if_json(batch.parse(start..end))?.map(|extent| (start..end + 1, extent)));
        }
        start = end + 1;
        if batch.values() > VALUES_PER_CHUNK {
            break;
        }
    }
    let batch = Arc::new(batch);
    let finish = |(bytes, extent)| {
        let document = Document::within(&batch, extent);
        let row = row_of(if rows == Rows::Kept { document.detached() } else { document })?;
        let prepared = prepare(&row);
        Some((bytes, row, prepared))
    };
    let mut rows = Vec::with_capacity(extents.len());
    rows.extend(extents.into_iter().filter_map(finish));
    Ok(Parsed { batch, marks, rows })
}

/// The serial part: numbers the lines, joins those that span chunks, and gathers junk.
pub(super) struct Lines<'a, T, P> {
    prepare: &'a P,
    emit: &'a mut (dyn FnMut(Item<T>) -> Result<(), Error> + Send),
    /// Lines that have ended.
    count: u64,
    /// Junk lines, then the start of the current line.
    pending: Vec<u8>,
    line_start: usize,
    junk_lines: u64,
}

impl<'a, T, P: Fn(&Row) -> T> Lines<'a, T, P> {
    pub fn new(prepare: &'a P, emit: &'a mut (dyn FnMut(Item<T>) -> Result<(), Error> + Send)) -> Self {
        Self { prepare, emit, count: 0, pending: Vec::new(), line_start: 0, junk_lines: 0 }
    }

    /// Returns the chunk's memory for the next one, unless a row still needs it.
    pub fn push(&mut self, Parsed { batch, mut marks, rows }: Parsed<T>) -> Result<Option<Chunk>, Error> {
        let (mut rows, mut at) = (rows.into_iter().peekable(), 0);
        for (offset, mark) in
            marks.drain(..).map(|(offset, mark)| (offset, Some(mark))).chain([(batch.text.len(), None)])
        {
            while let Some((bytes, row, prepared)) = rows.next_if(|(bytes, ..)| bytes.end <= offset) {
                // A mark inside a line sends the line the slow way.
                if bytes.start >= at {
                    self.text(&batch.text[at..bytes.start])?;
                    self.row(row, prepared)?;
                    at = bytes.end;
                }
            }
            self.text(&batch.text[at..offset])?;
            at = offset;
            match mark {
                Some(Mark::FrameEnd(bytes)) => {
                    (self.emit)(Item::FrameEnd { bytes, ends_row: self.pending.is_empty() })?
                }
                Some(Mark::Torn) => {
                    self.flush_junk(self.line_start)?;
                    (self.emit)(Item::Torn)?;
                }
                Some(Mark::Damage(damage)) => {
                    let interrupts_line = !matches!(damage.cause, DamageCause::Header | DamageCause::Skippable);
                    self.flush_junk(self.line_start)?;
                    (self.emit)(Item::Damage(damage))?;
                    if interrupts_line {
                        self.finish()?;
                    }
                }
                None => {}
            }
        }
        Ok(Arc::into_inner(batch).map(|batch| Chunk { batch, marks }))
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        self.flush_junk(self.line_start)?;
        self.flush_junk(self.pending.len())
    }

    fn text(&mut self, mut text: &[u8]) -> Result<(), Error> {
        while !text.is_empty() {
            let end = memchr::memchr(b'\n', text);
            let (part, rest) = text.split_at(end.map_or(text.len(), |end| end + 1));
            if self.pending.len() + part.len() > MAX_ROW_BYTES {
                return Err(Error::ROW_TOO_LARGE);
            }
            self.pending.extend_from_slice(part);
            text = rest;
            if end.is_none() {
                break;
            }
            let line = &self.pending[self.line_start..self.pending.len() - 1];
            if let Some(row) = if line.is_empty() { None } else { if_json(Document::parse(line))?.and_then(row_of) } {
                self.pending.truncate(self.line_start);
                let prepared = (self.prepare)(&row);
                self.row(row, prepared)?;
            } else {
                self.count += 1;
                self.junk_lines += 1;
                self.line_start = self.pending.len();
            }
        }
        Ok(())
    }

    fn row(&mut self, mut row: Row, prepared: T) -> Result<(), Error> {
        self.flush_junk(self.line_start)?;
        self.count += 1;
        row.origin = Some(Origin { line: self.count, seq: row.seq });
        row.is_stored = true;
        (self.emit)(Item::Row(row, prepared))
    }

    /// Reports the first `length` pending bytes as junk.
    fn flush_junk(&mut self, length: usize) -> Result<(), Error> {
        if length == 0 {
            return Ok(());
        }
        let line = self.count + 1 - std::mem::take(&mut self.junk_lines);
        let (junk, rows) = junk::examine(&self.pending[..length], line);
        self.pending.drain(..length);
        self.line_start = 0;
        (self.emit)(Item::Junk(junk))?;
        for mut row in rows {
            row.origin = Some(Origin { line, seq: row.seq });
            let prepared = (self.prepare)(&row);
            (self.emit)(Item::Row(row, prepared))?;
        }
        Ok(())
    }
}
