//! V3 to V4: tool results get a role of their own, a source's kind names its producer, and what
//! plugins added moves under `plugin:`.

use super::patches::Patches;
use crate::log::{Draft, Json, Kind, Row, object, producer_kind, text_block};

const BLOCK_TYPES: &[&str] = &["text", "reasoning", "image", "file", "tool-call", "tool-result"];
/// In an old log, these can only be a plugin's.
const NEW_EVENT_TYPES: &[&str] = &["developer/message", "job/registered", "job/settled", "working-directory/change"];

pub(super) fn patch(row: &Row, patches: &mut Patches) {
    let (name, data, own) = (row.json().get("type"), row.data(), row.message());
    if row.json().get("ignorable").is_true() && (!row.kind.is_known() || name.is_any(NEW_EVENT_TYPES)) {
        return patches.put(name, format!("plugin:{}", name.text()));
    }
    match row.kind {
        Kind::ToolResult if own.get("content").is_array() && !own.get("role").is("tool") => {
            patches.put(own, tool_message(own));
        }
        kind if kind.is_message() => message(own, patches),
        Kind::InboxSpliced => data.get("inserted").items().for_each(|item| message(item, patches)),
        Kind::TitleRequest => data.get("messages").items().for_each(|item| message(item, patches)),
        Kind::CompactionSummary => {
            blocks(data.get("summary"), patches);
            blocks(data.get("rawOutput"), patches);
        }
        Kind::Dispatch => blocks(data.get("content"), patches),
        Kind::TeamMessageQueued => blocks(data.at("message.content"), patches),
        _ => {}
    }
    if matches!(row.kind, Kind::AssistantMessage | Kind::Attempt) {
        for chunk in data.get("stream").items().map(|record| record.get("chunk")) {
            let name =
                if chunk.get("type").is("block-start") { chunk.get("blockType") } else { chunk.at("block.type") };
            patches.put(name, plugin_block_type(name));
        }
    }
}

fn message(message: Json, patches: &mut Patches) {
    let source = message.get("source");
    if let Some(plugin) = source.get("plugin").string().filter(|_| source.get("kind").is("plugin")) {
        let kind = producer_kind(&plugin, &message.get("role").text());
        patches.put(source, Draft::opened(source).with("kind", kind).without("plugin"));
    }
    blocks(message.get("content"), patches);
}

fn blocks(blocks: Json, patches: &mut Patches) {
    blocks.items().map(|block| block.get("type")).for_each(|name| patches.put(name, plugin_block_type(name)));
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
