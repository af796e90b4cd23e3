//! The report for a person: what is wrong, where, what dsh will do, and what to type next.

use std::collections::HashMap;

use dsh_session::check::{Effect, Finding, Group, Level, Rule, Severity};
use dsh_session::store::Source;
use unicode_width::UnicodeWidthStr;

use crate::cli::term::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, count, paint};
use crate::cli::validate::{Checked, Run};
use crate::cli::{Context, layout, writing};

/// More than this of one kind are summed up. The JSON report has them all.
const SHOWN: usize = 5;

/// A log's path and title. On a narrow terminal they take a line each.
pub fn heading(source: &Source, title: Option<&str>) -> String {
    let (path, title) = (term::line(&source.label()), title.map(term::quoted).unwrap_or_default());
    let lines = match layout::width().filter(|&room| path.width() + 2 + title.width() > room) {
        Some(room) => format!("{}\n{}", paint(BOLD, layout::cut(&path, room, true)), layout::cut(&title, room, false)),
        None => format!("{}  {title}", paint(BOLD, path)),
    };
    lines.trim_end().into()
}

/// Where a finding is, followed by what it says.
pub fn located(finding: &Finding) -> String {
    let place = finding.place;
    let parts = [("turn", place.turn), ("seq", place.seq), ("line", place.line.filter(|_| place.seq.is_none()))];
    let parts: Vec<String> = parts.iter().filter_map(|(name, number)| Some(format!("{name} {}", (*number)?))).collect();
    format!("{}{}{}", parts.join(", "), if parts.is_empty() { "" } else { ": " }, term::line(&finding.message))
}

pub fn style(severity: Severity) -> anstyle::Style {
    match severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Note => CYAN,
    }
}

/// Such as `error[seq-gap]`.
pub fn label(severity: Severity, rule: Rule) -> String {
    paint(style(severity), format!("{}[{}]", severity.name(), rule.id()))
}

/// What a finding says, so many columns in.
pub fn finding_at(indent: usize, finding: &Finding) -> String {
    let text = format!("{} {}", label(finding.severity(), finding.rule), located(finding));
    layout::wrapped(&" ".repeat(indent), indent + 4, &text)
}

pub fn finding(finding: &Finding) -> String {
    finding_at(2, finding)
}

/// Describes each finding, up to a few of each rule, and counts the rest.
pub fn abridged<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    mut describe: impl FnMut(&Finding, bool) -> String,
) -> Vec<String> {
    let (mut lines, mut seen) = (Vec::new(), HashMap::<Rule, usize>::new());
    for finding in findings {
        let earlier = seen.entry(finding.rule).or_default();
        lines.extend((*earlier < SHOWN).then(|| describe(finding, *earlier == 0)));
        *earlier += 1;
    }
    let rest =
        Rule::ALL.iter().filter_map(|rule| Some((rule, seen.get(rule)?.checked_sub(SHOWN).filter(|more| *more > 0)?)));
    lines.extend(rest.map(|(rule, more)| paint(DIM, format!("  … and {more} more of {}", rule.id()))));
    lines
}

pub fn report(run: &Run, context: &Context) -> String {
    let is_alone = run.logs.len() == 1;
    let is_crowd = |rule| run.logs.iter().filter(|log| log.has(rule)).count() > SHOWN;
    let crowds: Vec<Rule> = [Rule::OlderFormat, Rule::NewerFormat].into_iter().filter(|&rule| is_crowd(rule)).collect();
    let mut lines = Vec::new();
    for log in &run.logs {
        let shown: Vec<&Finding> = log.findings.iter().filter(|finding| !crowds.contains(&finding.rule)).collect();
        if shown.iter().any(|finding| is_alone || finding.severity() > Severity::Note) {
            lines.extend(self::log(log, shown, context));
            lines.push(String::new());
        }
    }
    lines.extend(crowds.iter().map(|&rule| layout::fitted(&crowd(rule, run, context))));
    lines.push(layout::fitted(&summary(run, context)));
    lines.join("\n")
}

/// One log, with these of its findings and the commands that mend it.
pub fn log<'a>(log: &Checked, findings: impl IntoIterator<Item = &'a Finding>, context: &Context) -> Vec<String> {
    let mut lines = vec![heading(&log.source, log.title.as_deref())];
    lines.extend(abridged(findings, |found, is_first| {
        let consequence = consequence(found).filter(|_| is_first);
        finding(found) + &consequence.map(|text| format!("\n{}", layout::wrapped("    ", 6, &text))).unwrap_or_default()
    }));
    let step = |(label, text): (&str, String)| match (format!("  {} ", paint(GREEN, label)), label) {
        (lead, "help:") => layout::wrapped(&lead, 8, &text),
        // A command stays on one line, to be pasted.
        (lead, _) => lead + &text,
    };
    lines.extend(next_steps(log, context).into_iter().map(step));
    lines
}

fn consequence(finding: &Finding) -> Option<String> {
    let (what, info) = (finding.effect.describe()?, finding.rule.info());
    // The host's words for a fault in the bytes or the header depend on the encoding.
    let shared = info.rarer_phrases.first().filter(|_| info.group > Group::Header);
    let phrase = info.phrases.first().or(shared).filter(|_| {
        finding.effect.refuses() && info.effect >= Effect::Skips
            || finding.effect == info.effect && finding.rule.info().group > Group::Structure
    });
    Some(format!(
        "{what}{}",
        phrase.map(|phrase| format!(" (with an error such as \"{}\")", phrase.trim())).unwrap_or_default()
    ))
}

fn next_steps(log: &Checked, context: &Context) -> Vec<(&'static str, String)> {
    let lossy = |level| if level == Level::Lossy { "--lossy" } else { "" };
    let mut steps = Vec::new();
    if let level @ Some(_) = log.findings.iter().filter_map(Finding::level).max() {
        steps.push(("fix:", context.command("repair", &log.source, &writing::options_for(&log.source, level))));
    }
    steps.extend(log.upgrade.map(|level| ("fix:", context.command("upgrade", &log.source, lossy(level)))));
    steps.extend(log.has(Rule::Recoverable).then(|| ("see:", context.command("recover", &log.source, ""))));
    let is_unexplained = |finding: &&Finding| {
        finding.fix.is_none()
            && finding.severity() > Severity::Note
            && log.upgrade.is_none()
            && finding.rule != Rule::Unreadable
    };
    steps.extend(log.findings.iter().find(is_unexplained).map(|finding| ("help:", finding.rule.info().cure.into())));
    steps
}

fn crowd(rule: Rule, run: &Run, context: &Context) -> String {
    let logs = || run.logs.iter().filter(|log| log.has(rule));
    let label = label(Severity::Error, rule);
    if rule == Rule::NewerFormat {
        return format!("{label} {} are in a format after V4, and were not checked", count(logs().count(), "log"));
    }
    let with = |level| logs().filter(|log| log.upgrade == Some(level)).count();
    let lossy = Some(with(Level::Lossy))
        .filter(|&more| more > 0)
        .map(|more| format!(", and {more} more with --lossy"))
        .unwrap_or_default();
    let command = context.command_on("upgrade", run.targets, "");
    format!(
        "{label} {} are in an older format, and were not checked; `{command}` would make {} sound{lossy}",
        count(logs().count(), "log"),
        with(Level::Safe)
    )
}

fn summary(run: &Run, context: &Context) -> String {
    let with = |severity| run.logs.iter().filter(|log| log.worst() == Some(severity)).count();
    let (errors, warnings) = (with(Severity::Error), with(Severity::Warning));
    let allowed = if run.allowed > 0 { format!(" ({} allowed)", count(run.allowed, "finding")) } else { String::new() };
    if let [Checked { events: Some(events), .. }] = run.logs[..]
        && errors + warnings + run.allowed == 0
    {
        return format!("{} dsh loads this log, all {}", paint(GREEN, "ok:"), count(events, "event"));
    }
    let parts = [
        (run.logs.len() - errors - warnings, "fine", GREEN),
        (errors, "with errors", RED),
        (warnings, "with warnings", YELLOW),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, what, style)| paint(*style, format!("{number} {what}")))
        .collect();
    let mut text = format!("{} checked: {}{allowed}", count(run.logs.len(), "log"), parts.join(", "));
    let sessions = run.logs.iter().filter(|log| log.has(Rule::Recoverable)).count();
    if sessions > 0 && run.logs.len() > 1 {
        text += &format!(
            "\n{} with a reply to recover: {}",
            count(sessions, "session"),
            context.command_on("list", run.targets, "--recoverable")
        );
    }
    text
}
