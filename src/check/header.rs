//! The header's members. They are checked last, because the events are the best guide to a fix.

use super::folds::Clues;
use super::{Change, Finding, Host, Level, Options, Place, Rule};
use crate::log::{Digest, Draft, Header, Json, Row, VERSION, object};

const MEMBERS: [&str; 10] = [
    "type",
    "version",
    "id",
    "createdAt",
    "cwd",
    "parentSession",
    "isSeeded",
    "origin",
    "delegationDepth",
    "agentPreset",
];

/// Whether a path is absolute in POSIX or in Windows form.
pub(super) fn is_absolute_somewhere(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..])
}

/// The header that the events and the log's place suggest.
fn likely(clues: &Clues, options: &Options) -> Option<Header> {
    let made_up = || format!("session-{}", Digest::of_bytes(format!("{clues:?}").as_bytes()).uuid());
    let names_a_folder =
        |id: &&String| Row::new(&object! { "id": id.as_str() }).is_ok_and(|row| Header(row).folder().is_some());
    let header = object! {
        "type": "session",
        "version": VERSION,
        "id": options.likely_id.iter().chain(&clues.id).find(names_a_folder).cloned().unwrap_or_else(made_up),
        "createdAt": clues.first_time.unwrap_or(0).max(0),
        "cwd": options.likely_cwd.as_deref().or(clues.cwd.as_deref()).filter(|cwd| is_absolute_somewhere(cwd)),
        "isSeeded": clues.is_fork,
        "delegationDepth": 0,
    };
    Row::new(&header).ok().map(Header)
}

/// For a log whose header gives no version, and whose name in a store gives an older one: the header to read it by.
pub(super) fn of_older_log(header: Option<&Header>, clues: &Clues, options: &Options) -> Option<Header> {
    let is_unstated = header.and_then(Header::version).is_none();
    let version = options.likely_version.filter(|&version| version < VERSION && is_unstated)?;
    let header = header.cloned().or_else(|| likely(clues, options))?;
    Row::new(&header.0.draft().with("version", version)).ok().map(Header)
}

pub(super) fn check(header: Option<&Header>, clues: &Clues, options: &Options) -> Vec<Finding> {
    let likely = likely(clues, options);
    let likely = likely.as_ref().map_or_else(Json::default, |likely| likely.0.json());
    let findings = match header {
        Some(header) => members(header, likely, options.host),
        None => vec![Finding::new(Rule::HeaderMissing, "the log has no header").lossy(
            "build one, without the exact creation time, preset or parent",
            [Change::SetInHeader("", likely.into())],
        )],
    };
    findings.into_iter().map(|finding| finding.at(Place { line: Some(1), ..Place::default() })).collect()
}

fn members(header: &Header, likely: Json, host: Host) -> Vec<Finding> {
    let mut findings = Vec::new();
    let json = header.0.json();
    if let Some((key, _)) = json.members().find(|(key, _)| !key.is_any(&MEMBERS)) {
        let kept = MEMBERS.iter().fold(Draft::EMPTY_OBJECT, |kept, name| kept.with(name, json.get(name)));
        findings.push(
            Finding::new(Rule::HeaderInvalid, format!("the header has the extra member {}", key.brief()))
                .lossy("drop it", [Change::SetInHeader("", kept)]),
        );
    }
    let is_optional_text = |value: Json| !value.is_present() || value.is_string();
    let (stated_cwd, origin) = (header.get("cwd"), header.get("origin"));
    let demands: [(&str, bool, Level, Draft); 10] = [
        ("type", header.get("type").is("session"), Level::Safe, "session".into()),
        ("version", header.version() == Some(VERSION), Level::Lossy, VERSION.into()),
        ("id", header.folder().is_some(), Level::Lossy, likely.get("id").into()),
        ("createdAt", header.get("createdAt").count().is_some(), Level::Safe, likely.get("createdAt").into()),
        (
            "cwd",
            !stated_cwd.is_present() || is_absolute_somewhere(&stated_cwd.text()),
            Level::Lossy,
            likely.get("cwd").into(),
        ),
        ("parentSession", is_optional_text(header.get("parentSession")), Level::Safe, Draft::ABSENT),
        (
            "isSeeded",
            matches!(header.get("isSeeded").raw(), b"true" | b"false"),
            Level::Safe,
            likely.get("isSeeded").into(),
        ),
        ("origin", !origin.is_present() || origin.is_any(&["subagent", "side"]), Level::Safe, Draft::ABSENT),
        (
            "delegationDepth",
            header.get("delegationDepth").count().is_some(),
            Level::Safe,
            u64::from(origin.is("subagent")).into(),
        ),
        ("agentPreset", is_optional_text(header.get("agentPreset")), Level::Safe, Draft::ABSENT),
    ];
    for (name, _, level, value) in demands.into_iter().filter(|(_, holds, ..)| !holds) {
        let summary = if value.is_present() {
            format!("make it {}", String::from_utf8_lossy(&value.to_bytes()))
        } else {
            "remove it".into()
        };
        let finding = Finding::new(Rule::HeaderInvalid, format!("the header's {name} is {}", header.get(name).brief()));
        findings.push(finding.fix(level, summary, [Change::SetInHeader(name, value)]));
    }
    if origin.is("side") {
        findings.push(
            Finding::new(Rule::LaterHost, "only a dsh later than 0.2.1-rc.2 knows the origin \"side\"")
                .effect(host.elsewhere_only()),
        );
    }
    if !cfg!(windows) && is_absolute_somewhere(&stated_cwd.text()) && !stated_cwd.text().starts_with('/') {
        let finding = Finding::new(
            Rule::ForeignPath,
            "the working directory is a Windows path, so dsh loads this log on Windows only",
        )
        .effect(host.elsewhere_only());
        findings.push(if host == Host::Auto {
            finding
        } else {
            finding.lossy("drop the working directory", [Change::SetInHeader("cwd", Draft::ABSENT)])
        });
    }
    findings
}
