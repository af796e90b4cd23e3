//! `show`: the timeline, one turn, and the conversation as Markdown.

use std::fs;

use serde_json::json;

use crate::support::{Home, Run, Session, testdata};

fn trip() -> Session {
    let session = Session::new("session-trip").ask("Plan the trip").tool("bash", "09:40").tool("bash", "17:10");
    let session = session.reply("Take the **09:40**.").title("Ferry");
    let session = session.ask("Write a list").attempt("Bring a jacket").attempt("Bri").fail("TRANSPORT", "reset");
    session.turn("Thanks", "Welcome")
}

fn home_with(session: &Session) -> Home {
    let home = Home::new();
    home.store(session);
    home
}

/// Compares the output with `testdata/show/<name>.snap`.
fn assert_prints(name: &str, run: Run) {
    insta::with_settings!(
        { snapshot_path => testdata("show"), prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!(name, run.exits(0).stdout) }
    );
}

#[test]
fn the_timeline_has_a_line_for_each_turn_and_advice_for_a_failure() {
    assert_prints("timeline", home_with(&trip()).run(&["show", "Ferry"]));
}

#[test]
fn the_suggested_commands_work() {
    let home = home_with(&trip());
    let shown = home.run(&["show", "trip", "--format", "json"]).json();
    let commands = shown["turns"][1]["failure"]["commands"].as_array().unwrap();
    let run = |at: usize| home.run(&commands[at].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>()).exits(0);
    run(0).prints("Bring a jacket");
    let fork = run(1).hints("Queued: \"Write a list\"").stdout;
    let timeline = home.run(&["show", fork.trim()]).prints("── forked here from session-trip").stdout;
    assert!(timeline.find("Plan the trip") < timeline.find("forked here"));
}

#[test]
fn a_turn_that_ran_tools_is_never_advised_as_safe_to_retry() {
    let session = Session::new("s").ask("Deploy").tool("bash", "done").fail("SERVER", "down");
    let home = home_with(&session.ask("Again").fail("RATE_LIMIT", "retry in ~3s"));
    let turns = &home.run(&["show", "s", "--format", "json"]).json()["turns"];
    let (risky, safe) = (&turns[0]["failure"], &turns[1]["failure"]);
    assert_eq!([&risky["class"], &risky["safeToRetry"]], [&json!("disconnect"), &json!(false)]);
    assert_eq!(risky["commands"], json!(["dsh-session show s --turn 1"]));
    assert!(!risky["advice"].as_str().unwrap().contains("Retry"));
    assert_eq!([&safe["waitSeconds"], &safe["safeToRetry"]], [&json!(3.0), &json!(true)]);
}

#[test]
fn other_endings_are_named() {
    let end = |session: Session, kind| session.ask("Go").end(json!({ "kind": kind }));
    let session = ["max-tokens", "aborted", "interrupted"].into_iter().fold(Session::new("s"), end).ask("Go");
    home_with(&session).run(&["show", "s"]).prints("output limit").prints("stopped").prints("crashed").prints("open");
}

#[test]
fn one_turn_is_shown_in_full_with_every_attempt() {
    let home = home_with(&trip());
    assert_prints("turn", home.run(&["show", "trip", "--turn", "2"]));
    let first = home.run(&["show", "trip", "--turn", "1", "--format", "json"]).json();
    let passages = first["turns"][0]["passages"].as_array().unwrap();
    let kinds: Vec<_> = passages.iter().map(|passage| &passage["kind"]).collect();
    assert_eq!(kinds, ["system", "prompt", "tool-call", "tool-result", "tool-call", "tool-result", "reply"]);
    assert_eq!([&passages[5]["name"], &passages[5]["text"]], ["bash", "17:10"]);
    home.run(&["show", "trip", "--turn", "last"]).prints("Welcome");
    home.run(&["show", "trip", "--turn", "4"]).exits(2).hints("there is no turn 4: the session has 3 turns");
}

#[test]
fn a_recovery_shows_with_its_turn_in_either_form() {
    for host in ["stock", "recovery"] {
        let home = home_with(&trip());
        home.run(&["recover", "trip", "--backup", "--host", host]).exits(0);
        home.run(&["show", "trip"]).prints("Its reply was recovered.");
        home.run(&["show", "trip", "--turn", "2"]).prints("Recovered reply");
    }
}

#[test]
fn a_recovery_that_was_stored_later_shows_with_its_turn() {
    let session = trip();
    let claim = json!({ "sourceAttemptSeq": session.all("assistant/attempt").next().unwrap()["seq"], "reason": "upstream-failure" });
    let mut data = session.all("assistant/message").last().unwrap()["data"].clone();
    (data["turn"], data["recovery"], data["message"]["id"]) = (json!(2), claim, json!("late"));
    data["message"]["content"][0]["text"] = json!("Bring a jacket");
    let home = home_with(&session.event("assistant/message", data));
    home.run(&["show", "trip", "--turn", "2"]).prints("Recovered reply");
}

#[test]
fn markdown_has_the_whole_conversation() {
    assert_prints("markdown", home_with(&trip()).run(&["show", "trip", "--format", "markdown"]));
}

#[test]
fn a_damaged_log_is_shown_with_its_faults_in_place() {
    let home = Home::new();
    let session = trip().edit("user/message", |row| row["data"] = json!("A bare prompt"));
    let text = session.text().replacen("\n{\"type\":\"step/end\"", "\n{\"type\":\"step/end", 1);
    let timeline = home.pipe(&["show", "-"], &*text).exits(0).hints("damaged:").stdout;
    let places = ["Plan the trip", "error[unreadable-line]", "Write a list", "A bare prompt"]
        .map(|text| timeline.find(text).unwrap());
    assert!(places.is_sorted(), "{timeline}");
    home.pipe(&["show", "-", "--format", "markdown"], text).exits(0).prints("A bare prompt").prints("> Welcome");
}

#[test]
fn an_older_log_reads_like_its_upgrade() {
    let home = Home::new();
    let markdown = |version| {
        let log = fs::read(testdata(&format!("older/beans.v{version}.jsonl"))).unwrap();
        home.pipe(&["show", "-", "--format", "markdown"], log).exits(0).prints("Twelve, 十二。").stdout
    };
    (0..4).for_each(|version| assert_eq!(markdown(version), markdown(4)));
}

#[test]
fn what_is_no_log_is_refused_by_name() {
    Home::new()
        .pipe(&["show", "-"], "{\"name\":\"a package\"}\n")
        .exits(1)
        .hints("neither a session header nor events");
}
