//! A log that is opened to be looked at, whatever its damage or its age.

use anyhow::{Result, bail};
use dsh_session::check::{Finding, Host, Report, Rule};
use dsh_session::log::{self, Header, Input, Item, Log, Row, Rows};
use dsh_session::replay::{Outline, Turn};
use dsh_session::store::Source;
use serde::Serialize;
use serde_json::{Value, json};

use super::Context;
use super::term::{CYAN, GREEN, RED, YELLOW};
use super::writing::Declined;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Fine,
    Recoverable,
    Damaged,
    OlderFormat,
    NewerFormat,
    Unreadable,
}

impl State {
    pub fn label(self) -> (&'static str, anstyle::Style) {
        match self {
            Self::Fine => ("fine", GREEN),
            Self::Recoverable => ("recoverable", CYAN),
            Self::Damaged => ("damaged", RED),
            Self::OlderFormat => ("older format", YELLOW),
            Self::NewerFormat => ("newer format", YELLOW),
            Self::Unreadable => ("unreadable", RED),
        }
    }
}

pub struct Reading {
    pub source: Source,
    /// For an older log, the check of what `upgrade` would make of it.
    pub report: Report,
    pub state: State,
    /// As it is stored.
    pub version: Option<u64>,
    pub size: u64,
    input: Option<Input>,
    upgraded: Option<Log>,
}

impl Reading {
    /// What stops the log from being read is in its state and its report.
    pub fn of(source: Source, host: Host) -> Self {
        let (mut report, input) = source.check_and_keep_open(host);
        let state = match () {
            _ if report.has(Rule::OlderFormat) => State::OlderFormat,
            _ if report.has(Rule::NewerFormat) => State::NewerFormat,
            _ if input.is_none() => State::Unreadable,
            _ if report.has_errors() => State::Damaged,
            _ if report.has(Rule::Recoverable) => State::Recoverable,
            _ => State::Fine,
        };
        let (version, mut upgraded) = (report.header.as_ref().and_then(Header::version), None);
        match source.rescue_if_older(&report, input.as_ref(), host) {
            Some(Ok(rescued)) => (upgraded, report) = (Some(rescued.log), rescued.repair.report),
            Some(Err(error)) => report.findings = vec![Finding::from(&error)],
            None => {}
        }
        Self { source, report, state, version, size: input.as_ref().map_or(0, Input::size), input, upgraded }
    }

    /// Fails unless there are rows to look at.
    pub fn open(source: Source, context: &Context) -> Result<Self> {
        let reading = Self::of(source, context.host);
        let is_dismissal = |finding: &&Finding| match finding.rule {
            Rule::Unreadable | Rule::TooLarge | Rule::NotALog | Rule::NewerFormat => true,
            rule => rule == Rule::Utf16 && reading.report.header.is_none(),
        };
        let Some(finding) = reading.report.findings.iter().find(is_dismissal) else { return Ok(reading) };
        let message = format!("{}: {}", reading.source.label(), finding.message);
        if finding.rule == Rule::Unreadable { bail!(message) } else { bail!(Declined(message)) }
    }

    /// Keeps the report, and lets go of the file and the rows.
    pub fn closed(self) -> Self {
        Self { input: None, upgraded: None, ..self }
    }

    pub fn outline(&self) -> &Outline {
        &self.report.state.outline
    }

    /// The title, or else the first prompt.
    pub fn title(&self) -> Option<&str> {
        self.outline().name()
    }

    pub fn header_text(&self, name: &str) -> Option<String> {
        self.report.header.as_ref()?.get(name).string().map(String::from)
    }

    pub fn updated_at(&self) -> Option<i64> {
        self.outline().last_event_at.max(self.report.header.as_ref().and_then(Header::created_at))
    }

    pub fn recoverable_turns(&self) -> impl Iterator<Item = &Turn> {
        self.outline().turns.iter().filter(|turn| turn.recoverable().is_ok())
    }

    /// What the JSON of `list` and of `show` says of a session.
    pub fn json(&self) -> Value {
        json!({
            "path": self.source.label(),
            "id": self.header_text("id"),
            "title": self.title(),
            "project": self.header_text("cwd"),
            "parent": self.header_text("parentSession"),
            "subagent": self.is_subagent(),
            "version": self.version,
            "createdAt": self.report.header.as_ref().and_then(Header::created_at),
            "updatedAt": self.updated_at(),
            "turnCount": self.outline().turns.len(),
            "bytes": self.size,
            "state": self.state,
            "recoverableTurns": self.recoverable_turns().map(|turn| turn.number).collect::<Vec<_>>(),
        })
    }

    pub fn is_subagent(&self) -> bool {
        self.report.header.as_ref().is_some_and(Header::is_subagent)
    }

    /// Goes over the events again, in bounded memory: `prepare` in parallel, and `visit` in order, with the
    /// positions of the report, until it returns false.
    pub fn replay<T: Send>(
        &self,
        prepare: impl Fn(&Row) -> T + Sync,
        mut visit: impl FnMut(usize, &Row, T) -> bool + Send,
    ) -> Result<()> {
        let (mut position, mut is_first) = (0, true);
        let mut take = |row: &Row, prepared| {
            if !(std::mem::take(&mut is_first) && Header::of(row).is_some()) {
                position += 1;
                return if visit(position - 1, row, prepared) { Ok(()) } else { Err(log::Error::Stopped) };
            }
            Ok(())
        };
        match (&self.upgraded, &self.input) {
            (Some(log), _) => drop(log.rows.iter().try_for_each(|row| take(row, prepare(row)))),
            (None, Some(input)) => log::scan(input, Rows::Passing, &prepare, |item| match item {
                Item::Row(row, prepared) => take(&row, prepared),
                _ => Ok(()),
            })?,
            (None, None) => {}
        }
        Ok(())
    }

    /// All rows at once.
    pub fn take_log(&mut self) -> Result<Log> {
        Ok(match (self.upgraded.take(), self.input.take()) {
            (None, Some(input)) => Log::read(&input)?,
            (upgraded, _) => upgraded.unwrap_or_default(),
        })
    }
}
