//! Every log gets a verdict that fits its findings, and a log without errors has none in memory either.
#![no_main]

use dsh_session::check::{check_and_keep, check_rows};
use dsh_session_fuzz::{input, mutate, options_for, use_one_thread};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| judge(bytes));

fn judge(bytes: &[u8]) {
    let options = options_for(bytes);
    let host = options.host;
    let Ok((log, report)) = check_and_keep(&input(bytes), &options) else { return };
    assert!(report.loads == Some(true) || report.has_errors(), "no error says why the log does not load ({host:?})");
    assert!(report.events.is_some() == (report.loads == Some(true)), "the count does not fit the verdict ({host:?})");
    assert!(report.events <= Some(log.rows.len()), "the host reads more events than there are ({host:?})");
    if !report.has_errors() {
        let in_memory = check_rows(log.header.as_ref(), &log.rows, &options).unwrap();
        let error = in_memory.errors().next().map(|error| error.rule);
        assert!(error.is_none(), "a sound log has the error {error:?} in memory ({host:?})");
    }
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate::rows(data, size, max_size, seed) });
