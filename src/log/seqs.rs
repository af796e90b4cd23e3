//! The one table of fields that hold a seq, and the meaning of a seq in a log that is not dense.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{Draft, Json, Kind, Row, VERSION};

/// A value that refers to events of the same log.
pub enum Reference<'a> {
    /// One seq.
    Event(Json<'a>),
    /// A list of seqs.
    List(Json<'a>),
    /// A list of seqs and inclusive `[first, last]` ranges.
    Ranges(Json<'a>),
    /// "Everything up to this seq", which stays meaningful when that event is gone.
    Through(Json<'a>),
    /// A message id that ends in the seq of its own row, or of the result that the row rewrites.
    IdSuffix(Json<'a>),
}

/// Visits every field of `row`, its own `seq` aside, that holds a seq of the same log.
pub fn references<'a>(row: &'a Row, mut visit: impl FnMut(Reference<'a>)) {
    use Reference::{Event, IdSuffix, List, Ranges, Through};
    let (json, data) = (row.json(), row.data());
    let operation = json.get("surfaceOp");
    visit(Ranges(json.get("sourceEventSeqs")));
    visit(Event(operation.get("startSeq")));
    visit(Event(operation.get("endSeq")));
    match row.kind {
        Kind::DeveloperMessage => visit(Event(data.get("headerSeq"))),
        Kind::AssistantMessage => visit(Event(data.get("recovery").get("sourceAttemptSeq"))),
        Kind::Title | Kind::TitleRequest => visit(List(data.get("messageSeqs"))),
        Kind::CompactionSummary | Kind::CompactionPrune => {
            visit(Event(data.at("shadowedRange.start")));
            visit(Event(data.at("shadowedRange.end")));
            visit(List(data.get("shadowedSeqs")));
        }
        Kind::CommandDone => visit(Event(data.get("sourceEventSeq"))),
        Kind::ImageOffload => data.get("targets").items().for_each(|target| visit(Event(target.get("seq")))),
        Kind::DeliveryAccepted if data.get("sessionFormatVersion").count() == Some(VERSION) => {
            visit(Through(data.get("throughSeq")))
        }
        Kind::ToolResult => {
            let id = row.message().get("id");
            if ["forked-tool-result-", "interrupted-tool-result-"].iter().any(|prefix| id.text().starts_with(prefix)) {
                visit(IdSuffix(id));
            }
        }
        Kind::Unknown if json.get("type").is("plugin:translator/result") => visit(Event(data.get("requestSeq"))),
        _ => {}
    }
}

/// The entries of a `sourceEventSeqs` list, unexpanded. `None` for one that is malformed.
pub fn ranges(list: Json<'_>) -> impl Iterator<Item = Option<RangeInclusive<u64>>> {
    list.items().map(|entry| {
        if !entry.is_array() {
            return entry.count().map(|seq| seq..=seq);
        }
        let mut ends = entry.items();
        let (first, last) = (ends.next()?.count()?, ends.next()?.count()?);
        (ends.next().is_none() && first <= last).then_some(first..=last)
    })
}

/// Writes `sourceEventSeqs` as the host does: in an increasing list, three or more in a row are a range.
pub fn encode_ranges(seqs: &[u64]) -> Draft {
    if !seqs.is_sorted_by(|a, b| a < b) {
        return seqs.iter().copied().collect();
    }
    let runs = seqs.chunk_by(|a, b| a + 1 == *b);
    runs.flat_map(|run| match run {
        [first, _, .., last] => vec![Draft::from([*first, *last])],
        short => short.iter().map(|&seq| seq.into()).collect(),
    })
    .collect()
}

/// Resolves stated seqs to positions, row by row. Where a seq was used twice, a reference means
/// the latest row before it.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    /// Rows below this state their own position.
    dense: u64,
    rest: BTreeMap<u64, usize>,
}

impl Numbering {
    pub fn add(&mut self, seq: u64, position: usize) {
        if seq == self.dense && seq == position as u64 && self.rest.is_empty() {
            self.dense += 1;
        } else {
            self.rest.insert(seq, position);
        }
    }

    pub fn position(&self, seq: u64) -> Option<usize> {
        self.rest.get(&seq).copied().or((seq < self.dense).then_some(seq as usize))
    }

    /// The positions of those seqs in `range` that a row has.
    pub fn positions(&self, range: RangeInclusive<u64>) -> impl Iterator<Item = usize> {
        let (first, end) = (*range.start(), range.end() + 1);
        let dense = (first..end.min(self.dense)).filter_map(|seq| self.position(seq));
        dense.chain(self.rest.range(first.max(self.dense).min(end)..end).map(|(_, &position)| position))
    }

    /// The position of `seq`, or of the nearest seq below it that a row has.
    pub fn at_or_before(&self, seq: u64) -> Option<usize> {
        let above_dense = self.rest.range(self.dense.min(seq)..=seq).next_back().map(|(_, &position)| position);
        above_dense.or_else(|| self.position(seq.min(self.dense.checked_sub(1)?)))
    }

    /// Whether every row so far states its own position.
    pub fn is_dense(&self) -> bool {
        self.rest.is_empty()
    }
}
