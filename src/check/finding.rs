//! What a check reports, and the row changes that would mend it.

use std::borrow::Cow;

use serde::Serialize;

use super::Rule;
use crate::log::Draft;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// What dsh does about a fault, from the mildest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Note,
    Risk,
    /// It works, but the log claims something that is not true.
    Misleads,
    Unchecked,
    CannotResume,
    /// dsh stops reading here. That becomes a refusal if a turn ends later on, or the frame is whole.
    Skips,
    Refuses,
    /// dsh refuses the log even if it has stopped reading before this row.
    #[serde(rename = "refuses")]
    RefusesOutright,
    EmptiesList,
}

impl Effect {
    pub fn severity(self) -> Severity {
        match self {
            Self::Note => Severity::Note,
            Self::Risk => Severity::Warning,
            _ => Severity::Error,
        }
    }

    pub fn refuses(self) -> bool {
        matches!(self, Self::Refuses | Self::RefusesOutright)
    }

    /// For a reader, where there is something to say.
    pub fn describe(self) -> Option<&'static str> {
        match self {
            Self::Note | Self::Risk | Self::Misleads | Self::Unchecked => None,
            Self::CannotResume => Some("dsh loads this session but cannot continue it"),
            Self::Skips => Some("dsh silently drops everything from here on, and erases it on the next resume"),
            Self::Refuses | Self::RefusesOutright => Some("dsh will not open this session"),
            Self::EmptiesList => Some("dsh shows no sessions at all while this is there"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Keeps every complete event that a person or the model wrote.
    Safe,
    /// Guesses, or drops something.
    Lossy,
}

/// Where in a log something is, as the file that was read has it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Place {
    /// The index among the events. For what is no event, that of the next one.
    #[serde(skip)]
    pub position: usize,
    pub line: Option<u64>,
    pub seq: Option<u64>,
    pub turn: Option<u64>,
}

/// One fault, or something worth knowing.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub effect: Effect,
    pub place: Place,
    /// Holds no conversation text.
    pub message: String,
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub level: Level,
    /// What it does, in plain words.
    pub summary: Cow<'static, str>,
    /// Changes to the finding's own row. Those to other rows are in the report's follow-ups.
    pub(crate) changes: Vec<Change>,
}

/// A place between rows. New rows go there in the order in which they were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Comes before whatever is put before the next row.
    After(usize),
    Before(usize),
}

/// A change to one row. Seqs in new values are those that the log states before the change.
#[derive(Clone, Debug)]
pub enum Change {
    /// Sets the value at a path, or removes it.
    Set(String, Draft),
    SetInHeader(&'static str, Draft),
    /// Gives the row the time of the row before it.
    BorrowTime,
    /// Makes a rewrite of a tool result equal to the result at this position, its content aside.
    CopyResult(usize),
    Insert(Gap, Draft),
    MoveTo(Gap),
    Remove,
    /// Wraps the row, whole, in an event that dsh passes over.
    SetAside,
}

pub(super) fn set(path: impl Into<String>, value: impl Into<Draft>) -> Change {
    Change::Set(path.into(), value.into())
}

pub(super) fn unset(path: impl Into<String>) -> Change {
    Change::Set(path.into(), Draft::ABSENT)
}

/// A change that completes the fix of a finding elsewhere.
#[derive(Clone, Debug)]
pub struct FollowUp {
    pub rule: Rule,
    pub position: usize,
    pub change: Change,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self { rule, effect: rule.info().effect, place: Place::default(), message: message.into(), fix: None }
    }

    pub fn severity(&self) -> Severity {
        self.effect.severity()
    }

    pub fn is_error(&self) -> bool {
        self.severity() == Severity::Error
    }

    pub fn level(&self) -> Option<Level> {
        self.fix.as_ref().map(|fix| fix.level)
    }

    pub(crate) fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub(super) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn safe(self, summary: impl Into<Cow<'static, str>>, changes: impl IntoIterator<Item = Change>) -> Self {
        self.fix(Level::Safe, summary, changes)
    }

    pub(crate) fn lossy(
        self,
        summary: impl Into<Cow<'static, str>>,
        changes: impl IntoIterator<Item = Change>,
    ) -> Self {
        self.fix(Level::Lossy, summary, changes)
    }

    pub(crate) fn set_aside(self, level: Level) -> Self {
        self.fix(level, "set the event aside: it stays in the log, and dsh passes over it", [Change::SetAside])
    }

    pub(super) fn fix(
        self,
        level: Level,
        summary: impl Into<Cow<'static, str>>,
        changes: impl IntoIterator<Item = Change>,
    ) -> Self {
        Self { fix: Some(Fix { level, summary: summary.into(), changes: changes.into_iter().collect() }), ..self }
    }
}

/// The type of the event that holds a row that was set aside.
const SET_ASIDE: &str = "plugin:dsh-session/set-aside";

/// An event that keeps `content` in the log, out of dsh's way.
pub fn set_aside_event(rule: Rule, time: i64, content: Draft) -> Draft {
    crate::log::event(SET_ASIDE, time, crate::log::object! { "rule": rule.id(), "row": content })
        .with("ignorable", true)
}
