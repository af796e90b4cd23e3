//! Compactions: start, summary, checkpoint and end belong together, and name a span of the surface.

use super::Visit;
use super::surface::{Messages, Span};
use super::turns::Turns;
use crate::check::finding::set;
use crate::check::sink::Sink;
use crate::check::{Change, Effect, Finding, Gap, Level, Place, Rule};
use crate::log::{Digest, Draft, Json, Kind, event, object};

#[derive(Clone, Debug)]
struct Open {
    position: usize,
    /// Its `compactionId` and `sourceCommandId`.
    owner: [Draft; 2],
    stated_owner: Option<Digest>,
    turn: Option<u64>,
    has_summary: bool,
    /// A turn boundary inside it, which is fine only if a restart orphans the compaction.
    crossing: Option<Finding>,
}

/// The span that a summary or prune has priced, which the very next event may replace.
#[derive(Clone, Debug)]
struct Price {
    place: Place,
    ends: [Option<u64>; 2],
}

#[derive(Clone, Debug, Default)]
pub(super) struct Compactions {
    open: Option<Open>,
    price: Option<Price>,
}

fn owner_of(data: Json) -> Option<Digest> {
    Some(data.get("compactionId").identity()?.and(data.get("sourceCommandId").identity()?))
}

fn fault(message: impl Into<String>) -> Finding {
    Finding::new(Rule::Compaction, message)
}

fn turn_label(turn: Option<u64>) -> Draft {
    turn.map_or_else(Draft::null, Draft::from)
}

fn naming(span: &Span) -> [Change; 2] {
    let seq = |node: Option<&(usize, u64)>| node.map(|&(_, seq)| seq);
    let range = object! { "start": seq(span.first()), "end": seq(span.last()) };
    [set("data.shadowedRange", range), set("data.shadowedSeqs", span.iter().map(|&(_, seq)| seq).collect::<Draft>())]
}

impl Open {
    fn data(&self) -> Draft {
        let [id, command] = self.owner.clone();
        object! { "compactionId": id, "sourceCommandId": command, "turn": turn_label(self.turn) }
    }

    fn end_before(&self, cx: &Visit) -> Change {
        let data = self.data().with("error", (!self.has_summary).then_some("interrupted"));
        Change::Insert(Gap::Before(cx.place.position), event(Kind::CompactionEnd.name(), cx.time, data))
    }
}

impl Compactions {
    pub fn visit(&mut self, cx: &mut Visit, turns: &Turns, surface: &Messages) {
        if let Some(price) = self.price.take().filter(|_| cx.row.is_replacement()) {
            check_price(cx, &price, surface);
        }
        match cx.row.kind {
            Kind::CompactionStart => self.start(cx, turns),
            Kind::CompactionPrune => self.check_span(cx, surface),
            Kind::CompactionSummary => {
                self.check_span(cx, surface);
                if std::mem::replace(&mut self.join(cx, "data", turns).has_summary, true) {
                    cx.report(fault("a compaction has a second summary").set_aside(Level::Safe));
                }
            }
            Kind::UserMessage if cx.row.is_replacement() && cx.data.at("source.kind").is("compact-checkpoint") => {
                self.join(cx, "data.source", turns);
            }
            Kind::CompactionEnd => self.end(cx, turns),
            Kind::TurnStart | Kind::TurnEnd => {
                if let Some(open) = self.open.as_mut().filter(|open| open.crossing.is_none()) {
                    let finding = fault(format!("{} comes while a compaction is open", cx.row.kind.name()));
                    open.crossing = Some(finding.safe("end the compaction first", [open.end_before(cx)]).at(cx.place));
                }
            }
            Kind::EndSeed => self.open = None,
            _ => {}
        }
    }

    fn open(cx: &Visit, data: Json, turns: &Turns) -> Open {
        let (id, command) = (data.get("compactionId"), data.get("sourceCommandId"));
        let owner =
            [if id.is_name() { id.into() } else { cx.new_id(0).into() }, command.identity().map(|_| command).into()];
        Open {
            position: cx.place.position,
            owner,
            stated_owner: owner_of(data),
            turn: turns.turn(),
            has_summary: false,
            crossing: None,
        }
    }

    fn start(&mut self, cx: &mut Visit, turns: &Turns) {
        if let Some(previous) = self.open.take() {
            let overlap = fault("a compaction starts while another is open")
                .safe("end the other first", [previous.end_before(cx)])
                .at(cx.place);
            cx.sink.report(previous.crossing.unwrap_or(overlap));
        }
        let open = self.open.insert(Self::open(cx, cx.data, turns));
        if !turns.is_named_by(cx.data.get("turn")) {
            cx.report(
                fault("a compaction's start does not name the open turn")
                    .safe("name it", [set("data.turn", turn_label(open.turn))]),
            );
        }
        if !cx.data.get("compactionId").is_name() {
            cx.report(
                fault("a compaction has no id").safe("give it one", [set("data.compactionId", open.owner[0].clone())]),
            );
        }
    }

    /// The compaction that this event is part of. `path` is where the event names it.
    fn join(&mut self, cx: &mut Visit, path: &str, turns: &Turns) -> &mut Open {
        let (data, name) = (cx.row.json().at(path), cx.row.kind.name());
        // Unless a restart follows, the fix for a crossing ends the compaction there.
        if cx.row.kind != Kind::UserMessage
            && let Some(crossed) = self.open.take_if(|open| open.turn != turns.turn())
        {
            cx.sink.report(
                crossed
                    .crossing
                    .unwrap_or_else(|| fault(format!("{name} is not in its compaction's turn")).at(cx.place)),
            );
        }
        let is_open = self.open.is_some();
        let open = self.open.get_or_insert_with(|| Self::open(cx, data, turns));
        if !is_open {
            let start = Change::Insert(
                Gap::Before(cx.place.position),
                event(Kind::CompactionStart.name(), cx.time, open.data()),
            );
            cx.report(fault(format!("{name} belongs to no open compaction")).safe("start one for it", [start]));
        } else if open.stated_owner.is_none() || open.stated_owner != owner_of(data) {
            let [id, command] = open.owner.clone();
            let changes =
                [set(format!("{path}.compactionId"), id), set(format!("{path}.sourceCommandId"), command.clone())];
            cx.sink.follow_up(Rule::Compaction, open.position, set("data.sourceCommandId", command));
            cx.report(
                fault(format!("{name} names another compaction than the open one")).safe("name the open one", changes),
            );
        }
        open
    }

    fn end(&mut self, cx: &mut Visit, turns: &Turns) {
        if self.open.is_none() {
            return cx
                .report(fault("a compaction ends, but none is open").safe("remove the extra end", [Change::Remove]));
        }
        let open = self.join(cx, "data", turns);
        if !turns.is_named_by(cx.data.get("turn")) {
            cx.report(
                fault("a compaction's end does not name its turn")
                    .safe("name it", [set("data.turn", turn_label(open.turn))]),
            );
        }
        if !open.has_summary && !cx.data.has("error") {
            cx.report(
                fault("a compaction succeeds without a summary")
                    .safe("mark it as failed", [set("data.error", "no summary was stored")]),
            );
        }
        std::mem::take(self).finish(cx.sink);
    }

    fn check_span(&mut self, cx: &mut Visit, surface: &Messages) {
        let (range, listed) = (cx.data.get("shadowedRange"), cx.data.get("shadowedSeqs"));
        let stated = surface.span(cx, range.get("start"), range.get("end"));
        let is_exact = stated
            .as_ref()
            .is_some_and(|span| listed.items().map(Json::count).eq(span.iter().map(|&(_, seq)| Some(seq))));
        let mut span = stated.unwrap_or_else(|| surface.span_among(cx, listed));
        if surface.spare_head(&mut span) || !is_exact {
            let finding = fault(format!(
                "{} does not name a span of the conversation after the system prompt",
                cx.row.kind.name()
            ));
            cx.report(if span.is_empty() {
                finding.set_aside(Level::Safe)
            } else {
                finding.safe("name the span as it is", naming(&span))
            });
        } else {
            self.price = Some(Price { place: cx.place, ends: ["start", "end"].map(|end| range.get(end).count()) });
        }
    }

    pub fn finish(self, sink: &mut Sink) {
        if let Some(crossing) = self.open.and_then(|open| open.crossing) {
            sink.report(crossing);
        }
    }
}

fn check_price(cx: &mut Visit, price: &Price, surface: &Messages) {
    let ends = ["startSeq", "endSeq"].map(|end| cx.row.json().get("surfaceOp").get(end));
    let is_system = cx.row.kind == Kind::SystemMessage;
    if ends.map(Json::count) == price.ends && !is_system {
        return;
    }
    // A span that is not on the surface, or is too wide, is reported with the replacement.
    let Some(mut span) = surface.span(cx, ends[0], ends[1]) else { return };
    if is_system || !surface.spare_head(&mut span) && (cx.row.kind != Kind::ToolResult || span.len() == 1) {
        let finding =
            Finding::new(Rule::Replacement, "a summary or prune prices another span than the next event replaces")
                .effect(Effect::CannotResume);
        cx.sink.report(
            if is_system {
                finding.set_aside(Level::Safe)
            } else {
                finding.safe("name the span that is replaced", naming(&span))
            }
            .at(price.place),
        );
    }
}
