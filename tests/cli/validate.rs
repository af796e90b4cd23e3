//! Targets, options and exit statuses of `validate`.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Home, Session, testdata};

fn case(name: &str) -> Vec<u8> {
    fs::read(testdata("rules").join(format!("{name}.jsonl"))).unwrap()
}

#[test]
fn reports_every_fault_in_one_run() {
    let session = Session::new("s1").turn("One", "1").edit("user/message", |row| row["data"]["role"] = "human".into());
    let session = session.turn("Two", "2").edit("assistant/message", |row| row["data"]["stream"] = json!(null));
    let session = session.event("memory/saved", json!({}));
    let report = Home::new().pipe(&["validate", "-", "--format", "json"], session.text()).exits(1).json();
    let log = &report["logs"][0];
    let found: Vec<_> = log["findings"].as_array().unwrap().iter().map(|f| json!([f["rule"], f["line"]])).collect();
    assert_eq!(found, [json!(["message-role", 7]), json!(["stream-invalid", 17]), json!(["unknown-event", 20])]);
    assert_eq!((&log["path"], &log["loads"]), (&json!("-"), &json!(false)));
}

#[test]
fn a_log_that_loads_but_loses_events_is_an_error() {
    let run = Home::new().pipe(&["validate", "-", "--format", "json"], case("unreadable-line.silent-loss")).exits(1);
    let log = &run.json()["logs"][0];
    assert_eq!((&log["loads"], &log["events"]), (&json!(true), &json!(10)));
}

#[test]
fn strict_fails_on_warnings_and_allow_drops_a_rule() {
    let (home, log) = (Home::new(), case("lone-surrogate"));
    home.write("log.jsonl", log);
    home.run(&["validate", "log.jsonl"]).exits(0);
    home.run(&["validate", "log.jsonl", "--strict"]).exits(1);
    home.run(&["validate", "log.jsonl", "--strict", "--allow", "lone-surrogate"]).exits(0).prints("1 finding allowed");
    home.run(&["validate", "log.jsonl", "--allow", "no-such-rule"]).exits(2).hints("no such rule");
}

#[test]
fn later_vocabulary_is_an_error_only_for_the_stock_host() {
    let home = Home::new();
    home.pipe(&["validate", "-"], case("later-host")).exits(0).prints("warning[later-host]");
    home.pipe(&["validate", "-", "--host", "stock"], case("later-host")).exits(1).prints("error[later-host]");
}

#[test]
fn crlf_line_ends_are_fine() {
    let text = Session::new("s1").turn("Hello", "Hi").text().replace('\n', "\r\n");
    Home::new().pipe(&["validate", "-", "--strict"], text).exits(0).prints("all 10 events");
}

#[test]
fn a_folder_gives_the_files_that_are_named_or_start_like_a_log() {
    let (home, log) = (Home::new(), Session::new("s1").turn("Hello", "Hi").text());
    home.write("saved/deep/chat.jsonl", &log);
    home.write("saved/session-empty.jsonl", "");
    home.write("saved/metrics.jsonl", "{\"count\":1}\n");
    home.write("saved/session.v4.jsonl.bak-1", &log);
    let report = home.run(&["validate", "saved", "--format", "json"]).exits(1).json();
    let path = |log: &serde_json::Value| log["path"].as_str().unwrap().replace('\\', "/");
    let paths: Vec<_> = report["logs"].as_array().unwrap().iter().map(path).collect();
    assert_eq!(paths, ["saved/deep/chat.jsonl", "saved/session-empty.jsonl"]);
}

#[test]
fn a_missing_file_fails_the_run_but_does_not_stop_it() {
    let home = Home::new();
    home.write("log.jsonl", case("message-role"));
    home.run(&["validate", "gone.jsonl", "log.jsonl"]).exits(2).prints("[unreadable]").prints("[message-role]");
}

#[test]
fn finding_no_logs_is_a_failure() {
    let home = Home::new();
    home.run(&["validate"]).exits(2).hints("there are no sessions");
    home.run(&["validate", "."]).exits(2).hints("no session logs were found");
}

#[test]
fn many_older_logs_are_summed_up_in_one_line() {
    let (home, old) = (Home::new(), fs::read(testdata("older/beans.v0.jsonl")).unwrap());
    (0..7).for_each(|index| drop(home.write(format!("old/session-{index}.jsonl"), &old)));
    let run = home.run(&["validate", "old"]).exits(1).prints("7 logs are in an older format, and were not checked");
    assert_eq!(run.stdout.matches("older-format").count(), 1);
}

#[test]
fn a_closed_pipe_changes_neither_the_work_nor_the_status() {
    let home = Home::new();
    home.write("log.jsonl", case("message-role"));
    let unread = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        home.command(args).stdout(writer).stderr(Stdio::null()).status().unwrap().code()
    };
    assert_eq!(unread(&["validate", "log.jsonl"]), Some(1));
    assert_eq!(unread(&["repair", "log.jsonl", "--backup"]), Some(0));
    home.run(&["validate", "log.jsonl"]).exits(0);
}
