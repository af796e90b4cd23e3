//! `list`: finding a session among many.

use std::fs;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Home, Session, testdata};

fn session(id: &str, title: &str, day: u64) -> Session {
    let mut session = Session::new(&format!("session-{id}")).turn("Hello", "Hi").title(title);
    session.header["createdAt"] = json!(1_800_000_000_000 + day * 86_400_000);
    session
}

fn home() -> Home {
    let home = Home::new();
    home.store(&session("aaaa1111-x", "渡轮 ⛴️ 👨‍👩‍👧 🇨🇳 计划一次很长很长很长很长的旅行", 1));
    home.store(&session("bbbb2222-x", "Ferry list", 3).ask("More").attempt("Half").fail("SERVER", "down"));
    let mut damaged = session("cccc3333-x", "Herbs", 2).edit("user/message", |row| row["data"]["id"] = json!(null));
    damaged.header["cwd"] = json!("/tmp/garden");
    home.store(&damaged);
    home
}

fn listed(home: &Home, options: &[&str], member: &str) -> Vec<Value> {
    let list = home.run(&[&["list", "--format", "json"], options].concat()).exits(0).json();
    list["sessions"].as_array().unwrap().iter().map(|session| session[member].clone()).collect()
}

#[test]
fn the_newest_comes_first_and_each_has_its_state() {
    let home = home();
    assert_eq!(listed(&home, &[], "state"), ["recoverable", "damaged", "fine"]);
    assert_eq!(listed(&home, &[], "turnCount"), [2, 1, 1]);
    let run = home.run(&["list"]).exits(0).hints("1 damaged: dsh-session validate cccc3333");
    let words: Vec<&str> = run.stdout.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(words[..6], ["cccc3333", "Herbs", "garden", "2027-01-17", "08:00", "1"]);
}

#[test]
fn filters_narrow_the_list_together() {
    let home = home();
    assert_eq!(listed(&home, &["--damaged"], "title"), ["Herbs"]);
    assert_eq!(listed(&home, &["--recoverable"], "recoverableTurns"), [json!([2])]);
    assert_eq!(listed(&home, &["--project", "GARDEN"], "title"), ["Herbs"]);
    assert_eq!(listed(&home, &["--title", "渡轮"], "id"), ["session-aaaa1111-x"]);
    assert_eq!(listed(&home, &["-n", "2"], "title"), ["Ferry list", "Herbs"]);
    home.run(&["show", "ferry"]).exits(2).hints("To search the titles: dsh-session list --title ferry");
    home.run(&["list", "--damaged", "--title", "ferry"]).exits(0).hints("No session fits, of 3");
}

#[test]
fn columns_line_up_with_chinese_and_emoji_and_fit_the_terminal() {
    let home = home();
    for width in [70, 80, 160] {
        let output = home.command(&["list"]).env("COLUMNS", width.to_string()).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let state_columns: Vec<usize> = text.lines().map(|line| line[..line.rfind(' ').unwrap()].width()).collect();
        assert_eq!(state_columns, [state_columns[0]; 4], "{text}");
        assert!(text.lines().all(|line| line.width() <= width), "{text}");
        assert_eq!(text.contains('…'), width < 160, "{text}");
    }
}

#[test]
fn a_narrow_terminal_gets_whole_words_and_whole_commands() {
    let home = home();
    let cases: [(&[&str], &str); 4] = [
        (&["validate"], "repair cccc3333 --backup"),
        (&["repair", "cccc3333"], "repair cccc3333 --backup"),
        (&["show", "bbbb"], "recover bbbb2222 --turn 2"),
        (&["show", "cccc"], "validate cccc3333"),
    ];
    for (args, command) in cases {
        let output = home.command(args).env("COLUMNS", "60").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.lines().all(|line| line.width() <= 60), "{text}");
        assert!(text.contains(&format!("dsh-session {command}\n")), "{text}");
    }
}

#[test]
fn an_older_log_has_its_title_and_turns() {
    let home = Home::new();
    for version in 0..4 {
        let log = fs::read(testdata(&format!("older/beans.v{version}.jsonl"))).unwrap();
        let list = home.pipe(&["list", "-", "--format", "json"], log).exits(0).json();
        let facts = ["title", "turnCount", "state", "version"].map(|member| list["sessions"][0][member].clone());
        assert_eq!(facts, [json!("Bean seeds"), json!(1), json!("older-format"), json!(version)]);
    }
}

#[test]
fn a_bad_file_is_listed_and_stops_nothing() {
    let home = home();
    home.write("sessions/--tmp-demo--/session-empty/session.v4.jsonl.zstd", "");
    assert_eq!(listed(&home, &[], "state"), ["recoverable", "damaged", "fine", "damaged"]);
    home.run(&["list", "aaaa", "missing.jsonl"]).exits(2).prints("aaaa1111").hints("missing.jsonl");
}

#[test]
fn a_log_out_of_place_is_damaged() {
    let home = Home::new();
    home.write("sessions/--tmp-demo--/elsewhere/session.v4.jsonl.zstd", session("a", "Lost", 0).zstd());
    home.run(&["list", "--damaged"]).prints("Lost").hints("To mend that: dsh-session repair");
}

#[test]
fn each_log_of_an_export_can_be_named() {
    let home = Home::new();
    let logs =
        [("session.v4.jsonl", session("a", "Parent", 1)), ("subagents/b/session.v4.jsonl", session("b", "Child", 0))];
    home.export("export.zip", &logs);
    let paths = listed(&home, &["export.zip"], "path");
    assert_eq!(paths, ["export.zip/session.v4.jsonl", "export.zip/subagents/b/session.v4.jsonl"]);
    home.run(&["show", "export.zip"]).exits(0).prints("Parent");
    home.run(&["show", paths[1].as_str().unwrap()]).exits(0).prints("Child");
    home.run(&["diff", "export.zip", paths[1].as_str().unwrap()]).exits(1).prints("+ data.title: \"Child\"");
    home.run(&["show", "export.zip/other.jsonl"]).exits(2).hints("no session log");
}
