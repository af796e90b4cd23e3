//! What was said and done, row by row, for a person to read. It takes damaged rows as they come.

use std::collections::HashMap;

use serde::Serialize;

use super::{VisibleText, text_of};
use crate::log::{Json, Kind, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PassageKind {
    System,
    /// Typed by a person.
    Prompt,
    /// Given to the model by dsh or a plugin.
    Context,
    Attachment,
    Reasoning,
    Reply,
    RecoveredReply,
    /// A reply that was cut off, and that the chat does not show.
    Attempt,
    ToolCall,
    ToolResult,
    ToolError,
    Command,
    CommandResult,
    /// Stands for earlier messages after a compaction.
    Summary,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Passage {
    pub kind: PassageKind,
    pub seq: Option<u64>,
    /// The tool, the command, the sender of context, the kind of attachment, or the error that ended an attempt.
    pub name: String,
    /// Pairs a tool call with its result.
    pub call_id: Option<String>,
    pub text: String,
}

impl Passage {
    pub fn all_in(row: &Row) -> Vec<Self> {
        let (data, message) = (row.data(), row.message());
        let one = |kind, name: Json, text| vec![Self::new(row, kind, name, text)];
        match row.kind {
            // The summary's own row has the text of a checkpoint, and a pruned result repeats the original.
            Kind::UserMessage if message.at("source.kind").is("compact-checkpoint") => Vec::new(),
            Kind::ToolResult if row.is_replacement() => Vec::new(),
            Kind::SystemMessage => of_message(row, PassageKind::System),
            Kind::UserMessage if row.is_prompt() => of_message(row, PassageKind::Prompt),
            Kind::UserMessage | Kind::DeveloperMessage => of_message(row, PassageKind::Context),
            Kind::AssistantMessage if is_recovery(data) => of_message(row, PassageKind::RecoveredReply),
            Kind::AssistantMessage => of_message(row, PassageKind::Reply),
            Kind::ToolResult => {
                let mut passages = of_message(row, outcome(message));
                passages.iter_mut().for_each(|passage| passage.call_id = id(message.get("toolCallId")));
                passages
            }
            Kind::DispatchStart => vec![call(row, data, "subCallId")],
            Kind::Dispatch => {
                let result = Self::new(row, outcome(data), data.get("name"), text_of(data));
                vec![Self { call_id: id(data.get("subCallId")), ..result }]
            }
            Kind::Attempt => vec![attempt(row)],
            Kind::CommandRun => one(PassageKind::Command, data.get("name"), data.get("args").text().into()),
            Kind::CommandDone => one(PassageKind::CommandResult, data.get("kind"), data.get("text").text().into()),
            Kind::CompactionSummary => one(PassageKind::Summary, Json::default(), text_of(data.get("summary"))),
            _ => Vec::new(),
        }
    }

    /// Gives a result the name of its tool. `open_calls` carries the names from one passage to the next.
    pub fn name_after_call(&mut self, open_calls: &mut HashMap<String, String>) {
        match (self.kind, &self.call_id) {
            (PassageKind::ToolCall, Some(id)) => drop(open_calls.insert(id.clone(), self.name.clone())),
            (PassageKind::ToolResult | PassageKind::ToolError, Some(id)) => {
                self.name = open_calls.remove(id).unwrap_or_default()
            }
            _ => {}
        }
    }

    fn new(row: &Row, kind: PassageKind, name: Json, text: String) -> Self {
        Self { kind, seq: row.seq, name: name.text().into(), call_id: None, text }
    }
}

/// Whether the data of an `assistant/message` says that it was recovered, in either form.
pub(super) fn is_recovery(data: Json) -> bool {
    data.has("recovery") || data.has("recoveredBy")
}

fn id(json: Json) -> Option<String> {
    json.string().map(String::from)
}

fn outcome(result: Json) -> PassageKind {
    if result.get("isError").is_true() { PassageKind::ToolError } else { PassageKind::ToolResult }
}

fn text_or_json(value: Json) -> String {
    value.string().unwrap_or_else(|| String::from_utf8_lossy(value.raw())).into()
}

fn call(row: &Row, call: Json, id_member: &str) -> Passage {
    let passage = Passage::new(row, PassageKind::ToolCall, call.get("name"), text_or_json(call.get("arguments")));
    Passage { call_id: id(call.get(id_member)), ..passage }
}

fn of_message(row: &Row, kind: PassageKind) -> Vec<Passage> {
    let (message, nobody) = (row.message(), Json::default());
    let sender = if kind == PassageKind::Context { message.at("source.kind") } else { nobody };
    let content = if message.is_object() { message.get("content") } else { message };
    let mut passages = Vec::<Passage>::new();
    for block in content.items().chain((!content.is_array() && !content.is_nullish()).then_some(content)) {
        let passage = match &*block.get("type").text() {
            "text" => Passage::new(row, kind, sender, text_or_json(block.get("text"))),
            "reasoning" => Passage::new(row, PassageKind::Reasoning, nobody, text_or_json(block.get("text"))),
            "tool-call" => call(row, block, "id"),
            _ if block.has("attachment") => {
                let names = ["name", "attachmentId"].map(|member| block.get("attachment").get(member));
                let name = names.into_iter().find_map(id).unwrap_or_default();
                Passage::new(row, PassageKind::Attachment, block.get("type"), name)
            }
            _ => Passage::new(row, kind, sender, text_or_json(block)),
        };
        match passages.last_mut() {
            Some(last) if last.kind == kind && passage.kind == kind => last.text.extend(["\n\n", &passage.text]),
            _ => passages.push(passage),
        }
    }
    if passages.is_empty() && row.kind == Kind::ToolResult {
        passages.push(Passage::new(row, kind, nobody, String::new()));
    }
    passages
}

fn attempt(row: &Row) -> Passage {
    let stream = row.data().get("stream");
    let failure = stream.items().last().unwrap_or_default().at("chunk.reason.failure");
    let error = ["code", "message"].iter().filter_map(|member| id(failure.get(member))).collect::<Vec<_>>().join(": ");
    let text = VisibleText::of_stream(stream).strings().join("\n\n");
    Passage { kind: PassageKind::Attempt, seq: row.seq, name: error, call_id: None, text }
}
