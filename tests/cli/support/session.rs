//! Builds small logs in the shape that the host writes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

const START: u64 = 1_790_000_000_000;

#[derive(Clone, Debug)]
pub struct Session {
    pub header: Value,
    pub rows: Vec<Value>,
    turn: u64,
    step: u64,
}

fn text(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

impl Session {
    pub fn new(id: &str) -> Self {
        let header = json!({
            "type": "session", "version": 4, "id": id, "createdAt": START,
            "cwd": "/tmp/demo", "isSeeded": false, "delegationDepth": 0,
        });
        Self { header, rows: Vec::new(), turn: 0, step: 0 }
    }

    /// Reads a log of either encoding.
    pub fn read(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap();
        let text = String::from_utf8(zstd::decode_all(&bytes[..]).unwrap_or(bytes)).unwrap();
        let mut rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let header = rows.remove(0);
        let turn = rows.iter().filter(|row| row["type"] == "turn/start").count() as u64;
        Self { header, rows, turn, step: 0 }
    }

    pub fn event(mut self, kind: &str, data: Value) -> Self {
        let seq = self.rows.len() as u64;
        let mut row = json!({ "type": kind, "seq": seq, "time": START + 1000 * seq, "data": data });
        if kind.ends_with("/message") || kind == "tool/result" {
            row["surfaceOp"] = "append".into();
        }
        self.rows.push(row);
        self
    }

    /// Adds an event that carries the numbers of the open turn and step.
    pub fn in_step(self, kind: &str, data: Value) -> Self {
        let mut labelled = json!({ "turn": self.turn, "step": self.step });
        labelled.as_object_mut().unwrap().extend(data.as_object().unwrap().clone());
        self.event(kind, labelled)
    }

    fn message(&self, role: &str, content: Value, source: Value) -> Value {
        json!({ "id": format!("m{}", self.rows.len()), "role": role, "content": content, "source": source })
    }

    /// Puts a prompt into the empty inbox.
    pub fn queue(self, prompt: &str) -> Self {
        let message = self.message("user", text(prompt), json!({ "kind": "user" }));
        self.event("agent/inbox/spliced", json!({ "target": "next-turn", "start": 0, "inserted": [message] }))
    }

    /// Opens a turn and its first step.
    pub fn ask(self, prompt: &str) -> Self {
        let mut this = self.queue(prompt);
        let (message, turn) = (this.rows.last().unwrap()["data"]["inserted"][0].clone(), this.turn + 1);
        (this.turn, this.step) = (turn, 1);
        let taken = json!({ "target": "next-turn", "start": 0, "removedCount": 1, "inserted": [] });
        this = this.event("turn/start", json!({ "turn": turn })).event("agent/inbox/spliced", taken);
        this = this.in_step("step/start", json!({}));
        if turn > 1 {
            return this.event("user/message", message);
        }
        let system = this.message("system", text("You plan trips."), json!({ "kind": "system-prompt" }));
        let config = json!({ "provider": "deepseek-official", "model": "deepseek-v4-flash" });
        this.in_step("system/message", json!({ "message": system }))
            .event("user/message", message)
            .event("request/header", json!({ "header": { "config": config }, "reason": "initial" }))
    }

    fn say(self, content: Value) -> Self {
        let source = json!({ "kind": "model", "provider": "deepseek-official", "model": "deepseek-v4-flash" });
        let message = self.message("assistant", content, source);
        self.in_step("assistant/message", json!({ "message": message, "stream": [] }))
    }

    /// Adds a tool call with its result, and opens the next step.
    pub fn tool(self, name: &str, result: &str) -> Self {
        let id = format!("call{}", self.rows.len());
        let this = self.say(json!([{ "type": "tool-call", "id": id, "name": name, "arguments": "{}" }]));
        let this = this.in_step("tool/call", json!({ "callId": id, "name": name, "arguments": "{}" }));
        let mut message = this.message("tool", text(result), json!({ "kind": "tool", "callId": id }));
        (message["toolCallId"], message["isError"]) = (id.into(), false.into());
        let call = this.rows.len() - 1;
        let mut this = this.in_step("tool/result", json!({ "message": message }));
        this.rows[call + 1]["sourceEventSeqs"] = json!([call]);
        this = this.in_step("step/end", json!({}));
        this.step += 1;
        this.in_step("step/start", json!({}))
    }

    /// Adds a failed attempt that had streamed this text.
    pub fn attempt(self, streamed: &str) -> Self {
        let run = json!({ "type": "text-chunks", "time0": START, "index": 0, "dt": [], "texts": [streamed] });
        self.in_step("assistant/attempt", json!({ "stream": [run] }))
    }

    /// Closes the open step and turn.
    pub fn end(self, reason: Value) -> Self {
        let turn = self.turn;
        self.in_step("step/end", json!({})).event("turn/end", json!({ "turn": turn, "reason": reason }))
    }

    pub fn reply(self, reply: &str) -> Self {
        self.say(text(reply)).end(json!({ "kind": "completed" }))
    }

    pub fn fail(self, code: &str, message: &str) -> Self {
        self.end(json!({ "kind": "error", "error": { "message": message, "code": code } }))
    }

    pub fn turn(self, prompt: &str, reply: &str) -> Self {
        self.ask(prompt).reply(reply)
    }

    pub fn title(self, title: &str) -> Self {
        self.event("session/title", json!({ "title": title, "messageSeqs": [], "source": { "kind": "user" } }))
    }

    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.rows.iter().filter(move |row| row["type"] == kind)
    }

    /// The text blocks of all messages, in file order.
    pub fn texts(&self) -> Vec<&str> {
        let messages = self.rows.iter().flat_map(|row| [&row["data"], &row["data"]["message"]]);
        let blocks = messages.filter(|message| message["role"].is_string()).filter_map(|m| m["content"].as_array());
        blocks.flatten().filter_map(|block| block["text"].as_str()).collect()
    }

    /// Changes the last event of a type.
    pub fn edit(mut self, kind: &str, change: impl FnOnce(&mut Value)) -> Self {
        change(self.rows.iter_mut().rfind(|row| row["type"] == kind).unwrap());
        self
    }

    /// The session's folder in a store. Right for plain ASCII paths and ids.
    pub fn folder(&self) -> PathBuf {
        let [cwd, id] = ["cwd", "id"].map(|name| self.header[name].as_str().unwrap());
        Path::new(&format!("--{}--", cwd.trim_start_matches('/').replace('/', "-"))).join(id)
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        [&self.header].into_iter().chain(&self.rows).map(|row| format!("{row}\n"))
    }

    pub fn text(&self) -> String {
        self.lines().collect()
    }

    /// One checksummed frame for each line.
    pub fn frames(&self) -> Vec<Vec<u8>> {
        let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
        compressor.include_checksum(true).unwrap();
        self.lines().map(|line| compressor.compress(line.as_bytes()).unwrap()).collect()
    }

    pub fn zstd(&self) -> Vec<u8> {
        self.frames().concat()
    }
}
