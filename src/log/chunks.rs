//! Cuts a log into jobs of bounded size that can be turned into text independently.

use std::ops::Range;

use zstd::zstd_safe::DCtx;

use super::decode::{self, Careful, Progress};
use super::frames::{self, Damage, DamageCause, Frames, Span};
use super::input::Window;
use super::json::Batch;
use super::{Encoding, Error, Input};

/// Small enough to stay in the processor's cache from decoding to checking.
const CHUNK_BYTES: usize = 512 << 10;
const JOB_BLOCKS: u64 = 128;
const JOB_STORED_BYTES: u64 = 160 << 10;

/// Something about the frames that holds at one place in the text.
pub(super) enum Mark {
    FrameEnd(Range<u64>),
    Torn,
    Damage(Damage),
}

#[derive(Default)]
pub(super) struct Chunk {
    pub batch: Batch,
    pub marks: Vec<(usize, Mark)>,
}

impl Chunk {
    fn mark(&mut self, mark: Mark) {
        self.marks.push((self.batch.text.len(), mark));
    }

    /// Marks damage. Returns a decoder for what is left of it, unless it was restored whole.
    fn begin_damage(
        &mut self,
        window: &mut Window,
        bytes: Range<u64>,
        host_tail: Option<Vec<u8>>,
    ) -> Result<Option<Careful>, Error> {
        let restored = decode::with_new_header(window, bytes.clone())?;
        let cause = if restored.is_some() { DamageCause::Header } else { frames::diagnose(window, &bytes)? };
        self.mark(Mark::Damage(Damage { bytes: bytes.clone(), cause, host_tail }));
        self.batch.text.extend(restored.iter().flatten());
        Ok(restored.is_none().then(|| Careful::new(bytes)))
    }
}

/// What a worker has left to do to fill its chunk.
pub(super) enum Job {
    Nothing,
    Decode(Vec<Range<u64>>),
}

impl Job {
    pub fn run(self, decoder: &mut DCtx, window: &mut Window, chunk: &mut Chunk) -> Result<(), Error> {
        let Self::Decode(frames) = self else { return Ok(()) };
        for bytes in frames {
            if decode::whole(decoder, window.get(bytes.start, bytes.end - bytes.start)?, &mut chunk.batch.text) {
                chunk.mark(Mark::FrameEnd(bytes));
            } else if let Some(mut careful) = chunk.begin_damage(window, bytes, None)? {
                careful.fill(window, &mut chunk.batch.text, usize::MAX)?;
            }
        }
        Ok(())
    }
}

pub(super) struct Jobs<'a> {
    frames: Frames<'a>,
    plain_at: u64,
    /// A span that did not fit the previous job.
    waiting: Option<Span>,
    /// A span that is too large or too odd for a worker, and its bytes if it is a whole frame.
    streaming: Option<(Careful, Option<Range<u64>>)>,
}

impl<'a> Jobs<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self { frames: Frames::new(input), plain_at: 0, waiting: None, streaming: None }
    }

    /// Starts the next chunk, doing the part that has to be done in order.
    pub fn next(&mut self, chunk: &mut Chunk) -> Result<Option<Job>, Error> {
        chunk.batch.clear();
        let input = self.frames.window.input;
        if input.actual == Encoding::Plain {
            let bytes = self.plain_at..input.size().min(self.plain_at + CHUNK_BYTES as u64);
            self.plain_at = bytes.end;
            input.read(bytes, &mut chunk.batch.text)?;
            return Ok((!chunk.batch.text.is_empty()).then_some(Job::Nothing));
        }
        if self.streaming.is_none() {
            let frames = self.small_frames()?;
            if !frames.is_empty() {
                return Ok(Some(Job::Decode(frames)));
            }
            self.streaming = match self.waiting.take() {
                None => return Ok(None),
                Some(Span::Frame { bytes, .. }) => Some((Careful::new(bytes.clone()), Some(bytes))),
                Some(Span::Torn(bytes)) => {
                    chunk.mark(Mark::Torn);
                    Some((Careful::new(bytes), None))
                }
                Some(Span::Damaged { bytes, host_tail }) => {
                    chunk.begin_damage(&mut self.frames.window, bytes, host_tail)?.map(|careful| (careful, None))
                }
            };
        }
        if let Some((mut careful, whole)) = self.streaming.take() {
            match (careful.fill(&mut self.frames.window, &mut chunk.batch.text, CHUNK_BYTES)?, whole) {
                (Progress::More, whole) => self.streaming = Some((careful, whole)),
                (Progress::Done, Some(bytes)) => chunk.mark(Mark::FrameEnd(bytes)),
                (_, Some(bytes)) => {
                    chunk.mark(Mark::Damage(Damage { bytes, cause: DamageCause::Content, host_tail: None }))
                }
                (_, None) => {}
            }
        }
        Ok(Some(Job::Nothing))
    }

    fn small_frames(&mut self) -> Result<Vec<Range<u64>>, Error> {
        let (mut frames, mut all_blocks, mut stored) = (Vec::new(), 0, 0);
        while stored < JOB_STORED_BYTES {
            let span = if self.waiting.is_some() { self.waiting.take() } else { self.frames.next()? };
            match span {
                Some(Span::Frame { bytes, blocks })
                    if all_blocks + blocks <= JOB_BLOCKS && blocks <= JOB_BLOCKS / 8 =>
                {
                    all_blocks += blocks;
                    stored += bytes.end - bytes.start;
                    frames.push(bytes);
                }
                other => {
                    self.waiting = other;
                    break;
                }
            }
        }
        Ok(frames)
    }
}
