//! What a fork inherits, what it has queued, and where it is filed.

use serde_json::{Value, json};

use crate::support::{Home, Run, Session, testdata};

fn parent() -> Session {
    Session::new("session-parent").turn("One", "1").title("Trip").ask("Two").tool("bash", "done").reply("2")
}

fn fork(parent: &Session, options: &[&str]) -> (Session, Run) {
    let home = Home::new();
    let run = home.pipe(&[&["fork-at", "-", "--output", "fork.jsonl"], options].concat(), parent.text()).exits(0);
    home.run(&["validate", "fork.jsonl", "--strict"]).exits(0);
    (Session::read(&home.path("fork.jsonl")), run)
}

/// The messages that would run next.
fn queued(session: &Session) -> Vec<Value> {
    let mut queue = Vec::new();
    for data in session.all("agent/inbox/spliced").map(|row| &row["data"]) {
        let [start, removed] = ["start", "removedCount"].map(|name| data[name].as_u64().unwrap_or(0) as usize);
        queue.splice(start..start + removed, data["inserted"].as_array().unwrap().clone());
    }
    queue
}

fn title(session: &Session) -> &Value {
    &session.all("session/title").last().unwrap()["data"]["title"]
}

#[test]
fn keeps_all_before_the_turn_and_cancels_its_prompt() {
    let (child, run) = fork(&parent(), &["--turn", "2"]);
    assert_eq!(child.rows[..12], parent().rows[..12]);
    assert_eq!(child.rows[12]["data"], json!({ "inherited": true }));
    assert_eq!((queued(&child), title(&child)), (vec![], &json!("Trip (1)")));
    assert_eq!((&child.header["parentSession"], &child.header["isSeeded"]), (&json!("session-parent"), &json!(true)));
    assert_eq!(child.header["id"], run.stdout.trim_end());
    run.hints("will not run:\n  Two").hints("turn 2 ran bash");
}

#[test]
fn turn_one_is_empty_and_last_is_the_last() {
    assert!(fork(&parent(), &["--turn", "1"]).0.texts().is_empty());
    assert_eq!(fork(&parent(), &["--turn", "last"]).0.texts()[1..], ["One", "1"]);
}

#[test]
fn a_cut_inside_a_step_answers_its_calls_and_ends_the_turn() {
    let call = parent().all("tool/call").next().unwrap()["seq"].to_string();
    let (child, _) = fork(&parent(), &["--seq", &call]);
    let [.., marker, result, step, turn, _title] = &child.rows[..] else { unreachable!() };
    assert_eq!([&marker["type"], &step["type"]], ["session/end-seed", "step/end"]);
    assert_eq!(result["data"]["message"]["id"], format!("forked-tool-result-call16-{}", result["seq"]));
    assert_eq!(turn["data"]["reason"], json!({ "kind": "forked" }));
}

#[test]
fn retry_queues_the_dropped_prompt_once() {
    let (child, run) = fork(&parent(), &["--turn", "2", "--retry"]);
    let texts: Vec<_> = queued(&child).iter().map(|message| message["content"][0]["text"].clone()).collect();
    assert_eq!(texts, ["Two"]);
    assert!(!run.hints("Queued: \"Two\"").stderr.contains("will not run"));
}

#[test]
fn retry_after_a_cut_inside_a_turn_queues_that_turns_prompt() {
    let session = parent().turn("Three", "3");
    let seq = session.all("tool/call").next().unwrap()["seq"].to_string();
    let (child, _) = fork(&session, &["--seq", &seq, "--retry"]);
    assert_eq!(queued(&child)[0]["content"][0]["text"], "Two");
}

#[test]
fn events_that_are_stored_twice_after_the_cut_do_not_hide_its_prompt() {
    let mut session = parent().turn("Three", "3").turn("Four", "4");
    let start = session.all("turn/start").nth(2).unwrap()["seq"].as_u64().unwrap() as usize;
    let copies = session.rows[..start].to_vec();
    session.rows.splice(start..start, copies);
    let (child, _) = fork(&session, &["--seq", &(start - 2).to_string(), "--retry"]);
    assert_eq!(queued(&child)[0]["content"][0]["text"], "Three");
}

#[test]
fn an_early_fork_has_the_parents_latest_title_and_preset() {
    let later = parent().turn("Three", "3").event("agent-preset/selected", json!({ "agentPreset": "minimal" }));
    let (child, _) = fork(&later.title("Voyage").turn("Four", "4"), &["--turn", "1", "--retry"]);
    assert_eq!((title(&child), &child.header["agentPreset"]), (&json!("Voyage (1)"), &json!("minimal")));
    assert_eq!(queued(&child)[0]["content"][0]["text"], "One");
}

#[test]
fn an_edited_prompt_keeps_the_attachments() {
    let parent = Session::read(&testdata("references/session.v4.jsonl"));
    let (child, _) = fork(&parent, &["--turn", "2", "--prompt", "换个问法"]);
    let [message] = &queued(&child)[..] else { panic!("not one prompt") };
    assert_eq!([&message["content"][0]["text"], &message["content"][1]["type"]], ["换个问法", "image"]);
    assert!(message["id"].is_string() && message["role"] == "user");
}

#[test]
fn forks_of_forks_and_of_subagents_are_sessions_of_their_own() {
    let mut subagent = parent();
    (subagent.header["origin"], subagent.header["delegationDepth"]) = ("subagent".into(), 1.into());
    let (child, _) = fork(&subagent, &["--turn", "2"]);
    assert_eq!((child.header.get("origin"), &child.header["delegationDepth"]), (None, &json!(0)));
    let (grandchild, _) = fork(&child.clone().turn("Again", "2b").turn("Three", "3"), &["--turn", "3"]);
    assert_eq!((&grandchild.header["parentSession"], title(&grandchild)), (&child.header["id"], &json!("Trip (2)")));
}

#[test]
fn a_long_title_is_cut_between_characters() {
    let (child, _) = fork(&parent().title(&"灯".repeat(40)), &["--turn", "2"]);
    assert_eq!(*title(&child), format!("{} (1)", "灯".repeat(25)));
}

#[test]
fn damage_matters_only_in_the_part_that_is_kept() {
    let damaged = Session::read(&testdata("damaged/session.v4.jsonl"));
    assert_eq!(fork(&damaged, &["--turn", "3"]).0.all("turn/end").count(), 2);
    Home::new()
        .pipe(&["fork-at", "-", "--turn", "4", "--dry-run"], damaged.text())
        .exits(1)
        .hints("dsh-session repair");
}

#[test]
fn a_bad_request_says_what_is_wrong() {
    let run = |options: &[&str]| Home::new().pipe(&[&["fork-at", "-"], options].concat(), parent().text()).exits(2);
    run(&["--turn", "2"]).hints("--output");
    run(&["--turn", "3", "--dry-run"]).hints("no such turn");
    run(&["--seq", "99", "--dry-run"]).hints("no event with that seq");
    run(&["--turn", "2", "--prompt", " "]).hints("blank");
}

#[test]
fn in_a_store_it_is_filed_titled_and_listed_in_the_parents_workspace() {
    let home = Home::new();
    let source = home.store(&parent());
    home.workspace(&["session-parent"]);
    home.run(&["fork-at", "parent", "--turn", "2", "--dry-run"]).exits(0);
    let id = home.run(&["fork-at", "parent", "--turn", "2", "--title", "By bus"]).exits(0).stdout.trim_end().to_owned();
    assert!(home.path(format!("sessions/--tmp-demo--/{id}/session.v4.jsonl.zstd")).is_file());
    assert_eq!(home.listed(), json!([id, "session-parent"]));
    let cache = home.cache(&id);
    assert_eq!(cache["record"]["rows"]["title"]["val"], "By bus");
    assert_eq!(cache["record"]["identity"]["inheritedEventCount"], 12);
    assert_eq!(home.read(source), parent().zstd());
    home.run(&["validate"]).exits(0).prints("2 logs checked");
}
