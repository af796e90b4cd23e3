//! SARIF 2.1.0, for code scanning.

use std::path::Path;

use dsh_session::check::{Finding, Rule};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{file_and_line, full_message};
use crate::cli::validate::{Checked, Run};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn report(run: &Run) -> Value {
    let driver = json!({
        "name": "dsh-session",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Rule::ALL.iter().map(rule).collect::<Vec<_>>(),
    });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "invocations": [{ "executionSuccessful": !run.logs.iter().any(|log| log.has(Rule::Unreadable)) }],
            "results": run.findings().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn rule(rule: &Rule) -> Value {
    let info = rule.info();
    json!({
        "id": info.id,
        "shortDescription": text(info.summary()),
        "fullDescription": text(info.cause),
        "help": text(info.cure),
        "defaultConfiguration": { "level": info.effect.severity() },
    })
}

fn result((log, finding): (&Checked, &Finding)) -> Value {
    let (file, line) = file_and_line(log, finding);
    let mut location = json!({ "artifactLocation": { "uri": uri(file) } });
    if let Some(line) = line {
        location["region"] = json!({ "startLine": line });
    }
    json!({
        "ruleId": finding.rule.id(),
        "ruleIndex": finding.rule as usize,
        "level": finding.severity(),
        "message": text(&full_message(finding)),
        "locations": [{ "physicalLocation": location }],
        "properties": { "log": log.source.label(), "seq": finding.place.seq, "turn": finding.place.turn, "fix": finding.level() },
    })
}

/// In a message, brackets would make a link and braces a placeholder.
fn text(text: &str) -> Value {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    json!({ "text": escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped)) })
}

/// A relative path stays relative, so that it is found in the repository.
fn uri(path: &Path) -> String {
    let slash = |byte: &u8| if std::path::is_separator((*byte).into()) { b'/' } else { *byte };
    let bytes: Vec<u8> = path.as_os_str().as_encoded_bytes().iter().map(slash).collect();
    let encoded = percent_encode(&bytes, ESCAPED).to_string();
    match (path.is_absolute(), encoded.starts_with('/')) {
        (false, _) => encoded,
        (true, true) => format!("file://{encoded}"),
        (true, false) => format!("file:///{}", encoded.replacen("%3A", ":", 1)),
    }
}
