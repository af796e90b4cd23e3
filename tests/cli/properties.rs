//! What holds for any damage to a log, and for any cut. The seed is fixed, so a run repeats.

use dsh_session::check::{self, Level, Options, Report, Rule};
use dsh_session::edit::fork::{Cut, Request, fork};
use dsh_session::edit::repair::repair;
use dsh_session::log::{Encoding, Input, Log};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Session, testdata};

fn healthy() -> Vec<Session> {
    ["healthy", "failed", "references"].map(|name| Session::read(&testdata(name).join("session.v4.jsonl"))).into()
}

fn read(bytes: Vec<u8>, named: Encoding) -> (Log, Report) {
    check::check_and_keep(&Input::from_bytes(bytes, Some(named)).unwrap(), &Options::default()).unwrap()
}

fn text_of(log: &Log) -> Vec<u8> {
    let mut text = Vec::new();
    log.write(Encoding::Plain, None, &mut text).unwrap();
    text
}

/// Repairs a log, and holds the result to a fresh check. Returns it with its level, unless errors are left.
fn repaired(bytes: Vec<u8>, named: Encoding) -> Option<(String, Option<Level>)> {
    let (mut log, report) = read(bytes, named);
    assert!(report.loads != Some(false) || report.has_errors(), "refused without a finding");
    let outcome = repair(&mut log, report, &Options::default()).unwrap();
    (!outcome.report.has_errors()).then(|| {
        let (mut again, report) = read(text_of(&log), Encoding::Plain);
        assert_eq!((report.loads, report.events), (Some(true), Some(log.rows.len())));
        assert!(repair(&mut again, report, &Options::default()).unwrap().mended.is_empty());
        (String::from_utf8_lossy(&text_of(&log)).into_owned(), outcome.level())
    })
}

#[derive(Clone, Debug)]
enum Mutation {
    Remove,
    Repeat(Index),
    Move(Index),
    /// Sets one of the values in the row, however deep, or removes it.
    Set(Index, Option<Value>),
}

fn mutation() -> impl Strategy<Value = (Index, Mutation)> {
    let values = json!([null, true, 0, 1, 2, -1, 1.5, "", "x", "append", "user", [], [null], {}]);
    let value = proptest::option::weighted(0.8, select(values.as_array().unwrap().clone()));
    let mutation = prop_oneof![
        1 => Just(Mutation::Remove),
        1 => any::<Index>().prop_map(Mutation::Repeat),
        1 => any::<Index>().prop_map(Mutation::Move),
        6 => (any::<Index>(), value).prop_map(|(at, value)| Mutation::Set(at, value)),
    ];
    (any::<Index>(), mutation)
}

/// Each member below `value`, as its parent's pointer and its own name.
fn members(value: &Value, pointer: &str) -> Vec<(String, String)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(object) => object.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let with_own = |(name, child): (String, &Value)| {
        members(child, &format!("{pointer}/{name}")).into_iter().chain([(pointer.to_owned(), name)])
    };
    children.into_iter().flat_map(with_own).collect()
}

fn mutate(rows: &mut Vec<Value>, (row, mutation): (Index, Mutation)) {
    let mut changed = rows.remove(row.index(rows.len()));
    let mut place = row.index(rows.len() + 1);
    match mutation {
        Mutation::Remove => return,
        Mutation::Repeat(at) => rows.insert(at.index(rows.len()), changed.clone()),
        Mutation::Move(at) => place = at.index(rows.len()),
        Mutation::Set(at, value) => {
            let (parent, name) = at.get(&members(&changed, "")).clone();
            match (changed.pointer_mut(&parent).unwrap(), value) {
                (Value::Object(object), None) => drop(object.remove(&name)),
                (_, value) => *changed.pointer_mut(&format!("{parent}/{name}")).unwrap() = value.unwrap_or_default(),
            }
        }
    }
    rows.insert(place, changed);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(1_000, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn repair_gives_a_valid_log_or_none_and_a_safe_one_keeps_every_text(
        base in 0..3usize,
        mutations in prop::collection::vec(mutation(), 1..4),
        is_renumbered: bool,
    ) {
        let mut session = healthy().swap_remove(base);
        mutations.into_iter().for_each(|mutation| mutate(&mut session.rows, mutation));
        if is_renumbered {
            session.rows.iter_mut().zip(0..).for_each(|(row, seq)| row["seq"] = seq.into());
        }
        if let Some((text, None | Some(Level::Safe))) = repaired(session.text().into(), Encoding::Plain) {
            for kept in session.texts() {
                prop_assert!(text.contains(&json!(kept).to_string()), "{kept} is gone from\n{text}");
            }
        }
    }

    #[test]
    fn any_changed_byte_gives_a_verdict(base in 0..3usize, is_packed: bool, at: Index, byte: u8) {
        let session = healthy().swap_remove(base);
        let (mut bytes, named) =
            if is_packed { (session.zstd(), Encoding::Zstd) } else { (session.text().into(), Encoding::Plain) };
        let is_changed = std::mem::replace(at.get_mut(&mut bytes), byte) != byte;
        let report = read(bytes.clone(), named).1;
        // Checksums let no change to a compressed log pass as a shorter conversation, but for a torn last frame.
        prop_assert!(!is_packed || report.has_errors() || report.events >= Some(session.rows.len() - usize::from(is_changed)));
        repaired(bytes, named);
    }
}

#[test]
fn a_compressed_log_that_is_cut_anywhere_keeps_its_whole_frames() {
    let frames = healthy()[1].frames();
    let bytes = frames.concat();
    let ends: Vec<usize> = (1..=frames.len()).map(|count| frames[..count].concat().len()).collect();
    for length in 0..bytes.len() {
        let report = read(bytes[..length].into(), Encoding::Zstd).1;
        let whole_events = ends.partition_point(|&end| end <= length).checked_sub(1);
        // dsh drops a complete event that lacks only its line feed, which is a loss.
        let is_refused = report.errors().any(|error| error.rule != Rule::LineBreaks);
        assert_eq!(is_refused, whole_events.is_none(), "cut at {length}");
        assert!(report.events >= whole_events, "cut at {length}");
    }
}

#[test]
fn a_plain_log_that_is_cut_anywhere_keeps_its_whole_lines() {
    let text = healthy()[1].text().into_bytes();
    for length in 0..text.len() {
        let whole_events = text[..length].iter().filter(|&&byte| byte == b'\n').count().checked_sub(1);
        assert_eq!(read(text[..length].into(), Encoding::Plain).1.events, whole_events, "cut at {length}");
    }
}

#[test]
fn a_fork_after_any_event_is_valid() {
    for session in healthy() {
        for seq in 0..session.rows.len() as u64 {
            let (mut log, report) = read(session.text().into(), Encoding::Plain);
            let request =
                Request { cut: Cut::AfterSeq(seq), next_prompt: None, title: None, id: "child".into(), now: 1 };
            fork(&mut log, &report, &request, &Options::default()).unwrap();
            let child = read(text_of(&log), Encoding::Plain).1;
            assert_eq!((child.loads, child.errors().count()), (Some(true), 0), "after seq {seq}");
        }
    }
}
