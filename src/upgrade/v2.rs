//! V2 to V3: the system prompt moves from the request header to the head of the conversation,
//! "code mode" becomes PTC, and the ends of a replaced range get new names.

use sha2::{Digest as _, Sha256};

use super::entry::{self, Entry, Source};
use super::notes::{Notes, Oddity};
use crate::log::{Draft, Error, Header, Json, Kind, Row, message_event, object, text_block};

pub(super) const OLD_PTC_PRESET: &str = "code";
pub(super) const PTC_PRESET: &str = "ptc";

pub(super) fn step(header: &Header, entries: &mut Vec<Entry>, notes: &mut Notes) -> Result<(), Error> {
    let prompts = system_messages(header, entries, notes)?;
    for entry in entries.iter_mut() {
        if let Some(draft) = renamed(entry) {
            entry.replace(&draft)?;
        }
        // dsh opens a subagent only by version 3, which has every member of version 2.
        if entry.row.kind == Kind::SubagentDescriptor && entry.row.data().get("version").count() == Some(2) {
            notes.add(Oddity::OldDescriptor);
            entry.set("data.version", 3)?;
        }
    }
    entry::insert_all(entries, prompts);
    Ok(())
}

fn renamed(entry: &Entry) -> Option<Draft> {
    let (row, data) = (&entry.row, entry.row.data());
    let operation = row.json().get("surfaceOp");
    match row.kind {
        Kind::RequestHeader if data.get("header").is_object() => {
            let mut header = Draft::opened(data.get("header")).without("system");
            for name in ["tools", "adapterDefaults"].into_iter().filter(|name| data.get("header").get(name).is_empty())
            {
                header.set(name, Draft::ABSENT);
            }
            Some(row.draft().with("data", Draft::opened(data).with("header", header)))
        }
        Kind::PresetSelected if data.get("agentPreset").is(OLD_PTC_PRESET) => {
            Some(row.draft().with("data.agentPreset", PTC_PRESET))
        }
        Kind::Unknown if entry.name().is("tool/code-dispatch") => Some(row.draft().with("type", Kind::Dispatch.name())),
        Kind::Unknown if entry.name().is("tool/code-dispatch-start") => {
            Some(row.draft().with("type", Kind::DispatchStart.name()))
        }
        _ if operation.has("start") || operation.has("end") => {
            let rest = Draft::from(operation).without("start").without("end");
            let operation = rest.with("startSeq", operation.get("start")).with("endSeq", operation.get("end"));
            Some(row.draft().with("surfaceOp", operation))
        }
        _ => None,
    }
}

/// An empty head opens the first step, and is replaced whenever a request has another prompt.
fn system_messages(header: &Header, entries: &[Entry], notes: &mut Notes) -> Result<Vec<(usize, Entry)>, Error> {
    let mut messages = Vec::new();
    // The latest step, and the run in which it ended.
    let (mut latest, mut ended_in) = (None::<&Row>, None);
    // The prompt of the latest request, its digest, and the digest of the one at the head.
    let (mut prompt, mut wanted, mut written) = (None, None, None);
    for (at, entry) in entries.iter().enumerate() {
        match entry.row.kind {
            Kind::StepStart => (latest, ended_in) = (Some(&entry.row), None),
            Kind::StepEnd | Kind::TurnEnd => ended_in = Some(entry.run),
            Kind::RequestHeader => {
                prompt = Some(entry.row.data().at("header.system")).filter(|prompt| prompt.is_name());
                let previous = std::mem::replace(&mut wanted, prompt.map(Json::digest));
                if (latest.is_none() || ended_in == Some(entry.run)) && wanted != previous {
                    notes.add(Oddity::PromptOutsideStep);
                }
            }
            _ => continue,
        }
        // A step that another writer ended goes on.
        let Some(step) = latest.filter(|_| ended_in != Some(entry.run) && written != Some(wanted)) else { continue };
        let message = object! {
            "id": system_message_id(header, at, entry.row.kind),
            "role": "system",
            "source": object! { "kind": "plugin", "plugin": "@deepseek-ai/dsh-system-prompt" },
            "content": Draft::from_iter(prompt.map(text_block)),
        };
        let data = object! { "turn": step.data().get("turn"), "step": step.data().get("step"), "message": message };
        let mut row = message_event(Kind::SystemMessage, entry.time(), data);
        if written.replace(wanted).is_some() {
            // Renumbering points these at the previous system message.
            row.set("surfaceOp", object! { "op": "replace", "startSeq": 0, "endSeq": 0 });
            row.set("sourceEventSeqs", [0]);
        }
        let place = at + usize::from(entry.row.kind == Kind::StepStart);
        messages.push((place, Entry { source: Source::Prompt, ..entry.beside(&row)? }));
    }
    Ok(messages)
}

/// The id that the host gives the message that it adds for the V2 event at `seq`.
fn system_message_id(header: &Header, seq: usize, kind: Kind) -> String {
    let session = Draft::from_units(&header.get("id").units());
    let identity = Draft::from(["session-format-v2-to-v3".into(), session, seq.into(), kind.name().into()]);
    let hex: String = Sha256::digest(identity.to_bytes()).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("v2-to-v3-system-{hex}")
}
