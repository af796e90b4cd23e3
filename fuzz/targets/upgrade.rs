//! An older log becomes a V4 log, which repair then refuses or settles.
#![no_main]

use dsh_session::check::check_rows;
use dsh_session::log::{Header, Log, VERSION};
use dsh_session::upgrade::{Child, convert};
use dsh_session_fuzz::{assert_repair_settles, input, mutate, options_for, use_one_thread};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| -> Corpus { upgrade(bytes).map_or(Corpus::Reject, |()| Corpus::Keep) });

fn upgrade(bytes: &[u8]) -> Option<()> {
    let (source, options) = (input(bytes), options_for(bytes));
    let old = Log::read(&source).ok().filter(|log| log.header.as_ref().is_some_and(Header::is_older))?;
    let children = Vec::from_iter(Child::of(&old));
    let log = convert(old, &children).ok()?.log;
    assert_eq!(log.header.as_ref().and_then(Header::version), Some(VERSION));
    let report = check_rows(log.header.as_ref(), &log.rows, &options).ok()?;
    assert_repair_settles(log, report, &source, &options);
    Some(())
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate::rows(data, size, max_size, seed) });
