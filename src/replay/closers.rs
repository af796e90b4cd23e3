//! The rows that close what a crash or a fork left open.

use crate::log::{Draft, Kind, Row, event, message_event, object, text_block};

/// The host accepts a result for a call that never started only with these words.
pub const NOT_STARTED: &str =
    "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed.";
const OUTCOME_UNKNOWN: &str =
    "No result was stored for this tool call, so it may or may not have run. Check its effects before repeating it.";

// A fork carries the host's own rows, so that the model cannot tell who made it.
const FORK_NOT_STARTED: &str = "The history inherited by this branch has no record of this tool call starting. The parent session may have executed it after the fork point. Decide whether to retry from the tool semantics: retry only if the operation is read-only or idempotent; if it may have side effects, first verify external state or ask the user. Do not retry blindly.";
const FORK_OUTCOME_UNKNOWN: &str = "The history inherited by this branch records this tool call starting but does not include its result. The parent session may have completed it after the fork point. Decide whether to retry from the tool semantics: retry only if the operation is read-only or idempotent; if it may have side effects, first verify external state or ask the user. Do not retry blindly.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Interrupted,
    Forked,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interrupted => "interrupted",
            Self::Forked => "forked",
        }
    }
}

/// A tool call that was announced and has no result.
#[derive(Clone, Debug)]
pub struct OpenCall {
    pub id: String,
    /// The seq of its `tool/call` row, if it was started.
    pub started: Option<u64>,
}

/// What is open after the last row.
#[derive(Clone, Debug, Default)]
pub struct OpenTail {
    pub turn: Option<u64>,
    pub step: Option<u64>,
    pub calls: Vec<OpenCall>,
}

impl OpenTail {
    pub fn closers(&self, cause: Cause, time: i64) -> Vec<Draft> {
        let Some(turn) = self.turn else { return Vec::new() };
        let mut rows = Vec::new();
        if let Some(step) = self.step {
            rows.extend(self.calls.iter().map(|call| call.result(turn, step, cause, time)));
            rows.push(step_boundary(Kind::StepEnd, turn, step, time));
        }
        rows.push(turn_end(turn, cause, time));
        rows
    }
}

impl OpenCall {
    /// The error result that stands in for the missing one. Renumbering ends its id in its seq.
    pub fn result(&self, turn: u64, step: u64, cause: Cause, time: i64) -> Draft {
        let text = match (cause, self.started) {
            (Cause::Interrupted, None) => NOT_STARTED,
            (Cause::Interrupted, Some(_)) => OUTCOME_UNKNOWN,
            (Cause::Forked, None) => FORK_NOT_STARTED,
            (Cause::Forked, Some(_)) => FORK_OUTCOME_UNKNOWN,
        };
        let error = match self.started {
            Some(_) => object! { "name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN" },
            None => object! { "name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED" },
        };
        let id = &*self.id;
        let message = object! {
            "id": format!("{}-tool-result-{id}-0", cause.name()),
            "role": "tool",
            "toolCallId": id,
            "isError": true,
            "source": object! { "kind": "tool", "callId": id },
            "content": [text_block(text)],
        };
        let data = object! { "turn": turn, "step": step, "message": message, "error": error };
        message_event(Kind::ToolResult, time, data).with("sourceEventSeqs", self.started.map(|seq| [seq]))
    }
}

pub fn step_boundary(kind: Kind, turn: u64, step: u64, time: i64) -> Draft {
    event(kind.name(), time, object! { "turn": turn, "step": step })
}

pub fn turn_end(turn: u64, cause: Cause, time: i64) -> Draft {
    event(Kind::TurnEnd.name(), time, object! { "turn": turn, "reason": object! { "kind": cause.name() } })
}

/// Whether a host that opens a session after a crash writes such a row. None holds anyone's words.
pub fn is_synthetic(row: &Row) -> bool {
    match row.kind {
        Kind::StepEnd => true,
        Kind::TurnEnd => row.data().at("reason.kind").is(Cause::Interrupted.name()),
        Kind::EndSeed => !row.is_fork_marker(),
        Kind::ToolResult => {
            row.data().has("error") && row.message().get("id").text().starts_with("interrupted-tool-result-")
        }
        _ => false,
    }
}
