//! Seqs: each event has the next number. Where one does not, the event after it tells why, and
//! the folds go on with the events that repair would keep.

use foldhash::{HashMap, HashSet};

use super::finding::set;
use super::folds::{Entry, Folds};
use super::shape::Shape;
use super::{Change, Finding, Place, Rule};
use crate::log::Row;
use crate::replay::closers::is_synthetic;

/// More closing rows than this in a row are not one host's work.
const MAX_CLOSERS: usize = 1_000;
/// Dropped rows this close together have one cause.
const NEARBY: usize = 8;

#[derive(Clone, Debug)]
struct Arrival {
    row: Row,
    shape: Shape,
    place: Place,
    seq: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Order {
    pub folds: Folds,
    /// The finding for damaged bytes just before the next event, which would explain a gap.
    pub damage: Option<usize>,
    expected: u64,
    /// An event with an unexpected seq, and the damage before it.
    suspect: Option<(Arrival, Option<usize>)>,
    /// Closing rows, held back until it is clear that no other writer reuses their seqs.
    closers: Vec<Arrival>,
    last_dropped: Option<usize>,
    /// The seqs that were due at each jump, with the jump's finding. A second writer comes back to one.
    left_off: HashMap<u64, usize>,
    /// The findings for jumps that nothing came back to.
    holes: HashSet<usize>,
}

impl Order {
    pub fn new(folds: Folds) -> Self {
        Self {
            folds,
            damage: None,
            expected: 0,
            suspect: None,
            closers: Vec::new(),
            last_dropped: None,
            left_off: HashMap::default(),
            holes: HashSet::default(),
        }
    }

    /// How many events have come.
    pub fn count(&self) -> usize {
        self.folds.ledger.entries.len()
    }

    pub fn push(&mut self, row: Row, shape: Shape) {
        let place = Place {
            position: self.count(),
            line: row.origin.map(|origin| origin.line),
            seq: row.origin.and_then(|origin| origin.seq),
            turn: None,
        };
        self.folds.ledger.entries.push(Entry {
            kind: row.kind,
            is_prompt: row.is_prompt(),
            fingerprint: shape.fingerprint,
        });
        let arrival = Arrival { seq: row.stated_seq(), row, shape, place };
        if let Some((suspect, damage)) = self.suspect.take() {
            self.judge(suspect, damage, arrival.seq);
        }
        let is_new = arrival.seq.is_none() && arrival.row.origin.is_none();
        if is_new || arrival.seq == Some(self.expected) {
            self.accept(arrival);
        } else {
            self.suspect = Some((arrival, self.damage));
        }
    }

    fn accept(&mut self, arrival: Arrival) {
        self.expected = arrival.seq.map_or(self.expected, |seq| seq + 1);
        let is_held = is_synthetic(&arrival.row) && self.closers.len() < MAX_CLOSERS;
        self.closers.push(arrival);
        if !is_held {
            self.release();
        }
    }

    fn release(&mut self) {
        self.closers.drain(..).for_each(|Arrival { row, shape, place, seq }| self.folds.visit(&row, shape, place, seq));
    }

    fn judge(&mut self, mut suspect: Arrival, damage: Option<usize>, next: Option<u64>) {
        let (expected, place, ledger) = (self.expected, suspect.place, &self.folds.ledger);
        let earlier = suspect.seq.and_then(|seq| ledger.numbering.position(seq));
        if earlier.is_some_and(|position| ledger.entries[position].fingerprint == suspect.shape.fingerprint) {
            return self.drop_rows(&[place], place, "events are stored twice", "remove the exact copies");
        }
        let Some(seq) = suspect.seq.filter(|_| next != Some(expected + 1)) else {
            let finding = Finding::new(
                Rule::SeqGap,
                format!("the event's seq is {}, where {expected} is due", suspect.row.json().get("seq").brief()),
            );
            suspect.seq = Some(expected).filter(|_| next != Some(expected));
            self.folds.sink.report_cause(
                finding
                    .safe("renumber it", [set("seq", suspect.seq.map_or_else(crate::log::Draft::null, Into::into))])
                    .at(place),
            );
            return self.accept(suspect);
        };
        let collision = "this seq is used twice: a second dsh took the running turn for a crash and closed it";
        if let Some(first) = self.closers.iter().position(|closer| closer.seq == Some(seq)) {
            let losers: Vec<Place> = self.closers.drain(first..).map(|closer| closer.place).collect();
            self.drop_rows(&losers, place, collision, "remove that dsh's closing rows, which hold nobody's words");
        } else if seq < expected && is_synthetic(&suspect.row) && !self.left_off.contains_key(&seq) {
            return self.drop_rows(
                &[place],
                place,
                collision,
                "remove that dsh's closing rows, which hold nobody's words",
            );
        } else {
            self.release();
            self.jump(seq, place, damage);
        }
        self.accept(suspect);
    }

    fn drop_rows(&mut self, rows: &[Place], place: Place, message: &str, summary: &'static str) {
        if self.last_dropped.replace(place.position).is_none_or(|last| last + NEARBY < place.position) {
            self.folds.sink.report_cause(Finding::new(Rule::TwoWriters, message).safe(summary, []).at(place));
        }
        rows.iter().for_each(|row| self.folds.sink.follow_up(Rule::TwoWriters, row.position, Change::Remove));
    }

    fn jump(&mut self, seq: u64, place: Place, damage: Option<usize>) {
        let (sink, expected) = (&mut self.folds.sink, self.expected);
        let cause = if let Some(cause) = self.left_off.remove(&seq) {
            self.holes.remove(&cause);
            cause
        } else if seq < expected {
            let finding = Finding::new(
                Rule::TwoWriters,
                format!("this seq comes again after {}: two writers both added events", expected - 1),
            );
            sink.report_cause(finding.safe("keep both sides, one after the other, and renumber", []).at(place))
        } else {
            let missing = if seq == expected + 1 {
                format!("event {expected} is missing")
            } else {
                format!("events {expected} to {} are missing", seq - 1)
            };
            if let Some(cause) = damage {
                sink.findings[cause].message += &format!(", and {missing}");
                sink.mark_lossy(cause);
                cause
            } else {
                let cause = sink.report_cause(
                    Finding::new(Rule::SeqGap, missing).safe("go on without them, and renumber", []).at(place),
                );
                self.holes.insert(cause);
                cause
            }
        };
        self.left_off.insert(expected, cause);
        sink.disturbance = Some(cause);
    }

    pub fn finish(mut self) -> Folds {
        if let Some((suspect, damage)) = self.suspect.take() {
            self.judge(suspect, damage, None);
        }
        self.release();
        // Mending what a hole did to the events around it means guessing what it held.
        for cause in
            std::mem::take(&mut self.folds.sink.disturbing).into_iter().filter(|cause| self.holes.contains(cause))
        {
            self.folds.sink.mark_lossy(cause);
        }
        self.folds
    }
}
