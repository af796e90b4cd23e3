//! The command line: one file for each command, and one for each output format.

mod attach;
mod completions;
mod context;
mod diff;
mod explain;
mod fork_at;
mod format;
mod layout;
mod list;
#[cfg(test)]
mod manual;
mod outcome;
mod progress;
mod reading;
mod recover;
mod repair;
mod restore;
mod show;
mod term;
mod upgrade;
mod validate;
mod writing;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use context::Context;
use dsh_session::check::Host;
use dsh_session::replay::Outline;
use dsh_session::{log, store};

const EXIT_STATUS: &str = "Exit status: 0 fine; 1 errors found or left, or nothing to recover; \
    2 bad usage, an I/O failure, or no logs found; 3 the session is in use.";

/// Check, repair, recover and fork the session logs of DeepSeek Harness (dsh)
#[derive(Parser)]
#[command(name = "dsh-session", version, after_help = EXIT_STATUS, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The sessions folder, or the dsh home that holds it [default: $DSH_HOME/sessions, or ~/.dsh/sessions]
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Global options")]
    root: Option<PathBuf>,

    /// The dsh to judge by and write for
    #[arg(long, global = true, default_value = "auto", help_heading = "Global options")]
    host: HostName,
}

#[derive(Subcommand)]
enum Command {
    List(list::Args),
    Show(show::Args),
    Validate(validate::Args),
    Explain(explain::Args),
    Repair(repair::Args),
    Recover(recover::Args),
    ForkAt(fork_at::Args),
    Diff(diff::Args),
    Restore(restore::Args),
    Attach(attach::Args),
    Upgrade(upgrade::Args),
    Completions(completions::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum HostName {
    /// Warn of what only some dsh loads, and write what every dsh loads
    Auto,
    /// dsh 0.2.1-rc.2 on this platform
    Stock,
    /// That dsh with the patch of the dsh-response-recovery plugin
    Recovery,
}

/// The formats of a command that has no others.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Human,
    Json,
}

#[derive(Clone, Copy)]
enum TurnName {
    Number(u64),
    Last,
}

impl TurnName {
    fn number_in(self, outline: &Outline) -> u64 {
        match self {
            Self::Number(number) => number,
            Self::Last => outline.turns.last().map_or(1, |turn| turn.number),
        }
    }
}

impl std::str::FromStr for TurnName {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        if word == "last" {
            Ok(Self::Last)
        } else {
            word.parse().map(Self::Number).or(Err("give a turn number, or `last`"))
        }
    }
}

/// From the best to the worst, so that a run over many logs ends with the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Fine = 0,
    Faults = 1,
    Failure = 2,
    InUse = 3,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

impl From<&anyhow::Error> for Status {
    fn from(error: &anyhow::Error) -> Self {
        let is_limit = |cause: &log::Error| matches!(cause, log::Error::Limit(_));
        match error.downcast_ref() {
            Some(store::Error::InUse(_)) => Self::InUse,
            Some(store::Error::Unsound(_)) => Self::Faults,
            Some(store::Error::Log { cause, .. }) if is_limit(cause) => Self::Faults,
            _ if error.is::<writing::Declined>() || error.downcast_ref().is_some_and(is_limit) => Self::Faults,
            _ => Self::Failure,
        }
    }
}

pub fn run() -> Status {
    set_up_threads();
    let status = dispatch(Cli::parse()).unwrap_or_else(|error| {
        term::error(&error);
        Status::from(&error)
    });
    if term::has_failed() { status.max(Status::Failure) } else { status }
}

fn set_up_threads() {
    // With this thread outside the pool, the memory that it frees during an edit would not be used again.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    // Huge pages save a tenth of the time, but cost each thread 10 MB.
    #[cfg(target_os = "linux")]
    if rayon::current_num_threads() > 2 {
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}

fn dispatch(cli: Cli) -> anyhow::Result<Status> {
    let host = match cli.host {
        HostName::Auto => Host::Auto,
        HostName::Stock => Host::Stock,
        HostName::Recovery => Host::Recovery,
    };
    let context = &Context::new(cli.root, host)?;
    match cli.command {
        Command::List(args) => list::run(&args, context),
        Command::Show(args) => show::run(&args, context),
        Command::Explain(args) => explain::run(&args, context),
        Command::Diff(args) => diff::run(&args, context),
        Command::Completions(args) => Ok(completions::run(&args)),
        Command::Validate(args) => validate::run(&args, context),
        Command::Repair(args) => repair::run(&args, context),
        Command::Recover(args) => recover::run(&args, context),
        Command::ForkAt(args) => fork_at::run(&args, context),
        Command::Restore(args) => restore::run(&args, context),
        Command::Attach(args) => attach::run(&args, context),
        Command::Upgrade(args) => upgrade::run(&args, context),
    }
}
