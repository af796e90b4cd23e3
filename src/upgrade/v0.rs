//! V0 to V1. V0 changed while it was in use; this gives its early rows their last form.

use foldhash::HashMap;

use super::entry::{Entry, Source};
use crate::log::{Digest, Draft, Error, Header, Json, Kind, object};

pub(super) fn step(header: &Header, entries: &mut [Entry]) -> Result<(), Error> {
    let mut ids = Ids { session: header.id().into(), ..Ids::default() };
    for entry in entries.iter_mut().filter(|entry| !matches!(entry.source, Source::Chunks(_))) {
        if entry.row.kind == Kind::Unknown {
            rename(entry)?;
        }
        if let Some(draft) = ids.modern_form(entry) {
            entry.replace(&draft)?;
        }
        if entry.row.kind == Kind::ToolResult {
            ids.results.insert(entry.seq, entry.row.message().get("id").into());
        }
    }
    Ok(())
}

fn rename(entry: &mut Entry) -> Result<(), Error> {
    let (name, data) = (entry.name().text(), entry.row.data());
    if let Some(phase @ ("start" | "summary" | "end" | "prune")) = name.strip_prefix("compact/") {
        entry.set("type", format!("compaction/{phase}"))
    } else if name == "steering/message" {
        let message = if data.has("message") { data.get("message").into() } else { Draft::from(data).without("turn") };
        entry.replace(&entry.row.draft().with("type", Kind::UserMessage.name()).with("data", message))
    } else {
        Ok(())
    }
}

/// The ids that early rows lack, made as the host makes them.
#[derive(Default)]
struct Ids {
    session: String,
    /// Of each tool result's message, by seq.
    results: HashMap<u64, Draft>,
    /// Of each chain of retries.
    retries: HashMap<[Digest; 4], Draft>,
    /// Of the open compaction.
    compaction: Option<Draft>,
}

impl Ids {
    fn new_id(&self, kind: &str, entry: &Entry) -> Draft {
        format!("legacy-{kind}:{}:{}", self.session, entry.seq).into()
    }

    /// `None` for a row that has it already.
    fn modern_form(&mut self, entry: &Entry) -> Option<Draft> {
        let (row, data) = (&entry.row, entry.row.data());
        let fill = |name: &str, id: Draft| (!data.has(name)).then(|| row.draft().with(&format!("data.{name}"), id));
        let is_flat = || !data.has("message") && data.has("content");
        match row.kind {
            Kind::TurnStart if data.has("trigger") => Some(row.draft().without("data.trigger")),
            Kind::TurnEnd => Some(row.draft().with("data.reason", end_reason(data.get("reason"))?)),
            Kind::RequestHeader if data.get("header").has("messagePrefix") => {
                Some(row.draft().without("data.header.messagePrefix"))
            }
            Kind::Retry => {
                let chain = ["turn", "step", "provider", "policyKey"].map(|name| data.get(name).digest());
                let id = stated(data.get("retryId")).or_else(|| self.retries.remove(&chain));
                let id = id.unwrap_or_else(|| self.new_id("retry", entry));
                self.retries.insert(chain, id.clone());
                fill("retryId", id)
            }
            Kind::CompactionStart => {
                let id = stated(data.get("compactionId")).unwrap_or_else(|| self.new_id("compaction", entry));
                fill("compactionId", self.compaction.insert(id).clone())
            }
            Kind::CompactionSummary => fill("compactionId", self.compaction.clone()?),
            Kind::CompactionEnd => fill("compactionId", self.compaction.take()?),
            Kind::EndSeed => {
                self.compaction = None;
                None
            }
            Kind::UserMessage => self.user_message(entry),
            Kind::AssistantMessage if is_flat() => Some(self.assistant_message(entry)),
            Kind::ToolResult if is_flat() && data.has("callId") => Some(self.tool_result(entry)),
            _ => None,
        }
    }

    fn user_message(&self, entry: &Entry) -> Option<Draft> {
        let (data, mut draft) = (entry.row.data(), None);
        if data.has("content") && !data.has("id") && !data.has("role") {
            draft = Some(entry.row.draft().with("data.id", self.new_id("message", entry)).with("data.role", "user"));
        }
        let source = data.get("source");
        let is_checkpoint = source.get("kind").is("plugin") && source.get("plugin").is("compact");
        if is_checkpoint && self.compaction.is_some() && !source.has("compactionId") {
            draft.get_or_insert_with(|| entry.row.draft()).set("data.source.compactionId", self.compaction.clone());
        }
        draft
    }

    fn assistant_message(&self, entry: &Entry) -> Draft {
        let data = entry.row.data();
        let message = object! {
            "id": self.new_id("message", entry),
            "role": "assistant",
            "content": data.get("content"),
            "source": Draft::from(data.get("provenance")).with("kind", "model"),
        };
        entry.row.draft().without("data.content").without("data.provenance").with("data.message", message)
    }

    fn tool_result(&self, entry: &Entry) -> Draft {
        let (data, call) = (entry.row.data(), entry.row.data().get("callId"));
        // A rewritten result is the same message as the one that it replaces.
        let replaced = entry.row.json().at("surfaceOp.start").count().and_then(|seq| self.results.get(&seq));
        let wrapper = object! {
            "type": "tool-result", "toolCallId": call, "content": data.get("content"), "isError": data.get("isError"),
        };
        let message = object! {
            "id": replaced.cloned().unwrap_or_else(|| self.new_id("message", entry)),
            "role": "user",
            "content": [wrapper],
            "source": object! { "kind": "tool", "callId": call },
        };
        let flat = ["data.callId", "data.content", "data.isError"];
        flat.into_iter().fold(entry.row.draft(), Draft::without).with("data.message", message)
    }
}

fn stated(id: Json) -> Option<Draft> {
    id.is_name().then(|| id.into())
}

fn end_reason(reason: Json) -> Option<Draft> {
    let aborted = |cause: &str| Draft::from(reason).with("kind", "aborted").with("reason.kind", cause);
    match &*reason.get("kind").text() {
        "aborted" if !reason.has("reason") => Some(aborted("legacy")),
        "disposed" => Some(aborted("disposed")),
        "error" if !reason.has("error") => {
            let code = reason.get("code").string().unwrap_or("UNKNOWN".into());
            let failure = reason.get("failure");
            let described = || object! { "message": reason.get("message"), "code": code };
            let error = if failure.is_present() { failure.into() } else { described() };
            let moved = ["step", "failure", "message", "code"];
            Some(moved.into_iter().fold(Draft::from(reason), Draft::without).with("error", error))
        }
        _ => None,
    }
}
