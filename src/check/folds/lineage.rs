//! What depends on where a fork's inherited history ends: the seed marker, upload markers and the
//! subagent catalog. Only the end of the log tells which marker is the last.

use foldhash::{HashMap, HashSet};

use super::Visit;
use crate::check::finding::set;
use crate::check::sink::Sink;
use crate::check::{Change, Effect, Finding, Level, Place, Rule};
use crate::log::{Digest, Document, Draft, Header, Json, Kind, VERSION, object};

/// What the events tell of a header that is lost or damaged.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub id: Option<String>,
    pub cwd: Option<String>,
    pub first_time: Option<i64>,
    pub is_fork: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Lineage {
    pub clues: Clues,
    marker: Option<Place>,
    /// Each upload marker, with the session that it names.
    uploads: Vec<(Place, Digest)>,
    sessions: HashMap<Digest, Draft>,
    children: HashSet<Digest>,
    /// Faults that do not count in inherited history.
    own_faults: Vec<Finding>,
}

impl Lineage {
    pub(super) fn visit(&mut self, cx: &mut Visit) {
        self.clues.first_time = self.clues.first_time.or_else(|| cx.row.time());
        let data = cx.data;
        match cx.row.kind {
            Kind::EndSeed if cx.row.is_fork_marker() => {
                (self.marker, self.clues.id, self.clues.is_fork) = (Some(cx.place), None, true);
                (self.children, self.own_faults) = Default::default();
            }
            Kind::DeliveryAccepted if data.is_object() => self.upload(cx),
            Kind::SubagentCatalog => {
                let fault = self.catalog(data);
                self.own_faults.extend(fault.map(|fault| fault.at(cx.place)));
            }
            Kind::Dispatch if data.get("name").is("ask_user_question") && !data.get("isError").is_true() => {
                let content = data.get("content");
                if !content.is_array() || content.items().any(Json::is_null) {
                    let finding =
                        Finding::new(Rule::SubCall, "the result of a question to the user has no list of blocks")
                            .effect(Effect::CannotResume);
                    let blocks: Draft = content.items().filter(|block| !block.is_null()).collect();
                    self.own_faults.push(finding.safe("add one", [set("data.content", blocks)]).at(cx.place));
                }
            }
            Kind::UserMessage if self.clues.cwd.is_none() => {
                self.clues.cwd = data.get("source").get("sections").items().find_map(stated_directory)
            }
            _ => {}
        }
    }

    fn upload(&mut self, cx: &mut Visit) {
        let (version, session) = (cx.data.get("sessionFormatVersion"), cx.data.get("sessionId"));
        if !version.is_present() || version.count().is_some_and(|version| version != VERSION) {
            return;
        }
        let is_earlier = cx.data.get("throughSeq").count().is_some_and(|through| through < cx.seq);
        if version.count().is_none() || !is_earlier || !session.is_name() {
            return cx.report(Finding::new(Rule::Delivery, "an upload marker is malformed").set_aside(Level::Safe));
        }
        self.clues.id.get_or_insert_with(|| session.text().into_owned());
        self.sessions.entry(session.digest()).or_insert_with(|| session.into());
        self.uploads.push((cx.place, session.digest()));
    }

    fn catalog(&mut self, data: Json) -> Option<Finding> {
        let [version, child, created, mode, label] =
            ["version", "childId", "childCreatedAt", "mode", "label"].map(|name| data.get(name));
        let fits_version = match (version.number(), &*mode.text()) {
            (Some(0.0 | 1.0), "one-shot") | (Some(1.0), "unknown") | (Some(2.0), "external") => true,
            (Some(0.0 | 1.0), "continuable") => label.is_string(),
            _ => false,
        };
        let finding = |message| Finding::new(Rule::Catalog, message);
        if !child.is_string() || !self.children.insert(child.digest()) {
            return Some(finding("a subagent is listed without an id, or twice").set_aside(Level::Safe));
        }
        let label_text = label.is_string().then_some(label);
        if !fits_version || created.count().is_none() || label.is_present() && !label.is_string() {
            let entry = object! { "version": 1, "childId": child, "childCreatedAt": created.count().unwrap_or(0), "mode": "unknown", "label": label_text };
            return Some(
                finding("a subagent's entry is malformed").safe("list it as of unknown kind", [set("data", entry)]),
            );
        }
        let entry = || object! { "version": version, "childId": child, "childCreatedAt": created, "mode": mode, "label": label };
        let has_extras = data.entries().len() > 4 + usize::from(label.is_present());
        has_extras.then(|| {
            finding("a subagent's entry has an extra member")
                .effect(Effect::CannotResume)
                .safe("remove it", [set("data", entry())])
        })
    }

    pub(super) fn finish(self, header: Option<&Header>, sink: &mut Sink) {
        self.own_faults.into_iter().for_each(|finding| sink.report(finding));
        let Some(header) = header else { return };
        let (seeded, id) = (header.get("isSeeded"), header.get("id"));
        if matches!((seeded.raw(), self.marker), (b"true", None) | (b"false", Some(_))) {
            let message = if self.marker.is_some() {
                "a marker ends inherited history, but the header says that there is none"
            } else {
                "the header says that history is inherited, but no marker ends it"
            };
            let finding = Finding::new(Rule::ForkSeed, message)
                .at(self.marker.unwrap_or(Place { line: Some(1), ..Place::default() }));
            sink.report(finding.safe(
                "make the header agree with the events",
                [Change::SetInHeader("isSeeded", self.marker.is_some().into())],
            ));
        }
        let is_inherited = |place: &Place| self.marker.is_some_and(|marker| place.position < marker.position);
        let foreign = self.uploads.iter().filter(|(_, session)| id.is_name() && *session != id.digest());
        let (inherited, own): (Vec<&(Place, Digest)>, Vec<_>) = foreign.partition(|(place, _)| is_inherited(place));
        if let Some((place, parent)) = inherited.last().filter(|_| !header.get("parentSession").is_present()) {
            let finding = Finding::new(
                Rule::Delivery,
                "inherited upload markers name another session, and the header names no parent",
            );
            sink.report(
                finding
                    .safe(
                        "name that session as the parent",
                        [Change::SetInHeader("parentSession", self.sessions[parent].clone())],
                    )
                    .at(*place),
            );
        }
        if let Some((place, _)) = own.first() {
            let finding =
                Finding::new(Rule::Delivery, format!("upload markers name another session, {} in all", own.len()));
            sink.report(finding.safe("name this session in them", []).at(*place));
            own.iter().for_each(|(place, _)| sink.follow_up(Rule::Delivery, place.position, set("data.sessionId", id)));
        }
    }
}

/// The host tells the model its working directory as a JSON string inside a sentence.
fn stated_directory(section: Json) -> Option<String> {
    let text = section.get("name").is("working-directory:current").then(|| section.get("text").text())?;
    Some(Document::parse_prefix(&text.as_bytes()[text.find('"')?..]).ok()?.root().text().into_owned())
}
