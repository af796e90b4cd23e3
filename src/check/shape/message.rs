//! A message's id, role, source and content, wherever an event keeps one.

use super::{Shape, blocks, reply};
use crate::check::finding::{set, unset};
use crate::check::{Effect, Finding, Level, Rule};
use crate::log::{Digest, Draft, Json, Kind, Row, object, producer_kind, text_block};

const TITLE_SOURCE: &str = "dsh-session-title-llm";

/// One message in a row.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub row: &'a Row,
    pub message: Json<'a>,
    pub path: &'a str,
    pub role: &'static str,
    /// Its index, if it is one of a list.
    index: Option<usize>,
}

/// The message of one of the five message kinds.
pub(super) fn check_own(row: &Row, shape: &mut Shape) {
    let role = row.kind.role().unwrap_or_default();
    Slot { row, message: row.message(), path: row.kind.message_path(), role, index: None }.check(shape);
    if matches!(row.kind, Kind::SystemMessage | Kind::DeveloperMessage) {
        for label in
            ["turn", "step"].into_iter().filter(|label| row.data().get(label).count().is_none_or(|number| number == 0))
        {
            let message = format!("the {label} of {} is {}", row.kind.name(), row.data().get(label).brief());
            shape.findings.push(
                Finding::new(Rule::TurnNumber, message)
                    .effect(Effect::RefusesOutright)
                    .safe("number it by its place", []),
            );
        }
    }
    if row.kind == Kind::DeveloperMessage {
        shape.findings.extend(header_citation(row));
    }
}

/// The messages of an inbox splice or a title request.
pub(super) fn check_list(row: &Row, member: &str, shape: &mut Shape) {
    let list = row.data().get(member);
    if !list.is_array() {
        let items: Draft = (list.is_object() || list.is_name()).then_some(list).into_iter().collect();
        let finding = Finding::new(Rule::MessageInvalid, format!("the messages of {} are not a list", row.kind.name()));
        return shape.findings.push(finding.safe("make them one", [set(format!("data.{member}"), items)]));
    }
    let known = shape.findings.len();
    for (index, message) in list.items().enumerate() {
        Slot { row, message, path: &format!("data.{member}.{index}"), role: "user", index: Some(index) }.check(shape);
    }
    let only = list.only_item();
    let is_request = only.get("role").is("user")
        && only.at("source.kind").is(TITLE_SOURCE)
        && only.get("content").only_item().get("type").is("text");
    if row.kind == Kind::TitleRequest && !is_request && shape.findings.len() == known {
        shape.findings.push(
            Finding::new(Rule::TitleSources, "a title request is not one text message from the title plugin")
                .set_aside(Level::Safe),
        );
    }
}

fn header_citation(row: &Row) -> Option<Finding> {
    let adds_tools = row.message().get("content").items().any(|block| block.get("type").is("tool-addition"));
    let cited = row.data().get("headerSeq");
    let finding = |message| Finding::new(Rule::ToolChange, message).effect(Effect::RefusesOutright);
    if adds_tools {
        cited
            .count()
            .is_none()
            .then(|| finding("a message adds tools, but cites no request header").safe("cite the latest one", []))
    } else {
        cited.is_present().then(|| {
            finding("a message cites a request header, but adds no tools")
                .safe("remove the citation", [unset("data.headerSeq")])
        })
    }
}

/// A whole message around a value that is none.
pub(super) fn wrapped(row: &Row, value: Json, role: &str) -> Draft {
    if value.only_item().has("content") {
        return value.only_item().into();
    }
    let source = (role == "user").then(|| object! { "kind": "user" });
    object! { "id": new_id(row, value), "role": role, "source": source, "content": content_from(row, value) }
}

fn new_id(row: &Row, value: Json) -> String {
    let place = format!("{:?} {:?} {}", row.seq, row.time(), value.span().start);
    Digest::of_bytes(value.raw()).and(Digest::of_bytes(place.as_bytes())).uuid()
}

fn content_from(row: &Row, value: Json) -> Draft {
    match value {
        _ if value.is_array() && !value.is_empty() => value.into(),
        _ if value.is_name() => [text_block(value)].into(),
        _ if value.is_object() && !value.is_empty() => [value].into(),
        _ if row.kind == Kind::AssistantMessage => reply::streamed_blocks(row),
        _ => Draft::EMPTY_ARRAY,
    }
}

impl Slot<'_> {
    /// The host checks these three as it reads each line, and the rest only in a log that it has accepted.
    fn effect(self) -> Effect {
        let is_admitted = matches!(self.row.kind, Kind::SystemMessage | Kind::DeveloperMessage | Kind::ToolResult);
        if is_admitted { Effect::RefusesOutright } else { Effect::Refuses }
    }

    pub fn name(self) -> String {
        let producer = self.message.at("source.kind");
        let from = if self.role == "user" && producer.is_name() && !producer.is("user") {
            format!(" from {}", producer.brief())
        } else {
            String::new()
        };
        match (self.row.kind, self.role) {
            (Kind::InboxSpliced, _) => format!("a queued message{from}"),
            (Kind::TitleRequest, _) => "a title request".into(),
            (_, "tool") => "a tool result".into(),
            (_, "assistant") => "a reply".into(),
            (_, role) => format!("a {role} message{from}"),
        }
    }

    fn member(self, name: &str) -> String {
        format!("{}.{name}", self.path)
    }

    /// Reports a fault that the host does not look for in a list, though a queued message comes to it later.
    pub fn report_late(self, finding: Finding, shape: &mut Shape) {
        match self.index {
            _ if finding.effect == Effect::RefusesOutright => shape.findings.push(finding),
            None => shape.findings.push(finding),
            Some(index) if self.row.kind == Kind::InboxSpliced => {
                let effect = finding.effect.min(Effect::CannotResume);
                shape.if_queued.push((index, finding.effect(effect)));
            }
            Some(_) => {}
        }
    }

    /// Reports a fault that matters only once the message is sent to the model.
    pub fn report_if_sent(self, finding: Finding, shape: &mut Shape) {
        if self.index.is_some() { self.report_late(finding, shape) } else { shape.if_visible.push(finding) }
    }

    fn check(self, shape: &mut Shape) {
        let Self { row, message, .. } = self;
        if !message.is_object() {
            // A plugin may have put the message's members directly into the data.
            let value = if message.is_present() { message } else { row.data().get("content") };
            let finding = Finding::new(Rule::MessageInvalid, format!("{} is not a message object", self.name()))
                .effect(self.effect());
            let mended =
                if self.index.is_some() && message.is_null() { Draft::ABSENT } else { wrapped(row, value, self.role) };
            return shape.findings.push(finding.safe("wrap what is there as a message", [set(self.path, mended)]));
        }
        self.identity(shape);
        shape.findings.extend(self.source());
        let content = message.get("content");
        if content.is_array() {
            blocks::check_message(self, content, shape);
        } else {
            let value = if content.is_present() { content } else { message.get("text") };
            let finding =
                Finding::new(Rule::MessageContent, format!("the content of {} is not a list of blocks", self.name()))
                    .effect(self.effect());
            self.report_late(
                finding.safe("make it one", [set(self.member("content"), content_from(row, value))]),
                shape,
            );
        }
        if row.kind == Kind::InboxSpliced
            && message.scalars().any(|value| value.is_minus_zero() || value.number().is_some_and(f64::is_infinite))
        {
            let finding = Finding::new(
                Rule::MessageInvalid,
                "a queued message holds -0 or an infinite number, which dsh cannot write",
            );
            self.report_late(finding.safe("make it 0", [set(self.path, blocks::respelled(message))]), shape);
        }
    }

    /// A bare message lacks both id and role, which is one fault.
    fn identity(self, shape: &mut Shape) {
        let (id, role) = (self.message.get("id"), self.message.get("role"));
        let (has_id, has_role) = (id.is_name(), role.is(self.role));
        if has_id && has_role {
            return;
        }
        let set_role = (!has_role).then(|| set(self.member("role"), self.role));
        let finding = if has_id {
            Finding::new(Rule::MessageRole, format!("the role of {} is {}", self.name(), role.brief()))
                .safe(format!("make it \"{}\"", self.role), set_role)
        } else {
            let (lacks, gets) =
                if has_role { ("id", "give it an id") } else { ("id or role", "give it an id and its role") };
            let set_id = set(self.member("id"), new_id(self.row, self.message));
            Finding::new(Rule::MessageId, format!("{} has no {lacks}", self.name()))
                .safe(gets, set_role.into_iter().chain([set_id]))
        };
        self.report_late(
            finding.effect(if role.is("developer") { Effect::RefusesOutright } else { self.effect() }),
            shape,
        );
    }

    /// The fold checks a reply's provider and model, since it knows which were in use.
    fn source(self) -> Option<Finding> {
        let source = self.message.get("source");
        let kind = source.get("kind");
        let required = match self.role {
            "system" => Some("system-prompt"),
            "assistant" => Some("model"),
            "tool" => Some("tool"),
            _ => None,
        };
        if kind.is("plugin") {
            let plugin = source.get("plugin").string().unwrap_or("unknown".into());
            let renamed = required.map_or_else(|| producer_kind(&plugin, self.role), String::from);
            let finding = Finding::new(
                Rule::PluginSource,
                format!("a message from {} has the retired source kind \"plugin\"", source.get("plugin").brief()),
            );
            let changes = [set(self.member("source.kind"), renamed), unset(self.member("source.plugin"))];
            return Some(finding.effect(Effect::RefusesOutright).safe("give it its V4 kind", changes));
        }
        if required.map_or(kind.is_name(), |required| kind.is(required)) {
            return None;
        }
        let likely = match self.row.kind {
            Kind::TitleRequest => TITLE_SOURCE,
            Kind::DeveloperMessage => "tool-registry",
            _ if source.has("compactionId") => "compact-checkpoint",
            _ => "user",
        };
        let change = match source.only_item() {
            wrapped if wrapped.is_object() => set(self.member("source"), wrapped),
            _ if source.is_name() && required.is_none() => set(self.member("source.kind"), source),
            _ => set(self.member("source.kind"), required.unwrap_or(likely)),
        };
        let effect = if self.role == "system" { Effect::Refuses } else { self.effect() };
        let finding =
            Finding::new(Rule::MessageSource, format!("the source kind of {} is {}", self.name(), kind.brief()));
        Some(finding.effect(effect).safe("set the source", [change]))
    }
}
