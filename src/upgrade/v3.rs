//! V3 to V4: tool results get a role of their own, a source's kind names its producer, and what
//! plugins added moves under `plugin:`.

use rayon::prelude::*;

use super::entry::Entry;
use super::restarts;
use crate::log::{Draft, Error, Json, Kind, Row, object, producer_kind, text_block};

const BLOCK_TYPES: &[&str] = &["text", "reasoning", "image", "file", "tool-call", "tool-result"];
/// In an old log, these can only be a plugin's.
const NEW_EVENT_TYPES: &[&str] = &["developer/message", "job/registered", "job/settled", "working-directory/change"];

pub(super) fn step(entries: &mut Vec<Entry>) -> Result<(), Error> {
    restarts::close_turns(entries)?;
    entries.par_iter_mut().try_for_each(|entry| {
        let mut edit = Edit { row: &entry.row, draft: None };
        edit.event();
        edit.draft.map_or(Ok(()), |draft| entry.replace(&draft))
    })
}

/// A row, copied only once something in it changes.
struct Edit<'a> {
    row: &'a Row,
    draft: Option<Draft>,
}

impl Edit<'_> {
    fn set(&mut self, path: &str, value: impl Into<Draft>) {
        self.draft.get_or_insert_with(|| self.row.draft()).set(path, value);
    }

    fn event(&mut self) {
        let (row, data, name) = (self.row, self.row.data(), self.row.json().get("type"));
        if row.json().get("ignorable").is_true() && (!row.kind.is_known() || name.is_any(NEW_EVENT_TYPES)) {
            return self.set("type", format!("plugin:{}", name.text()));
        }
        match row.kind {
            Kind::ToolResult if row.message().get("content").is_array() && !row.message().get("role").is("tool") => {
                self.set("data", Draft::opened(data).with("message", tool_message(row.message())));
            }
            kind if kind.is_message() => self.message(kind.message_path(), row.message()),
            Kind::InboxSpliced => self.messages("data.inserted"),
            Kind::TitleRequest => self.messages("data.messages"),
            Kind::CompactionSummary => {
                ["data.summary", "data.rawOutput"].into_iter().for_each(|path| self.blocks(path))
            }
            Kind::Dispatch => self.blocks("data.content"),
            Kind::TeamMessageQueued => self.blocks("data.message.content"),
            _ => {}
        }
        if matches!(row.kind, Kind::AssistantMessage | Kind::Attempt) {
            self.stream(data.get("stream"));
        }
    }

    fn messages(&mut self, path: &str) {
        for (at, message) in self.row.json().at(path).items().enumerate() {
            self.message(&format!("{path}.{at}"), message);
        }
    }

    fn message(&mut self, path: &str, message: Json) {
        let source = message.get("source");
        if let Some(plugin) = source.get("plugin").string().filter(|_| source.get("kind").is("plugin")) {
            let kind = producer_kind(&plugin, &message.get("role").text());
            self.set(&format!("{path}.source"), Draft::opened(source).with("kind", kind).without("plugin"));
        }
        self.blocks_of(&format!("{path}.content"), message.get("content"));
    }

    fn blocks(&mut self, path: &str) {
        self.blocks_of(path, self.row.json().at(path));
    }

    fn blocks_of(&mut self, path: &str, blocks: Json) {
        for (at, block) in blocks.items().enumerate() {
            if let Some(name) = plugin_block_type(block.get("type")) {
                self.set(&format!("{path}.{at}.type"), name);
            }
        }
    }

    fn stream(&mut self, stream: Json) {
        for (at, record) in stream.items().enumerate() {
            let chunk = record.get("chunk");
            let path = match &*chunk.get("type").text() {
                "block-start" => "blockType",
                "block-end" => "block.type",
                _ => continue,
            };
            if let Some(name) = plugin_block_type(chunk.at(path)) {
                self.set(&format!("data.stream.{at}.chunk.{path}"), name);
            }
        }
    }
}

fn plugin_block_type(name: Json) -> Option<String> {
    name.string().filter(|name| !BLOCK_TYPES.contains(&&**name)).map(|name| format!("plugin:{name}"))
}

fn is_wrapper(block: &Json) -> bool {
    block.get("type").is("tool-result")
}

/// A result was a user message that held one `tool-result` block, the wrapper.
fn tool_message(old: Json) -> Draft {
    let wrapper = old.get("content").items().find(is_wrapper).unwrap_or_default();
    let call = [old.at("source.callId"), wrapper.get("toolCallId")].into_iter().find(|id| id.is_name());
    let mut message = object! {
        "role": "tool",
        "source": old.get("source"),
        "toolCallId": call,
        "content": unwrapped(old.get("content")),
        "isError": wrapper.get("isError"),
        "id": old.get("id"),
    };
    let owners = [
        ("message", old, ["id", "role", "source", "content"]),
        ("result", wrapper, ["type", "toolCallId", "content", "isError"]),
    ];
    for (owner, object, listed) in owners {
        for (key, value) in object.members().filter(|(key, _)| !key.is_any(&listed)) {
            message.push_member(&format!("plugin:{owner}:{}", key.text()), value);
        }
    }
    message
}

/// The blocks in order, with each wrapper at any depth replaced by what it holds.
fn unwrapped(content: Json) -> Draft {
    let (mut blocks, mut lists) = (Vec::new(), vec![content.items()]);
    while let Some(list) = lists.last_mut() {
        match list.next() {
            None => drop(lists.pop()),
            Some(block) if is_wrapper(&block) => match block.get("content") {
                inner if inner.is_string() => blocks.push(text_block(inner)),
                inner if inner.is_object() => blocks.push(inner.into()),
                inner => lists.push(inner.items()),
            },
            Some(block) => blocks.push(match plugin_block_type(block.get("type")) {
                Some(name) => Draft::opened(block).with("type", name),
                None => block.into(),
            }),
        }
    }
    blocks.into_iter().collect()
}
