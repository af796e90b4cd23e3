//! Work on the logs of a run, under a progress bar.

use std::time::Duration;

use dsh_session::store::Source;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;

/// It shows only on a terminal, and leaves nothing behind.
pub fn bar(verb: &'static str, logs: usize) -> ProgressBar {
    let template = if logs > 1 { "{spinner} {msg} {pos}/{len} logs {wide_bar}" } else { "{spinner} {msg}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(logs as u64).with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}

/// Works on the logs in parallel.
pub fn map<T: Send>(verb: &'static str, logs: Vec<Source>, work: impl Fn(Source) -> T + Sync) -> Vec<T> {
    let bar = bar(verb, logs.len());
    let work = |source| {
        let result = work(source);
        bar.inc(1);
        result
    };
    // One log needs no pool of threads unless it is large.
    if logs.len() == 1 {
        logs.into_iter().map(work).collect()
    } else {
        logs.into_par_iter().with_max_len(1).map(work).collect()
    }
}
