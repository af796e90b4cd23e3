//! The check of recovered replies, clause by clause.

use serde_json::{Value, json};

use crate::support::{Home, Session};

const LOST: &str = "Half a reply";

fn failed() -> Session {
    Session::new("s1").ask("Hello").attempt(LOST).fail("TRANSPORT", "lost")
}

/// Adds the row that the dsh-response-recovery plugin writes.
fn with_recovery(session: Session) -> Session {
    let attempt = session.all("assistant/attempt").next().unwrap()["seq"].clone();
    let message = json!({
        "id": format!("r{}", session.rows.len()), "role": "assistant", "content": [{ "type": "text", "text": LOST }],
        "source": { "kind": "model", "provider": "p", "model": "m" },
    });
    let recovery = json!({ "sourceAttemptSeq": attempt, "reason": "upstream-failure" });
    let data = json!({ "turn": 1, "step": 1, "message": message, "stream": [], "recovery": recovery });
    session.event("assistant/message", data)
}

fn changed(change: impl FnOnce(&mut Value)) -> Session {
    with_recovery(failed()).edit("assistant/message", |row| change(&mut row["data"]))
}

#[track_caller]
fn assert_invalid(session: &Session, because: &str) {
    for host in ["auto", "stock", "recovery"] {
        let run = Home::new().pipe(&["validate", "-", "--host", host], session.text());
        run.exits(1).prints("error[recovery-invalid]").prints(because);
    }
}

#[test]
fn a_sound_one_depends_on_the_host() {
    let check = |host| Home::new().pipe(&["validate", "-", "--host", host], with_recovery(failed()).text());
    check("auto").exits(0).prints("warning[recovery-needs-patched-host]");
    check("stock").exits(1).prints("error[recovery-needs-patched-host]");
    assert!(check("recovery").exits(0).stdout.starts_with("ok:"));
}

#[test]
fn it_needs_its_reason_and_an_earlier_seq() {
    assert_invalid(&changed(|data| data["recovery"] = json!(null)), "lacks its reason");
    assert_invalid(&changed(|data| data["recovery"]["reason"] = "whim".into()), "lacks its reason");
    assert_invalid(&changed(|data| data["recovery"]["sourceAttemptSeq"] = 99.into()), "an earlier attempt");
}

#[test]
fn its_source_is_an_attempt_of_the_same_step() {
    assert_invalid(&changed(|data| data["recovery"]["sourceAttemptSeq"] = 1.into()), "names no attempt");
    assert_invalid(&changed(|data| data["step"] = 2.into()), "names no attempt");
}

#[test]
fn it_is_appended_between_turns() {
    assert_invalid(&with_recovery(failed().ask("Again")), "not appended between turns");
    let replace = |row: &mut Value| row["surfaceOp"] = json!({ "op": "replace", "startSeq": 5, "endSeq": 5 });
    assert_invalid(&with_recovery(failed()).edit("assistant/message", replace), "not appended between turns");
}

#[test]
fn its_turn_ended_in_an_error() {
    let stopped = Session::new("s1").ask("Hello").attempt(LOST).end(json!({ "kind": "aborted" }));
    assert_invalid(&with_recovery(stopped), "did not fail");
}

#[test]
fn it_is_the_only_reply_of_its_step_and_the_only_recovery_of_its_turn() {
    assert_invalid(&with_recovery(with_recovery(failed())), "not the only");
    let answered = Session::new("s1").ask("Hello").attempt(LOST).tool("ls", "files").fail("TRANSPORT", "lost");
    assert_invalid(&with_recovery(answered), "not the only");
}

#[test]
fn its_content_is_exactly_the_visible_text() {
    let text = |text| json!({ "type": "text", "text": text });
    let reasoning = json!({ "type": "reasoning", "text": LOST });
    for content in [json!([]), json!([text("Half a")]), json!([text("Half"), text(" a reply")]), json!([reasoning])] {
        assert_invalid(&changed(|data| data["message"]["content"] = content), "not exactly the visible text");
    }
    let only_thought = |row: &mut Value| row["data"]["stream"][0]["type"] = "reasoning-chunks".into();
    assert_invalid(&with_recovery(failed()).edit("assistant/attempt", only_thought), "not exactly the visible text");
}

#[test]
fn a_portable_one_is_held_to_its_source_and_text_too() {
    let home = Home::new();
    home.pipe(&["recover", "-", "--output", "out.jsonl"], failed().text()).exits(0);
    let altered = |change: fn(&mut Value)| Session::read(&home.path("out.jsonl")).edit("assistant/message", change);
    assert_invalid(&altered(|row| row["data"]["message"]["content"][0]["text"] = "Forged".into()), "not exactly");
    assert_invalid(&altered(|row| row["data"]["recoveredBy"]["attempt"] = 2.into()), "names no attempt");
}

#[test]
fn repair_for_the_stock_host_converts_it() {
    let home = Home::new();
    home.pipe(&["repair", "-", "--host", "stock", "--output", "out.jsonl"], with_recovery(failed()).text()).exits(0);
    home.run(&["validate", "out.jsonl", "--host", "stock", "--strict"]).exits(0);
    let kinds: Vec<_> = Session::read(&home.path("out.jsonl")).rows.iter().map(|row| row["type"].clone()).collect();
    assert_eq!(kinds[7..], ["assistant/attempt", "assistant/message", "step/end", "turn/end"]);
}
