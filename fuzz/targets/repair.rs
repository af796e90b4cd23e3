//! Repair refuses, or gives a log that validates and that a second repair leaves alone.
#![no_main]

use dsh_session::check::check_and_keep;
use dsh_session_fuzz::{assert_repair_settles, input, mutate, options_for, use_one_thread};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| {
    let (source, options) = (input(bytes), options_for(bytes));
    if let Ok((log, report)) = check_and_keep(&source, &options) {
        assert_repair_settles(log, report, &source, &options);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate::rows(data, size, max_size, seed) });
