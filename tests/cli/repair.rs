//! What `repair` and `restore` write, and what they leave alone.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Session, files_in, testdata};

const LOG: &str = "logs/session.v4.jsonl";

fn home_with(name: &str) -> (Home, Vec<u8>) {
    let (home, original) = (Home::new(), fs::read(testdata(name)).unwrap());
    home.write(LOG, &original);
    (home, original)
}

#[test]
fn a_preview_writes_nothing_and_prints_the_command() {
    let (home, original) = home_with("damaged/session.v4.jsonl");
    home.run(&["repair", LOG]).exits(1).prints("give it an id").hints(&format!("dsh-session repair {LOG} --backup"));
    assert_eq!((home.read(LOG), files_in(&home.path("logs")).len()), (original, 1));
}

#[test]
fn a_bare_message_and_its_inbox_copy_get_one_id_and_no_other_row_changes() {
    let (home, original) = home_with("damaged/session.v4.jsonl");
    let report = home.run(&["repair", LOG, "--backup", "--format", "json"]).exits(0).json();
    assert_eq!(home.read(report["logs"][0]["backup"].as_str().unwrap()), original);
    let [before, after] = [original, home.read(LOG)].map(|bytes| String::from_utf8(bytes).unwrap());
    let changed = before.lines().zip(after.lines()).filter(|(old, new)| old != new);
    let changed: Vec<Value> = changed.map(|(_, new)| serde_json::from_str(new).unwrap()).collect();
    let [queued, sent] = &changed[..] else { panic!("{changed:?}") };
    assert!(sent["data"]["id"].is_string());
    assert_eq!(queued["data"]["inserted"][0], sent["data"]);
}

#[test]
fn a_healthy_log_is_never_rewritten() {
    let (home, original) = home_with("references/session.v4.jsonl");
    home.run(&["repair", LOG, "--backup", "--lossy"]).exits(0).prints("nothing needs repair");
    assert_eq!((home.read(LOG), files_in(&home.path("logs")).len()), (original, 1));
}

#[test]
fn a_lossy_fix_waits_for_its_option() {
    let (home, original) = home_with("rules/unknown-event.jsonl");
    home.run(&["repair", LOG, "--backup"]).exits(1).hints("--backup --lossy");
    assert_eq!(home.read(LOG), original);
    home.run(&["repair", LOG, "--backup", "--lossy"]).exits(0);
    assert_eq!(Session::read(&home.path(LOG)).rows.last().unwrap()["ignorable"], true);
}

#[test]
fn later_vocabulary_is_never_repaired_away() {
    let (home, original) = home_with("rules/later-host.jsonl");
    home.run(&["repair", LOG, "--backup", "--lossy", "--host", "stock"]).exits(1).prints("nothing was written");
    assert_eq!(home.read(LOG), original);
}

#[test]
fn both_sides_of_two_writers_are_kept() {
    let (home, _) = home_with("rules/two-writers.both-real.jsonl");
    home.run(&["repair", LOG, "--backup"]).exits(0);
    let repaired = Session::read(&home.path(LOG));
    assert_eq!(repaired.texts(), ["Be brief.", "Hello", "Hi", "Again", "Hi again", "From the other window", "Seen"]);
    assert_eq!(repaired.all("turn/start").map(|row| &row["data"]["turn"]).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn the_frames_after_a_destroyed_one_are_kept() {
    let (home, session) = (Home::new(), Session::new("s1").turn("One", "1").turn("Two", "2").turn("Three", "3"));
    let mut frames = session.frames();
    let lost = 1 + session.rows.iter().position(|row| row["data"]["message"]["content"][0]["text"] == "2").unwrap();
    frames[lost][4..].fill(0xaa);
    home.write("in.jsonl.zstd", frames.concat());
    home.run(&["repair", "in.jsonl.zstd", "--output", "out.jsonl"]).exits(1).prints("event 15 is missing");
    home.run(&["repair", "in.jsonl.zstd", "--output", "out.jsonl", "--lossy"]).exits(0);
    assert_eq!(Session::read(&home.path("out.jsonl")).texts()[1..], ["One", "1", "Two", "Three", "3"]);
}

#[test]
fn a_torn_write_that_was_made_again_needs_no_lossy_fix() {
    let (home, session) = (Home::new(), Session::new("s1").turn("One", "1").turn("Two", "2"));
    let mut frames = session.frames();
    frames.insert(5, frames[5][..60].into());
    home.pipe(&["repair", "-", "--output", "out.jsonl"], frames.concat()).exits(0);
    assert_eq!(home.read("out.jsonl"), session.text().as_bytes());
}

#[test]
fn several_kinds_of_fault_are_mended_in_one_run() {
    let session = Session::new("s1").turn("One", "1").edit("user/message", |row| row["data"]["content"] = "One".into());
    let session = session.ask("Two").tool("ls", "files").reply("2").edit("turn/end", |row| row["data"] = json!({}));
    let mut session = session.edit("tool/call", |row| row["data"]["callId"] = "".into()).turn("Three", "3");
    session.rows.iter_mut().filter(|row| row["data"]["turn"] == 3).for_each(|row| row["data"]["turn"] = 2.into());
    let home = Home::new();
    let text = format!("\u{feff}{}", session.text().replacen("\n", "\n\n", 3));
    home.pipe(&["repair", "-", "--output", "out.jsonl.zstd"], text).exits(0);
    home.run(&["validate", "out.jsonl.zstd", "--strict"]).exits(0);
    assert_eq!(
        Session::read(&home.path("out.jsonl.zstd")).texts()[1..],
        ["One", "1", "Two", "files", "2", "Three", "3"]
    );
}

#[test]
fn output_leaves_the_source_alone_and_never_overwrites() {
    let (home, original) = home_with("damaged/session.v4.jsonl");
    home.run(&["repair", LOG, "--output", "out.jsonl.zstd"]).exits(0);
    let written = home.read("out.jsonl.zstd");
    assert!(written.starts_with(b"\x28\xb5\x2f\xfd"));
    home.run(&["repair", LOG, "--output", "out.jsonl.zstd"]).exits(2).hints("never overwritten");
    assert_eq!((home.read(LOG), home.read("out.jsonl.zstd")), (original, written));
}

#[test]
fn restore_puts_back_the_latest_backup_and_can_be_undone() {
    let (home, original) = home_with("damaged/session.v4.jsonl");
    home.run(&["restore", LOG]).exits(2).hints("has no backup");
    home.run(&["repair", LOG, "--backup"]).exits(0);
    let continued = Session::read(&home.path(LOG)).turn("More", "Yes").text();
    home.write(LOG, &continued);
    home.run(&["restore", LOG]).exits(0).prints("1 turn had been added");
    assert_eq!(home.read(LOG), original);
    home.run(&["restore", LOG]).exits(0);
    assert_eq!(home.read(LOG), continued.as_bytes());
    let backups = files_in(&home.path("logs"));
    let first = backups.iter().find(|name| name.ends_with("Z-1")).unwrap();
    home.run(&["restore", LOG, "--from", first]).exits(0);
    assert_eq!((home.read(LOG), backups.len()), (original, 4));
}

#[test]
fn restore_refuses_another_sessions_log() {
    let (home, original) = home_with("damaged/session.v4.jsonl");
    home.write("other.jsonl", Session::new("other").text());
    home.run(&["restore", LOG, "--from", "other.jsonl"]).exits(2).hints("no backup of this session");
    assert_eq!(home.read(LOG), original);
}

#[test]
fn what_the_first_release_wrote_still_opens() {
    let (home, names) = (Home::new(), files_in(&testdata("written")));
    names.iter().for_each(|name| drop(home.write(name, fs::read(testdata("written").join(name)).unwrap())));
    let [log, backup] = &names[..] else { panic!("{names:?}") };
    home.run(&["validate", log, "--strict", "--host", "stock"]).exits(0).prints("all 30 events");
    home.run(&["recover", log]).exits(1).hints("recovered already");
    home.run(&["restore", log]).exits(0);
    assert_eq!(home.read(log), home.read(backup));
}

#[test]
fn a_rebuilt_header_takes_its_id_from_the_events_if_that_can_name_a_folder() {
    for (id, is_taken) in [("session-old".to_owned(), true), ("灯".repeat(60), false)] {
        let marker = json!({ "sessionId": id, "sessionFormatVersion": 4, "throughSeq": 0 });
        let text = Session::new("s1").turn("One", "1").event("session-log-deepseek/delivery-accepted", marker).text();
        let home = Home::new();
        home.pipe(&["repair", "-", "--lossy", "--output", "out.jsonl"], text.split_once('\n').unwrap().1).exits(0);
        assert_eq!(Session::read(&home.path("out.jsonl")).header["id"] == id, is_taken);
    }
}
