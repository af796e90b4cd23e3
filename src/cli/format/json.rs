//! The JSON report. Like every report for CI, it holds no conversation text.

use dsh_session::check::{Effect, Finding, Level, Place, Severity};
use serde::Serialize;

use crate::cli::validate::Run;

#[derive(Serialize)]
pub struct Report<'a> {
    logs: Vec<LogEntry<'a>>,
    summary: Summary,
}

#[derive(Serialize)]
struct LogEntry<'a> {
    path: String,
    loads: Option<bool>,
    events: Option<usize>,
    findings: Vec<FindingEntry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FindingEntry<'a> {
    rule: &'static str,
    severity: Severity,
    effect: Effect,
    #[serde(flatten)]
    place: Place,
    message: &'a str,
    fix: Option<Level>,
    fix_summary: Option<&'a str>,
}

#[derive(Serialize)]
struct Summary {
    logs: usize,
    errors: usize,
    warnings: usize,
    notes: usize,
    allowed: usize,
}

pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingEntry<'a>> {
    let entry = |finding: &'a Finding| FindingEntry {
        rule: finding.rule.id(),
        severity: finding.severity(),
        effect: finding.effect,
        place: finding.place,
        message: &finding.message,
        fix: finding.level(),
        fix_summary: finding.fix.as_ref().map(|fix| &*fix.summary),
    };
    findings.into_iter().map(entry).collect()
}

pub fn report<'a>(run: &'a Run) -> Report<'a> {
    let count = |severity| run.findings().filter(|(_, finding)| finding.severity() == severity).count();
    Report {
        logs: run
            .logs
            .iter()
            .map(|log| LogEntry {
                path: log.source.label(),
                loads: log.loads,
                events: log.events,
                findings: findings(&log.findings),
            })
            .collect(),
        summary: Summary {
            logs: run.logs.len(),
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            notes: count(Severity::Note),
            allowed: run.allowed,
        },
    }
}
