//! `explain`: the cause and the cure of a rule, or of an error that dsh showed.

use std::io::{IsTerminal, Read};

use anyhow::{Context as _, Result, bail};
use dsh_session::check::{Effect, Level, Rule};
use dsh_session::replay::Failure;
use dsh_session::store::Source;
use serde_json::{Value, json};

use super::format::human;
use super::layout::{self, Column};
use super::term::{self, BOLD, DIM, GREEN, paint};
use super::validate::{self, Checked};
use super::writing::Declined;
use super::{Context, Format, Status};

/// Far more than an error with its stack trace.
const MAX_ERROR_BYTES: u64 = 1 << 20;

/// Errors of dsh that no fault in a log is behind, each with what to do.
const NOT_IN_THE_LOG: [(&str, &str); 2] = [
    ("already in use", "Another dsh, or another program, holds this session. Quit it; closing its tab is not enough."),
    ("unknown agent preset", "The session uses an agent preset that is not installed. Install that preset again."),
];

/// Explain a rule, or an error that dsh showed; with neither, list the rules
///
/// If the error names a session of the store, that session is checked too. An error with quotes in it is
/// easiest to paste after `dsh-session explain -`, or to pipe into that.
#[derive(clap::Args)]
pub struct Args {
    /// A rule id, the words of an error, or - to read them from standard input
    #[arg(value_name = "RULE_OR_ERROR")]
    words: Vec<String>,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let text = match &*args.words.join(" ") {
        "-" => read_error()?,
        words => words.into(),
    };
    let text = text.trim();
    if text.is_empty() {
        match args.format {
            Format::Human => print_index(),
            Format::Json => print_json(Rule::ALL, None, None, None),
        }
        return Ok(Status::Fine);
    }
    let session = session_in(text, context).map(|source| validate::check_one(source, context));
    let rules = rules_for(text, session.as_ref());
    let elsewhere = NOT_IN_THE_LOG.iter().find(|(phrase, _)| rules.is_empty() && text.to_lowercase().contains(phrase));
    let advice = elsewhere.map(|(_, advice)| *advice);
    let failure = Failure::of_message(text).filter(|_| rules.is_empty() && advice.is_none());
    let is_known = !rules.is_empty() || failure.is_some() || advice.is_some();
    match args.format {
        Format::Json => print_json(&rules, failure, advice, session.as_ref()),
        Format::Human if let Some(advice) = advice => term::print(layout::wrapped("", 0, advice)),
        Format::Human if is_known => print_human(&rules, failure, session.as_ref(), context),
        Format::Human => {}
    }
    if !is_known {
        bail!(Declined(format!(
            "that is no rule id, and no error that is known here. `dsh-session explain` lists the rules, and `{}` finds what is wrong",
            context.command_on("validate", &[], "")
        )));
    }
    Ok(Status::Fine)
}

fn read_error() -> Result<String> {
    if std::io::stdin().is_terminal() {
        term::hint(format!(
            "Paste the error, then press Enter and {}.",
            if cfg!(windows) { "Ctrl-Z, Enter" } else { "Ctrl-D" }
        ));
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_ERROR_BYTES).read_to_end(&mut bytes).context("standard input")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The session of the store that an error names.
fn session_in(text: &str, context: &Context) -> Option<Source> {
    let is_id = |word: &&str| word.starts_with("session-") || uuid::Uuid::try_parse(word).is_ok();
    let words: Vec<&str> =
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(is_id).take(20).collect();
    let folders = if words.is_empty() { Vec::new() } else { context.store.session_folders() };
    context.session(words.iter().find_map(|id| folders.iter().find(|folder| folder.ends_with(id)))?).ok()
}

/// The rule of this id, or those behind this error. The session's own errors are no guess, so they come first.
fn rules_for(text: &str, session: Option<&Checked>) -> Vec<Rule> {
    if let Some(rule) = Rule::from_id(text) {
        return vec![rule];
    }
    let mut rules = Rule::behind(text);
    if let Some(session) = session {
        rules.sort_by_key(|&rule| !session.has(rule));
        if !rules.first().is_some_and(|&rule| session.has(rule)) {
            rules.splice(..0, session.findings.iter().find(|finding| finding.is_error()).map(|finding| finding.rule));
        }
    }
    rules
}

fn print_index() {
    let row = |rule: &Rule| {
        let (info, severity) = (rule.info(), rule.info().effect.severity());
        [
            (info.id.into(), BOLD),
            (severity.name().into(), human::style(severity)),
            (info.summary().into(), anstyle::Style::new()),
        ]
    };
    let columns = [("RULE", Column::Whole), ("SEVERITY", Column::Whole), ("CAUSE", Column::Text(1))];
    term::print(layout::table(columns, &Rule::ALL.iter().map(row).collect::<Vec<_>>()).join("\n"));
    term::hint(
        "\nFor one rule: dsh-session explain RULE\nFor an error of dsh, pasted or piped in: dsh-session explain -",
    );
}

fn print_human(rules: &[Rule], failure: Option<Failure>, session: Option<&Checked>, context: &Context) {
    let field =
        |label: &str, text: &str| layout::wrapped(&format!("  {} ", paint(DIM, format!("{label:7}"))), 10, text);
    let mut lines = Vec::new();
    if let Some(failure) = failure {
        lines.push(format!(
            "{}: an error of the model's provider, not a fault in a log",
            paint(BOLD, failure.class.name())
        ));
        lines.push(field("Advice:", &failure.advice()));
        lines.push(format!("\n{} {}", paint(GREEN, "next:"), context.command_on("list", &[], "--recoverable")));
    }
    let Some((rule, others)) = rules.split_first() else { return term::print(lines.join("\n")) };
    let info = rule.info();
    lines.extend([human::label(info.effect.severity(), *rule), field("Cause:", info.cause)]);
    let or_else =
        if info.effect == Effect::Skips { "dsh will not open this session. Or, without an error, " } else { "" };
    lines.extend(info.effect.describe().map(|effect| field("Effect:", &format!("{or_else}{effect}."))));
    lines.push(field("Cure:", info.cure));
    if let Some(session) = session.filter(|session| session.has(*rule)) {
        lines.push(String::new());
        lines.extend(human::log(session, session.findings.iter(), context));
    } else {
        lines.extend((!others.is_empty()).then(|| "\nThe same error can also mean:".into()));
        lines.extend(
            others
                .iter()
                .map(|other| layout::wrapped("  ", 4, &format!("{}: {}", paint(BOLD, other.id()), other.info().cause))),
        );
        let fix = info.fix.map(|level| if level == Level::Lossy { "--lossy" } else { "" });
        lines.push(format!("\n{} {}", paint(GREEN, "find it:"), context.command_on("validate", &[], "")));
        lines.extend(
            fix.map(|lossy| {
                format!("{} {}", paint(GREEN, "preview the fix:"), context.command_on("repair", &[], lossy))
            }),
        );
    }
    term::print(lines.join("\n"));
}

fn print_json(rules: &[Rule], failure: Option<Failure>, advice: Option<&str>, session: Option<&Checked>) {
    let entry = |rule: &Rule| -> Value {
        let info = rule.info();
        json!({
            "rule": info.id,
            "severity": info.effect.severity(),
            "effect": info.effect,
            "fix": info.fix,
            "cause": info.cause,
            "cure": info.cure,
            "phrases": info.phrases,
        })
    };
    term::print_json(&json!({
        "rules": rules.iter().map(entry).collect::<Vec<_>>(),
        "failure": failure.map(|failure| json!({ "class": failure.class, "advice": failure.advice() })),
        "advice": advice,
        "session": session.map(|session| session.source.label()),
    }));
}
