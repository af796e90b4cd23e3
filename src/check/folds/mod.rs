//! The checks that need what came before. Each sees every event once, in order, and then finishes.
//!
//! Up to its first finding, each is in the same state as the host. After one, it assumes that the
//! finding's fix was made, and goes on.

mod calls;
mod citations;
mod compaction;
mod dispatches;
mod history;
mod inbox;
mod lineage;
mod recovery;
mod retries;
mod settings;
mod surface;
mod turns;

pub use lineage::Clues;
pub use recovery::provenance;

use super::finding::set;
use super::shape::Shape;
use super::sink::Sink;
use super::{Change, Finding, Host, Place, Rule};
use crate::log::{Digest, Draft, Header, Json, Kind, Numbering, Row};
use crate::replay::closers::OpenTail;
use crate::replay::{Inbox, Outline};

/// The session after its last event.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub outline: Outline,
    pub(crate) open: OpenTail,
    /// The messages that wait, each as its row and its index in that row.
    pub(crate) inbox: Inbox<(Row, usize)>,
    /// The positions of the messages that the model sees.
    pub(crate) visible: Vec<usize>,
}

/// The little that is kept of every event, so that references to it can be judged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub kind: Kind,
    pub is_prompt: bool,
    pub fingerprint: Digest,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    /// By position.
    pub entries: Vec<Entry>,
    pub numbering: Numbering,
}

/// The event that the folds are looking at.
struct Visit<'a> {
    row: &'a Row,
    data: Json<'a>,
    place: Place,
    /// The seq by which later events know it.
    seq: u64,
    time: i64,
    shape: Shape,
    ledger: &'a Ledger,
    outline: &'a Outline,
    /// The provider and model of the latest request.
    route: &'a [Draft; 2],
    sink: &'a mut Sink,
}

impl Visit<'_> {
    /// Reports a fault of this event, as one with what the shape checks saw of it.
    fn report(&mut self, finding: Finding) {
        let same = self.shape.findings.iter().filter(|seen| seen.rule == finding.rule).map(|seen| seen.effect);
        let effect = same.fold(finding.effect, Ord::max);
        self.explain(finding.rule);
        self.sink.report(finding.effect(effect).at(self.place));
    }

    /// Changes this event as part of the fix for an earlier finding.
    fn follow_up(&mut self, rule: Rule, change: Change) {
        self.explain(rule);
        self.sink.follow_up(rule, self.place.position, change);
    }

    fn explain(&mut self, rule: Rule) {
        for seen in self.shape.findings.extract_if(.., |seen| seen.rule == rule) {
            self.sink.has_refusal |= seen.effect.refuses();
            self.sink.absorb(seen.at(self.place));
        }
    }

    /// The position and entry of the earlier event that a seq names.
    fn earlier(&self, seq: Json) -> Option<(usize, Entry)> {
        self.ledger.numbering.position(seq.count()?).map(|position| (position, self.ledger.entries[position]))
    }

    /// An id that is the same on every run, and differs between events and between the things in one.
    fn new_id(&self, index: usize) -> String {
        let within = Digest::of_bytes(format!("{} {index}", self.place.position).as_bytes());
        self.shape.fingerprint.and(within).uuid()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Folds {
    pub sink: Sink,
    pub ledger: Ledger,
    host: Host,
    time: i64,
    route: Option<[Draft; 2]>,
    outline: Outline,
    turns: turns::Turns,
    surface: surface::Messages,
    compaction: compaction::Compactions,
    dispatches: dispatches::Dispatches,
    retries: retries::Retries,
    citations: citations::Citations,
    inbox: inbox::Queues,
    settings: settings::Settings,
    pub lineage: lineage::Lineage,
}

impl Folds {
    pub fn new(host: Host) -> Self {
        Self { host, ..Self::default() }
    }

    pub fn visit(&mut self, row: &Row, shape: Shape, mut place: Place, seq: Option<u64>) {
        let data = row.data();
        let open_turn = self.outline.turns.last().filter(|turn| turn.ending.is_none()).map(|turn| turn.number);
        place.turn = if row.kind == Kind::TurnStart { data.get("turn").count() } else { open_turn };
        self.time = row.time().unwrap_or(self.time);
        self.sink.is_muted = !data.is_object() && !shape.findings.is_empty();
        let mut visit = Visit {
            row,
            data,
            place,
            seq: seq.unwrap_or(u64::MAX),
            time: self.time,
            shape,
            ledger: &self.ledger,
            outline: &self.outline,
            route: self.route.get_or_insert_with(|| ["unknown".into(), "unknown".into()]),
            sink: &mut self.sink,
        };
        let cx = &mut visit;
        let is_after_turn = row.kind == Kind::AssistantMessage && recovery::check(cx, self.host, self.turns.is_idle());
        self.compaction.visit(cx, &self.turns, &self.surface);
        self.turns.visit(cx, is_after_turn);
        self.surface.visit(cx, &self.turns);
        match row.kind {
            Kind::AssistantMessage => check_route(cx),
            Kind::Dispatch | Kind::DispatchStart => self.dispatches.visit(cx),
            Kind::Retry | Kind::RetryStarted | Kind::RequestHeader => self.retries.visit(cx, &self.turns),
            Kind::InboxSpliced | Kind::UserMessage => self.inbox.visit(cx),
            _ => {}
        }
        self.citations.visit(cx);
        self.settings.visit(cx);
        self.lineage.visit(cx);
        let findings = visit.shape.findings;
        self.sink.is_muted = false;
        findings.into_iter().for_each(|finding| self.sink.report(finding.at(place)));
        match row.kind {
            Kind::TurnEnd => self.sink.disturbance = None,
            Kind::RequestHeader => self.route = route_of(row).or(self.route.take()),
            _ => {}
        }
        self.outline.add(place.position, row);
        if let Some(seq) = seq {
            self.ledger.numbering.add(seq, place.position);
        }
    }

    /// The limit that the log has passed, if any. Each is far above real damage, and keeps the work linear.
    pub fn passed_limit(&self) -> Option<&'static str> {
        const MAX_FINDINGS: usize = 200_000;
        const MAX_TOUCHED: usize = 3_000_000;
        const MAX_QUEUED: usize = 10_000;
        // A message is looked at a few times on its way off the surface.
        let searched = self.surface.searched().saturating_sub(8 * self.ledger.entries.len());
        if self.sink.findings.len() > MAX_FINDINGS || self.sink.follow_ups.len().max(searched) > MAX_TOUCHED {
            return Some("a log may have at most 200,000 faults, which touch at most 3 million values");
        }
        (self.inbox.len() > MAX_QUEUED).then_some("at most 10,000 messages may wait in the inbox at once")
    }

    pub fn finish(mut self, header: Option<&Header>) -> (Sink, State) {
        let sink = &mut self.sink;
        sink.disturbance = None;
        let open = self.turns.finish(sink);
        self.compaction.finish(sink);
        let visible = self.surface.finish(&open, self.time, sink);
        let inbox = self.inbox.finish(sink);
        self.settings.finish(&self.outline, sink);
        self.lineage.finish(header, sink);
        (self.sink, State { outline: self.outline, open, inbox, visible })
    }
}

/// The provider and model that a `request/header` names.
pub fn route_of(row: &Row) -> Option<[Draft; 2]> {
    let route = ["provider", "model"].map(|name| row.data().at("header.config").get(name));
    (row.kind == Kind::RequestHeader && route.iter().all(|part| part.is_name())).then(|| route.map(Draft::from))
}

fn check_route(cx: &mut Visit) {
    let source = cx.row.message().get("source");
    let missing = ["provider", "model"].into_iter().zip(cx.route).filter(|(name, _)| !source.get(name).is_name());
    let changes: Vec<Change> =
        missing.map(|(name, value)| set(format!("data.message.source.{name}"), value.clone())).collect();
    if !changes.is_empty() && cx.row.message().is_object() && !source.only_item().is_object() {
        cx.report(
            Finding::new(Rule::MessageSource, "a reply does not name its provider and model")
                .safe("name those of its request", changes),
        );
    }
}
