//! Turns and steps: each opens and closes in order, and the events in one carry its numbers.
//!
//! Events that lie outside one open an implied turn or step, which the fix writes out.

use super::Visit;
use super::calls::Calls;
use crate::check::finding::set;
use crate::check::sink::Sink;
use crate::check::{Change, Finding, Gap, Level, Place, Rule};
use crate::log::{Json, Kind, event, object};
use crate::replay::closers::{self, Cause, OpenTail};

/// The latest turn, or the latest step of that turn.
#[derive(Clone, Copy, Debug, Default)]
struct Unit {
    /// Counted in file order; 0 before the first.
    number: u64,
    /// What the log calls it.
    label: Option<u64>,
    is_open: bool,
    is_implied: bool,
}

impl Unit {
    fn next(self, label: Option<u64>, is_implied: bool) -> Self {
        Self { number: self.number + 1, label, is_open: true, is_implied }
    }

    fn answers_to(self, label: Option<u64>) -> bool {
        label == Some(self.number) || label.is_some() && label == self.label
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Turns {
    turn: Unit,
    step: Unit,
    turn_start: Place,
    /// The position of the latest `turn/end`.
    turn_end: Option<usize>,
    /// Whether that turn was opened again, for events after its end.
    is_reopened: bool,
    step_has_reply: bool,
    /// The position and time of the latest event that belongs inside the turn.
    last_inner: (usize, i64),
    last_seq: Option<u64>,
    /// Whether the stored seqs jumped since the last labelled event. New labels then mean a new turn or step.
    has_jumped: bool,
    calls: Calls,
}

impl Turns {
    pub fn is_idle(&self) -> bool {
        !self.turn.is_open || self.is_reopened
    }

    /// The open turn.
    pub fn turn(&self) -> Option<u64> {
        (!self.is_idle()).then_some(self.turn.number)
    }

    /// The numbers of the latest turn and step.
    pub fn numbers(&self) -> (u64, u64) {
        (self.turn.number, self.step.number)
    }

    /// The labels that an event here would need in order to be in a step.
    pub fn labels_here(&self) -> (u64, u64) {
        if self.is_idle() {
            (self.turn.number + 1, 1)
        } else {
            (self.turn.number, self.step.number + u64::from(!self.step.is_open))
        }
    }

    /// Whether `label` is the open turn's, or `null` between turns.
    pub fn is_named_by(&self, label: Json) -> bool {
        if self.is_idle() { label.is_null() } else { self.turn.answers_to(label.count()) }
    }

    pub fn visit(&mut self, cx: &mut Visit, is_after_turn: bool) {
        use Kind::*;
        if let Some(seq) = cx.row.origin.and_then(|origin| origin.seq) {
            self.has_jumped |= self.last_seq.is_some_and(|last| last + 1 != seq);
            self.last_seq = Some(seq);
        }
        let kind = cx.row.kind;
        match kind {
            TurnStart => self.start_turn(cx),
            TurnEnd => self.end_turn(cx),
            StepStart => self.start_step(cx),
            StepEnd => self.end_step(cx),
            ToolResult if cx.row.is_replacement() => self.need_turn(cx, None),
            ToolCall | ToolResult if self.calls.take_late(cx) => return,
            SystemMessage | DeveloperMessage | Attempt | AssistantMessage | ToolCall | ToolResult if !is_after_turn => {
                self.need_step(cx);
                self.step_has_reply |= cx.row.kind == AssistantMessage;
                self.calls.visit(cx, self.numbers());
            }
            RequestHeader | RequestContext | Dispatch | DispatchStart => self.need_turn(cx, None),
            Retry => {
                self.need_turn(cx, cx.data.get("turn").count());
                label(cx, "turn", self.turn);
                if self.step.number > 0 || cx.data.get("step").number() != Some(0.0) {
                    label(cx, "step", self.step);
                }
            }
            _ => {
                self.follow_renumbering(cx);
                if self.turn.is_implied || !matches!(kind, UserMessage | RetryStarted | CompactionEnd) {
                    return;
                }
            }
        }
        self.last_inner = (cx.place.position, cx.time);
    }

    /// Other events may carry labels too, which the host does not check.
    fn follow_renumbering(&self, cx: &mut Visit) {
        for (name, unit) in [("turn", self.turn), ("step", self.step)] {
            if unit.label.is_some_and(|label| label != unit.number && cx.data.get(name).count() == Some(label))
                && cx.row.kind.is_known()
            {
                cx.follow_up(Rule::TurnNumber, set(format!("data.{name}"), unit.number));
            }
        }
    }

    fn start_turn(&mut self, cx: &mut Visit) {
        let label = cx.data.get("turn").count();
        if self.turn.is_open {
            let is_same = self.turn.answers_to(label) && !self.is_reopened;
            if is_same && self.turn.is_implied {
                self.turn.is_implied = false;
                return cx.follow_up(Rule::OutsideStep, Change::Remove);
            }
            if is_same && self.step.number == 0 {
                return cx.report(
                    Finding::new(Rule::TurnUnclosed, "the turn starts twice")
                        .safe("remove the second start", [Change::Remove]),
                );
            }
            if !self.turn.is_implied {
                cx.report(
                    Finding::new(Rule::TurnUnclosed, "a turn starts before the previous one has ended")
                        .safe("end the previous one as interrupted", []),
                );
            }
            self.close_turn(cx.sink);
        }
        self.turn = number(cx, "turn", self.turn);
        (self.step, self.turn_start, self.has_jumped) = (Unit::default(), cx.place, false);
    }

    fn end_turn(&mut self, cx: &mut Visit) {
        if !self.turn.is_open {
            return cx.report(Finding::new(Rule::TurnUnclosed, "a turn ends, but none is open").set_aside(Level::Safe));
        }
        if self.step.is_open {
            if !self.step.is_implied {
                cx.report(
                    Finding::new(Rule::TurnUnclosed, "the turn ends while a step is open")
                        .safe("end the step first", []),
                );
            }
            self.close_step(cx.sink);
        }
        if let Some(early) = self.turn_end.filter(|_| std::mem::take(&mut self.is_reopened)) {
            cx.sink.follow_up(Rule::OutsideStep, early, Change::SetAside);
        }
        if std::mem::take(&mut self.has_jumped) {
            self.turn.label = cx.data.get("turn").count();
        }
        label(cx, "turn", self.turn);
        (self.turn.is_open, self.turn_end) = (false, Some(cx.place.position));
    }

    fn start_step(&mut self, cx: &mut Visit) {
        self.need_turn(cx, cx.data.get("turn").count());
        if self.step.is_open {
            if self.step.answers_to(cx.data.get("step").count()) && !self.step_has_reply {
                if std::mem::take(&mut self.step.is_implied) {
                    return cx.follow_up(Rule::OutsideStep, Change::Remove);
                }
                return cx.report(
                    Finding::new(Rule::TurnUnclosed, "the step starts twice")
                        .safe("remove the second start", [Change::Remove]),
                );
            }
            if !self.step.is_implied {
                cx.report(
                    Finding::new(Rule::TurnUnclosed, "a step starts before the previous one has ended")
                        .safe("end the previous one", []),
                );
            }
            self.close_step(cx.sink);
        }
        label(cx, "turn", self.turn);
        self.step.is_implied |= self.turn.is_implied;
        self.step = number(cx, "step", self.step);
        (self.step_has_reply, self.has_jumped) = (false, false);
    }

    fn end_step(&mut self, cx: &mut Visit) {
        if !self.step.is_open {
            return cx.report(
                Finding::new(Rule::TurnUnclosed, "a step ends, but none is open")
                    .safe("remove the extra end", [Change::Remove]),
            );
        }
        label(cx, "turn", self.turn);
        label(cx, "step", self.step);
        if let Some(id) = self.calls.abandon(self.numbers(), (cx.place.position - 1, cx.time)) {
            let finding =
                Finding::new(Rule::CallUnanswered, format!("the step ends while tool call {id:.60} has no result"));
            cx.report(finding.safe("move the result into the step if it comes later, or else add an error result", []));
        }
        self.step.is_open = false;
    }

    fn need_turn(&mut self, cx: &mut Visit, label: Option<u64>) {
        let is_other = label.is_some() && !self.turn.answers_to(label);
        if self.turn.is_open && is_other && self.has_jumped {
            self.close_turn(cx.sink);
        }
        if self.turn.is_open {
            return;
        }
        let finding = Finding::new(Rule::OutsideStep, format!("{} lies outside any turn", cx.row.kind.name()));
        if self.turn_end.is_some() && !(is_other && (self.has_jumped || label > self.turn.label)) {
            self.is_reopened = true;
            self.turn = Unit { is_open: true, is_implied: true, label: label.or(self.turn.label), ..self.turn };
            cx.report(finding.safe("extend the previous turn to hold it", []));
        } else {
            (self.turn, self.step, self.turn_start) = (self.turn.next(label, true), Unit::default(), cx.place);
            let start = event(Kind::TurnStart.name(), cx.time, object! { "turn": self.turn.number });
            cx.report(finding.safe("start a turn for it", []));
            cx.follow_up(Rule::OutsideStep, Change::Insert(Gap::Before(cx.place.position), start));
        }
    }

    fn need_step(&mut self, cx: &mut Visit) {
        self.need_turn(cx, cx.data.get("turn").count());
        let step = cx.data.get("step").count();
        if std::mem::take(&mut self.has_jumped) && self.step.is_open && step.is_some() && !self.step.answers_to(step) {
            self.close_step(cx.sink);
        }
        if !self.step.is_open {
            if !self.turn.is_implied {
                cx.report(
                    Finding::new(Rule::OutsideStep, format!("{} lies outside any step", cx.row.kind.name()))
                        .safe("add a step for it", []),
                );
            }
            (self.step, self.step_has_reply) = (self.step.next(step, true), false);
            let start = closers::step_boundary(Kind::StepStart, self.turn.number, self.step.number, cx.time);
            cx.follow_up(Rule::OutsideStep, Change::Insert(Gap::Before(cx.place.position), start));
        }
        label(cx, "turn", self.turn);
        label(cx, "step", self.step);
    }

    fn close_step(&mut self, sink: &mut Sink) {
        let (position, time) = self.last_inner;
        self.calls.abandon(self.numbers(), self.last_inner);
        let end = closers::step_boundary(Kind::StepEnd, self.turn.number, self.step.number, time);
        sink.follow_up(Rule::TurnUnclosed, position, Change::Insert(Gap::Before(position + 1), end));
        self.step.is_open = false;
    }

    fn close_turn(&mut self, sink: &mut Sink) {
        if self.step.is_open {
            self.close_step(sink);
        }
        let (position, time) = self.last_inner;
        let gap = Gap::Before(position + 1);
        match self.turn_end.take().filter(|_| std::mem::take(&mut self.is_reopened)) {
            Some(end) => sink.follow_up(Rule::OutsideStep, end, Change::MoveTo(gap)),
            None => sink.follow_up(
                Rule::TurnUnclosed,
                position,
                Change::Insert(gap, closers::turn_end(self.turn.number, Cause::Interrupted, time)),
            ),
        }
        self.turn.is_open = false;
    }

    pub fn finish(mut self, sink: &mut Sink) -> OpenTail {
        if self.is_reopened {
            self.close_turn(sink);
        }
        if self.turn.is_open {
            sink.report(
                Finding::new(Rule::OpenTurn, "the turn is still running, or dsh was stopped during it")
                    .at(self.turn_start),
            );
        }
        let open = |unit: Unit| unit.is_open.then_some(unit.number);
        OpenTail { turn: open(self.turn), step: open(self.step), calls: self.calls.finish(sink) }
    }
}

/// Opens the unit after `previous`, and checks the number that its start gives it.
fn number(cx: &mut Visit, name: &str, previous: Unit) -> Unit {
    let unit = previous.next(cx.data.get(name).count(), false);
    let continues_mistake =
        previous.is_implied || unit.label.is_some() && unit.label == previous.label.map(|label| label + 1);
    if unit.label != Some(unit.number) {
        relabel(cx, name, unit, continues_mistake);
    }
    unit
}

/// Checks the number by which an event names the unit that it is in.
#[inline(always)]
fn label(cx: &mut Visit, name: &str, unit: Unit) {
    let stated = cx.data.get(name).count();
    if stated != Some(unit.number) {
        relabel(cx, name, unit, stated == unit.label && unit.number > 0 || unit.is_implied);
    }
}

fn relabel(cx: &mut Visit, name: &str, unit: Unit, is_explained: bool) {
    let stated = cx.data.get(name);
    let change = set(format!("data.{name}"), unit.number);
    if is_explained {
        cx.follow_up(Rule::TurnNumber, change);
    } else {
        let message =
            format!("the {name} of {} is {}, but this is {name} {}", cx.row.kind.name(), stated.brief(), unit.number);
        cx.report(Finding::new(Rule::TurnNumber, message).safe(format!("number {name}s in file order"), [change]));
    }
}
