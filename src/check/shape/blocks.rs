//! Content blocks: those that the host refuses, those that break its token meter, and those that
//! it cannot send to the model.

use super::Shape;
use super::message::Slot;
use crate::check::finding::set;
use crate::check::{Effect, Finding, Rule};
use crate::log::{Document, Draft, Json, Kind, Row, text_block};

struct Flaw {
    rule: Rule,
    effect: Effect,
    /// Harmless once the message is compacted away.
    only_if_sent: bool,
    what: String,
    mended: Vec<Draft>,
}

impl Flaw {
    fn new(effect: Effect, what: impl Into<String>, mended: impl IntoIterator<Item = Draft>) -> Self {
        Self {
            rule: Rule::BlockInvalid,
            effect,
            only_if_sent: false,
            what: what.into(),
            mended: mended.into_iter().collect(),
        }
    }

    fn if_sent(self) -> Self {
        Self { only_if_sent: self.effect < Effect::Refuses, ..self }
    }
}

pub(super) fn check_message(slot: Slot, content: Json, shape: &mut Shape) {
    let path = || format!("{}.content", slot.path);
    if let Some((worst, mended)) = mend(content, |block| flaw(block, slot.role)) {
        let finding = Finding::new(worst.rule, format!("{} holds {}", slot.name(), worst.what)).effect(worst.effect);
        let finding = finding.safe("rewrite the block, keeping what it held", [set(path(), mended)]);
        if worst.only_if_sent { slot.report_if_sent(finding, shape) } else { slot.report_late(finding, shape) }
    }
    // The patched host compares a recovered reply with its attempt unit by unit.
    if slot.row.may_hold_surrogates() && !slot.row.data().has("recovery") && content.scalars().any(has_lone_surrogate) {
        let finding = Finding::new(Rule::LoneSurrogate, format!("{} holds half of a surrogate pair", slot.name()));
        slot.report_if_sent(finding.safe("replace the half with U+FFFD", [set(path(), respelled(content))]), shape);
    }
}

/// Blocks that an event stores and the model never sees.
pub(super) fn check_stored(row: &Row, path: &str, out: &mut Vec<Finding>) {
    let bans_tool_changes = row.kind == Kind::CompactionSummary;
    let flaw = |block: Json| wrapper(block).or_else(|| tool_change(block, "user").filter(|_| bans_tool_changes));
    if let Some((worst, mended)) = mend(row.data().at(path), flaw) {
        let finding =
            Finding::new(worst.rule, format!("{} holds {}", row.kind.name(), worst.what)).effect(worst.effect);
        out.push(finding.safe("rewrite the block, keeping what it held", [set(format!("data.{path}"), mended)]));
    }
}

/// The worst flaw in a list of blocks, and the list with all flaws mended.
fn mend(content: Json, flaw: impl Fn(Json) -> Option<Flaw>) -> Option<(Flaw, Draft)> {
    let worst = content.items().filter_map(&flaw).max_by_key(|flaw| (flaw.effect, !flaw.only_if_sent))?;
    Some((
        worst,
        content.items().flat_map(|block| flaw(block).map_or_else(|| vec![block.into()], |flaw| flaw.mended)).collect(),
    ))
}

fn flaw(block: Json, role: &str) -> Option<Flaw> {
    let unless_system = |effect| if role == "system" { Effect::RefusesOutright } else { effect };
    if !block.is_object() {
        let effect = unless_system(if role == "assistant" { Effect::Refuses } else { Effect::CannotResume });
        return Some(match block.only_item() {
            _ if block.is_null() => Flaw::new(effect, "null as a block", []),
            inner if inner.is_object() => Flaw::new(effect, "a list as a block", [inner.into()]).if_sent(),
            _ => Flaw::new(effect, "a bare value as a block", [text_block(as_text(block))]).if_sent(),
        });
    }
    let kind = block.get("type");
    let name = kind.spelling();
    let needed: &[&str] = match &*name {
        b"text" | b"reasoning" => &["text"],
        b"tool-call" => &["name", "arguments"],
        b"tool-result" => return wrapper(block),
        b"tool-addition" | b"tool-removal" => return tool_change(block, role),
        _ => &[],
    };
    if let Some(member) = needed.iter().find(|member| !block.get(member).is_string()) {
        let value = block.get(member);
        let filler = match *member {
            _ if !value.is_nullish() => as_text(value),
            "name" => "unknown".into(),
            "arguments" => "{}".into(),
            _ => "".into(),
        };
        let effect = unless_system(if value.is_nullish() { Effect::CannotResume } else { Effect::Risk });
        return Some(Flaw::new(
            effect,
            format!("a {} block whose {member} is not a string", kind.text()),
            [Draft::from(block).with(member, filler)],
        ));
    }
    let attachment = || block.get("attachment");
    let (is_sendable, is_admitted) = match &*name {
        b"text" => return None,
        b"reasoning" => (!matches!(role, "system" | "developer"), true),
        b"tool-call" => {
            (!matches!(role, "system" | "developer"), block.get("id").is_name() && block.get("name").is_name())
        }
        b"image" => (matches!(role, "user" | "tool") && is_image(attachment()), is_image(attachment())),
        b"file" => (attachment().is_object(), true),
        _ => (false, kind.is_name()),
    };
    let effect = if is_admitted { Effect::CannotResume } else { unless_system(Effect::CannotResume) };
    (!is_sendable).then(|| {
        Flaw::new(
            effect,
            format!("a block of type {} that cannot be sent to the model", kind.brief()),
            [as_text_block(block)],
        )
        .if_sent()
    })
}

fn wrapper(block: Json) -> Option<Flaw> {
    let inner = block.get("content");
    block.get("type").is("tool-result").then(|| {
        let mended =
            if inner.is_array() { inner.items().map(Draft::from).collect() } else { vec![as_text_block(block)] };
        Flaw { rule: Rule::RetiredSyntax, ..Flaw::new(Effect::RefusesOutright, "a retired tool-result block", mended) }
    })
}

fn tool_change(block: Json, role: &str) -> Option<Flaw> {
    let flaw = |what, mended| Some(Flaw::new(Effect::RefusesOutright, what, [mended]));
    match block.get("type") {
        kind if !kind.is_any(&["tool-addition", "tool-removal"]) => None,
        _ if role != "developer" => flaw("a tool change, which only a developer message may", as_text_block(block)),
        _ if !block.get("toolName").is_name() => flaw("a tool change that names no tool", Draft::ABSENT),
        kind if kind.is("tool-addition") && block.has("tool") => {
            flaw("a tool addition with an inline definition", Draft::from(block).without("tool"))
        }
        _ => None,
    }
}

fn is_image(attachment: Json) -> bool {
    let has_size =
        |of: Json| ["width", "height"].iter().all(|side| of.get(side).count().is_some_and(|pixels| pixels > 0));
    let (name, original) = (attachment.get("name"), attachment.get("originalDimensions"));
    attachment.get("attachmentId").is_name()
        && attachment.get("mediaType").is_any(&["image/png", "image/jpeg", "image/webp", "image/gif"])
        && attachment.get("bytes").count().is_some()
        && has_size(attachment)
        && (!name.is_present() || name.is_string())
        && (!original.is_present() || has_size(original))
}

/// A string as it is, and any other value as its JSON text.
fn as_text(value: Json) -> Draft {
    if value.is_string() { value.into() } else { String::from_utf8_lossy(value.raw()).into() }
}

fn as_text_block(block: Json) -> Draft {
    if block.get("text").is_string() {
        Draft::from(block).with("originalType", block.get("type")).with("type", "text")
    } else {
        text_block(as_text(block))
    }
}

fn has_lone_surrogate(value: Json) -> bool {
    value.is_string() && char::decode_utf16(value.units()).any(|unit| unit.is_err())
}

/// `json` without the scalars that dsh or a provider cannot take: lone surrogates, `-0` and infinity.
pub(super) fn respelled(json: Json) -> Draft {
    let better = |value: Json| match value.number() {
        Some(number) => (value.is_minus_zero() || number.is_infinite()).then(|| Draft::from(0)),
        None => has_lone_surrogate(value).then(|| Draft::from(value.text())),
    };
    let bytes = json.spliced(json.scalars().filter_map(|value| Some((value.span(), better(value)?))).collect());
    Document::parse(&bytes).map_or_else(|_| json.into(), |document| document.root().into())
}
