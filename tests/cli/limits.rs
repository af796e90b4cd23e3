//! Inputs that are far outside real use get a verdict or a clear refusal.

use serde_json::json;

use crate::support::{Home, Session};

fn session() -> Session {
    Session::new("s1").turn("Hello", "Hi")
}

#[test]
fn an_endless_line_in_a_small_file_is_refused() {
    let megabyte = zstd::encode_all(&vec![b'x'; 1 << 20][..], 1).unwrap();
    let bomb = [session().zstd(), megabyte.repeat(100_000)].concat();
    Home::new().pipe(&["validate", "-"], bomb).exits(1).prints("error[too-large]").prints("at most 128 MiB");
}

#[test]
fn a_range_of_two_to_the_53_is_not_expanded() {
    let huge = session().edit("user/message", |row| row["sourceEventSeqs"] = json!([[0, (1u64 << 53) - 1]]));
    let home = Home::new();
    home.pipe(&["validate", "-"], huge.text()).exits(1).prints("[surface-fields]");
    home.pipe(&["repair", "-", "--output", "out.jsonl"], huge.text()).exits(0);
}

#[test]
fn nesting_a_million_deep_is_read_and_kept() {
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let marked =
        session().edit("user/message", |row| (row["data"]["id"], row["data"]["x"]) = (json!(0), json!("DEEP")));
    let home = Home::new();
    home.pipe(&["repair", "-", "--output", "out.jsonl"], marked.text().replace("\"DEEP\"", &deep)).exits(0);
    assert!(String::from_utf8(home.read("out.jsonl")).unwrap().contains(&deep));
}

#[test]
fn too_many_damaged_frames_are_refused() {
    let broken = [session().zstd(), b"\x28\xb5\x2f\xfd\xff".repeat(10_001)].concat();
    Home::new().pipe(&["validate", "-"], broken).exits(1).prints("at most 10,000 places");
}

#[test]
fn a_queue_far_beyond_use_is_refused() {
    let messages: Vec<_> = (0..10_001).map(|index| json!({ "id": index, "source": { "kind": "user" } })).collect();
    let flooded =
        session().event("agent/inbox/spliced", json!({ "target": "next-turn", "start": 0, "inserted": messages }));
    Home::new().pipe(&["validate", "-"], flooded.text()).exits(1).prints("at most 10,000 messages");
}

#[test]
fn rows_made_of_tiny_values_are_all_read() {
    let values = json!({ "todos": vec![json!([]); 50_000] });
    let dense = (0..8).fold(session(), |session, _| session.event("feedback/record", values.clone()));
    let events = dense.rows.len();
    Home::new().pipe(&["validate", "-"], dense.zstd()).exits(0).prints(&format!("all {events} events"));
}
