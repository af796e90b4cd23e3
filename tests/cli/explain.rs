//! `explain` and `completions`.

use dsh_session::check::Rule;
use serde_json::Value;

use crate::support::{Home, Session};

fn rules(home: &Home, words: &[&str]) -> Vec<Value> {
    let answer = home.run(&[&["explain", "--format", "json"], words].concat()).exits(0).json();
    answer["rules"].as_array().unwrap().iter().map(|rule| rule["rule"].clone()).collect()
}

#[test]
fn with_no_argument_it_lists_every_rule() {
    let home = Home::new();
    assert_eq!(rules(&home, &[]), Rule::ALL.iter().map(|rule| rule.id()).collect::<Vec<_>>());
    assert_eq!(home.run(&["explain"]).exits(0).stdout.lines().count(), 1 + Rule::ALL.len());
}

#[test]
fn a_rule_id_gives_its_cause_and_its_cure() {
    let info = Rule::MessageId.info();
    Home::new().run(&["explain", info.id]).exits(0).prints(info.cause).prints(info.cure);
}

#[test]
fn an_error_is_known_quoted_or_not_and_however_its_lines_break() {
    let home = Home::new();
    let error = "Error: session event at seq 34 lacks an identified message";
    assert_eq!(rules(&home, &[error]), ["message-id-missing"]);
    assert_eq!(rules(&home, &error.split(' ').collect::<Vec<_>>()), ["message-id-missing"]);
    home.pipe(&["explain", "-"], error.replace(" id", "\r\n  id")).exits(0).prints("error[message-id-missing]");
}

#[test]
fn the_session_that_an_error_names_decides_between_its_causes() {
    let home = Home::new();
    let error = "session \"session-twice\": row 9 has seq gap";
    assert_eq!(rules(&home, &[error]), ["seq-gap", "two-writers"]);
    let mut session = Session::new("session-twice").turn("Hello", "Hi").turn("Again", "Hi again");
    session.rows.insert(9, session.rows[8].clone());
    home.store(&session);
    assert_eq!(rules(&home, &[error]), ["two-writers", "seq-gap"]);
    home.run(&["explain", error]).prints("fix: dsh-session repair twice --backup");
}

#[test]
fn an_error_of_a_provider_gets_its_class() {
    Home::new().run(&["explain", "402 Insufficient Balance"]).exits(0).prints("dead route").prints("retry is useless");
}

#[test]
fn unknown_words_lead_to_validate() {
    Home::new().run(&["explain", "the moon is late"]).exits(1).hints("dsh-session validate");
}

#[test]
fn each_shell_gets_completions_for_commands_and_options() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        Home::new().run(&["completions", shell]).exits(0).prints("fork-at").prints("recoverable");
    }
}

#[test]
fn what_users_see_outside_a_log_is_explained_too() {
    let home = Home::new();
    assert_eq!(rules(&home, &["No sessions yet"]).len(), 4);
    home.run(&["explain", "This session is already in use"]).exits(0).prints("Quit it");
}
