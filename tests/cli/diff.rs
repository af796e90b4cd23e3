//! `diff` and `repair --diff`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Run, Session, testdata};

fn trip() -> Session {
    let session = Session::new("s").ask("List").attempt("Half a list").fail("SERVER", "down");
    session.ask("Times?").tool("bash", "09:40").tool("bash", "17:10").reply("Two ferries.")
}

fn diff(before: &str, after: &str, format: &str) -> Run {
    let home = Home::new();
    home.write("a.jsonl", before);
    home.pipe(&["diff", "a.jsonl", "-", "--format", format], after)
}

/// Each change as its kind, its type and the paths that differ.
fn changes(report: &Value) -> Vec<String> {
    let describe = |change: &Value| {
        let paths = change["members"].as_array().unwrap().iter().map(|member| &member["path"]);
        let words = [&change["change"], &change["type"]].into_iter().chain(paths);
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    report["changes"].as_array().unwrap().iter().map(describe).collect()
}

fn between(before: &Session, after: &Session) -> Vec<String> {
    changes(&diff(&before.text(), &after.text(), "json").exits(1).json())
}

#[test]
fn a_session_is_compared_with_its_latest_backup_and_renumbering_is_no_change() {
    let home = Home::new();
    home.store(&trip());
    home.run(&["diff", "s"]).exits(2).hints("has no backup");
    home.run(&["recover", "s", "--backup"]).exits(0);
    let report = home.run(&["diff", "s", "--format", "json"]).exits(1).json();
    assert_eq!(changes(&report), ["added assistant/message"]);
    assert_eq!([&report["same"], &report["renumbered"]], [trip().rows.len(), trip().rows.len() - 8]);
    let run = home.run(&["diff", "s"]).prints("+ seq 8 assistant/message  Half a list");
    assert_eq!(run.stderr, "");
}

#[test]
fn spelling_is_no_change() {
    let text = trip().text();
    let respelled = text.replace("\"turn\":1,\"step\":1", "\"step\":1.0, \"turn\":1").replace("Two", "\\u0054wo");
    diff(&text, &respelled, "human").exits(0).prints("no event differs");
}

#[test]
fn a_reference_to_another_event_is_a_change() {
    let first_call = trip().all("tool/call").next().unwrap()["seq"].clone();
    let recited = trip().edit("tool/result", |row| row["sourceEventSeqs"] = json!([first_call]));
    assert_eq!(between(&trip(), &recited), ["changed tool/result sourceEventSeqs"]);
}

#[test]
fn a_reference_that_was_not_renumbered_is_a_change() {
    let mut careless = trip();
    careless.rows.remove(7);
    careless.rows.iter_mut().enumerate().for_each(|(seq, row)| row["seq"] = json!(seq));
    let stale = "changed tool/result sourceEventSeqs";
    assert_eq!(between(&trip(), &careless), ["removed assistant/attempt", stale, stale]);
    diff(&trip().text(), &careless.text(), "human").prints("which names other events now");
}

#[test]
fn moves_and_changes_of_the_header_or_a_time_are_told_apart() {
    let mut after = trip().edit("turn/end", |row| row["time"] = json!(5));
    after.header["cwd"] = json!("/tmp/other");
    let request = after.rows.remove(6);
    after.rows.insert(2, request);
    assert_eq!(between(&trip(), &after), ["changed session cwd", "moved request/header", "changed turn/end time"]);
}

#[test]
fn a_long_value_is_cut_down_to_what_changed() {
    let log = |word| Session::new("s").turn("Go", &format!("{}{word}{}", "前".repeat(900), "后".repeat(900))).text();
    let run = diff(&log("north"), &log("south"), "human").exits(1).prints("前north后").prints("前south后");
    assert!(run.stdout.lines().all(|line| line.chars().count() < 160));
}

#[test]
fn an_older_log_equals_its_upgrade() {
    let [old, new] =
        [0, 4].map(|version| fs::read_to_string(testdata(&format!("older/beans.v{version}.jsonl"))).unwrap());
    diff(&old, &new, "human").exits(0).hints("older format");
}

#[test]
fn bytes_that_are_no_event_are_pointed_out() {
    let text = trip().text();
    diff(&text, &text.replacen('\n', "\ngarbage\n", 1), "human").exits(0).hints("Only the whole events of -");
}

#[test]
fn deep_values_and_huge_ranges_are_compared_without_being_expanded() {
    let log = |core, end: u64| {
        let session =
            trip().event("note", json!("DEEP")).edit("tool/result", |row| row["sourceEventSeqs"] = json!([[0, end]]));
        session.text().replace("\"DEEP\"", &format!("{}{core}{}", "[".repeat(100_000), "]".repeat(100_000)))
    };
    let changed = changes(&diff(&log(1, 1 << 52), &log(2, 1 << 51), "json").exits(1).json());
    assert!(changed[0] == "changed tool/result sourceEventSeqs" && changed[1].starts_with("changed note data.0.0"));
}

#[test]
fn repair_shows_the_diff_that_it_then_makes() {
    let home = Home::new();
    let log = home.store(&trip().edit("user/message", |row| row["data"]["role"] = json!("human")));
    let stored = home.read(&log);
    home.run(&["repair", "s", "--diff"]).exits(1).prints("- data.role: \"human\"\n").prints("+ data.role: \"user\"\n");
    assert_eq!(home.read(&log), stored);
    let repaired = home.run(&["repair", "s", "--diff", "--backup", "--format", "json"]).exits(0).json();
    let compared = home.run(&["diff", "s", "--format", "json"]).json();
    assert_eq!(changes(&compared), ["changed user/message data.role"]);
    assert_eq!(repaired["logs"][0]["diff"]["changes"], compared["changes"]);
}
