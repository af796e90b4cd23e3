//! What a conversion tells the user: the oddities that it had to decide about.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Holds no text from the log.
    pub message: String,
    /// Whether something was guessed or dropped.
    pub is_lossy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Oddity {
    DamagedFrame,
    UnreadablePart,
    LostEvents,
    RepeatedRow,
    WrongSeq,
    Rewind,
    LooseCitation,
    BrokenStream,
    UnreadableChunk,
    PromptOutsideStep,
    OldDescriptor,
}

impl Oddity {
    /// The subject in the singular and the plural, and what happened to it.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::DamagedFrame => ("damaged frame", "damaged frames", "read as far as possible"),
            Self::UnreadablePart => ("stretch", "stretches", "of bytes without a complete event: left out"),
            Self::LostEvents => ("place", "places", "where events are missing from the damaged file"),
            Self::RepeatedRow => ("row", "rows", "written twice: kept once"),
            Self::WrongSeq => ("row", "rows", "with a wrong or missing seq: numbered by position"),
            Self::Rewind => ("rewind marker", "rewind markers", "converted: what was withdrawn stays hidden"),
            Self::LooseCitation => {
                ("reply", "replies", "citing other chunks than those of one attempt: joined to the last attempt")
            }
            Self::BrokenStream => ("reply", "replies", "with lost chunks: kept whole, without the token timing"),
            Self::UnreadableChunk => ("chunk row", "chunk rows", "that dsh cannot read: left out"),
            Self::OldDescriptor => ("subagent descriptor", "subagent descriptors", "of version 2: raised to version 3"),
            Self::PromptOutsideStep => {
                ("system prompt", "system prompts", "set outside a step: in force from the next step")
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Notes(BTreeMap<Oddity, usize>);

impl Notes {
    pub fn add(&mut self, oddity: Oddity) {
        self.add_many(oddity, 1);
    }

    pub fn add_many(&mut self, oddity: Oddity, count: usize) {
        if count > 0 {
            *self.0.entry(oddity).or_default() += count;
        }
    }

    pub fn into_list(self) -> Vec<Note> {
        let note = |(oddity, count): (Oddity, usize)| {
            let (one, many, outcome) = oddity.words();
            let message = format!("{count} {} {outcome}", if count == 1 { one } else { many });
            Note {
                message,
                is_lossy: matches!(oddity, Oddity::DamagedFrame | Oddity::LostEvents | Oddity::UnreadableChunk),
            }
        };
        self.0.into_iter().map(note).collect()
    }
}
