//! What a tool result has beyond other messages: its call id, its error flags, and the two forms
//! in which it may stand for a call that never started.

use crate::check::finding::{set, unset};
use crate::check::{Effect, Finding, Rule};
use crate::log::{Digest, Json, Row, Type};
use crate::replay::closers::NOT_STARTED;

pub(super) fn check(row: &Row, out: &mut Vec<Finding>) {
    let message = row.message();
    if !message.is_object() {
        return;
    }
    let mut report = |finding: Finding| out.push(finding.effect(Effect::RefusesOutright));
    let call = message.get("toolCallId");
    if !call.is_name() || !call.same(message.get("source").get("callId")) {
        // The fold knows which call is waiting, or which result this one rewrites.
        let rule = if row.is_replacement() { Rule::Replacement } else { Rule::CallId };
        report(
            Finding::new(rule, "a tool result's call id is missing, or differs from its source's")
                .safe("use the id of its call", []),
        );
    }
    let (flag, has_error) = (message.get("isError"), row.data().has("error"));
    if flag.is_present() && flag.kind() != Type::Bool || has_error && !flag.is_true() {
        let finding = Finding::new(
            Rule::ResultFlags,
            format!("a tool result has {} error, and isError is {}", if has_error { "an" } else { "no" }, flag.brief()),
        );
        let change = if row.data().get("error").is_null() {
            unset("data.error")
        } else {
            set("data.message.isError", has_error)
        };
        report(finding.safe("make the two agree", [change]));
    }
    if has_error
        && row.data().at("error.code").is("TOOL_NOT_STARTED")
        && message.get("id").text().starts_with("forked-tool-result-")
        && !is_fork_result(row)
    {
        let finding =
            Finding::new(Rule::ResultFlags, "the result that a fork added for a waiting call does not match its id");
        report(
            match row.seq.filter(|_| !row.is_replacement() && id_suffix(message, "forked") != row.seq && call.is_name())
            {
                Some(seq) => finding.safe(
                    "end the id in its seq",
                    [set("data.message.id", format!("forked-tool-result-{}-{seq}", call.text()))],
                ),
                None => finding.safe(
                    "make it an ordinary error result",
                    [set("data.message.id", Digest::of_bytes(row.bytes()).uuid())],
                ),
            },
        );
    }
}

/// The seq at the end of an id such as `forked-tool-result-<call>-<seq>`.
fn id_suffix(message: Json, cause: &str) -> Option<u64> {
    let id = message.get("id").text();
    let suffix = id.strip_prefix(&format!("{cause}-tool-result-{}-", message.get("toolCallId").text()))?;
    suffix.parse().ok().filter(|seq: &u64| *seq < 1 << 53 && seq.to_string() == suffix)
}

fn is_fork_result(row: &Row) -> bool {
    let (message, sources, operation) = (row.message(), row.json().get("sourceEventSeqs"), row.json().get("surfaceOp"));
    let Some(named) = id_suffix(message, "forked") else { return false };
    let (block, seq) = (message.get("content").only_item(), row.json().get("seq").number());
    let is_in_place = if operation.get("op").is("replace") {
        seq > Some(named as f64) && sources.only_item().number() == Some(named as f64)
    } else {
        seq == Some(named as f64) && operation.is("append") && !sources.is_present()
    };
    is_in_place
        && row.data().at("error.name").is("ToolNotStartedError")
        && block.get("type").is("text")
        && block.get("text").is_string()
}

/// Whether this is a result that needs no `tool/call` before it.
pub fn is_not_started_result(row: &Row) -> bool {
    let (message, error) = (row.message(), row.data().get("error"));
    let block = message.get("content").only_item();
    let is_from_crash = id_suffix(message, "interrupted").is_some()
        && block.get("type").is("text")
        && block.get("text").is(NOT_STARTED);
    error.get("name").is("ToolNotStartedError")
        && error.get("code").is("TOOL_NOT_STARTED")
        && !row.json().has("sourceEventSeqs")
        && (is_from_crash || id_suffix(message, "forked").is_some())
}
