//! Finding sessions in a store, what empties the host's list, and the files behind its sidebar.

use serde_json::json;

use crate::support::{Home, Session, files_in};

const PROJECT: &str = "sessions/--tmp-demo--";

fn session(id: &str) -> Session {
    Session::new(id).turn("Hello", "Hi").title("Greetings")
}

fn damaged(id: &str) -> Session {
    session(id).edit("user/message", |row| row["data"]["role"] = "human".into())
}

/// Adds a file to a sound store. Returns the store after `repair` has moved it.
#[track_caller]
fn refiled(path: &str, bytes: impl AsRef<[u8]>, rule: &str) -> Home {
    let home = Home::new();
    home.store(&session("a"));
    home.store(&session("b"));
    let added = home.write(path, bytes);
    home.run(&["validate"]).exits(1).prints(&format!("error[{rule}]")).prints("dsh shows no sessions at all");
    home.run(&["repair"]).exits(1);
    assert!(added.exists());
    home.run(&["repair", "--backup"]).exits(0);
    home.run(&["validate"]).exits(0);
    home
}

#[track_caller]
fn assert_set_aside(home: &Home, path: &str, bytes: &[u8]) {
    let shelf = home.path("sessions-set-aside");
    assert_eq!(home.read(shelf.join(&files_in(&shelf)[0]).join(path)), bytes);
}

#[test]
fn a_misfiled_log_is_moved_to_its_place() {
    let home = refiled("sessions/--elsewhere--/c/session.v4.jsonl.zstd", session("c").zstd(), "misfiled-log");
    assert_eq!(home.read(format!("{PROJECT}/c/session.v4.jsonl.zstd")), session("c").zstd());
}

#[test]
fn a_copied_folder_is_moved_out_of_the_store() {
    let home = refiled(&format!("{PROJECT}/a.bak/session.v4.jsonl.zstd"), session("a").zstd(), "duplicate-session");
    assert_set_aside(&home, "--tmp-demo--/a.bak/session.v4.jsonl.zstd", &session("a").zstd());
}

#[test]
fn an_unpacked_copy_is_moved_out_and_a_plain_session_is_converted() {
    let home = refiled(&format!("{PROJECT}/a/session.v4.jsonl"), session("a").text(), "mixed-encodings");
    assert_set_aside(&home, "--tmp-demo--/a/session.v4.jsonl", session("a").text().as_bytes());
    let home = refiled(&format!("{PROJECT}/c/session.v4.jsonl"), session("c").text(), "mixed-encodings");
    assert_eq!(Session::read(&home.path(format!("{PROJECT}/c/session.v4.jsonl.zstd"))).rows, session("c").rows);
}

#[test]
fn a_stray_log_is_filed_or_moved_out() {
    let home = refiled(&format!("{PROJECT}/saved.jsonl.zstd"), session("c").zstd(), "stray-log");
    assert_eq!(home.read(format!("{PROJECT}/c/session.v4.jsonl.zstd")), session("c").zstd());
    let home = refiled(&format!("{PROJECT}/notes.jsonl"), "{}\n", "stray-log");
    assert_set_aside(&home, "--tmp-demo--/notes.jsonl", b"{}\n");
}

#[test]
fn a_compressed_log_with_a_plain_name_is_only_renamed() {
    let home = refiled(&format!("{PROJECT}/c/session.v4.jsonl"), session("c").zstd(), "mixed-encodings");
    assert_eq!(home.read(format!("{PROJECT}/c/session.v4.jsonl.zstd")), session("c").zstd());
}

#[test]
fn a_copy_that_is_moved_out_is_not_repaired() {
    let home = refiled(&format!("{PROJECT}/a.bak/session.v4.jsonl.zstd"), damaged("a").zstd(), "duplicate-session");
    assert_set_aside(&home, "--tmp-demo--/a.bak/session.v4.jsonl.zstd", &damaged("a").zstd());
}

#[test]
fn a_copy_with_more_turns_goes_only_with_lossy_and_can_be_restored() {
    let (home, longer) = (Home::new(), session("a").turn("More", "Yes"));
    let log = home.store(&session("a"));
    let copy = home.write(format!("{PROJECT}/a/session.v4.jsonl"), longer.text());
    home.run(&["repair", "--backup"]).exits(1).prints("this copy has 2 turns");
    home.run(&["restore", "a", "--from", copy.to_str().unwrap()]).exits(0);
    home.run(&["repair", "--backup"]).exits(0);
    assert_eq!((Session::read(&log).rows, copy.exists()), (longer.rows, false));
}

#[test]
fn the_command_for_a_copied_folder_names_the_copy() {
    let home = Home::new();
    home.store(&session("abc"));
    home.write(format!("{PROJECT}/abc - Copy/session.v4.jsonl.zstd"), session("abc").zstd());
    let run = home.run(&["validate"]).exits(1);
    assert!(run.stdout.lines().any(|line| line.contains("fix:") && line.contains("abc - Copy")), "{}", run.stdout);
}

#[test]
fn a_stray_log_shows_when_it_or_its_project_is_named() {
    let home = Home::new();
    home.store(&session("a"));
    home.write(format!("{PROJECT}/copy.jsonl"), session("a").text());
    for target in [PROJECT, &format!("{PROJECT}/copy.jsonl")] {
        home.run(&["validate", target]).exits(1).prints("error[stray-log]");
    }
    home.run(&["validate", "a"]).exits(0);
}

#[test]
fn a_copy_of_a_project_makes_no_store_of_the_files_beside_it() {
    let home = Home::new();
    home.write("repo/--tmp-demo--/a/session.v4.jsonl.zstd", session("a").zstd());
    home.write("repo/session-broken.jsonl", damaged("b").text());
    let foreign = home.write("repo/data/train.jsonl", "{}\n");
    home.run(&["validate", "repo"]).exits(1).prints("2 logs checked: 1 fine, 1 with errors");
    home.run(&["repair", "repo", "--backup"]).exits(0);
    home.run(&["repair", "--root", "repo", "--backup"]).exits(0);
    assert!(foreign.exists());
}

#[test]
fn root_may_be_the_home_but_no_folder_in_a_store() {
    let home = Home::new();
    home.store(&session("a"));
    home.run(&["validate", "--root", "."]).exits(0);
    for root in [PROJECT, &format!("{PROJECT}/a")] {
        home.run(&["repair", "--backup", "--root", root]).exits(2).hints("is no store");
    }
}

#[test]
fn a_log_follows_its_rebuilt_header_to_another_folder() {
    let home = Home::new();
    home.write(format!("{PROJECT}/a/session.v4.jsonl.zstd"), session("a").frames()[1..].concat());
    home.run(&["repair", "--backup", "--lossy"]).exits(0).prints("its header now places it at");
    home.run(&["validate"]).exits(0);
    assert!(home.path("sessions/_no-cwd/a/session.v4.jsonl.zstd").exists());
    home.run(&["restore", "a"]).exits(0);
}

#[test]
fn a_lost_header_gets_its_directory_from_the_cache() {
    let home = Home::new();
    let log = home.store(&session("a"));
    home.run(&["attach", "a"]).exits(0);
    home.write(&log, session("a").frames()[1..].concat());
    home.run(&["repair", "--backup", "--lossy"]).exits(0);
    assert_eq!(Session::read(&log).header["cwd"], "/tmp/demo");
}

#[test]
fn another_sessions_log_is_not_restored_over_an_empty_one() {
    let home = Home::new();
    home.write(format!("{PROJECT}/a/session.v4.jsonl.zstd"), "");
    home.write("b.jsonl.zstd", session("b").zstd());
    home.run(&["restore", "a", "--from", "b.jsonl.zstd"]).exits(2).hints("no backup of this session");
}

#[test]
fn a_backup_is_judged_by_its_content_and_never_changed() {
    let home = Home::new();
    home.store(&damaged("a"));
    let report = home.run(&["repair", "--backup", "--format", "json"]).exits(0).json();
    let backup = report["logs"][0]["backup"].as_str().unwrap();
    let run = home.run(&["validate", backup]).exits(1).prints("--output");
    assert!(!run.stdout.contains("wrong-encoding"));
    home.run(&["repair", backup, "--backup"]).exits(2).hints("is a backup");
}

#[test]
fn the_safe_command_is_offered_beside_the_lossy_one() {
    let home = Home::new();
    home.store(&damaged("a"));
    home.store(&session("b").event("plugin/own", json!({})));
    home.run(&["repair"]).exits(1).hints("dsh-session repair --backup\n").hints("repair b --backup --lossy");
}

#[test]
fn a_subagent_is_put_in_no_workspace() {
    let (home, mut child) = (Home::new(), session("a"));
    (child.header["origin"], child.header["parentSession"]) = ("subagent".into(), "b".into());
    home.store(&child);
    home.workspace(&["b"]);
    home.run(&["attach", "a"]).exits(0).prints("subagent");
    assert_eq!(home.listed(), json!(["b"]));
}

#[test]
fn a_long_chinese_directory_does_not_stop_a_repair() {
    let (home, mut session) = (Home::new(), damaged("a"));
    session.header["cwd"] = format!("/{}", "项".repeat(45)).into();
    home.write(format!("sessions/--{}--/a/session.v4.jsonl.zstd", "~9879".repeat(45)), session.zstd());
    home.run(&["repair", "--backup"]).exits(0);
    home.run(&["validate"]).exits(0);
}

#[test]
fn an_id_cannot_lead_out_of_the_store() {
    let home = refiled(&format!("{PROJECT}/x/session.v4.jsonl.zstd"), session("../x").zstd(), "misfiled-log");
    assert_eq!(files_in(&home.path(PROJECT)), ["..~002Fx", "a", "b"]);
    home.run(&["attach", &format!("{PROJECT}/..~002Fx")]).exits(0);
    assert_eq!(files_in(&home.path("")), ["sessions"]);
}

#[test]
fn output_refuses_a_place_that_would_empty_the_list() {
    let home = Home::new();
    home.store(&damaged("a"));
    home.store(&session("b"));
    for place in ["copy.jsonl", "a/session.v4.jsonl", "b/session.v5.jsonl.zstd"] {
        home.run(&["repair", "a", "--output", &format!("{PROJECT}/{place}")]).exits(2).hints("would empty dsh's list");
    }
}

#[test]
fn a_session_is_named_by_its_id_its_start_or_its_folder() {
    let home = Home::new();
    home.store(&damaged("session-8fc94a07-1"));
    home.store(&session("session-8f000000"));
    for name in ["session-8fc94a07-1", "session-8fc", "8fc9", "sessions/--tmp-demo--/session-8fc94a07-1"] {
        home.run(&["validate", name]).exits(1).prints("fix: dsh-session repair 8fc94a07 --backup");
    }
    home.run(&["validate", "8f"]).exits(2).hints("session-8f000000");
}

#[test]
fn repair_goes_on_past_a_failure_and_ends_with_a_table() {
    let home = Home::new();
    home.write(format!("{PROJECT}/a/session.v4.jsonl.zstd"), "");
    home.store(&damaged("b"));
    home.store(&session("c"));
    home.run(&["repair", "--backup"])
        .exits(1)
        .prints("1  repaired\n     1  cannot be repaired\n          a\n     1  needed nothing");
}

#[test]
fn repair_keeps_the_title_in_the_cache_and_drops_what_holds_seqs() {
    let home = Home::new();
    home.store(&damaged("a"));
    let stale = json!({ "version": 7, "extra": 1, "record": { "rows": { "outline": { "seq": 99 } } } });
    home.write("storages/session_projcache/sessions/a.json", stale.to_string());
    home.run(&["repair", "a", "--backup"]).exits(0);
    let cache = home.cache("a");
    assert_eq!(cache["record"]["rows"]["title"], json!({ "ver": 1, "seq": 10, "val": "Greetings" }));
    assert_eq!((cache["record"]["rows"].get("outline"), &cache["extra"]), (None, &json!(1)));
}

#[test]
fn a_log_that_had_vanished_from_the_sidebar_is_attached_again() {
    let home = Home::new();
    home.write(home.store(&session("a")), zstd::encode_all(session("a").text().as_bytes(), 1).unwrap());
    home.workspace(&[]);
    home.run(&["repair", "a", "--backup"]).exits(0);
    assert_eq!(home.listed(), json!(["a"]));
}

#[test]
fn attach_can_be_repeated_and_keeps_unknown_members() {
    let home = Home::new();
    home.store(&session("a"));
    home.workspace(&["b"]);
    home.run(&["attach", "a"]).exits(0).prints("now in the workspace \"demo\"");
    home.run(&["attach", "a"]).exits(0).prints("already");
    assert_eq!(home.listed(), json!(["a", "b"]));
    assert!(String::from_utf8(home.read("storages/workspace.json")).unwrap().contains("\"colour\": \"teal\""));
}

#[test]
fn attach_leaves_a_workspace_file_of_another_version_alone() {
    let (home, later) = (Home::new(), r#"{"unit":{"name":"workspace","version":3}}"#);
    home.store(&session("a"));
    home.write("storages/workspace.json", later);
    home.run(&["attach", "a"]).exits(2).hints("left alone");
    assert_eq!(home.read("storages/workspace.json"), later.as_bytes());
}
