//! The row reader accepts the JSON that serde_json accepts, and finds the same rows however the text is framed.
#![no_main]

use dsh_session::log::{Document, Draft, Encoding, Json, Log, Type};
use dsh_session_fuzz::{input, lines, mutate, use_one_thread, written};
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::Value;

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| {
    bytes.split(|&byte| byte == b'\n').for_each(parse);
    read(bytes);
});

fn parse(line: &[u8]) {
    let (ours, text) = (Document::parse(line), String::from_utf8_lossy(line));
    assert!(ours.is_ok() == serde_json::from_str::<IgnoredAny>(&text).is_ok(), "serde_json disagrees on the syntax");
    let Ok(ours) = ours else { return };
    if let Ok(theirs) = serde_json::from_str(&text) {
        assert!(is_same(ours.root(), &theirs), "serde_json reads another value");
    }
    let copy = Document::parse(&Draft::opened(ours.root()).to_bytes()).expect("a draft is JSON");
    assert!(copy.root().digest() == ours.root().digest(), "an untouched draft has another value");
}

fn is_same(ours: Json, theirs: &Value) -> bool {
    match theirs {
        Value::Null => ours.is_null(),
        Value::Bool(value) => ours.raw() == value.to_string().as_bytes(),
        Value::Number(_) => ours.kind() == Type::Number,
        Value::String(text) => ours.is_string() && ours.text() == *text,
        Value::Array(items) => {
            ours.items().count() == items.len() && ours.items().zip(items).all(|(ours, theirs)| is_same(ours, theirs))
        }
        Value::Object(members) => {
            ours.entries().len() == members.len()
                && ours.entries().into_iter().all(|(key, value)| is_same(value, &members[&*key.text()]))
        }
    }
}

fn read(bytes: &[u8]) {
    let plain = input(bytes);
    let Ok(log) = Log::read(&plain) else { return };
    let copy = Log::read(&written(&log, Encoding::Plain, None)).unwrap();
    assert!(lines(&copy) == lines(&log), "written rows read back as other rows");
    if plain.actual == Encoding::Plain {
        let frames = mutate::framed(bytes, &mut fastrand::Rng::with_seed(bytes.len() as u64));
        assert!(lines(&Log::read(&input(&frames)).unwrap()) == lines(&log), "the rows depend on the framing");
    }
}
