//! Finds the zstd frames of a log from their headers, as the host does, and goes on after damage.

use std::io;
use std::ops::Range;

use memchr::memmem::Finder;

use super::decode::{self, Careful, Progress};
use super::input::Window;
use super::{Error, Input};

pub(super) const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A block decodes to at most this.
pub(super) const BLOCK_BYTES: u64 = 128 << 10;

/// A stretch of a compressed log that is not a sound frame.
#[derive(Clone, Debug)]
pub struct Damage {
    pub bytes: Range<u64>,
    pub cause: DamageCause,
    /// Set when the host takes all from here on for a torn last write: the text that it then gets.
    /// Otherwise the host refuses the log.
    pub host_tail: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DamageCause {
    /// A skippable frame, which zstd allows and the host does not.
    Skippable,
    /// Zeros that end the file, perhaps from the middle of a frame.
    ZeroTail,
    /// Bytes that start no frame.
    NoFrame,
    /// A frame with a broken header, whose content was restored and matches its checksum.
    Header,
    /// A frame that gives no text at all and is not the last, such as a torn write that others followed.
    /// The seqs after it tell whether it held any event.
    Fragment,
    /// A frame that does not decode, or fails its checksum.
    Content,
}

pub(super) enum Span {
    Frame {
        bytes: Range<u64>,
        blocks: u64,
    },
    /// The start of a frame that ends the file: a write that a crash cut short.
    Torn(Range<u64>),
    Damaged {
        bytes: Range<u64>,
        host_tail: Option<Vec<u8>>,
    },
}

enum Walk {
    Whole { end: u64, blocks: u64 },
    Cut,
    Invalid,
}

pub(super) struct Frames<'a> {
    pub window: Window<'a>,
    magic: Finder<'static>,
    at: u64,
    damaged: usize,
}

impl<'a> Frames<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self { window: Window::new(input), magic: Finder::new(&MAGIC), at: 0, damaged: 0 }
    }

    pub fn next(&mut self) -> Result<Option<Span>, Error> {
        let (start, len) = (self.at, self.window.input.size());
        if start == len {
            return Ok(None);
        }
        let mut host_tail = None;
        match self.walk(start)? {
            Walk::Whole { end, blocks } if self.looks_sound(start..end)? || self.decodes(start..end)? => {
                self.at = end;
                return Ok(Some(Span::Frame { bytes: start..end, blocks }));
            }
            Walk::Cut if self.damaged == 0 => {
                let text = self.torn_text(start..len)?;
                if text.is_some() && !self.holds_sound_frame(start..len)? {
                    self.at = len;
                    return Ok(Some(Span::Torn(start..len)));
                }
                host_tail = Some(text.unwrap_or_default());
            }
            _ => {}
        }
        self.damaged += 1;
        if self.damaged > 10_000 {
            return Err(Error::Limit("a log may be damaged in at most 10,000 places"));
        }
        self.at = self.window.find(&self.magic, start + 1..len)?.unwrap_or(len);
        Ok(Some(Span::Damaged { bytes: start..self.at, host_tail }))
    }

    fn walk(&mut self, start: u64) -> io::Result<Walk> {
        let len = self.window.input.size();
        let head = self.window.get(start, 5)?;
        if head.len() >= 4 && head[..4] != MAGIC {
            return Ok(Walk::Invalid);
        }
        let Some(&descriptor) = head.get(4) else { return Ok(Walk::Cut) };
        if descriptor & 0b1_1000 != 0 {
            return Ok(Walk::Invalid);
        }
        let single_segment = u64::from(descriptor >> 5 & 1);
        let size_bytes = [single_segment, 2, 4, 8][usize::from(descriptor >> 6)];
        let dictionary_bytes = [0, 1, 2, 4][usize::from(descriptor & 3)];
        let mut at = start + 6 - single_segment + size_bytes + dictionary_bytes;
        for blocks in 1.. {
            let &[low, middle, high] = self.window.get(at, 3)? else { break };
            let size = u64::from(u32::from_le_bytes([low, middle, high, 0]) >> 3);
            at += 3 + match low >> 1 & 3 {
                3 => return Ok(Walk::Invalid),
                1 => 1,
                _ => size,
            };
            let end = at + u64::from(descriptor & 4);
            if low & 1 == 1 {
                return Ok(if end <= len { Walk::Whole { end, blocks } } else { Walk::Cut });
            }
        }
        Ok(Walk::Cut)
    }

    /// A wrong block size shows as a frame that swallows another, or that no frame follows.
    fn looks_sound(&mut self, frame: Range<u64>) -> io::Result<bool> {
        let is_large = frame.end - frame.start > 16 * BLOCK_BYTES;
        let swallows = !is_large && self.window.find(&self.magic, frame.start + 1..frame.end)?.is_some();
        Ok(!swallows && MAGIC.starts_with(self.window.get(frame.end, 4)?))
    }

    fn decodes(&mut self, frame: Range<u64>) -> Result<bool, Error> {
        Ok(Careful::new(frame).drain(&mut self.window, Vec::clear)?.0 == Progress::Done)
    }

    /// What the host gets out of a torn frame: nothing at all if the decoder fails anywhere.
    fn torn_text(&mut self, frame: Range<u64>) -> Result<Option<Vec<u8>>, Error> {
        let (progress, text) =
            Careful::new(frame).drain(&mut self.window, |text| text.truncate(super::MAX_ROW_BYTES))?;
        Ok((progress != Progress::Failed).then_some(text))
    }

    /// Whether what looks like one torn frame is, or hides, a complete one.
    fn holds_sound_frame(&mut self, tail: Range<u64>) -> Result<bool, Error> {
        let mut from = tail.start + 1;
        for _ in 0..100 {
            let Some(start) = self.window.find(&self.magic, from..tail.end)? else { break };
            if let Walk::Whole { end, .. } = self.walk(start)?
                && self.decodes(start..end)?
            {
                return Ok(true);
            }
            from = start + 1;
        }
        Ok(decode::with_new_header(&mut self.window, tail)?.is_some())
    }
}

/// Names the damage in bytes that could not be restored.
pub(super) fn diagnose(window: &mut Window, bytes: &Range<u64>) -> io::Result<DamageCause> {
    let head = window.get(bytes.start, 4)?;
    if matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18]) {
        return Ok(DamageCause::Skippable);
    }
    let is_frame = head == MAGIC;
    let ends_in_zeros = bytes.end == window.input.size()
        && window.get(bytes.start.max(bytes.end.saturating_sub(4)), 4)?.iter().all(|&byte| byte == 0);
    let mut text = Vec::new();
    Careful::new(bytes.clone()).fill(window, &mut text, 1)?;
    Ok(match (ends_in_zeros, is_frame) {
        (true, _) => DamageCause::ZeroTail,
        (false, true) if text.is_empty() && bytes.end < window.input.size() => DamageCause::Fragment,
        (false, true) => DamageCause::Content,
        (false, false) => DamageCause::NoFrame,
    })
}
