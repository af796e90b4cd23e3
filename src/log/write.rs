//! Writes a log as the host frames it: the header alone, then whole lines, each frame checksummed.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::{Encoding, Input, Log, Row};

const FRAME_BYTES: usize = 512 << 10;
/// Bounds how much compressed text waits in memory.
const PARTS_AT_ONCE: usize = 16;
/// Frames here are far larger than the host's, so the fastest level still packs tighter than it.
const LEVEL: i32 = 1;

enum Part<'a> {
    Copy(Range<u64>),
    Encode(&'a [Row]),
}

impl Log {
    /// Frames of `source`, the input that this log was read from, are copied if their rows are untouched.
    pub fn write(&self, encoding: Encoding, source: Option<&Input>, out: &mut impl Write) -> io::Result<()> {
        let mut parts: Vec<Part> =
            self.header.iter().map(|header| Part::Encode(std::slice::from_ref(&header.0))).collect();
        self.plan_parts(source.is_some() && encoding == Encoding::Zstd, &mut parts);
        for batch in parts.chunks(PARTS_AT_ONCE) {
            let encoded: Vec<io::Result<Vec<u8>>> = batch.par_iter().map(|part| part.encode(encoding)).collect();
            for (part, bytes) in batch.iter().zip(encoded) {
                match (part, source) {
                    (Part::Copy(range), Some(source)) => source.copy(range.clone(), out)?,
                    _ => out.write_all(&bytes?)?,
                }
            }
        }
        Ok(())
    }

    fn plan_parts<'a>(&'a self, may_copy: bool, parts: &mut Vec<Part<'a>>) {
        let (mut start, mut at, mut bytes) = (0, 0, 0);
        while at < self.rows.len() {
            let stored = if may_copy { self.untouched_frame(at) } else { None };
            if start < at && (stored.is_some() || bytes >= FRAME_BYTES) {
                parts.push(Part::Encode(&self.rows[start..at]));
                (start, bytes) = (at, 0);
            }
            let Some((range, rows)) = stored else {
                bytes += self.rows[at].bytes().len();
                at += 1;
                continue;
            };
            match parts.last_mut() {
                Some(Part::Copy(previous)) if previous.end == range.start => previous.end = range.end,
                _ => parts.push(Part::Copy(range)),
            }
            at += rows;
            start = at;
        }
        parts.extend((start < at).then(|| Part::Encode(&self.rows[start..])));
    }

    /// The bytes and row count of the stored frame that is exactly the rows from `position` on.
    fn untouched_frame(&self, position: usize) -> Option<(Range<u64>, usize)> {
        let stored_line = |row: &Row| row.origin.filter(|_| row.is_stored).map(|origin| origin.line);
        let first = stored_line(&self.rows[position])?;
        let frame = &self.frames[self.frames.binary_search_by_key(&first, |frame| frame.lines.start).ok()?];
        let rows = self.rows[position..].get(..(frame.lines.end - first) as usize)?;
        rows.iter().map(stored_line).eq(frame.lines.clone().map(Some)).then(|| (frame.bytes.clone(), rows.len()))
    }
}

impl Part<'_> {
    fn encode(&self, encoding: Encoding) -> io::Result<Vec<u8>> {
        let Self::Encode(rows) = self else { return Ok(Vec::new()) };
        let text = rows.iter().flat_map(|row| [row.bytes(), b"\n"]).collect::<Vec<_>>().concat();
        if encoding == Encoding::Plain {
            return Ok(text);
        }
        let mut compressor = Compressor::new(LEVEL)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        compressor.compress(&text)
    }
}
