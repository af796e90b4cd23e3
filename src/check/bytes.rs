//! Names what is wrong with the bytes around the rows. Writing the rows out again mends all of it.

use super::{Change, Finding, Gap, Level, Rule, set_aside_event};
use crate::log::{Damage, DamageCause, Encoding, Junk, JunkCause};

const REWRITE: &str = "write one event on each line";

/// `position` is that of the next event.
pub(super) fn junk(junk: &Junk, position: usize) -> Finding {
    let (rule, message, summary) = match junk.cause {
        JunkCause::Utf16 => return Finding::new(Rule::Utf16, "the file was saved as UTF-16; save it as UTF-8"),
        JunkCause::ByteOrderMark => (Rule::ByteOrderMark, "the line starts with a byte order mark (BOM)", "remove it"),
        JunkCause::Blank => (Rule::LineBreaks, "the line is blank", "remove it"),
        JunkCause::CarriageReturns => (Rule::LineBreaks, "lines end in CR alone, without a line feed", REWRITE),
        JunkCause::PrettyPrinted => {
            (Rule::LineBreaks, "the JSON is pretty-printed, with an event spread over several lines", REWRITE)
        }
        JunkCause::NoLineFeed => (Rule::LineBreaks, "a complete event has no line feed after it", REWRITE),
        JunkCause::Zeros => (
            Rule::UnreadableLine,
            "the line holds zero bytes, as after a power cut",
            "keep the complete events, and leave out the rest",
        ),
        JunkCause::NotJson if junk.is_terminated => {
            (Rule::UnreadableLine, "the line is not a JSON event", "keep the complete events, and leave out the rest")
        }
        JunkCause::NotJson => (
            Rule::LineBreaks,
            "the last line breaks off in the middle",
            "keep the complete events, and leave out the rest",
        ),
    };
    let finding = Finding::new(rule, message);
    // Only what may be part of an event is worth keeping.
    if [b"\"text", b"\"type"].iter().all(|key| memchr::memmem::find(&junk.remains, *key).is_none()) {
        return finding.safe(summary, []);
    }
    let kept = set_aside_event(rule, 0, String::from_utf8_lossy(&junk.remains).into());
    finding.safe(
        "keep the complete events, and set the rest aside as text in the log",
        [Change::Insert(Gap::Before(position), kept)],
    )
}

pub(super) fn damage(damage: &Damage) -> Finding {
    let (start, length) = (damage.bytes.start, damage.bytes.end - damage.bytes.start);
    let (rule, message, level, summary) = match damage.cause {
        DamageCause::Skippable => {
            (Rule::StrayBytes, format!("a skippable zstd frame lies at byte {start}"), Level::Safe, "leave it out")
        }
        DamageCause::ZeroTail => (
            Rule::StrayBytes,
            format!("the file ends in zeros, as after a power cut; the last whole frame ends at byte {start}"),
            Level::Safe,
            "cut them off",
        ),
        DamageCause::NoFrame => (
            Rule::StrayBytes,
            format!("{length} bytes from byte {start} on are no zstd frame"),
            Level::Safe,
            "leave them out",
        ),
        DamageCause::Header => (
            Rule::FrameDamaged,
            format!("the header of the frame at byte {start} is damaged"),
            Level::Safe,
            "restore the frame, as its checksum confirms",
        ),
        DamageCause::Fragment => (
            Rule::FrameDamaged,
            format!("nothing can be read of the frame at byte {start}"),
            Level::Safe,
            "leave it out, and keep all other frames",
        ),
        DamageCause::Content => (
            Rule::FrameDamaged,
            format!("the frame at byte {start} is damaged"),
            Level::Lossy,
            "keep what can still be read of it, and all other frames",
        ),
    };
    Finding::new(rule, message).fix(level, summary, [])
}

pub(super) fn wrong_encoding(named: Encoding) -> Finding {
    let (message, summary) = match named {
        Encoding::Zstd => ("the name ends in .zstd, but the file is plain text", "compress it"),
        Encoding::Plain => ("the file is zstd-compressed, but its name does not end in .zstd", "decompress it"),
    };
    Finding::new(Rule::WrongEncoding, message).safe(summary, [])
}

pub(super) fn header_frame() -> Finding {
    Finding::new(
        Rule::HeaderFrame,
        "the header is not alone in the first zstd frame, as when a log is recompressed whole",
    )
    .safe("frame the log as dsh does", [])
}
