//! What the rows of a log mean. Written once, for checks, edits and views.

mod attempt;
pub(crate) mod closers;
pub mod diff;
mod failure;
mod inbox;
mod outline;
mod surface;
mod transcript;

pub use attempt::VisibleText;
pub use failure::{Failure, FailureClass};
pub(crate) use inbox::{Inbox, Queue, Splice};
pub use outline::{Attempt, Ending, NothingToRecover, Outline, Prompt, Turn};
pub(crate) use surface::Surface;
pub use transcript::{Passage, PassageKind};

use crate::log::Json;

/// The text blocks of a message, one after the other. Bare strings count, so that damaged logs can be read.
pub fn text_of(message: Json) -> String {
    let content = if message.is_object() { message.get("content") } else { message };
    let texts = content
        .items()
        .chain([content])
        .map(|block| if block.get("type").is("text") { block.get("text") } else { block });
    texts.filter_map(Json::string).collect::<Vec<_>>().join("\n")
}
