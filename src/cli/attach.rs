//! `attach`: puts a session back in the sidebar, in its workspace and with its title.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use dsh_session::check::Report;
use dsh_session::store::sidebar::Attached;
use dsh_session::store::{Source, Store};
use serde_json::json;

use super::{Context, Format, Status, term, writing};

/// Put a session into its workspace again, with its title
///
/// Use it when dsh shows a session as "Untitled" under "Ungrouped". Quit dsh first: while it runs, it
/// overwrites its list of workspaces. The log is not changed, and the command can be repeated.
#[derive(clap::Args)]
pub struct Args {
    /// A log in a store, a session folder, a session id or the start of one, or a title
    session: PathBuf,

    /// The form of the output
    #[arg(long, default_value = "human")]
    format: Format,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let source = context.session(&args.session)?;
    let Some(store) = source.path().and_then(Store::holding) else {
        bail!("{} is in no store, so it has no workspace", source.label())
    };
    let report = source.check(context.host);
    let (Some(header), Some(true)) = (&report.header, report.loads) else {
        bail!(
            writing::decline_unsound(&report, &source, context)
                .unwrap_or_else(|| writing::Declined("dsh cannot load this log".into()))
        );
    };
    store.refresh_cache(&report).unwrap_or_else(term::warn);
    let attached = store.attach(header)?;
    match (args.format, &attached) {
        (Format::Human, _) => term::print(describe(&attached)),
        (Format::Json, Attached::Added(name) | Attached::Already(name)) => term::print_json(
            &json!({ "id": header.id(), "workspace": name, "added": matches!(attached, Attached::Added(_)) }),
        ),
        (Format::Json, Attached::NoWorkspace | Attached::Subagent) => {
            term::print_json(&json!({ "id": header.id(), "workspace": null, "added": false }))
        }
    }
    if matches!(attached, Attached::Added(_) | Attached::Already(_)) && context.has_running_host(&store) {
        term::hint(reminder(&source, context));
    }
    Ok(Status::Fine)
}

fn describe(attached: &Attached) -> String {
    match attached {
        Attached::Added(name) => format!("It is now in the workspace {}.", term::quoted(name)),
        Attached::Already(name) => format!("It is in the workspace {} already.", term::quoted(name)),
        Attached::NoWorkspace => "No workspace has its directory, so dsh lists it under \"Ungrouped\".".into(),
        Attached::Subagent => "It is a subagent's, so dsh shows it under its parent, and in no workspace.".into(),
    }
}

fn reminder(source: &Source, context: &Context) -> String {
    format!(
        "dsh is running, and may take it out of the workspace again. Quit it, then run: {}",
        context.command("attach", source, "")
    )
}

/// Attaches a log that is new to dsh's list, as a fork is, or one that dsh had dropped. Returns what to tell the user.
pub fn after_write(log: &Path, report: &Report, context: &Context) -> Vec<String> {
    let (Some(store), Some(header)) = (Store::holding(log), &report.header) else { return Vec::new() };
    match store.attach(header) {
        Ok(Attached::Already(_) | Attached::Subagent) => Vec::new(),
        Ok(attached @ Attached::Added(_)) => [describe(&attached)]
            .into_iter()
            .chain(context.has_running_host(&store).then(|| reminder(&Source::File(log.into()), context)))
            .collect(),
        Ok(attached) => vec![describe(&attached)],
        Err(error) => vec![format!("It could not be put into its workspace: {}", term::line(&error.to_string()))],
    }
}
