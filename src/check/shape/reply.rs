//! The stream and usage of a reply or an attempt.

use crate::check::finding::{set, unset};
use crate::check::{Effect, Finding, Rule};
use crate::log::{Draft, Json, Row};

pub(super) fn check(row: &Row, out: &mut Vec<Finding>) {
    let (data, name) = (row.data(), row.kind.name());
    let (stream, usage) = (data.get("stream"), data.get("usage"));
    if usage.is_null() && row.kind.is_message() {
        let finding = Finding::new(Rule::StreamInvalid, "the usage of a reply is null").effect(Effect::CannotResume);
        out.push(finding.safe("remove it", [unset("data.usage")]));
    }
    if !stream.is_array() {
        let records: Draft = stream.is_object().then_some(stream).into_iter().collect();
        return out.push(
            Finding::new(Rule::StreamInvalid, format!("{name} has no stream"))
                .safe("add an empty one", [set("data.stream", records)]),
        );
    }
    // The token meter looks for usage in the stream only when the event has none of its own.
    let meter = if row.kind.is_message() && usage.is_present() { Effect::Risk } else { Effect::CannotResume };
    if let Some(effect) = stream.items().filter_map(|record| flaw(record, meter)).max() {
        let kept: Draft = stream.items().filter(|&record| flaw(record, meter).is_none()).collect();
        let finding =
            Finding::new(Rule::StreamInvalid, format!("the stream of {name} has a malformed record")).effect(effect);
        out.push(finding.safe("remove the record", [set("data.stream", kept)]));
    }
}

fn flaw(record: Json, meter: Effect) -> Option<Effect> {
    let ([kind, chunk], _) = record.pick(["type", "chunk"]);
    if !kind.is("chunk") {
        return record.is_null().then_some(meter);
    }
    let block_type = match chunk.get("type") {
        kind if kind.is("block-start") => chunk.get("blockType"),
        kind if kind.is("block-end") => chunk.get("block").get("type"),
        kind => return (chunk.is_nullish() || kind.is("usage") && chunk.get("usage").is_null()).then_some(meter),
    };
    ["tool-result", "tool-addition", "tool-removal"]
        .iter()
        .any(|banned| block_type.is(banned))
        .then_some(Effect::RefusesOutright)
}

/// The content of a reply, as its stream has it.
pub(super) fn streamed_blocks(row: &Row) -> Draft {
    let chunks = row.data().get("stream").items().map(|record| record.get("chunk"));
    chunks.filter(|chunk| chunk.get("type").is("block-end")).map(|chunk| chunk.get("block")).collect()
}
