//! V0 and V1 log each streamed chunk as an event. Chunks that a reply cites become its `stream`;
//! any other request's chunks become an `assistant/attempt`.

use super::citation::Citation;
use super::entry::{Entry, Source};
use super::notes::{Notes, Oddity};
use super::runs::Run;
use super::stream;
use crate::log::{Draft, Error, Json, Kind, Row, event, object};

pub(super) fn fold(entries: Vec<Entry>, runs: &mut [Run], notes: &mut Notes) -> Result<Vec<Entry>, Error> {
    let mut fold = Fold { out: Vec::new(), open: Attempt::default(), runs, run_of_last_reply: 0, notes };
    for entry in entries {
        match entry.row.kind {
            _ if matches!(entry.source, Source::Chunks(_)) => fold.chunk(entry)?,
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

/// A turn's number, and a step's.
type Step = [Option<u64>; 2];

fn step_of(row: &Row) -> Step {
    let data = row.data();
    [data.get("turn").count(), data.get("step").count()]
}

/// The chunks of one request.
#[derive(Default)]
struct Attempt {
    chunks: Vec<Entry>,
    step: Step,
    /// The seq after the last chunk.
    end: u64,
    /// Where in the output the last chunk would have been.
    place: usize,
    /// Whether a later row has said that the request is over.
    is_over: bool,
}

impl Attempt {
    /// The last chunk, if it is the one that ends a stream.
    fn finish(&self) -> Option<Json<'_>> {
        Some(self.chunks.last()?.row.data().get("chunk")).filter(|chunk| chunk.get("type").is("finish"))
    }

    fn goes_on_with(&self, chunk: &Entry, step: Step) -> bool {
        // A chunk with the very next seq shows that the rows in between are another writer's.
        let follows = chunk.seq == self.end || chunk.seq > self.end && !self.is_over;
        follows && step == self.step && self.finish().is_none()
    }

    fn has_succeeded(&self) -> bool {
        !self.is_over && self.finish().is_some_and(|finish| !finish.at("reason.kind").is_any(&["error", "aborted"]))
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
        let step = step_of(&chunk.row);
        if !self.open.goes_on_with(&chunk, step) {
            self.settle()?;
        }
        let open = &mut self.open;
        open.step = step;
        (open.end, open.place, open.is_over) = (chunk.seq + chunk.source.width(), self.out.len(), false);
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
        if self.open.step != step_of(reply) {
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
