//! The choice of attempt, and where its text goes.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Run, Session, testdata};

fn asked() -> Session {
    Session::new("s1").ask("Hello")
}

fn recover(session: Session, options: &[&str]) -> Run {
    Home::new().pipe(&[&["recover", "-"], options].concat(), session.text())
}

fn chosen(session: Session) -> String {
    recover(session.fail("SERVER", "lost"), &[]).exits(0).stdout
}

fn written(session: &Session, options: &[&str]) -> (Session, Run) {
    let home = Home::new();
    let run = home.pipe(&[&["recover", "-", "--output", "out.jsonl"], options].concat(), session.text()).exits(0);
    (Session::read(&home.path("out.jsonl")), run)
}

#[test]
fn takes_the_longest_attempt_and_the_earlier_of_equals() {
    assert_eq!(chosen(asked().attempt("ab").attempt("abcd").attempt("abc")), "abcd\n");
    assert_eq!(chosen(asked().attempt("one").attempt("two")), "one\n");
}

#[test]
fn measures_in_utf16_units() {
    assert_eq!(chosen(asked().attempt("你好吗").attempt("🌊🌊")), "🌊🌊\n");
}

#[test]
fn only_the_last_step_counts() {
    assert_eq!(chosen(asked().attempt("a long first try").tool("ls", "files").attempt("short")), "short\n");
}

#[test]
fn blocks_stay_apart_and_an_ended_block_is_final() {
    let chunk = |chunk: Value| json!({ "type": "chunk", "time": 1, "chunk": chunk });
    let delta = |kind: &str, index: u8, text: &str| chunk(json!({ "type": kind, "index": index, "text": text }));
    let stream = [
        delta("reasoning-delta", 0, "thinking"),
        delta("text-delta", 2, "draft"),
        delta("text-delta", 1, " second"),
        chunk(json!({ "type": "block-end", "index": 2, "block": { "type": "text", "text": "first" } })),
        delta("text-delta", 2, "late"),
        delta("text-delta", 3, " \u{feff}\n"),
    ];
    let session = asked().in_step("assistant/attempt", json!({ "stream": stream })).fail("SERVER", "lost");
    assert_eq!(recover(session, &["--format", "json"]).json()["recoveries"][0]["blocks"], json!(["first", " second"]));
}

#[test]
fn says_why_there_is_nothing_to_recover() {
    recover(asked().reply("Hi"), &[]).exits(1).hints("none of the session's 1 turn failed");
    recover(asked().reply("Hi"), &["--turn", "1"]).exits(1).hints("ended as \"completed\"");
    recover(asked().reply("Hi"), &["--turn", "2"]).exits(1).hints("no turn 2");
    recover(asked().fail("AUTH", "bad key"), &[]).exits(1).hints("before any reply began");
    recover(asked().attempt(" \n").fail("SERVER", "lost"), &[]).exits(1).hints("no visible text");
}

#[test]
fn puts_each_reply_into_its_own_turn_once() {
    let session = asked().attempt("First half").fail("SERVER", "lost").turn("Two", "2");
    let session = session.ask("Three").tool("ls", "files").attempt("Other half").fail("SERVER", "lost");
    let (recovered, _) = written(&session, &[]);
    assert_eq!(recovered.texts()[1..], ["Hello", "First half", "Two", "2", "Three", "files", "Other half"]);
    assert_eq!(recovered.rows[8]["data"]["recoveredBy"], json!({ "tool": "dsh-session", "attempt": 1 }));
    assert_eq!(recovered.rows[9]["type"], "step/end");
    recover(recovered, &["--output", "again.jsonl"]).exits(1).hints("recovered already");
}

#[test]
fn writes_the_contracts_row_for_the_patched_host() {
    let (recovered, _) = written(&asked().attempt("Half").fail("SERVER", "lost"), &["--host", "recovery"]);
    let [.., end, row] = &recovered.rows[..] else { unreachable!() };
    assert_eq!(end["type"], "turn/end");
    assert_eq!(row["data"]["recovery"], json!({ "sourceAttemptSeq": 7, "reason": "upstream-failure" }));
}

#[test]
fn every_reference_follows_its_event_and_a_compaction_keeps_hiding_the_turn() {
    let before = Session::read(&testdata("references/session.v4.jsonl"));
    let (after, run) = written(&before, &[]);
    run.hints("the model will not see it");
    let fields = [
        ("developer/message", "/data/headerSeq"),
        ("session-log-deepseek/delivery-accepted", "/data/throughSeq"),
        ("tool/result", "/sourceEventSeqs/0"),
        ("tool/result", "/surfaceOp/startSeq"),
        ("compaction/prune", "/data/shadowedSeqs/0"),
        ("compaction/summary", "/data/shadowedRange/start"),
        ("compaction/summary", "/data/shadowedRange/end"),
        ("image/offload", "/data/targets/0/seq"),
        ("session/title", "/data/messageSeqs/1"),
        ("command/done", "/data/sourceEventSeq"),
    ];
    for (kind, field) in fields {
        // No two rows of this log have the same time.
        let target = |session: &Session| {
            let seq = session.all(kind).last().unwrap().pointer(field).unwrap().as_u64().unwrap();
            session.rows[seq as usize]["time"].clone()
        };
        assert_eq!(target(&before), target(&after), "{kind} {field}");
    }
    let summary = &after.all("compaction/summary").next().unwrap()["data"];
    assert_eq!((&summary["shadowedSeqs"][1], &summary["shadowedTokenCount"]), (&json!(9), &json!(64)));
}

#[test]
fn works_inside_the_inherited_part_of_a_fork() {
    let (home, parent) = (Home::new(), asked().attempt("Half").fail("SERVER", "lost").turn("Two", "2"));
    home.pipe(&["fork-at", "-", "--turn", "2", "--output", "fork.jsonl"], parent.text()).exits(0);
    home.run(&["recover", "fork.jsonl", "--backup"]).exits(0);
    assert_eq!(Session::read(&home.path("fork.jsonl")).texts()[1..], ["Hello", "Half"]);
}

#[test]
fn a_damaged_log_gives_its_text_but_is_not_written() {
    let session =
        asked().attempt("Half").fail("SERVER", "lost").edit("user/message", |row| row["data"]["id"] = 1.into());
    let home = Home::new();
    let log = home.write("log.jsonl", session.text());
    let run = home.run(&["recover", "log.jsonl", "--backup"]).exits(1).hints("dsh-session repair log.jsonl --backup");
    assert_eq!((&*run.stdout, fs::read_to_string(log).unwrap()), ("Half\n", session.text()));
}

#[test]
fn warns_that_filtered_text_is_sent_again() {
    let session = asked().attempt("Half").fail("CONTENT_FILTER", "Content Exists Risk");
    recover(session, &[]).exits(0).hints("sent to the provider again");
}
