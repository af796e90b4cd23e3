//! Decodes one zstd frame. Like the host, it uses the streaming decoder, whose limits differ a
//! little from those of the one-shot decoder.

use std::io;
use std::ops::Range;

use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

use super::Error;
use super::frames::{BLOCK_BYTES, MAGIC};
use super::input::Window;

/// The size of the host's output buffer. A frame that declares a size within it skips the window limit.
const ROOM: usize = 1 << 20;

/// Feeds `bytes` to the decoder and appends all that comes out. Returns how much it wants next.
fn feed(decoder: &mut DCtx, bytes: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let mut input = InBuffer::around(bytes);
    loop {
        out.reserve(ROOM);
        let start = out.len();
        let wanted = decoder.decompress_stream(&mut OutBuffer::around_pos(out, start), &mut input).ok()?;
        if wanted == 0 || input.pos() == bytes.len() && out.len() < out.capacity() {
            return Some(wanted);
        }
    }
}

/// Appends a frame's text to `out`, or leaves `out` as it was if the frame is not sound.
pub(super) fn whole(decoder: &mut DCtx, frame: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let is_sound = feed(decoder, frame, out) == Some(0);
    if !is_sound {
        out.truncate(start);
        let _ = decoder.reset(ResetDirective::SessionOnly);
    }
    is_sound
}

/// Restores a one-block frame whose headers are damaged, by trying each size that they can have had.
/// The checksum proves the result.
pub(super) fn with_new_header(window: &mut Window, bytes: Range<u64>) -> io::Result<Option<Vec<u8>>> {
    const CHECKSUMMED_WITH_8_MIB_WINDOW: [u8; 2] = [0x04, 0x68];
    let length = bytes.end - bytes.start;
    if length > BLOCK_BYTES + 32 {
        return Ok(None);
    }
    let (damaged, mut decoder, mut text) = (window.get(bytes.start, length)?, DCtx::create(), Vec::new());
    for body in (9..=13).filter_map(|headers| damaged.get(headers..)).filter(|body| body.len() > 4) {
        for block_type in [2, 0] {
            let block = ((body.len() as u32 - 4) << 3 | block_type << 1 | 1).to_le_bytes();
            if whole(&mut decoder, &[&MAGIC[..], &CHECKSUMMED_WITH_8_MIB_WINDOW, &block[..3], body].concat(), &mut text)
            {
                return Ok(Some(text));
            }
        }
    }
    Ok(None)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    More,
    Done,
    /// The bytes ended before the frame did.
    Starved,
    Failed,
}

/// Decodes a frame one block at a time, so that its size does not matter and an error costs only
/// the block that has it.
pub(super) struct Careful {
    decoder: DCtx<'static>,
    rest: Range<u64>,
    wanted: usize,
}

impl Careful {
    pub fn new(bytes: Range<u64>) -> Self {
        Self { decoder: DCtx::create(), rest: bytes, wanted: 1 }
    }

    /// Appends text until `out` holds `enough`.
    pub fn fill(&mut self, window: &mut Window, out: &mut Vec<u8>, enough: usize) -> io::Result<Progress> {
        while out.len() < enough {
            if self.rest.is_empty() {
                return Ok(Progress::Starved);
            }
            // The decoder asks for the next block's header too, which may be the damaged part.
            let count =
                (self.wanted.saturating_sub(3).max(1) as u64).min(BLOCK_BYTES).min(self.rest.end - self.rest.start);
            match feed(&mut self.decoder, window.get(self.rest.start, count)?, out) {
                None => return Ok(Progress::Failed),
                Some(0) => return Ok(Progress::Done),
                Some(wanted) => self.wanted = wanted,
            }
            self.rest.start += count;
        }
        Ok(Progress::More)
    }

    /// Decodes to the end. After each stretch, `trim` cuts the text down to what the caller needs.
    pub fn drain(mut self, window: &mut Window, trim: impl Fn(&mut Vec<u8>)) -> Result<(Progress, Vec<u8>), Error> {
        let mut text = Vec::new();
        for _ in 0..super::max_text_bytes(window.input) / ROOM as u64 {
            let enough = text.len() + ROOM;
            let progress = self.fill(window, &mut text, enough)?;
            trim(&mut text);
            if progress != Progress::More {
                return Ok((progress, text));
            }
        }
        Err(Error::EXPANDS_TOO_FAR)
    }
}
