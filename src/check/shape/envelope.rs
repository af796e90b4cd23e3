//! The members around an event's data: type, time, and its place on the surface. The fold checks seqs.

use std::ops::RangeInclusive;

use crate::check::finding::{set, unset};
use crate::check::{Change, Effect, Finding, Host, Level, Rule};
use crate::log::{Draft, Json, Kind, Row, object, seqs};

const MEMBERS: [&str; 7] = ["type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs", "ignorable"];

pub(super) fn check(row: &Row, host: Host, out: &mut Vec<Finding>) {
    let json = row.json();
    let envelope = |message: String| Finding::new(Rule::Envelope, message);
    let ([name, seq, time, data, operation, sources, ignorable], extra) = json.pick(MEMBERS);
    if let Some(key) = extra {
        let finding = envelope(format!("the event has the extra member {}", key.brief()));
        out.push(if data.is_object() {
            finding.safe("move it into the event's data", [without_extras(json)])
        } else {
            finding.set_aside(Level::Lossy)
        });
    }
    if row.time().is_none() {
        out.push(
            envelope(format!("the event's time is {}", time.brief()))
                .safe("use the previous event's time", [Change::BorrowTime]),
        );
    }
    if ignorable.is_present() && !ignorable.is_true() {
        out.push(
            envelope(format!("ignorable is {}, and may only be true", ignorable.brief()))
                .safe("remove it", [unset("ignorable")]),
        );
    }
    if seq.is_minus_zero() {
        out.push(envelope("the event's seq is -0".into()).effect(Effect::Refuses).safe("make it 0", [set("seq", 0)]));
    }
    if data.is_object() && row.kind != Kind::RequestHeader && (cannot_be_printed(name) || cannot_be_printed(seq)) {
        out.push(
            envelope("the event's type or seq is an object".into())
                .effect(Effect::RefusesOutright)
                .safe("remove it", [unset("seq")]),
        );
    }
    if !row.kind.is_known() {
        out.extend(vocabulary(row, host));
    }
    if sources.is_present() {
        out.extend(source_list(row, sources));
    }
    if row.kind.is_known() {
        surface_fields(row, operation, sources, out);
    }
}

/// The host formats both members in advance, and an own `toString` member makes that throw.
fn cannot_be_printed(value: Json) -> bool {
    value.has("toString") || value.items().any(|item| item.has("toString"))
}

fn without_extras(json: Json) -> Change {
    let mut kept = Draft::EMPTY_OBJECT;
    MEMBERS.iter().for_each(|name| kept.set(name, json.get(name)));
    let extras = json.entries().into_iter().filter(|(key, _)| !key.is_any(&MEMBERS));
    set("", kept.with("data.plugin:envelope", extras.map(|(key, value)| [key, value]).collect::<Draft>()))
}

fn vocabulary(row: &Row, host: Host) -> Option<Finding> {
    let name = row.json().get("type");
    if !name.is_string() {
        let finding = Finding::new(Rule::Envelope, format!("the event's type is {}", name.brief()));
        let role = if row.data().has("message") { row.data().at("message.role") } else { row.data().get("role") };
        let kinds =
            [Kind::UserMessage, Kind::AssistantMessage, Kind::ToolResult, Kind::SystemMessage, Kind::DeveloperMessage];
        return Some(match kinds.into_iter().find(|kind| kind.role().is_some_and(|expected| role.is(expected))) {
            Some(kind) => {
                finding.lossy(format!("take it for {}, by its role", kind.name()), [set("type", kind.name())])
            }
            None => finding.set_aside(Level::Lossy),
        });
    }
    if row.json().get("ignorable").is_true() {
        return None;
    }
    Some(if row.kind == Kind::Later {
        Finding::new(Rule::LaterHost, format!("only a dsh later than 0.2.1-rc.2 knows the event type {}", name.brief()))
            .effect(host.elsewhere_only())
    } else if name.is_any(&["tool/code-dispatch", "tool/code-dispatch-start"]) {
        Finding::new(Rule::RetiredSyntax, format!("the event type {} is retired", name.brief()))
            .effect(Effect::RefusesOutright)
            .safe("give it its V4 name", [set("type", name.text().replace("code-", "ptc-"))])
    } else {
        Finding::new(Rule::UnknownEvent, format!("dsh does not know the event type {}", name.brief()))
            .lossy("mark the event as ignorable, so that dsh passes over it", [set("ignorable", true)])
    })
}

/// Ranges are never expanded, however many events they span.
fn source_list(row: &Row, sources: Json) -> Option<Finding> {
    // Without a seq, the fold reports the row.
    let seq = row.stated_seq()?;
    let mut ranges: Vec<RangeInclusive<u64>> =
        seqs::ranges(sources).flatten().filter(|range| *range.end() < seq).collect();
    let is_complete = sources.is_array() && ranges.len() == sources.items().count();
    let is_increasing = |ranges: &[RangeInclusive<u64>]| ranges.is_sorted_by(|a, b| a.end() < b.start());
    let needs_order = sources.items().any(Json::is_array);
    let is_ordered = !needs_order || is_increasing(&ranges);
    ranges.sort_by_key(|range| *range.start());
    if is_complete && is_ordered && is_increasing(&ranges) && row.seq.is_some() {
        return None;
    }
    ranges.dedup_by(|next, kept| next.start() <= kept.end());
    let entry = |range: &RangeInclusive<u64>| {
        if range.start() == range.end() { Draft::from(*range.start()) } else { [*range.start(), *range.end()].into() }
    };
    let kept = (!ranges.is_empty()).then(|| ranges.iter().map(entry).collect::<Draft>());
    let finding = Finding::new(Rule::SurfaceFields, "sourceEventSeqs is not a list of distinct, earlier seqs")
        .effect(Effect::Skips);
    Some(finding.safe("keep the entries that are", [set("sourceEventSeqs", kept)]))
}

fn surface_fields(row: &Row, operation: Json, sources: Json, out: &mut Vec<Finding>) {
    let name = row.kind.name();
    let mut report = |message: String, summary: &'static str, change: Change| {
        out.push(Finding::new(Rule::SurfaceFields, message).safe(summary, [change]))
    };
    if sources.is_empty() && sources.is_array() {
        report("sourceEventSeqs is empty".into(), "remove it", unset("sourceEventSeqs"));
    } else if sources.is_present() && (!row.kind.is_message() || row.kind == Kind::AssistantMessage) {
        report(format!("{name} may not have sourceEventSeqs"), "remove it", unset("sourceEventSeqs"));
    }
    if !row.kind.is_message() {
        if operation.is_present() {
            report(format!("{name} is no message, and may not have a surfaceOp"), "remove it", unset("surfaceOp"));
        }
    } else if operation.is_object() {
        let is_exact = operation.get("op").is("replace")
            && operation.members().all(|(key, _)| key.is_any(&["op", "startSeq", "endSeq"]));
        if !is_exact {
            let exact =
                object! { "op": "replace", "startSeq": operation.get("startSeq"), "endSeq": operation.get("endSeq") };
            report(
                format!("the surfaceOp of {name} is not a plain replacement"),
                "make it one",
                set("surfaceOp", exact),
            );
        }
    } else if !operation.is("append") {
        // A tool result cites its call; any other message with sources was meant to replace them.
        let replaces = sources.is_present()
            && !matches!(row.kind, Kind::ToolResult | Kind::AssistantMessage)
            && operation.is_present();
        let meant = if replaces {
            object! { "op": "replace" }
        } else {
            "append".into()
        };
        report(
            format!("the surfaceOp of {name} is {}", operation.brief()),
            "put the message in the conversation",
            set("surfaceOp", meant),
        );
    }
}
