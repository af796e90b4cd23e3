//! Follows a log item by item, in two ways at once: as far as the host reads it, for the host's
//! verdict, and to its end, for every fault.

use super::folds::Folds;
use super::order::Order;
use super::shape::{self, Shape};
use super::{Effect, Finding, Options, Place, Report, Rule, bytes, header};
use crate::log::{Damage, Encoding, Error, Header, Item, Junk, JunkCause, Kind, Row, VERSION};

/// The host's reading.
#[derive(Clone, Copy, Debug, Default)]
struct Verdict {
    /// How many events it had read at the first line that it could not take.
    stopped_at: Option<usize>,
    is_refused: bool,
    /// Whether that line is an error to it, and not just the end.
    stop_is_fatal: bool,
    /// In a whole zstd frame, every line has to be good.
    is_strict: bool,
    /// The host sees nothing of what is still to come.
    is_final: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Reader<'a> {
    pub options: &'a Options,
    pub header: Option<Header>,
    order: Order,
    verdict: Verdict,
    /// The finding that ends the check, because the input is no V4 log.
    dismissal: Option<Finding>,
    frames: usize,
    is_mid_line: bool,
    /// Whether the text that is coming was saved from a damaged frame.
    is_in_damage: bool,
    /// The finding for blank lines that no event has followed yet.
    trailing_blank: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a Options) -> Self {
        let order = Order::new(Folds::new(options.host));
        Self {
            options,
            header: None,
            order,
            verdict: Verdict::default(),
            dismissal: None,
            frames: 0,
            is_mid_line: false,
            is_in_damage: false,
            trailing_blank: None,
        }
    }

    pub fn set_encodings(&mut self, named: Encoding, actual: Encoding) {
        self.verdict.is_strict = actual == Encoding::Zstd;
        if named != actual {
            self.refuse(bytes::wrong_encoding(named));
        }
    }

    pub fn take(&mut self, item: Item<Shape>) -> Result<(), Error> {
        match item {
            Item::Row(row, shape) => self.row(row, shape),
            Item::Junk(junk) => self.junk(&junk),
            Item::FrameEnd { ends_row, .. } => {
                if self.frames == 0 && !self.is_in_damage && !self.verdict.is_refused {
                    let is_header_alone = self.header.is_some() && self.order.count() == 0 && ends_row;
                    // A first frame of events, or of junk, is named by what it holds.
                    if !is_header_alone && (self.header.is_some() || self.order.count() == 0) {
                        self.refuse(bytes::header_frame());
                    }
                }
                (self.frames, self.is_mid_line, self.is_in_damage) = (self.frames + 1, !ends_row, false);
            }
            Item::Torn => {
                self.enter_torn_frame();
                self.report(Finding::new(
                    Rule::TornTail,
                    "the last frame is cut short, and dsh keeps the whole events in it",
                ));
            }
            Item::Damage(damage) => self.damage(&damage),
        }
        if let Some(limit) = self.order.folds.passed_limit() {
            return Err(Error::Limit(limit));
        }
        if self.dismissal.is_some() { Err(Error::Stopped) } else { Ok(()) }
    }

    fn report(&mut self, finding: Finding) -> usize {
        let place = Place { position: self.order.count(), ..finding.place };
        self.order.folds.sink.report_cause(finding.at(place))
    }

    fn refuse(&mut self, finding: Finding) -> usize {
        self.verdict.is_refused |= !self.verdict.is_final;
        self.report(finding.effect(Effect::Refuses))
    }

    fn has_begun(&self) -> bool {
        self.header.is_some() || self.order.count() > 0
    }

    fn row(&mut self, row: Row, shape: Shape) {
        if !self.has_begun() {
            self.header = Header::of(&row);
            self.dismissal = dismissal(self.header.as_ref(), &row);
            if self.header.is_some() || self.dismissal.is_some() {
                return;
            }
        }
        if row.is_stored && !self.verdict.is_final {
            let has = |effect| shape.findings.iter().any(|finding| finding.effect == effect);
            if self.verdict.stopped_at.is_none()
                && (has(Effect::Skips) || row.stated_seq() != Some(self.order.count() as u64))
            {
                self.host_stops();
            }
            self.verdict.is_refused |= has(Effect::RefusesOutright);
            self.verdict.stop_is_fatal |= self.verdict.stopped_at.is_some() && row.kind == Kind::TurnEnd;
        }
        let is_sound = row.is_stored && !self.is_in_damage;
        self.order.push(row, shape);
        self.trailing_blank = None;
        if is_sound {
            self.order.damage = None;
        }
    }

    /// The host meets a line that it cannot take. It judges the events before that line as the whole log.
    fn host_stops(&mut self) {
        if self.verdict.is_final {
            return;
        }
        self.verdict.stop_is_fatal |= self.verdict.is_strict;
        if self.verdict.stopped_at.is_none() {
            self.verdict.is_refused =
                self.verdict.is_refused || self.verdict.stop_is_fatal || self.clone().finish().loads != Some(true);
            self.verdict.stopped_at = Some(self.order.count());
        }
    }

    fn junk(&mut self, junk: &Junk) {
        let place = Place { line: Some(junk.line), ..Place::default() };
        let finding = bytes::junk(junk, self.order.count()).at(place);
        self.host_stops();
        if junk.cause == JunkCause::Utf16 && !self.has_begun() {
            self.dismissal = Some(finding);
        } else if self.is_in_damage {
            self.order.folds.sink.absorb(finding);
        } else if !self.has_begun() {
            self.order.damage = Some(self.refuse(finding));
        } else if junk.is_terminated || junk.rows > 0 || self.verdict.is_strict {
            let index = self.report(finding);
            (self.order.damage, self.trailing_blank) = (Some(index), (junk.cause == JunkCause::Blank).then_some(index));
        } else if self.frames == 0 {
            self.report(Finding::new(Rule::TornTail, "the last line is cut short, and dsh discards it").at(place));
        }
    }

    fn enter_torn_frame(&mut self) {
        if self.frames == 0 && !self.verdict.is_refused {
            self.refuse(bytes::header_frame());
        } else if self.is_mid_line && self.verdict.stopped_at.is_none() {
            self.refuse(
                Finding::new(Rule::LineBreaks, "the last whole frame ends in the middle of a line")
                    .safe("keep the complete events", []),
            );
        }
        self.verdict.is_strict = false;
    }

    fn damage(&mut self, damage: &Damage) {
        let finding = bytes::damage(damage);
        let index = match &damage.host_tail {
            Some(text) if self.frames > 0 && !self.verdict.is_refused => {
                self.verdict = self.verdict_with_torn_frame(text);
                self.report(finding.effect(Effect::Skips))
            }
            _ => self.refuse(finding),
        };
        (self.order.damage, self.is_in_damage) = (Some(index), true);
    }

    /// The verdict of a host that finds this text in a torn frame, and nothing after it.
    fn verdict_with_torn_frame(&self, text: &[u8]) -> Verdict {
        let mut host = self.clone();
        host.enter_torn_frame();
        for line in text.split_inclusive(|&byte| byte == b'\n').filter_map(|line| line.strip_suffix(b"\n")) {
            if host.order.folds.passed_limit().is_some() {
                break;
            }
            match Row::from_bytes(line) {
                Ok(row) => host.row(row.as_stored(), shape::check(&row, self.options.host)),
                Err(_) => host.host_stops(),
            }
        }
        host.host_stops();
        Verdict { is_final: true, ..host.verdict }
    }

    pub fn finish(mut self) -> Report {
        if !self.has_begun() && self.dismissal.is_none() {
            self.dismissal = Some(Finding::new(Rule::NotALog, "the file holds neither a session header nor events"));
        }
        if let Some(finding) = self.dismissal {
            return Report { header: self.header, ..Report::of(finding) };
        }
        let (count, verdict) = (self.order.count(), self.verdict);
        let folds = self.order.finish();
        if let Some(header) = header::of_older_log(self.header.as_ref(), &folds.lineage.clues, self.options) {
            let version = header.version().unwrap_or_default();
            let message = format!("the header is lost or damaged, and the name says V{version}, so it was not checked");
            return Report { header: Some(header), ..Report::of(Finding::new(Rule::OlderFormat, message)) };
        }
        let header_findings = header::check(self.header.as_ref(), &folds.lineage.clues, self.options);
        let (mut sink, state) = folds.finish(self.header.as_ref());
        header_findings.into_iter().for_each(|finding| sink.report(finding));
        let is_refused =
            verdict.is_refused || verdict.stop_is_fatal || verdict.stopped_at.is_none() && sink.has_refusal;
        if let Some(index) = self.trailing_blank.filter(|_| !verdict.stop_is_fatal) {
            sink.findings[index].effect = Effect::Risk;
        }
        for finding in
            sink.findings.iter_mut().filter(|finding| finding.effect == Effect::Skips && verdict.stop_is_fatal)
        {
            finding.effect = Effect::Refuses;
        }
        sink.findings.sort_by_key(|finding| (finding.place.position, finding.place.line));
        let events = (!is_refused).then(|| verdict.stopped_at.unwrap_or(count));
        Report {
            header: self.header,
            loads: Some(!is_refused),
            events,
            findings: sink.findings,
            follow_ups: sink.follow_ups,
            state,
        }
    }
}

/// Why a log that starts with this row cannot be checked.
fn dismissal(header: Option<&Header>, first: &Row) -> Option<Finding> {
    let Some(header) = header else {
        let is_event = first.seq.is_some() && first.json().has("data");
        return (!is_event)
            .then(|| Finding::new(Rule::NotALog, "the file holds JSON, but not that of a dsh session log"));
    };
    let version = header.version().filter(|&version| version != VERSION)?;
    let rule = if version < VERSION { Rule::OlderFormat } else { Rule::NewerFormat };
    Some(Finding::new(rule, format!("the log is in format V{version}, so it was not checked")))
}
