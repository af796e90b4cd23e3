//! `validate`: the host's verdict on each log, and every fault in it.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use dsh_session::check::{Finding, Level, Report, Rule, Severity};
use dsh_session::store::{Found, Source};

use super::{Context, Status, format, progress, term};

/// Check logs as dsh loads and resumes them, and report every fault
///
/// Reading takes no lock and writes nothing, so it is safe while dsh is running.
#[derive(clap::Args)]
pub struct Args {
    /// Logs, folders, session ids, export ZIPs, or - for standard input [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,

    /// The form of the report
    #[arg(long, default_value = "human")]
    format: Format,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// Leave out the findings of this rule (may be repeated)
    #[arg(long, value_name = "RULE", value_parser = rule)]
    allow: Vec<Rule>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test case for each log
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

fn rule(id: &str) -> Result<Rule, &'static str> {
    Rule::from_id(id).ok_or("there is no such rule; `dsh-session explain` lists them")
}

/// One log, or a file or folder that is out of place in a store.
pub struct Checked {
    pub source: Source,
    pub title: Option<String>,
    pub loads: Option<bool>,
    pub events: Option<usize>,
    pub findings: Vec<Finding>,
    /// For a log in an older format: the level of fix that `upgrade` needs, if it can make it sound.
    pub upgrade: Option<Level>,
}

impl Checked {
    fn new(source: Source, report: Report) -> Self {
        let Report { loads, events, findings, state, .. } = report;
        Self { source, title: state.outline.title, loads, events, findings, upgrade: None }
    }

    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(Finding::severity).max()
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }
}

pub struct Run<'a> {
    pub logs: Vec<Checked>,
    pub targets: &'a [PathBuf],
    /// Findings of this severity and above fail the run.
    pub fails_at: Severity,
    /// How many findings `--allow` left out.
    pub allowed: usize,
}

impl Run<'_> {
    pub fn fails(&self, log: &Checked) -> bool {
        log.worst() >= Some(self.fails_at)
    }

    pub fn findings(&self) -> impl Iterator<Item = (&Checked, &Finding)> {
        self.logs.iter().flat_map(|log| log.findings.iter().map(move |finding| (log, finding)))
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let mut logs = check_all(context.logs(&args.targets)?, context);
    let allowed = logs
        .iter_mut()
        .map(|log| log.findings.extract_if(.., |finding| args.allow.contains(&finding.rule)).count())
        .sum();
    let run = Run {
        logs,
        targets: &args.targets,
        fails_at: if args.strict { Severity::Warning } else { Severity::Error },
        allowed,
    };
    match args.format {
        Format::Human => term::print(format::human::report(&run, context)),
        Format::Json => term::print_json(&format::json::report(&run)),
        Format::Sarif => term::print_json(&format::sarif::report(&run)),
        Format::Junit => term::print_raw(&format::junit::report(&run)?),
        Format::Github => term::print_raw(&format::github::report(&run)),
    }
    Ok(if run.logs.iter().any(|log| log.has(Rule::Unreadable)) {
        Status::Failure
    } else if run.logs.iter().any(|log| run.fails(log)) {
        Status::Faults
    } else {
        Status::Fine
    })
}

fn check_all(found: Found, context: &Context) -> Vec<Checked> {
    let mut logs = progress::map("checking", found.logs, |source| check_one(source, context));
    let places: HashMap<String, usize> =
        logs.iter().enumerate().map(|(index, log)| (log.source.label(), index)).collect();
    for problem in found.problems {
        let source = Source::File(problem.path);
        match places.get(&source.label()).map(|&index| &mut logs[index]) {
            Some(log) => {
                (log.loads, log.events) = (Some(false), None);
                log.findings.insert(0, problem.finding);
            }
            None => logs.push(Checked::new(source, Report::of(problem.finding))),
        }
    }
    logs
}

pub fn check_one(source: Source, context: &Context) -> Checked {
    let (report, input) = source.check_and_keep_open(context.host);
    let rescued = source.rescue_if_older(&report, input.as_ref(), context.host);
    let mut checked = Checked::new(source, report);
    if let Some(rescued) = rescued {
        checked.upgrade = rescued.ok().and_then(|rescued| rescued.level());
        checked.findings[0].message += match checked.upgrade {
            Some(Level::Safe) => "; upgrade would give a sound session",
            Some(Level::Lossy) => "; upgrade --lossy would give a sound session",
            None => "; upgrade cannot make it sound",
        };
    }
    checked
}
