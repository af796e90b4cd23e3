mod chunks;
mod numbering;
mod versions;

use serde_json::{Value, json};

use super::*;
use crate::log::{Encoding, Input};

/// Reads rows as a log. A row without a seq gets the one after the previous row's, and a time to match.
fn old_log(header: Value, rows: impl IntoIterator<Item = Value>) -> Log {
    let mut full = json!({ "type": "session", "id": "s", "createdAt": 1, "delegationDepth": 0 });
    full.as_object_mut().unwrap().extend(header.as_object().unwrap().clone());
    let (mut text, mut next) = (format!("{full}\n"), 0);
    for mut row in rows {
        let texts = row["data"]["texts"].as_array().map(Vec::len);
        let (seq_key, time_key) = if texts.is_some() { ("seq0", "time0") } else { ("seq", "time") };
        let seq = row[seq_key].as_u64().unwrap_or(next);
        (row[seq_key], row[time_key]) = (seq.into(), (100 + seq).into());
        next = seq + texts.unwrap_or(1) as u64;
        text += &format!("{row}\n");
    }
    Log::read(&Input::from_bytes(text.into(), Some(Encoding::Plain)).unwrap()).unwrap()
}

struct Outcome {
    header: Value,
    rows: Vec<Value>,
    notes: Vec<Note>,
}

impl Outcome {
    fn of(log: Log, children: &[Child]) -> Self {
        let Upgraded { log, notes } = convert(log, children).unwrap();
        assert!(log.rows.iter().all(|row| row.seq.is_some() && row.origin.unwrap().seq == row.seq));
        let value = |row: &crate::log::Row| serde_json::from_slice(row.bytes()).unwrap();
        Self { header: value(&log.header.unwrap().0), rows: log.rows.iter().map(value).collect(), notes }
    }

    /// Each row's seq and type.
    fn outline(&self) -> String {
        let line = |row: &Value| format!("{} {}", row["seq"], row["type"].as_str().unwrap());
        self.rows.iter().map(line).collect::<Vec<_>>().join(", ")
    }

    fn has_note(&self, start: &str) -> bool {
        self.notes.iter().any(|note| note.message.starts_with(start))
    }
}

fn upgraded(version: u64, rows: impl IntoIterator<Item = Value>) -> Outcome {
    Outcome::of(old_log(json!({ "version": version }), rows), &[])
}

fn row(name: &str, data: Value) -> Value {
    json!({ "type": name, "data": data })
}

fn with(mut row: Value, name: &str, value: Value) -> Value {
    row[name] = value;
    row
}

fn at(seq: u64, row: Value) -> Value {
    with(row, "seq", seq.into())
}

/// A row of the first step of the first turn.
fn in_step(name: &str, data: Value) -> Value {
    row(name, with(with(data, "turn", 1.into()), "step", 1.into()))
}

fn mark(name: &str) -> Value {
    in_step(name, json!({}))
}

fn text(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

fn prompt(words: &str) -> Value {
    let data = json!({ "id": words, "role": "user", "content": text(words), "source": { "kind": "user" } });
    with(row("user/message", data), "surfaceOp", "append".into())
}

fn reply(words: &str) -> Value {
    let source = json!({ "kind": "model", "provider": "p", "model": "m" });
    let message = json!({ "id": words, "role": "assistant", "content": text(words), "source": source });
    with(in_step("assistant/message", json!({ "message": message })), "surfaceOp", "append".into())
}

fn citing(row: Value, seqs: Value) -> Value {
    with(row, "sourceEventSeqs", seqs)
}

fn chunk(chunk: Value) -> Value {
    in_step("assistant/chunk", json!({ "chunk": chunk }))
}

fn delta(text: &str) -> Value {
    chunk(json!({ "type": "text-delta", "index": 0, "text": text }))
}

fn packed(texts: &[&str]) -> Value {
    in_step("text-chunks", json!({ "index": 0, "dt": vec![1; texts.len() - 1], "texts": texts }))
}

fn finish(reason: &str) -> Value {
    chunk(json!({ "type": "finish", "reason": { "kind": reason } }))
}
