//! Bytes, zstd frames, rows, and back.

mod chunks;
mod decode;
mod frames;
mod header;
mod input;
mod json;
mod junk;
mod kind;
mod lines;
mod memory;
mod numbering;
mod producers;
mod row;
mod scan;
pub(crate) mod seqs;
mod write;

pub use frames::{Damage, DamageCause};
pub use header::{Header, VERSION};
pub use input::{Encoding, Input};
pub use json::{Digest, Document, Draft, Json, Type};
pub(crate) use json::{is_blank, object};
pub use junk::{Junk, JunkCause};
pub use kind::Kind;
pub use lines::Item;
pub use memory::Log;
pub(crate) use numbering::Numbering;
pub(crate) use producers::producer_kind;
pub use row::{Origin, Row};
pub(crate) use row::{event, message_event, text_block};
pub use scan::{Rows, scan};

/// The longest row, and the longest stretch of text without one.
const MAX_ROW_BYTES: usize = 128 << 20;

/// Real logs expand 3 to 20 times, so anything far beyond that is a decompression bomb.
fn max_text_bytes(input: &Input) -> u64 {
    (256 << 20) + 100 * input.size()
}

/// Why a log could not be read at all. Damage is not an error; it is what gets reported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The input is past a stated limit.
    #[error("{0}")]
    Limit(&'static str),
    /// A fold has seen enough. A scan never returns this.
    #[error("the scan was stopped")]
    Stopped,
}

impl Error {
    const ROW_TOO_LARGE: Self = Self::Limit("a row may hold at most 128 MiB and 8 million values");
    const EXPANDS_TOO_FAR: Self = Self::Limit("a log may expand to at most 256 MiB plus 100 times its stored size");
}
