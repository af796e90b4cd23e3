//! `upgrade`, and the other commands on logs from before V4.

use std::fs;

use serde_json::Value;

use crate::support::{Home, Session, files_in, testdata};

const PROJECT: &str = "sessions/--tmp-garden--";

fn older(name: &str) -> Vec<u8> {
    fs::read(testdata("older").join(name)).unwrap()
}

/// Files a V0 log in a store of plain logs. Returns its folder.
fn store(home: &Home, name: &str) -> String {
    let id = Session::read(&testdata("older").join(name)).header["id"].clone();
    let folder = format!("{PROJECT}/{}", id.as_str().unwrap());
    home.write(format!("{folder}/session.jsonl"), older(name));
    folder
}

/// The ids that a migration makes up for system messages are its own affair.
fn comparable(mut session: Session) -> (Value, Vec<Value>) {
    let system_messages = session.rows.iter_mut().filter(|row| row["type"] == "system/message");
    system_messages.for_each(|row| row["data"]["message"]["id"] = Value::Null);
    (session.header, session.rows)
}

#[test]
fn each_version_becomes_the_rows_that_the_host_makes_of_it() {
    for version in 0..4 {
        let home = Home::new();
        home.pipe(&["upgrade", "-", "--output", "out.jsonl"], older(&format!("beans.v{version}.jsonl"))).exits(0);
        let [ours, hosts] = [home.path("out.jsonl"), testdata("older/beans.v4.jsonl")].map(|log| Session::read(&log));
        assert_eq!(comparable(ours), comparable(hosts), "V{version}");
    }
}

#[test]
fn a_whole_store_gains_v4_logs_and_keeps_the_old_ones() {
    let home = Home::new();
    let [beans, ..] = ["beans.v0.jsonl", "counter.v0.jsonl", "roses.v0.jsonl"].map(|name| store(&home, name));
    home.run(&["validate"]).exits(1).prints("upgrade would give a sound session");
    home.run(&["upgrade", "--dry-run"]).exits(0).prints("3  can be upgraded");
    assert_eq!(files_in(&home.path(&beans)), ["session.jsonl"]);
    home.run(&["upgrade"]).exits(0).prints("3  upgraded");
    home.run(&["validate", "--strict"]).exits(0).prints("3 fine");
    assert_eq!(home.read(format!("{beans}/session.jsonl")), older("beans.v0.jsonl"));
    let parent = Session::read(&home.path(format!("{beans}/session.v4.jsonl")));
    assert_eq!(parent.all("subagent/catalog").count(), 1);
}

#[test]
fn a_damaged_frame_waits_for_lossy() {
    let (home, mut frames) = (Home::new(), Session::read(&testdata("older/beans.v0.jsonl")).frames());
    *frames[3].last_mut().unwrap() ^= 1;
    let upgrade =
        |options: &[&str]| home.pipe(&[&["upgrade", "-", "--output", "out.jsonl"], options].concat(), frames.concat());
    upgrade(&[]).exits(1).prints("lossy: 1 damaged frame");
    upgrade(&["--lossy"]).exits(0);
}

#[test]
fn a_v4_log_is_never_replaced() {
    let home = Home::new();
    let folder = store(&home, "beans.v0.jsonl");
    let current = home.write(format!("{folder}/session.v4.jsonl"), "damaged, but the user's");
    home.run(&["upgrade", &format!("{folder}/session.jsonl")]).exits(0).prints("has a V4 log already");
    assert_eq!(home.read(current), b"damaged, but the user's");
}

#[test]
#[cfg(unix)]
fn a_held_session_is_not_upgraded() {
    let home = Home::new();
    let folder = store(&home, "beans.v0.jsonl");
    let lock = fs::File::create(home.path(format!("{folder}/session.lock"))).unwrap();
    lock.lock().unwrap();
    home.run(&["upgrade"]).exits(3);
    assert_eq!(files_in(&home.path(folder)), ["session.jsonl", "session.lock"]);
}

#[test]
fn an_old_log_is_never_passed_or_edited() {
    let home = Home::new();
    home.write("old.jsonl", older("beans.v0.jsonl"));
    assert_eq!(
        home.run(&["validate", "old.jsonl", "--format", "json"]).exits(1).json()["logs"][0]["loads"],
        Value::Null
    );
    home.run(&["repair", "old.jsonl", "--backup"]).exits(1).hints("dsh-session upgrade old.jsonl");
    home.run(&["fork-at", "old.jsonl", "--turn", "1", "--dry-run"]).exits(1).hints("dsh-session upgrade old.jsonl");
    assert_eq!(home.read("old.jsonl"), older("beans.v0.jsonl"));
}

#[test]
fn recover_prints_from_an_old_log() {
    let mut old = Session::new("s1").ask("Hello").attempt("Half a reply").fail("SERVER", "lost");
    old.header["version"] = 3.into();
    assert_eq!(Home::new().pipe(&["recover", "-"], old.text()).exits(0).hints("upgrade").stdout, "Half a reply\n");
}

#[test]
fn an_old_log_that_lost_its_header_is_upgraded_and_never_repaired_in_place() {
    let (home, old) = (Home::new(), older("beans.v3.jsonl"));
    let events = &old[old.iter().position(|&byte| byte == b'\n').unwrap() + 1..];
    let log = home.write("sessions/_no-cwd/beans/session.v3.jsonl", events);
    home.run(&["validate"]).exits(1).prints("upgrade --lossy would give a sound session");
    home.run(&["repair", "--backup", "--lossy"]).exits(1).hints("dsh-session upgrade");
    home.run(&["upgrade"]).exits(1).prints("its header was rebuilt");
    home.run(&["upgrade", "--lossy"]).exits(0);
    home.run(&["validate"]).exits(0);
    assert_eq!(fs::read(log).unwrap(), events);
}

#[test]
fn an_old_session_is_named_by_its_title() {
    let home = Home::new();
    store(&home, "beans.v0.jsonl");
    home.run(&["upgrade", "bean seeds"]).exits(0).prints("upgraded:");
}
