//! A whole log in memory, for editing.

use std::ops::Range;

use super::{DamageCause, Error, Header, Input, Item, Row, Rows, scan};

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub header: Option<Header>,
    /// The events. A row's index here is its position.
    pub rows: Vec<Row>,
    /// How many frames of the input were damaged, so that rows from them may be wrong or missing.
    pub damaged_frames: usize,
    /// How many other stretches of the input held something that is no row.
    pub unreadable_parts: usize,
    /// The sound frames of the input that hold nothing but whole events, in order.
    pub(super) frames: Vec<StoredFrame>,
    /// The first row of the frame being read, while that frame may still be copied.
    frame_start: Option<usize>,
    /// How many of the rows that were read have not been discarded.
    originals: usize,
    footprint: u64,
}

#[derive(Clone, Debug)]
pub(super) struct StoredFrame {
    pub bytes: Range<u64>,
    pub lines: Range<u64>,
}

impl Log {
    pub fn new(header: Option<Header>, rows: Vec<Row>) -> Self {
        Self { header, originals: rows.iter().filter(|row| row.origin.is_some()).count(), rows, ..Self::default() }
    }

    /// Records that rows were taken out on purpose.
    pub(crate) fn discard(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.originals -= rows.into_iter().filter(|row| row.origin.is_some()).count();
    }

    /// Whether each row that was read is still here, edited or not, unless it was discarded.
    pub fn accounts_for_every_row(&self) -> bool {
        self.rows.iter().filter(|row| row.origin.is_some()).count() == self.originals
    }

    /// Reads every complete row, and passes over whatever else the input holds.
    pub fn read(input: &Input) -> Result<Self, Error> {
        let mut log = Self::default();
        scan(input, Rows::Kept, |_| (), |item| log.take(&item, input))?;
        Ok(log)
    }

    /// Reads the header alone, if the input has one.
    pub fn read_header(input: &Input) -> Result<Option<Header>, Error> {
        let mut header = None;
        let head = Input::from_bytes(input.head(16 << 10)?, Some(input.actual))?;
        let mut read = |input| {
            scan(
                input,
                Rows::Passing,
                |_| (),
                |item| match item {
                    Item::Row(row, ()) => {
                        header = Some(Header::of(&row));
                        Err(Error::Stopped)
                    }
                    _ => Ok(()),
                },
            )
            .map(|()| header.take())
        };
        // A header nearly always lies in the first few kilobytes, and a store has hundreds.
        Ok(match read(&head)? {
            None if head.size() < input.size() => read(input)?.flatten(),
            found => found.flatten(),
        })
    }

    /// Adds the next item of a scan of `input`.
    pub(crate) fn take<T>(&mut self, item: &Item<T>, input: &Input) -> Result<(), Error> {
        match item {
            Item::Row(row, _) => {
                if self.header.is_none()
                    && self.rows.is_empty()
                    && let Some(header) = Header::of(row)
                {
                    self.header = Some(header);
                    self.frame_start = None;
                } else {
                    self.rows.push(row.detached());
                    self.originals += 1;
                    self.footprint += row.footprint() as u64;
                }
            }
            Item::FrameEnd { bytes, ends_row } => {
                let line = |row: &Row| row.origin.map(|origin| origin.line);
                let rows = self.frame_start.filter(|_| *ends_row).map_or(&[][..], |start| &self.rows[start..]);
                if let (Some(first), Some(last)) = (rows.first().and_then(line), rows.last().and_then(line)) {
                    self.frames.push(StoredFrame { bytes: bytes.clone(), lines: first..last + 1 });
                }
                self.frame_start = ends_row.then_some(self.rows.len());
            }
            Item::Torn => self.frame_start = None,
            Item::Junk(junk) => {
                self.unreadable_parts += usize::from(!junk.remains.is_empty());
                self.frame_start = None;
            }
            Item::Damage(damage) => {
                self.damaged_frames += usize::from(damage.cause == DamageCause::Content);
                self.unreadable_parts +=
                    usize::from(matches!(damage.cause, DamageCause::Fragment | DamageCause::NoFrame));
                self.frame_start = None;
            }
        }
        if self.footprint > (448 << 20) + 200 * input.size() {
            return Err(Error::Limit("a log may take at most 448 MiB plus 200 times its stored size in memory"));
        }
        Ok(())
    }
}
