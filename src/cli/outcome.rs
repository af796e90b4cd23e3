//! What `repair` and `upgrade` did to each log, and the table that ends a run over many.

use dsh_session::check::{Finding, Level};
use dsh_session::edit::repair::Repair;
use dsh_session::store::{Committed, Source};
use serde::Serialize;
use serde_json::json;

use super::format::{human, json};
use super::term::{self, GREEN, YELLOW, paint};
use super::{Context, Format, Status, layout, writing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// There was nothing to do.
    Unchanged,
    Written,
    /// It would be written, but this is a preview.
    Previewed,
    NeedsLossy,
    /// Errors would remain.
    Unmendable,
    /// It needs `upgrade` first.
    OlderFormat,
    InUse,
    Failed,
}

pub struct Outcome {
    pub source: Source,
    pub title: Option<String>,
    pub verdict: Verdict,
    pub fixes: Vec<Finding>,
    /// The errors that no fix mends.
    pub errors: Vec<Finding>,
    /// Plain sentences, already safe to print.
    pub remarks: Vec<String>,
    pub committed: Option<Committed>,
    /// For the JSON of `repair --diff`.
    pub diff: Option<serde_json::Value>,
    failure: Option<anyhow::Error>,
    pub status: Status,
}

impl Outcome {
    pub fn new(source: &Source) -> Self {
        let (fixes, errors, remarks) = Default::default();
        Self {
            source: source.clone(),
            title: None,
            verdict: Verdict::Unchanged,
            fixes,
            errors,
            remarks,
            committed: None,
            diff: None,
            failure: None,
            status: Status::Fine,
        }
    }

    pub fn end(&mut self, verdict: Verdict) {
        self.verdict = verdict;
        if matches!(verdict, Verdict::NeedsLossy | Verdict::Unmendable | Verdict::OlderFormat) {
            self.status = Status::Faults;
        }
    }

    pub fn fail(&mut self, error: anyhow::Error) {
        self.status = (&error).into();
        self.verdict = if self.status == Status::InUse { Verdict::InUse } else { Verdict::Failed };
        self.failure = Some(error);
    }

    /// Takes in a repair that was made in memory. Returns whether its result may be written.
    pub fn review(&mut self, repair: Repair, allows_lossy: bool) -> bool {
        let needs_lossy = repair.level() == Some(Level::Lossy) && !allows_lossy;
        self.errors = repair.report.errors().cloned().collect();
        (self.title, self.fixes) = (repair.report.state.outline.title, repair.mended);
        if !self.errors.is_empty() {
            self.end(Verdict::Unmendable);
            self.remarks.push(format!("nothing was written. {}", self.errors[0].rule.info().cure));
        } else if needs_lossy {
            self.end(Verdict::NeedsLossy);
        } else if repair.moved_plugin_events {
            self.remarks.push(format!("{} {}", paint(YELLOW, "warning:"), writing::PLUGIN_SEQS));
        }
        self.errors.is_empty() && !needs_lossy
    }

    fn human(&self) -> String {
        let fix = |finding: &Finding, _| {
            let (level, summary) = finding.fix.as_ref().map_or((Level::Safe, ""), |fix| (fix.level, &fix.summary));
            let label = if level == Level::Safe { paint(GREEN, "safe fix:") } else { paint(YELLOW, "lossy fix:") };
            format!("  {}\n    {label} {}", human::located(finding), term::line(summary))
        };
        let mut lines = vec![human::heading(&self.source, self.title.as_deref())];
        // Whatever is lost is listed in full.
        let (lossy, safe): (Vec<_>, Vec<_>) =
            self.fixes.iter().partition(|finding| finding.level() == Some(Level::Lossy));
        lines.extend(human::abridged(safe, fix));
        lines.extend(lossy.into_iter().map(|finding| fix(finding, true)));
        lines.extend(human::abridged(&self.errors, |finding, _| human::finding(finding)));
        lines.extend(self.remarks.iter().map(|remark| format!("  {remark}")));
        layout::fitted(&lines.join("\n"))
    }

    fn json(&self) -> serde_json::Value {
        let path = |path: &std::path::PathBuf| path.to_string_lossy().into_owned();
        json!({
            "path": self.source.label(),
            "result": self.verdict,
            "fixes": json::findings(&self.fixes),
            "errors": json::findings(&self.errors),
            "remarks": self.remarks.iter().map(|remark| anstream::adapter::strip_str(remark).to_string()).collect::<Vec<_>>(),
            "failure": self.failure.as_ref().map(|error| format!("{error:#}")),
            "diff": self.diff,
            "written": self.committed.as_ref().map(|committed| path(&committed.path)),
            "backup": self.committed.as_ref().and_then(|committed| committed.backup.as_ref().map(path)),
        })
    }
}

/// How many of the logs that a run leaves over its table names, of each kind.
const NAMED: usize = 10;

/// Prints the outcomes of a run as they come, and sums them up at the end.
pub struct Tally<'a> {
    format: Format,
    context: &'a Context,
    is_alone: bool,
    verdicts: Vec<(Verdict, Source)>,
    entries: Vec<serde_json::Value>,
    status: Status,
}

impl<'a> Tally<'a> {
    pub fn new(format: Format, logs: usize, context: &'a Context) -> Self {
        let (verdicts, entries) = Default::default();
        Self { format, context, is_alone: logs == 1, verdicts, entries, status: Status::Fine }
    }

    pub fn add(&mut self, outcome: &Outcome) {
        self.verdicts.push((outcome.verdict, outcome.source.clone()));
        self.status = self.status.max(outcome.status);
        match (self.format, &outcome.failure, outcome.verdict) {
            (Format::Json, ..) => self.entries.push(outcome.json()),
            (_, Some(error), _) => term::error(error),
            _ if self.is_alone => term::print(outcome.human()),
            (.., Verdict::Unchanged | Verdict::OlderFormat) => {}
            _ => term::print(outcome.human() + "\n"),
        }
    }

    /// Works on each log in turn. One that fails does not stop the rest.
    pub fn run(
        &mut self,
        verb: &'static str,
        logs: &[Source],
        mut work: impl FnMut(&Source, &mut Outcome) -> anyhow::Result<()>,
    ) {
        let bar = super::progress::bar(verb, logs.len());
        for source in logs {
            let mut outcome = Outcome::new(source);
            work(source, &mut outcome).unwrap_or_else(|error| outcome.fail(error));
            bar.suspend(|| self.add(&outcome));
            bar.inc(1);
        }
    }

    pub fn has(&self, verdict: Verdict) -> bool {
        self.with(verdict).next().is_some()
    }

    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Source> {
        self.verdicts.iter().filter(move |(other, _)| *other == verdict).map(|(_, source)| source)
    }

    /// `done` is the command's past participle.
    pub fn finish(&self, done: &str) -> Status {
        if self.format == Format::Json {
            term::print_json(&json!({ "logs": self.entries }));
        } else if self.verdicts.len() > 1 {
            let rows = [
                (Verdict::Written, done.to_owned()),
                (Verdict::Previewed, format!("can be {done}")),
                (Verdict::NeedsLossy, format!("can be {done} only with --lossy")),
                (Verdict::Unmendable, format!("cannot be {done}")),
                (Verdict::OlderFormat, "in an older format".into()),
                (Verdict::InUse, "in use by dsh".into()),
                (Verdict::Failed, "failed".into()),
                (Verdict::Unchanged, "needed nothing".into()),
            ];
            for (verdict, label) in rows.iter().filter(|(verdict, _)| self.has(*verdict)) {
                term::print(format!("{:>6}  {label}", self.with(*verdict).count()));
                let is_left =
                    matches!(verdict, Verdict::NeedsLossy | Verdict::Unmendable | Verdict::InUse | Verdict::Failed);
                for source in self.with(*verdict).take(if is_left { NAMED } else { 0 }) {
                    let name = self.context.short_id(source).map_or_else(|| source.label(), String::from);
                    term::print(format!("{:10}{}", "", term::line(&name)));
                }
            }
        }
        self.status
    }
}
