//! A session in brief: its title, and for each turn the prompt, the tools, the attempts and the ending.
//! It takes damaged logs as they come.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::transcript::is_recovery;
use super::{VisibleText, text_of};
use crate::log::{Digest, Json, Kind, Row};

/// How much of a prompt, a title or an error is kept.
const EXCERPT_CHARS: usize = 400;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub title: Option<String>,
    pub turns: Vec<Turn>,
    /// The position of the marker that ends a fork's inherited history.
    pub fork_point: Option<usize>,
    pub last_prompt_at: Option<i64>,
    pub last_event_at: Option<i64>,
    /// Indexes into `turns`. Where a number is used twice, the later.
    by_number: HashMap<u64, usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub number: u64,
    /// The position of its first row.
    pub start: usize,
    pub started_at: Option<i64>,
    pub prompt: Option<Prompt>,
    /// How often each tool was called.
    pub tools: BTreeMap<String, usize>,
    pub commands: usize,
    /// Summaries made from its start until the next turn.
    pub compactions: usize,
    pub attempts: Vec<Attempt>,
    /// The steps that have an `assistant/message`.
    pub answered_steps: BTreeSet<u64>,
    /// The position of the message that recovers its reply.
    pub recovery: Option<usize>,
    /// `None` while it is open.
    pub ending: Option<Ending>,
}

/// The first message of a turn that a person typed, or else its first message.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub position: usize,
    pub excerpt: String,
    pub is_typed: bool,
}

/// A reply that was cut off.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub position: usize,
    pub seq: Option<u64>,
    pub step: u64,
    /// Counted from 1 within its step.
    pub ordinal: u64,
    /// Of the visible text, in UTF-16 code units.
    pub length: usize,
    pub exact_digest: Digest,
    pub unicode_digest: Digest,
    /// The position of its step's `step/end`.
    pub step_end: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub position: usize,
    /// `completed`, `error`, `aborted`, and so on.
    pub kind: String,
    pub code: String,
    pub status: Option<u64>,
    pub message: String,
}

impl Ending {
    pub fn is_error(&self) -> bool {
        self.kind == "error"
    }

    pub fn is_content_filter(&self) -> bool {
        let evidence = format!("{} {}", self.code, self.message).to_lowercase().replace(['_', '-'], " ");
        let signs = [
            "content exists risk",
            "content filter",
            "content policy",
            "content management",
            "moderation",
            "sensitive",
            "data inspection",
            "inappropriate",
            "敏感",
            "违规",
            "审核",
        ];
        signs.iter().any(|sign| evidence.contains(sign))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NothingToRecover {
    #[error("it has not ended")]
    Open,
    #[error("it ended as \"{0}\", not with an error")]
    NotFailed(String),
    #[error("its reply is recovered already")]
    Recovered,
    #[error("it failed before any reply began")]
    NoAttempt,
    #[error("the step that was retried has a complete reply")]
    Answered,
    #[error("its attempts hold no visible text, at most reasoning or tool calls")]
    NoText,
}

impl Turn {
    /// The attempts of the step of the last attempt.
    pub fn final_attempts(&self) -> &[Attempt] {
        self.attempts.chunk_by(|a, b| a.step == b.step).next_back().unwrap_or_default()
    }

    /// The attempt to recover: the longest of the final step, and of equals the earliest.
    pub fn recoverable(&self) -> Result<&Attempt, NothingToRecover> {
        let ending = self.ending.as_ref().ok_or(NothingToRecover::Open)?;
        if !ending.is_error() {
            return Err(NothingToRecover::NotFailed(ending.kind.clone()));
        }
        if self.recovery.is_some() {
            return Err(NothingToRecover::Recovered);
        }
        let best = self
            .final_attempts()
            .iter()
            .rev()
            .max_by_key(|attempt| attempt.length)
            .ok_or(NothingToRecover::NoAttempt)?;
        if self.answered_steps.contains(&best.step) {
            return Err(NothingToRecover::Answered);
        }
        if best.length == 0 { Err(NothingToRecover::NoText) } else { Ok(best) }
    }

    /// Whether an attempt holds text although the turn is neither recovered nor recoverable.
    pub fn has_unrecoverable_text(&self) -> bool {
        self.recovery.is_none() && self.recoverable().is_err() && self.attempts.iter().any(|attempt| attempt.length > 0)
    }

    /// Whether running it again would repeat side effects.
    pub fn has_side_effects(&self) -> bool {
        !self.tools.is_empty() || self.commands > 0
    }
}

impl Outline {
    /// The title, or else the first prompt.
    pub fn name(&self) -> Option<&str> {
        self.title.as_deref().or_else(|| self.turns.iter().find_map(|turn| Some(&*turn.prompt.as_ref()?.excerpt)))
    }

    pub fn turn(&self, number: u64) -> Option<&Turn> {
        self.by_number.get(&number).map(|&index| &self.turns[index])
    }

    /// The index of the turn that a position lies in or after.
    pub fn index_at(&self, position: usize) -> Option<usize> {
        self.turns.partition_point(|turn| turn.start <= position).checked_sub(1)
    }

    pub fn add(&mut self, position: usize, row: &Row) {
        let data = row.data();
        self.last_event_at = row.time().or(self.last_event_at);
        match row.kind {
            Kind::Title => self.title = data.get("title").string().map(|title| excerpt(&title)),
            Kind::EndSeed if row.is_fork_marker() => self.fork_point = Some(position),
            Kind::TurnStart => self.start_turn(position, row),
            // Where a turn's start is lost, its first step stands in.
            Kind::StepStart if data.get("turn").count() > self.turns.last().map(|turn| turn.number) => {
                self.start_turn(position, row)
            }
            Kind::UserMessage if row.is_prompt() => self.last_prompt_at = row.time(),
            _ => {}
        }
        // A recovery in the contract's form may come long after its turn.
        let labelled = (row.kind == Kind::AssistantMessage)
            .then(|| self.by_number.get(&data.get("turn").count()?).copied())
            .flatten();
        if let Some(index) = labelled.or(self.turns.len().checked_sub(1)) {
            self.turns[index].add(position, row, data);
        }
    }

    fn start_turn(&mut self, position: usize, row: &Row) {
        let number =
            row.data().get("turn").count().unwrap_or_else(|| self.turns.last().map_or(1, |turn| turn.number + 1));
        self.by_number.insert(number, self.turns.len());
        self.turns.push(Turn { number, start: position, started_at: row.time(), ..Turn::default() });
    }
}

impl Turn {
    fn add(&mut self, position: usize, row: &Row, data: Json) {
        let step = || data.get("step").count().unwrap_or(0);
        match row.kind {
            Kind::UserMessage if self.ending.is_none() && !row.is_replacement() => {
                let is_typed = row.is_prompt();
                if self.prompt.as_ref().is_none_or(|prompt| is_typed && !prompt.is_typed) {
                    self.prompt = Some(Prompt { position, excerpt: excerpt(&text_of(data)), is_typed });
                }
            }
            Kind::ToolCall => *self.tools.entry(excerpt(&data.get("name").text())).or_default() += 1,
            Kind::CommandRun if self.ending.is_none() => self.commands += 1,
            Kind::CompactionSummary => self.compactions += 1,
            Kind::AssistantMessage => {
                self.answered_steps.insert(step());
                if is_recovery(data) {
                    self.recovery = Some(position);
                }
            }
            Kind::Attempt => {
                let text = VisibleText::of_stream(data.get("stream"));
                self.attempts.push(Attempt {
                    position,
                    seq: row.seq,
                    step: step(),
                    ordinal: self.attempts.last().filter(|last| last.step == step()).map_or(1, |last| last.ordinal + 1),
                    length: text.length(),
                    exact_digest: text.exact_digest(),
                    unicode_digest: text.unicode_digest(),
                    step_end: None,
                });
            }
            Kind::StepEnd => {
                let unclosed = self.attempts.iter_mut().rev().take_while(|attempt| attempt.step_end.is_none());
                unclosed.for_each(|attempt| attempt.step_end = Some(position));
            }
            Kind::TurnEnd if self.ending.is_none() => {
                let (reason, text) = (data.get("reason"), |json: Json| excerpt(&json.text()));
                let error = reason.get("error");
                self.ending = Some(Ending {
                    position,
                    kind: text(reason.get("kind")),
                    code: text(error.get("code")),
                    status: error.get("status").count(),
                    message: text(error.get("message")),
                });
            }
            _ => {}
        }
    }
}

fn excerpt(text: &str) -> String {
    text[..text.char_indices().nth(EXCERPT_CHARS).map_or(text.len(), |(end, _)| end)].to_owned()
}
