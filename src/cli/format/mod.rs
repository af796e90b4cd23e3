//! The forms of a report. Those for CI hold no conversation text, not even a title.

pub mod changes;
pub mod github;
pub mod human;
pub mod json;
pub mod junit;
pub mod sarif;

use std::path::Path;

use dsh_session::check::{Finding, Level};
use dsh_session::log::Encoding;
use dsh_session::store::Source;

use super::term;
use super::validate::Checked;

/// The file that a CI service should point at, and the line if an editor would show it.
fn file_and_line<'a>(log: &'a Checked, finding: &Finding) -> (&'a Path, Option<u64>) {
    let (file, line) = match &log.source {
        Source::File(path) => (&**path, finding.place.line.filter(|_| Encoding::of_name(path) == Encoding::Plain)),
        Source::Archived { archive, .. } => (&**archive, None),
        Source::Stdin => (Path::new("-"), finding.place.line),
    };
    (file.strip_prefix(".").unwrap_or(file), line)
}

/// A finding on one line: where, what, what dsh does, and what repair would.
fn full_message(finding: &Finding) -> String {
    let effect = finding.effect.describe().map(|effect| format!("; {effect}")).unwrap_or_default();
    let fix = finding.fix.as_ref().map(|fix| {
        format!(". {} fix: {}", if fix.level == Level::Safe { "Safe" } else { "Lossy" }, term::line(&fix.summary))
    });
    format!("{}{effect}{}", human::located(finding), fix.unwrap_or_default())
}
