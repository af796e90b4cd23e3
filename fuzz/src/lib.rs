//! What the fuzz targets share. An input is a log file as it is, so a find can be given to the command line.

pub mod mutate;

use dsh_session::check::{Host, Options, Report, check_and_keep};
use dsh_session::edit::repair::repair;
use dsh_session::log::{Encoding, Input, Log, Row};

/// Coverage is only repeatable on one thread.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

pub fn input(bytes: &[u8]) -> Input {
    Input::from_bytes(bytes.to_vec(), None).unwrap()
}

/// The length picks the host, so that no byte of the input has to.
pub fn options_for(bytes: &[u8]) -> Options {
    Options { host: [Host::Auto, Host::Stock, Host::Recovery][bytes.len() % 3], ..Options::default() }
}

/// The header and the events, as stored.
pub fn lines(log: &Log) -> Vec<&[u8]> {
    log.header.iter().map(|header| &header.0).chain(&log.rows).map(Row::bytes).collect()
}

pub fn written(log: &Log, encoding: Encoding, source: Option<&Input>) -> Input {
    let mut bytes = Vec::new();
    log.write(encoding, source, &mut bytes).unwrap();
    Input::from_bytes(bytes, Some(encoding)).unwrap()
}

/// A repair either refuses, or gives a log that validates once written and that a second repair leaves alone.
pub fn assert_repair_settles(mut log: Log, report: Report, source: &Input, options: &Options) {
    let host = options.host;
    let Ok(first) = repair(&mut log, report, options) else { return };
    if let Some(left) = first.report.errors().next().map(|error| error.rule) {
        let has_reason = first.report.errors().any(|error| error.fix.is_none());
        assert!(has_reason, "repair gave up on {left:?}, though every error has a fix ({host:?})");
        return;
    }
    assert!(log.accounts_for_every_row(), "a row is gone that no fix removed ({host:?})");

    let (mut stored, report) = check_and_keep(&written(&log, source.named, Some(source)), options).unwrap();
    assert!(lines(&stored) == lines(&log), "the written rows are not the planned ones ({host:?})");
    let error = report.errors().next().map(|error| error.rule);
    assert!(error.is_none(), "the repaired log has the error {error:?} ({host:?})");
    assert!(report.events == Some(log.rows.len()), "the host would not read every repaired event ({host:?})");

    let again = repair(&mut stored, report, options).unwrap().mended.first().map(|finding| finding.rule);
    assert!(again.is_none(), "a second repair mends {again:?} ({host:?})");
    assert!(lines(&stored) == lines(&log), "a second repair changes rows ({host:?})");
}
