//! Whatever happens during a write, the log is the old one or the new one, whole.
#![cfg(unix)]

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Home, Run, Session, files_in};

fn damaged(turns: usize) -> Session {
    let session =
        Session::new("a").turn("Hello", "Hi").edit("user/message", |row| row["data"]["role"] = "human".into());
    (1..turns).fold(session, |session, turn| session.turn("More", &format!("Reply {turn}")))
}

fn stored(session: &Session) -> (Home, PathBuf) {
    let home = Home::new();
    let log = home.store(session);
    (home, log)
}

fn beside(log: &Path) -> Vec<String> {
    files_in(log.parent().unwrap())
}

fn hold(log: &Path) -> File {
    let lock = File::create(log.with_file_name("session.lock")).unwrap();
    lock.lock().unwrap();
    lock
}

/// Runs as a user whom file modes bind, which root is not.
fn run_unprivileged(home: &Home, args: &[&str]) -> Run {
    const NOBODY: u32 = 65_534;
    if home.path("").metadata().unwrap().uid() != 0 {
        return home.run(args);
    }
    // A child makes the copy: a file that this process held open for writing could not be run.
    let program = home.path("dsh-session");
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_dsh-session")).arg(&program).status().unwrap().success());
    for entry in walkdir::WalkDir::new(home.path("")) {
        std::os::unix::fs::chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    Command::new(program).args(args).env("DSH_HOME", home.path("")).uid(NOBODY).gid(NOBODY).output().unwrap().into()
}

#[test]
fn a_session_that_dsh_holds_is_read_but_not_written() {
    let (home, log) = stored(&damaged(2));
    let _lock = hold(&log);
    home.run(&["repair", "a", "--backup"]).exits(3).hints("Quit dsh");
    home.run(&["restore", "a"]).exits(3);
    home.run(&["validate", "a"]).exits(1);
    assert_eq!((home.read(&log), beside(&log).len()), (damaged(2).zstd(), 2));
}

#[test]
fn a_held_session_can_be_forked_and_the_fork_names_attach() {
    let (home, log) = stored(&Session::new("a").turn("One", "1").turn("Two", "2"));
    home.workspace(&["a"]);
    let _lock = hold(&log);
    home.run(&["fork-at", "a", "--turn", "2"]).exits(0).hints("Quit it, then run: dsh-session attach");
    home.run(&["repair", "a", "--backup"]).exits(0).prints("nothing needs repair");
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_log() {
    const KILLS: u32 = 24;
    let original = damaged(60).zstd();
    let (home, log) = stored(&damaged(60));
    let start = Instant::now();
    home.run(&["repair", "a", "--backup"]).exits(0);
    let (whole_run, repaired) = (start.elapsed(), home.read(&log));
    for moment in 0..KILLS {
        fs::write(&log, &original).unwrap();
        let mut child = home.command(&["repair", "a", "--backup"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_run * moment / KILLS);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!([&original, &repaired].contains(&&home.read(&log)));
    }
    fs::write(&log, &original).unwrap();
    home.run(&["repair", "a", "--backup"]).exits(0);
    for name in beside(&log).iter().filter(|name| !["session.lock", "session.v4.jsonl.zstd"].contains(&&***name)) {
        assert!(name.contains(".bak-") && home.read(log.with_file_name(name)) == original, "{name}");
    }
}

#[test]
fn of_two_runs_at_once_one_repairs() {
    let (home, log) = stored(&damaged(60));
    let start =
        || home.command(&["repair", "a", "--backup"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let statuses = [start(), start()].map(|mut child| child.wait().unwrap().code().unwrap());
    assert!(matches!(statuses, [0, 0] | [0, 3] | [3, 0]), "{statuses:?}");
    assert_eq!(beside(&log).iter().filter(|name| name.contains(".bak-")).count(), 1);
    home.run(&["validate", "a"]).exits(0);
}

#[test]
fn a_write_that_finds_no_room_leaves_the_old_log_and_nothing_else() {
    let (home, log) = stored(&damaged(20));
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 4; exec \"$0\" repair a --backup", env!("CARGO_BIN_EXE_dsh-session")]);
    Run::from(limited.env("DSH_HOME", home.path("")).output().unwrap()).exits(2).hints("File too large");
    assert_eq!(home.read(&log), damaged(20).zstd());
    assert_eq!(beside(&log), ["session.lock", "session.v4.jsonl.zstd"]);
}

#[test]
fn a_read_only_folder_is_named_and_left_as_it_was() {
    let (home, log) = stored(&damaged(1));
    File::create(log.with_file_name("session.lock")).unwrap();
    let set_mode = |mode| fs::set_permissions(log.parent().unwrap(), Permissions::from_mode(mode)).unwrap();
    set_mode(0o500);
    let run = run_unprivileged(&home, &["repair", "a", "--backup"]);
    set_mode(0o700);
    run.exits(2).hints("--tmp-demo--/a: permission denied");
    assert_eq!(home.read(&log), damaged(1).zstd());
}

#[test]
fn an_unreadable_folder_does_not_stop_a_run() {
    let (home, _) = stored(&damaged(1));
    let closed = home.store(&Session::new("b"));
    let set_mode = |mode| fs::set_permissions(closed.parent().unwrap(), Permissions::from_mode(mode)).unwrap();
    set_mode(0o000);
    let run = run_unprivileged(&home, &["validate"]);
    set_mode(0o700);
    run.exits(2).prints("[unreadable]").prints("[message-role]");
}

#[test]
fn the_log_and_its_backup_keep_its_mode() {
    let (home, log) = stored(&damaged(1));
    fs::set_permissions(&log, Permissions::from_mode(0o640)).unwrap();
    home.run(&["repair", "a", "--backup"]).exits(0);
    let mode = |name: &String| log.with_file_name(name).metadata().unwrap().mode() & 0o777;
    assert_eq!(beside(&log)[1..].iter().map(mode).collect::<Vec<_>>(), [0o640; 2]);
}

#[test]
fn a_link_to_a_log_stays_a_link_and_respects_the_sessions_lock() {
    let (home, log) = stored(&damaged(1));
    symlink(&log, home.path("link.jsonl.zstd")).unwrap();
    let lock = hold(&log);
    home.run(&["repair", "link.jsonl.zstd", "--backup"]).exits(3);
    lock.unlock().unwrap();
    home.run(&["repair", "link.jsonl.zstd", "--backup"]).exits(0);
    assert!(home.path("link.jsonl.zstd").is_symlink());
    home.run(&["validate", "a"]).exits(0);
    home.run(&["restore", "link.jsonl.zstd"]).exits(0);
    assert_eq!(home.read(&log), damaged(1).zstd());
}

#[test]
fn a_link_that_loops_does_not_hang_a_walk() {
    let home = Home::new();
    home.write("saved/session.v4.jsonl", damaged(1).text());
    symlink(home.path("saved"), home.path("saved/again")).unwrap();
    home.run(&["validate", "saved"]).exits(1).prints("1 log checked");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "its file systems take UTF-8 names only")]
fn names_may_be_long_chinese_or_not_utf8() {
    let folder = Path::new("saved").join("渡轮".repeat(40)).join(OsStr::from_bytes(b"caf\xe9"));
    for name in ["session.jsonl".into(), format!("session-{}.jsonl", "n".repeat(200))] {
        let home = Home::new();
        home.write(folder.join(name), damaged(1).text());
        home.run(&["repair", "saved", "--backup", "--format", "json"]).exits(0).prints("caf\u{fffd}");
        home.run(&["validate", "saved"]).exits(0);
    }
}
