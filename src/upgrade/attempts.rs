//! V0 and V1 log each streamed chunk as an event. Chunks that a reply cites become its `stream`;
//! any other request's chunks become an `assistant/attempt`.

use std::ops::{Range, RangeInclusive};

use super::entry::Entry;
use super::notes::{Notes, Oddity};
use super::runs::{self, Run};
use super::stream::{self, Packing};
use crate::log::{Draft, Error, Json, Kind, Row, event, object, seqs};

pub(super) fn fold(entries: Vec<Entry>, runs: &mut [Run], notes: &mut Notes) -> Result<Vec<Entry>, Error> {
    let mut fold = Fold { out: Vec::new(), open: Attempt::default(), runs, run_of_last_reply: 0, notes };
    for entry in entries {
        match entry.row.kind {
            Kind::Unknown if entry.name().is("assistant/chunk") || Packing::of_row(&entry.row).is_some() => {
                fold.chunk(entry)?;
            }
            Kind::AssistantMessage => fold.reply(entry)?,
            kind => {
                fold.open.is_over |= matches!(kind, Kind::StepEnd | Kind::TurnEnd | Kind::Retry | Kind::RetryStarted);
                fold.out.push(entry);
            }
        }
    }
    fold.settle()?;
    Ok(fold.out)
}

/// The chunks of one request.
#[derive(Default)]
struct Attempt {
    chunks: Vec<Entry>,
    /// The seq after the last chunk.
    end: u64,
    /// Where in the output the last chunk would have been.
    place: usize,
    /// Whether a later row has said that the request is over.
    is_over: bool,
}

impl Attempt {
    fn is_in_step_of(&self, row: &Row) -> bool {
        let step = |row: &Row| ["turn", "step"].map(|name| row.data().get(name).count());
        self.chunks.last().is_some_and(|last| step(&last.row) == step(row))
    }

    /// The last chunk, if it is the one that ends a stream.
    fn finish(&self) -> Option<Json<'_>> {
        Some(self.chunks.last()?.row.data().get("chunk")).filter(|chunk| chunk.get("type").is("finish"))
    }

    fn goes_on_with(&self, chunk: &Entry) -> bool {
        // A chunk with the very next seq shows that the rows in between are another writer's.
        let follows = chunk.seq == self.end || chunk.seq > self.end && !self.is_over;
        follows && self.finish().is_none() && self.is_in_step_of(&chunk.row)
    }

    fn has_succeeded(&self) -> bool {
        !self.is_over && self.finish().is_some_and(|finish| !finish.at("reason.kind").is_any(&["error", "aborted"]))
    }
}

/// The seqs that a reply cites, as sorted ranges that do not touch.
struct Citation(Vec<Range<u64>>);

impl Citation {
    fn of(list: Json) -> Self {
        let mut cited: Vec<RangeInclusive<u64>> = seqs::ranges(list).flatten().collect();
        cited.sort_unstable_by_key(|range| *range.start());
        let mut merged: Vec<Range<u64>> = Vec::new();
        for range in cited {
            match merged.last_mut() {
                Some(last) if *range.start() <= last.end => last.end = last.end.max(range.end() + 1),
                _ => merged.push(*range.start()..range.end() + 1),
            }
        }
        Self(merged)
    }

    fn covers(&self, seqs: Range<u64>) -> bool {
        let at = self.0.partition_point(|range| range.end <= seqs.start);
        self.0.get(at).is_some_and(|range| range.start <= seqs.start && seqs.end <= range.end)
    }

    fn has(&self, chunk: &Entry) -> bool {
        self.covers(chunk.seq..chunk.seq + 1)
    }

    fn is_exactly(&self, chunks: &[Entry]) -> bool {
        let cited: u64 = self.0.iter().map(|range| range.end - range.start).sum();
        chunks.iter().all(|chunk| self.has(chunk))
            && cited == chunks.iter().map(|chunk| runs::width(&chunk.row)).sum::<u64>()
    }
}

struct Fold<'a> {
    out: Vec<Entry>,
    open: Attempt,
    runs: &'a mut [Run],
    run_of_last_reply: u32,
    notes: &'a mut Notes,
}

impl Fold<'_> {
    fn chunk(&mut self, chunk: Entry) -> Result<(), Error> {
        if !self.open.goes_on_with(&chunk) {
            self.settle()?;
        }
        let open = &mut self.open;
        (open.end, open.place, open.is_over) = (chunk.seq + runs::width(&chunk.row), self.out.len(), false);
        open.chunks.push(chunk);
        Ok(())
    }

    /// Writes the chunks that no reply took as an attempt.
    fn settle(&mut self) -> Result<(), Error> {
        let Attempt { chunks, place, .. } = std::mem::take(&mut self.open);
        let Some(last) = chunks.last() else { return Ok(()) };
        let (stream, time) = stream::embed(&chunks, self.notes);
        let data =
            object! { "turn": last.row.data().get("turn"), "step": last.row.data().get("step"), "stream": stream };
        self.out.insert(place, last.beside(&event(Kind::Attempt.name(), time, data))?);
        Ok(())
    }

    fn reply(&mut self, mut reply: Entry) -> Result<(), Error> {
        let list = reply.row.json().get("sourceEventSeqs");
        let citation = Citation::of(list);
        let chunks = if list.is_empty() { Vec::new() } else { self.take_chunks(&reply.row, &citation) };
        self.settle()?;
        let stream = if self.explain_gaps(&reply, &citation) {
            // A stream must add up to its reply, unless it is empty.
            self.notes.add(Oddity::BrokenStream);
            Draft::EMPTY_ARRAY
        } else {
            if !citation.is_exactly(&chunks) {
                self.notes.add(Oddity::LooseCitation);
            }
            stream::embed(&chunks, self.notes).0
        };
        let data = Draft::opened(reply.row.data()).with("stream", stream);
        reply.replace(&reply.row.draft().with("data", data).without("sourceEventSeqs"))?;
        self.out.push(reply);
        Ok(())
    }

    /// Takes the reply's own chunks from the open attempt.
    fn take_chunks(&mut self, reply: &Row, citation: &Citation) -> Vec<Entry> {
        if !self.open.is_in_step_of(reply) {
            return Vec::new();
        }
        let chunks = &self.open.chunks;
        let start = match chunks.iter().position(|chunk| citation.has(chunk)) {
            // A request that broke off without a trace runs straight into the next one.
            Some(first) if chunks[first].row.data().at("chunk.type").is("block-start") => first,
            Some(_) => 0,
            None if self.open.has_succeeded() => 0,
            None => chunks.len(),
        };
        self.open.chunks.split_off(start)
    }

    /// Lost seqs that the reply cites were only chunks, so no V4 row is missing there.
    fn explain_gaps(&mut self, reply: &Entry, citation: &Citation) -> bool {
        let since = std::mem::replace(&mut self.run_of_last_reply, reply.run);
        let mut is_broken = false;
        for run in &mut self.runs[since as usize + 1..=reply.run as usize] {
            if !run.lost_seqs().is_empty() && citation.covers(run.lost_seqs()) {
                (run.lost, is_broken) = (Some(0), true);
            }
        }
        is_broken
    }
}
