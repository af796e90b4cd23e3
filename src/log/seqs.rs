//! The one table of fields that hold a seq, and the form of a list of them.

use std::ops::{Range, RangeInclusive};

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
pub fn encode_ranges(seqs: impl IntoIterator<Item = Range<u64>>) -> Draft {
    let mut runs: Vec<Range<u64>> = seqs.into_iter().collect();
    if !runs.is_sorted_by(|a, b| a.end <= b.start) {
        // Only a list without ranges has an order of its own.
        if runs.iter().all(|run| run.end - run.start <= 1) {
            return runs.into_iter().flatten().collect();
        }
        runs.sort_by_key(|run| run.start);
    }
    runs.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    let entries = |run: Range<u64>| match run.end - run.start {
        3.. => vec![Draft::from([run.start, run.end - 1])],
        _ => run.map(Draft::from).collect(),
    };
    runs.into_iter().flat_map(entries).collect()
}
