//! The surface: its system head, the spans that messages replace, and the images offloaded from it.

use std::cell::Cell;
use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::Visit;
use super::history::{self, Cuts, Node};
use super::turns::Turns;
use crate::check::finding::{set, unset};
use crate::check::sink::Sink;
use crate::check::{Change, Effect, Finding, Gap, Level, Place, Rule};
use crate::log::{Draft, Json, Kind, message_event, object, seqs};
use crate::replay::Surface;
use crate::replay::closers::OpenTail;

/// The host's recursion overflows somewhere between 2,000 and 3,000 levels.
const MAX_REWRITE_DEPTH: usize = 2_500;

/// A first message that is not the system prompt, and what one before it would need.
#[derive(Clone, Debug)]
struct Headless {
    place: Place,
    labels: (u64, u64),
    empty_head: Draft,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Messages {
    nodes: Surface<Node>,
    /// The position of the system prompt that nothing but another may replace.
    head: Option<usize>,
    headless: Option<Headless>,
    cuts: Cuts,
    /// How many events were gone through for rows that are too short to list them.
    searched: Cell<usize>,
}

/// A stretch of the surface, by position and seq.
pub(super) type Span = Vec<(usize, u64)>;

impl Messages {
    pub fn visit(&mut self, cx: &mut Visit, turns: &Turns) {
        if cx.row.kind == Kind::ImageOffload {
            self.offload(cx);
        }
        if !cx.row.kind.is_message() {
            return;
        }
        self.check_head(cx, turns);
        let (node, position) = (Node::of(cx), cx.place.position);
        let span = if cx.row.is_replacement() { self.check_replacement(cx, &node) } else { Span::new() };
        let (Some(&(first, _)), Some(&(last, _))) = (span.first(), span.last()) else {
            return self.nodes.append(position, node);
        };
        if self.head == Some(first) {
            self.head = Some(position);
        }
        let hidden = self.nodes.replace(first, last, position, node);
        if cx.row.kind != Kind::ToolResult {
            self.cuts.add(cx, &hidden);
        }
    }

    fn check_head(&mut self, cx: &mut Visit, turns: &Turns) {
        let is_system = cx.row.kind == Kind::SystemMessage;
        if self.nodes.is_empty() && is_system {
            self.head = Some(cx.place.position);
        } else if self.nodes.is_empty() {
            let labels = turns.labels_here();
            let message = object! { "id": cx.new_id(0), "role": "system", "content": Draft::EMPTY_ARRAY, "source": object! { "kind": "system-prompt" } };
            let empty_head = message_event(
                Kind::SystemMessage,
                cx.time,
                object! { "turn": labels.0, "step": labels.1, "message": message },
            );
            self.headless = Some(Headless { place: cx.place, labels, empty_head });
        } else if is_system && let Some(Headless { place, labels, empty_head }) = self.headless.take() {
            let (finding, front) = (
                Finding::new(Rule::SystemHead, "the system prompt comes after other messages"),
                Gap::Before(place.position),
            );
            cx.report(if cx.row.is_replacement() {
                finding.safe("add an empty one before them", [Change::Insert(front, empty_head)])
            } else {
                finding.safe(
                    "move it before them",
                    [set("data.turn", labels.0), set("data.step", labels.1), Change::MoveTo(front)],
                )
            });
        }
    }

    /// The span between two seqs, if it is on the surface.
    pub fn span(&self, cx: &Visit, first: Json, last: Json) -> Option<Span> {
        let nodes = self.nodes.span(cx.earlier(first)?.0, cx.earlier(last)?.0)?;
        let span: Span = nodes.map(|node| (node.position, node.seq)).collect();
        self.count_search(cx, span.len());
        Some(span)
    }

    fn count_search(&self, cx: &Visit, events: usize) {
        self.searched.update(|sum| sum + events.saturating_sub(cx.row.bytes().len()));
    }

    pub fn searched(&self) -> usize {
        self.searched.get()
    }

    /// The first unbroken stretch of the surface among the events that a damaged row lists.
    pub fn span_among(&self, cx: &Visit, list: Json) -> Span {
        let runs = seqs::ranges(list).flatten().flat_map(|range| cx.ledger.numbering.positions(range));
        let listed: HashSet<usize> = runs.flatten().take(2 * cx.ledger.entries.len()).collect();
        self.count_search(cx, listed.len());
        let ranked = || listed.iter().filter_map(|&position| Some((self.nodes.rank(position)?, position)));
        let span = ranked().min().zip(ranked().max()).and_then(|(first, last)| self.nodes.span(first.1, last.1));
        span.into_iter()
            .flatten()
            .map(|node| (node.position, node.seq))
            .take_while(|(position, _)| listed.contains(position))
            .collect()
    }

    /// Takes the system prompt out of a span. Returns whether it was in it.
    pub fn spare_head(&self, span: &mut Span) -> bool {
        let has_head = span.first().is_some_and(|&(first, _)| Some(first) == self.head);
        span.drain(..usize::from(has_head)).len() > 0
    }

    /// Returns the span that the message replaces, once mended. It is empty if the message is to be appended.
    fn check_replacement(&mut self, cx: &mut Visit, node: &Node) -> Span {
        let (row, operation, sources) = (cx.row, cx.row.json().get("surfaceOp"), cx.row.json().get("sourceEventSeqs"));
        let stated = self.span(cx, operation.get("startSeq"), operation.get("endSeq"));
        let mut fault = stated.is_none().then_some("a span that is not in the conversation");
        let mut span = stated.unwrap_or_else(|| self.span_among(cx, sources));
        if (row.kind != Kind::SystemMessage || span.len() > 1) && self.spare_head(&mut span) {
            fault = fault.or(Some("the system prompt"));
        }
        let mut cited: Vec<RangeInclusive<u64>> = seqs::ranges(sources).flatten().collect();
        cited.sort_by_key(|range| *range.start());
        let is_cited = |seq: u64| {
            cited.get(cited.partition_point(|range| *range.end() < seq)).is_some_and(|range| range.contains(&seq))
        };
        let uncited: Vec<u64> = span.iter().map(|&(_, seq)| seq).filter(|&seq| !is_cited(seq)).collect();
        if !uncited.is_empty() {
            fault = fault.or(Some("messages that it does not cite"));
        }
        let finding = |what: &str| Finding::new(Rule::Replacement, format!("{} replaces {what}", row.kind.name()));
        match row.kind {
            Kind::ToolResult => {
                let is_result = |position: &usize| cx.ledger.entries[*position].kind == Kind::ToolResult;
                let mut results = span.iter().map(|&(position, _)| position).filter(is_result);
                let original = results.find(|&position| {
                    self.nodes.get_mut(position).is_some_and(|old| span.len() == 1 || old.calls == node.calls)
                });
                let Some(original) = original else {
                    cx.report(finding(fault.unwrap_or("something other than one tool result")).set_aside(Level::Lossy));
                    return Span::new();
                };
                if span.len() > 1 {
                    fault = fault.or(Some("more than one message"));
                    span.retain(|&(position, _)| position == original);
                }
                if self.nodes.get_mut(original).is_some_and(|old| old.result_frame != node.result_frame) {
                    cx.report(
                        finding("more of a tool result than its content")
                            .safe("copy the rest from the original", [Change::CopyResult(original)]),
                    );
                } else if cx.data.depth() > MAX_REWRITE_DEPTH
                    && cx.data.depth() > row.message().get("content").depth() + 2
                {
                    cx.report(
                        Finding::new(Rule::TooDeep, "a rewritten tool result is nested too deep")
                            .set_aside(Level::Lossy),
                    );
                }
            }
            // A reply may cite nothing, so it can replace nothing. An empty one is a plugin's way to withdraw turns.
            Kind::AssistantMessage if row.message().get("content").is_empty() && !span.is_empty() => {
                let message = object! { "id": cx.new_id(0), "role": "user", "content": Draft::EMPTY_ARRAY, "source": object! { "kind": "plugin:rewind" } };
                let changes = [set("type", Kind::UserMessage.name()), set("data", message)]
                    .into_iter()
                    .chain(history::replacing(cx, &span));
                cx.report(finding("other messages").safe("make it an empty user message, which may", changes));
                return span;
            }
            Kind::AssistantMessage => (fault, span) = (Some("other messages"), Span::new()),
            _ => {}
        }
        if let Some(fault) = fault {
            let summary = if span.is_empty() {
                "append it instead, hiding nothing"
            } else {
                "correct the span and its citations"
            };
            cx.report(finding(fault).safe(summary, history::replacing(cx, &span)));
        }
        span
    }

    fn offload(&mut self, cx: &mut Visit) {
        let targets = cx.data.get("targets");
        let mut is_sound = cx.data.entries().len() == 1 && targets.items().next().is_some();
        let (mut seen, mut kept) = (HashSet::default(), Vec::new());
        for target in targets.items() {
            let (seq, indexes) = (target.get("seq"), target.get("imageIndexes"));
            let holder = cx.earlier(seq).filter(|(position, entry)| {
                matches!(entry.kind, Kind::UserMessage | Kind::ToolResult) && seen.insert(*position)
            });
            let mut offloaded: Vec<u64> = Vec::new();
            if let Some(node) = holder.and_then(|(position, _)| self.nodes.get_mut(position)) {
                is_sound &= !node.has_null_block;
                for index in indexes.items().filter_map(Json::count) {
                    if offloaded.last() < Some(&index)
                        && let Some(is_offloaded @ false) = node.images.get_mut(index as usize)
                    {
                        *is_offloaded = true;
                        offloaded.push(index);
                    }
                }
            }
            is_sound &=
                target.entries().len() == 2 && !offloaded.is_empty() && offloaded.len() == indexes.items().count();
            if !offloaded.is_empty() {
                kept.push(object! { "seq": seq, "imageIndexes": offloaded.into_iter().collect::<Draft>() });
            }
        }
        if !is_sound {
            let finding = Finding::new(
                Rule::ImageOffload,
                "an offload is malformed, or names an image that is not there to offload",
            );
            cx.report(if kept.is_empty() {
                finding.set_aside(Level::Safe)
            } else {
                finding.safe(
                    "keep the targets that hold",
                    [unset("data"), set("data.targets", kept.into_iter().collect::<Draft>())],
                )
            });
        }
    }

    /// Returns the positions of the messages that the model sees.
    pub fn finish(self, open: &OpenTail, time: i64, sink: &mut Sink) -> Vec<usize> {
        if let Some(Headless { place, empty_head, .. }) = self.headless {
            let finding = Finding::new(
                Rule::SystemHead,
                "there is no system prompt, so the next turn would make the log unreadable",
            )
            .effect(Effect::CannotResume);
            sink.report(
                finding
                    .safe("add an empty one for dsh to fill", [Change::Insert(Gap::Before(place.position), empty_head)])
                    .at(place),
            );
        }
        history::check(self.nodes.iter(), &self.cuts, open, time, sink);
        self.nodes.iter().map(|node| node.position).collect()
    }
}
