//! Builds an embedded stream from chunk rows. Deltas that follow one another share a record.

use super::entry::Entry;
use super::notes::{Notes, Oddity};
use crate::log::{Draft, Json, Row, object};

/// A kind of delta, and the packed form of a series of them.
#[derive(PartialEq, Eq)]
pub(super) struct Packing {
    delta: &'static str,
    /// The member that holds a delta's text.
    text: &'static str,
    packed: &'static str,
    /// The member that holds the texts of a series.
    pub list: &'static str,
}

const TOOL_CALL: Packing =
    Packing { delta: "tool-call-delta", text: "argumentsDelta", packed: "tool-call-chunks", list: "args" };
static PACKINGS: [Packing; 3] = [
    Packing { delta: "text-delta", text: "text", packed: "text-chunks", list: "texts" },
    Packing { delta: "reasoning-delta", text: "text", packed: "reasoning-chunks", list: "texts" },
    TOOL_CALL,
];

impl Packing {
    pub fn of_row(row: &Row) -> Option<&'static Self> {
        let name = row.json().get("type");
        PACKINGS.iter().find(|packing| name.is(packing.packed))
    }
}

/// The stream of these chunk rows, and the time of its last chunk.
pub(super) fn embed(chunks: &[Entry], notes: &mut Notes) -> (Draft, i64) {
    let mut stream = Stream::default();
    for Entry { row, .. } in chunks {
        let is_readable = match Packing::of_row(row) {
            Some(packing) => stream.packed_row(packing, row),
            None => stream.chunk_row(row),
        };
        if !is_readable {
            notes.add(Oddity::UnreadableChunk);
        }
    }
    stream.end_series();
    (stream.records.into_iter().collect(), stream.time)
}

#[derive(Default)]
struct Stream<'a> {
    records: Vec<Draft>,
    series: Option<Series<'a>>,
    time: i64,
}

/// Deltas of one block.
struct Series<'a> {
    packing: &'static Packing,
    /// What names the block: its index, and a tool call's id and name.
    block: [Json<'a>; 3],
    start: i64,
    gaps: Vec<i64>,
    texts: Vec<Json<'a>>,
}

impl<'a> Stream<'a> {
    fn packed_row(&mut self, packing: &'static Packing, row: &'a Row) -> bool {
        let (data, texts) = (row.data(), row.data().get(packing.list));
        if !texts.is_array() || !names_a_block(packing, data) || !texts.items().all(Json::is_string) {
            return false;
        }
        let (mut texts, mut gaps) = (texts.items(), data.get("dt").items());
        if let Some(first) = texts.next() {
            self.delta(packing, data, row.json().get("time0").integer().unwrap_or(self.time), first);
        }
        texts.for_each(|text| self.go_on(gaps.next().and_then(Json::integer).unwrap_or(0), text));
        true
    }

    fn chunk_row(&mut self, row: &'a Row) -> bool {
        let (chunk, time) = (row.data().get("chunk"), row.time().unwrap_or(self.time));
        let name = chunk.get("type");
        match PACKINGS.iter().find(|packing| name.is(packing.delta)) {
            Some(packing) if !names_a_block(packing, chunk) || !chunk.get(packing.text).is_string() => return false,
            // The packed form has no room for an empty id or name.
            Some(packing) if *packing != TOOL_CALL || !chunk.get("id").is("") && !chunk.get("name").is("") => {
                self.delta(packing, chunk, time, chunk.get(packing.text));
            }
            None if !name.is_any(&["block-start", "block-end", "usage", "finish"]) => return false,
            _ => {
                self.end_series();
                self.records.push(object! { "type": "chunk", "time": time, "chunk": chunk });
                self.time = time;
            }
        }
        true
    }

    fn delta(&mut self, packing: &'static Packing, owner: Json<'a>, time: i64, text: Json<'a>) {
        let of_call = |name| if *packing == TOOL_CALL { owner.get(name) } else { Json::default() };
        let block = [owner.get("index"), of_call("id"), of_call("name")];
        let is_same = |(a, b): (&Json, Json)| if a.is_present() { a.same(b) } else { !b.is_present() };
        let is_open = |series: &Series| series.packing == packing && series.block.iter().zip(block).all(is_same);
        if self.series.as_ref().is_some_and(is_open) {
            return self.go_on(time.saturating_sub(self.time), text);
        }
        self.end_series();
        self.series = Some(Series { packing, block, start: time, gaps: Vec::new(), texts: vec![text] });
        self.time = time;
    }

    fn go_on(&mut self, gap: i64, text: Json<'a>) {
        if let Some(series) = &mut self.series {
            series.gaps.push(gap);
            series.texts.push(text);
        }
        self.time = self.time.saturating_add(gap);
    }

    fn end_series(&mut self) {
        let Some(Series { packing, block: [index, id, name], start, gaps, texts }) = self.series.take() else { return };
        let gaps = Draft::from_iter(gaps);
        let record =
            object! { "type": packing.packed, "time0": start, "index": index, "dt": gaps, "id": id, "name": name };
        self.records.push(record.with(packing.list, Draft::from_iter(texts)));
    }
}

fn names_a_block(packing: &Packing, owner: Json) -> bool {
    let names_a_call = || owner.get("id").is_string() && (owner.get("name").is_string() || !owner.has("name"));
    owner.get("index").count().is_some() && (*packing != TOOL_CALL || names_a_call())
}
