//! The conversation as the model gets it: every call followed by its result, and nothing in it
//! that cannot be sent. Only the final surface counts, since a compaction can hide any fault.

use foldhash::{HashMap, HashSet};

use super::Visit;
use crate::check::finding::{set, unset};
use crate::check::sink::Sink;
use crate::check::{Change, Finding, Gap, Group, Place, Rule};
use crate::log::{Digest, Json, Kind, object, seqs};
use crate::replay::closers::{Cause, OpenTail};

/// What is kept of a message on the surface.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub position: usize,
    pub seq: u64,
    line: Option<u64>,
    kind: Kind,
    /// Whether the request leaves it out, for want of content.
    is_silent: bool,
    pub has_null_block: bool,
    /// The ids of the calls that it announces or answers.
    pub calls: Box<[Digest]>,
    pub result_frame: Digest,
    /// For each image, whether it is offloaded.
    pub images: Box<[bool]>,
    faults: Box<[Finding]>,
}

fn call_digest(id: &str) -> Digest {
    Digest::of_bytes(id.as_bytes())
}

impl Node {
    pub fn of(cx: &mut Visit) -> Self {
        let (kind, message) = (cx.row.kind, cx.row.message());
        let (mut calls, mut images, mut is_silent, mut has_null_block) =
            (Vec::new(), Vec::new(), kind != Kind::ToolResult, false);
        for block in message.get("content").items() {
            let name = block.get("type");
            has_null_block |= block.is_null();
            is_silent &= if name.is("text") {
                !block.get("text").is_name()
            } else {
                kind == Kind::UserMessage && name.is_any(&["reasoning", "tool-call"])
            };
            if name.is("image") {
                images.push(block.get("offloaded").is_true());
            } else if name.is("tool-call") && kind == Kind::AssistantMessage {
                calls.push(block.get("id"));
            }
        }
        calls.extend((kind == Kind::ToolResult).then(|| message.get("toolCallId")));
        Self {
            position: cx.place.position,
            seq: cx.seq,
            line: cx.place.line,
            kind,
            is_silent,
            has_null_block,
            calls: calls.into_iter().map(|id: Json| call_digest(&id.text())).collect(),
            result_frame: cx.shape.result_frame,
            images: images.into(),
            faults: cx.shape.if_visible.drain(..).map(|finding| finding.at(cx.place)).collect(),
        }
    }

    fn place(&self) -> Place {
        Place { position: self.position, line: self.line, seq: Some(self.seq), turn: None }
    }
}

/// The changes that make a message replace exactly this span, or append it if the span is empty.
pub(super) fn replacing(cx: &Visit, span: &[(usize, u64)]) -> [Change; 2] {
    let (Some(&(_, first)), Some(&(_, last))) = (span.first(), span.last()) else {
        return [set("surfaceOp", "append"), unset("sourceEventSeqs")];
    };
    // A checkpoint also cites the rows of its compaction, which are no messages.
    let listed = cx.row.json().get("sourceEventSeqs").items();
    let others = listed
        .filter(|&seq| cx.earlier(seq).is_some_and(|(_, entry)| !entry.kind.is_message()))
        .filter_map(Json::count);
    let cited = others.chain(span.iter().map(|&(_, seq)| seq)).map(|seq| seq..seq.saturating_add(1));
    [
        set("surfaceOp", object! { "op": "replace", "startSeq": first, "endSeq": last }),
        set("sourceEventSeqs", seqs::encode_ranges(cited)),
    ]
}

/// Replacements that hid one half of a pair.
#[derive(Clone, Debug, Default)]
pub(super) struct Cuts {
    findings: Vec<Finding>,
    by_call: HashMap<Digest, usize>,
}

impl Cuts {
    pub fn add(&mut self, cx: &Visit, hidden: &[Node]) {
        // The widest part of the span that starts after the last stray result and ends before the first open call.
        let (mut open, mut start, mut cut) = (HashMap::default(), 0, Vec::new());
        for (index, node) in hidden.iter().enumerate() {
            for &id in &node.calls {
                if node.kind == Kind::AssistantMessage {
                    open.insert(id, index);
                } else if open.remove(&id).is_none() {
                    start = index + 1;
                    cut.push(id);
                }
            }
        }
        let end = open.values().copied().min().unwrap_or(hidden.len()).max(start);
        cut.extend(open.into_keys());
        if !cut.is_empty() {
            let whole: Vec<_> = hidden[start..end].iter().map(|node| (node.position, node.seq)).collect();
            self.by_call.extend(cut.into_iter().map(|id| (id, self.findings.len())));
            let finding =
                Finding::new(Rule::SplitToolPair, "a replacement hides a tool call but not its result, or the reverse");
            self.findings
                .push(finding.safe("shrink the hidden span to whole pairs", replacing(cx, &whole)).at(cx.place));
        }
    }
}

pub(super) fn check<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    cuts: &Cuts,
    open: &OpenTail,
    time: i64,
    sink: &mut Sink,
) {
    let overtaken = || Finding::new(Rule::SplitToolPair, "another reply comes between a tool call and its result");
    // Calls and results that are out of place for a reason already reported would show here again.
    let is_in_order =
        !sink.findings.iter().any(|finding| finding.is_error() && finding.rule.info().group <= Group::Links);
    let mut broken: Vec<(Digest, Option<Finding>)> = Vec::new();
    let (mut waiting, mut interrupted) = (HashSet::<Digest>::default(), HashMap::<Digest, Place>::default());
    let (mut announced, mut is_users_go) = (Vec::<Digest>::new(), false);
    for node in nodes {
        node.faults.iter().for_each(|fault| sink.report(fault.clone()));
        match node.kind {
            _ if node.is_silent => {}
            Kind::AssistantMessage => {
                // Replies in a row are sent as one, but once anything else has followed, all results are due.
                if std::mem::take(&mut is_users_go) {
                    interrupted
                        .extend(announced.drain(..).filter(|id| waiting.remove(id)).map(|id| (id, node.place())));
                }
                announced.extend(&node.calls);
                waiting.extend(&node.calls);
            }
            Kind::UserMessage | Kind::ToolResult => {
                is_users_go = true;
                for &id in node.calls.iter().filter(|id| !waiting.remove(id)) {
                    let late = interrupted.remove(&id).map(|reply| {
                        let moved = Change::MoveTo(Gap::Before(reply.position));
                        overtaken().safe("move the result before that reply", [moved]).at(node.place())
                    });
                    broken.push((id, late));
                }
            }
            _ => {}
        }
    }
    // The host answers the calls of an open step when it resumes.
    for call in &open.calls {
        let id = call_digest(&call.id);
        let too_late = interrupted.remove(&id).zip(open.turn.zip(open.step)).map(|(reply, (turn, step))| {
            let result = Change::Insert(Gap::Before(reply.position), call.result(turn, step, Cause::Interrupted, time));
            overtaken().safe("add an error result before that reply", [result]).at(reply)
        });
        if too_late.is_some() || !waiting.remove(&id) {
            broken.push((id, too_late));
        }
    }
    broken.extend(waiting.into_iter().chain(interrupted.into_keys()).map(|id| (id, None)));
    let mut culprits: Vec<usize> = broken.iter().filter_map(|(id, _)| cuts.by_call.get(id).copied()).collect();
    culprits.sort_unstable();
    culprits.dedup();
    culprits.iter().for_each(|&index| sink.report(cuts.findings[index].clone()));
    let mut others = broken
        .into_iter()
        .filter(|(id, _)| is_in_order && !cuts.by_call.contains_key(id))
        .map(|(_, finding)| finding)
        .peekable();
    let has_others = others.peek().is_some();
    if others.flatten().map(|finding| sink.report(finding)).count() == 0 && has_others {
        sink.report(Finding::new(
            Rule::SplitToolPair,
            "a tool call and its result do not follow each other in the conversation",
        ));
    }
}
