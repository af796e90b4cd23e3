//! The bytes of a log, fixed in length when they are opened, so that a running host may append.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use memchr::memmem::Finder;

use super::{Error, frames};

/// The most that is read from a pipe or an archive, which have to be held in memory.
const MAX_PIPED_BYTES: u64 = 500 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Zstd,
}

impl Encoding {
    /// The host goes by the file name alone.
    pub fn of_name(path: &Path) -> Self {
        if path.extension().is_some_and(|ending| ending == "zstd" || ending == "zst") {
            Self::Zstd
        } else {
            Self::Plain
        }
    }
}

#[derive(Debug)]
enum Bytes {
    File(Mutex<File>),
    Memory(Vec<u8>),
}

/// A log as it is stored: a file, or bytes in memory.
#[derive(Debug)]
pub struct Input {
    bytes: Bytes,
    len: u64,
    /// What the name promises.
    pub named: Encoding,
    /// What the content is.
    pub actual: Encoding,
}

impl Input {
    /// A file whose name promises no encoding, such as a backup, is taken for what it holds.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let named = Encoding::of_name(path);
        let is_promised = named == Encoding::Zstd || path.extension().is_some_and(|ending| ending == "jsonl");
        Self::open_as(path, is_promised.then_some(named))
    }

    /// Opens a file under another name than the one that tells its encoding.
    pub(crate) fn open_as(path: &Path, named: Option<Encoding>) -> Result<Self, Error> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::from_reader(file, 0);
        }
        Self::new(Bytes::File(Mutex::new(file)), metadata.len(), named)
    }

    /// Reads a stream that has no name, and so is taken for what it holds. Its `stated_size` may be too low.
    pub fn from_reader(reader: impl Read, stated_size: u64) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        if stated_size >= MAX_PIPED_BYTES
            || reader.take(MAX_PIPED_BYTES).read_to_end(&mut bytes)? as u64 == MAX_PIPED_BYTES
        {
            return Err(Error::Limit("a pipe or an archive may hold less than 500 MiB for one log; save it as a file"));
        }
        Self::from_bytes(bytes, None)
    }

    pub fn from_bytes(bytes: Vec<u8>, named: Option<Encoding>) -> Result<Self, Error> {
        let len = bytes.len() as u64;
        Self::new(Bytes::Memory(bytes), len, named)
    }

    fn new(bytes: Bytes, len: u64, named: Option<Encoding>) -> Result<Self, Error> {
        let mut input = Self { bytes, len, named: Encoding::Plain, actual: Encoding::Plain };
        let head = input.head(8)?;
        let is_text = [&b"{\""[..], b"{\n", b"{\r", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]
            .iter()
            .any(|start| head.starts_with(start));
        if head.starts_with(&frames::MAGIC) || named == Some(Encoding::Zstd) && !is_text {
            input.actual = Encoding::Zstd;
        }
        input.named = named.unwrap_or(input.actual);
        Ok(input)
    }

    /// The size in bytes, as stored.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// The first bytes, `count` at the most.
    pub fn head(&self, count: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.read(0..self.len.min(count), &mut head)?;
        Ok(head)
    }

    /// Appends the bytes in `range` to `out`.
    pub fn read(&self, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        out.reserve((range.end - range.start) as usize);
        self.copy(range, out)
    }

    /// Writes the bytes in `range` to `out`. Between two files, the system does the copying.
    pub fn copy(&self, range: Range<u64>, out: &mut impl io::Write) -> io::Result<()> {
        match &self.bytes {
            Bytes::Memory(bytes) => out.write_all(&bytes[range.start as usize..range.end as usize]),
            Bytes::File(file) => {
                let (mut file, length) = (file.lock().unwrap_or_else(PoisonError::into_inner), range.end - range.start);
                file.seek(SeekFrom::Start(range.start))?;
                if io::copy(&mut (&*file).take(length), out)? < length {
                    return Err(io::Error::new(
                        io::ErrorKind::UnexpectedEof,
                        "the file shrank while it was being read",
                    ));
                }
                Ok(())
            }
        }
    }
}

/// Serves small reads that mostly move forward from one buffer.
pub(super) struct Window<'a> {
    pub input: &'a Input,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    const SIZE: u64 = 128 << 10;

    pub fn new(input: &'a Input) -> Self {
        Self { input, start: 0, bytes: Vec::new() }
    }

    /// `count` bytes from `at`, or fewer at the end of the input.
    pub fn get(&mut self, at: u64, count: u64) -> io::Result<&[u8]> {
        let (at, end) = (at.min(self.input.len), self.input.len.min(at + count));
        if at < self.start || end > self.start + self.bytes.len() as u64 {
            self.bytes.clear();
            self.start = at;
            self.input.read(at..self.input.len.min(at + count.max(Self::SIZE)), &mut self.bytes)?;
        }
        Ok(&self.bytes[(at - self.start) as usize..(end - self.start) as usize])
    }

    /// The first place in `range` where the finder's needle starts.
    pub fn find(&mut self, finder: &Finder, range: Range<u64>) -> io::Result<Option<u64>> {
        const STEP: u64 = 8 << 10;
        for at in range.clone().step_by(STEP as usize) {
            let bytes = self.get(at, STEP.min(range.end - at) + finder.needle().len() as u64 - 1)?;
            if let Some(offset) = finder.find(bytes) {
                return Ok(Some(at + offset as u64));
            }
        }
        Ok(None)
    }
}
