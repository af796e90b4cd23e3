//! One small log for each rule, with what `validate` and `repair` print for it.
//!
//! `testdata/rules/<rule>[.<variant>].jsonl` is the log, and the `.snap` file beside it the output.

use std::collections::BTreeSet;
use std::fs;

use dsh_session::check::{Group, Rule};
use serde_json::json;

use crate::support::{Home, Session, testdata};

/// Cases that no text file can hold.
fn built_cases() -> Vec<(&'static str, &'static str, Vec<u8>)> {
    let session = Session::new("s1").turn("Hello", "Hi").turn("Again", "Hi again");
    let (text, frames) = (session.text(), session.frames());
    let with_frame = |index: usize, change: fn(&mut Vec<u8>)| {
        let mut frames = frames.clone();
        change(&mut frames[index]);
        frames.concat()
    };
    let skippable = |frame: &mut Vec<u8>| frame.extend(b"\x50\x2a\x4d\x18\x02\0\0\0hi");
    let bad_checksum = |frame: &mut Vec<u8>| *frame.last_mut().unwrap() ^= 1;
    // The size then points past the end of the file, so dsh takes all that follows for a torn write.
    let huge_block = |frame: &mut Vec<u8>| frame[8] |= 0x08;
    let pretty = [&session.header].into_iter().chain(&session.rows).map(|row| format!("{row:#}\n")).collect::<String>();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let call = json!({ "rootCallId": "c1", "parentCallId": "c1", "subCallId": "c2", "name": "f", "arguments": "DEEP" });
    let deep = Session::new("s1").ask("Hello").event("tool/ptc-dispatch-start", call.clone());
    let deep = deep.event("tool/ptc-dispatch", call).reply("Hi").text();
    let (plain, packed) = ("session.v4.jsonl", "session.v4.jsonl.zstd");
    vec![
        ("not-a-session-log.empty", plain, Vec::new()),
        ("utf-16", plain, utf16),
        ("line-breaks.cr", plain, text.replace('\n', "\r").into()),
        ("line-breaks.pretty", plain, pretty.into()),
        ("line-breaks.no-last-feed", plain, text.trim_end().into()),
        ("wrong-encoding.plain", packed, text.clone().into()),
        ("wrong-encoding.packed", plain, frames.concat()),
        ("header-frame", packed, zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("stray-bytes.zeros", packed, [frames.concat(), vec![0; 512]].concat()),
        ("stray-bytes.skippable", packed, with_frame(0, skippable)),
        ("frame-damaged.checksum", packed, with_frame(3, bad_checksum)),
        ("frame-damaged.block-size", packed, with_frame(3, huge_block)),
        ("older-format", plain, fs::read(testdata("older/beans.v3.jsonl")).unwrap()),
        ("nesting-too-deep", plain, deep.replace("\"DEEP\"", &("[".repeat(5000) + &"]".repeat(5000))).into()),
    ]
}

fn cases() -> Vec<(String, &'static str, Vec<u8>)> {
    let paths = fs::read_dir(testdata("rules")).unwrap().map(|entry| entry.unwrap().path());
    let stored = paths.filter_map(|path| {
        let name = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned();
        Some((name, "session.v4.jsonl", fs::read(&path).unwrap()))
    });
    stored.chain(built_cases().into_iter().map(|(name, file, bytes)| (name.into(), file, bytes))).collect()
}

fn rule_of(case: &str) -> &str {
    case.split('.').next().unwrap()
}

#[test]
fn each_case_gets_one_finding_and_its_fix() {
    for (name, file, bytes) in cases().into_iter().filter(|(name, ..)| !cfg!(windows) || name != "foreign-path") {
        let home = Home::new();
        home.write(file, bytes);
        let report = home.run(&["validate", file, "--format", "json"]).json();
        let findings = report["logs"][0]["findings"].as_array().unwrap();
        let is_shown = |finding: &&serde_json::Value| finding["rule"] != "open-turn" || name == "open-turn";
        let rules: Vec<_> = findings.iter().filter(is_shown).map(|finding| &finding["rule"]).collect();
        assert_eq!(rules, [rule_of(&name)], "{name}");

        let transcript = |args: &[&str]| {
            let run = home.run(args);
            format!("$ dsh-session {}\n{}{}[exit {}]\n", args.join(" "), run.stdout, run.stderr, run.status.unwrap())
        };
        let output = transcript(&["validate", file]) + &transcript(&["repair", file, "--lossy"]);
        insta::with_settings!(
            { snapshot_path => testdata("rules"), prepend_module_to_snapshot => false, omit_expression => true },
            { insta::assert_snapshot!(&*name, output) }
        );

        if home.run(&["repair", file, "--lossy", "--backup"]).status == Some(0) {
            home.run(&["validate", file]).exits(0);
            home.run(&["repair", file, "--lossy", "--backup"]).exits(0).prints("nothing needs repair");
        }
    }
}

#[test]
fn every_rule_about_a_log_has_a_case() {
    let cases = cases();
    let covered: BTreeSet<&str> = cases.iter().map(|(name, ..)| rule_of(name)).collect();
    // The tests of stores and of limits have the rest.
    let is_about_a_log =
        |rule: &&Rule| rule.info().group != Group::Store && !matches!(rule, Rule::Unreadable | Rule::TooLarge);
    assert_eq!(covered, Rule::ALL.iter().filter(is_about_a_log).map(|rule| rule.id()).collect());
}
