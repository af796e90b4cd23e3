//! Checks that need nothing but the row, and so run in parallel.

mod blocks;
mod envelope;
mod message;
mod reply;
mod request;
mod result;

use super::finding::set;
use super::{Effect, Finding, Host, Level, Rule};
use crate::log::{Digest, Draft, Kind, Row};

pub(super) use result::is_not_started_result;

/// What is known about a row before its turn in the fold.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    pub findings: Vec<Finding>,
    /// Faults that matter only if the message is still on the surface when the log ends.
    pub if_visible: Vec<Finding>,
    /// Faults that matter only if the inserted message of this index is still queued then.
    pub if_queued: Vec<(usize, Finding)>,
    /// Tells exact copies of a row.
    pub fingerprint: Digest,
    /// Of a tool result, all that a rewrite must leave as it is.
    pub result_frame: Digest,
}

pub(super) fn check(row: &Row, host: Host) -> Shape {
    let mut shape = Shape { fingerprint: Digest::of_bytes(row.bytes()), ..Shape::default() };
    envelope::check(row, host, &mut shape.findings);
    let data = row.data();
    if !data.is_object() {
        shape.findings.extend(data_not_object(row));
        return shape;
    }
    match row.kind {
        Kind::InboxSpliced => message::check_list(row, "inserted", &mut shape),
        Kind::TitleRequest => message::check_list(row, "messages", &mut shape),
        Kind::RequestHeader => request::check(data, &mut shape.findings),
        Kind::CompactionSummary => {
            ["summary", "rawOutput"].iter().for_each(|path| blocks::check_stored(row, path, &mut shape.findings))
        }
        Kind::Dispatch => blocks::check_stored(row, "content", &mut shape.findings),
        Kind::TeamMessageQueued => blocks::check_stored(row, "message.content", &mut shape.findings),
        kind if kind.is_message() => message::check_own(row, &mut shape),
        _ => {}
    }
    match row.kind {
        Kind::AssistantMessage | Kind::Attempt => reply::check(row, &mut shape.findings),
        Kind::ToolResult => {
            result::check(row, &mut shape.findings);
            shape.result_frame = data.digest_without("message").and(row.message().digest_without("content"));
        }
        _ => {}
    }
    shape
}

fn data_not_object(row: &Row) -> Option<Finding> {
    use Kind::*;
    let data = row.data();
    let effect = match row.kind {
        DeveloperMessage | SystemMessage | ToolResult | RequestHeader => Effect::RefusesOutright,
        _ if !data.is_present() => Effect::Skips,
        EndSeed => Effect::Skips,
        InboxSpliced => Effect::CannotResume,
        PermissionPreset | SandboxMode | ApprovalPolicy | PlanMode | TodoWrite | DirectoryChange | PresetSelected
        | SubagentPolicy | SubagentCatalog | SubagentDescriptor | TeamMessageQueued | Record | Later | Unknown => {
            return None;
        }
        _ => Effect::Refuses,
    };
    let rule = if data.is_present() { Rule::DataInvalid } else { Rule::Envelope };
    let finding = Finding::new(rule, format!("{} has no data object", row.json().get("type").brief())).effect(effect);
    let holds_nothing = !data.is_array() && !data.is_name() || data.is_empty();
    Some(match row.kind {
        _ if data.only_item().is_object() => finding.safe("unwrap the object", [set("data", data.only_item())]),
        UserMessage => finding.safe("wrap it as a message", [set("data", message::wrapped(row, data, "user"))]),
        TurnStart | TurnEnd | StepStart | StepEnd | EndSeed | Record | Later | Unknown => {
            finding.safe("rebuild it", [set("data", Draft::EMPTY_OBJECT)])
        }
        _ => finding.set_aside(if holds_nothing { Level::Safe } else { Level::Lossy }),
    })
}
