//! Workflow commands, which GitHub Actions shows as annotations.

use dsh_session::check::Severity;

use super::{file_and_line, full_message};
use crate::cli::term::{self, count};
use crate::cli::validate::Run;

pub fn report(run: &Run) -> String {
    let mut lines = Vec::new();
    for (log, finding) in run.findings() {
        let level = if finding.severity() == Severity::Note { "notice" } else { finding.severity().name() };
        let (file, line) = file_and_line(log, finding);
        let file = data(&file.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
        let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
        // The job's log shows the message alone, so that names the file too.
        let message = data(&format!("{}: {}", log.source.label(), full_message(finding)));
        lines.push(format!("::{level} file={file}{line},title={}::{message}\n", finding.rule.id()));
    }
    let failed = run.logs.iter().filter(|log| run.fails(log)).count();
    lines.concat() + &format!("{} checked, {failed} failed\n", count(run.logs.len(), "log"))
}

fn data(text: &str) -> String {
    term::line(text).replace('%', "%25")
}
