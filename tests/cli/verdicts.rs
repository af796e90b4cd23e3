//! `testdata/verdicts.json` holds what the real host says of each log. `interop/run --record` writes it.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Home, testdata};

#[test]
fn validate_gives_the_hosts_verdict_on_every_v4_log_in_testdata() {
    let (home, root) = (Home::new(), testdata(""));
    let mut recorded: BTreeMap<String, Value> =
        serde_json::from_slice(&fs::read(testdata("verdicts.json")).unwrap()).unwrap();
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if !name.ends_with(".jsonl") && !name.ends_with(".jsonl.zstd") {
            continue;
        }
        let report = home.run(&["validate", "--host", "stock", "--format", "json", path.to_str().unwrap()]).json();
        let log = &report["logs"][0];
        // A log of another version is not checked, and has no verdict.
        let ours = log["loads"].as_bool().map(|loads| json!({"loads": loads, "events": log["events"]}));
        let theirs = recorded.remove(&name);
        // The verdicts are from Linux, where a Windows path is refused.
        if !(cfg!(windows) && name.contains("foreign-path")) {
            assert_eq!(ours, theirs, "{name}: validate, then the host. For a new log, run `interop/run --record`");
        }
    }
    assert!(recorded.is_empty(), "these logs are gone: {recorded:?}");
}
