//! Mutations that know what a log is. Changed bytes alone seldom get past the JSON parser or a checksum.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// Changes whole rows or single values, and now and then bytes or the encoding.
pub fn rows(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let text = &data[..size];
    let mutant = match rng.u8(..100) {
        _ if !text.starts_with(b"{") => None,
        0 => Some(framed(text, rng)),
        1..20 => None,
        _ => with_changed_row(text, rng),
    };
    store(mutant, data, size, max_size)
}

/// Compresses a plain log, so that plain logs serve as seeds, and changes the bytes of a compressed one.
pub fn frames(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mutant = data[..size].starts_with(b"{").then(|| framed(&data[..size], &mut Rng::with_seed(seed.into())));
    store(mutant, data, size, max_size)
}

/// The first line in a frame of its own, and the rest cut at random, mostly between lines.
pub fn framed(mut text: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.include_checksum(rng.u8(..4) > 0).unwrap();
    compressor.include_contentsize(rng.bool()).unwrap();
    let mut frames = Vec::new();
    while !text.is_empty() {
        let count = if frames.is_empty() { 1 } else { rng.usize(1..12) };
        let whole = text.split_inclusive(|&byte| byte == b'\n').take(count).map(<[u8]>::len).sum();
        let length = if count > 9 { rng.usize(1..=whole) } else { whole };
        frames.extend(compressor.compress(text.split_off(..length).unwrap()).unwrap());
    }
    frames
}

fn store(mutant: Option<Vec<u8>>, data: &mut [u8], size: usize, max_size: usize) -> usize {
    let Some(mutant) = mutant.filter(|mutant| mutant.len() <= max_size) else {
        return fuzzer_mutate(data, size, max_size);
    };
    data[..mutant.len()].copy_from_slice(&mutant);
    mutant.len()
}

fn with_changed_row(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut rows: Vec<Value> = serde_json::Deserializer::from_slice(text).into_iter().collect::<Result<_, _>>().ok()?;
    let (at, other) = (rng.usize(..rows.len()), rng.usize(..rows.len()));
    let mut donor = rows[other].clone();
    match rng.u8(..12) {
        0 => drop(rows.remove(at)),
        1 => rows.insert(at, donor),
        2 => rows.swap(at, other),
        3 => drop(rows.drain(at.min(other) + 1..=at.max(other))),
        _ => change(somewhere_in(&mut rows[at], rng), somewhere_in(&mut donor, rng), rng),
    }
    // A gap in the seqs would hide every fault that comes after it.
    if rng.bool() {
        for (seq, stated) in rows.iter_mut().filter_map(|row| row.get_mut("seq")).enumerate() {
            *stated = seq.into();
        }
    }
    Some(rows.iter().map(|row| format!("{row}\n")).collect::<String>().into_bytes())
}

fn somewhere_in<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = value.as_object().map(|members| members.len()).or(value.as_array().map(Vec::len)).unwrap_or(0);
    if count == 0 || rng.u8(..6) == 0 {
        return value;
    }
    let inner = match value {
        Value::Object(members) => {
            if members.contains_key("data") && rng.bool() {
                &mut members["data"]
            } else {
                members.values_mut().nth(rng.usize(..count)).unwrap()
            }
        }
        items => &mut items[rng.usize(..count)],
    };
    somewhere_in(inner, rng)
}

fn change(value: &mut Value, donor: &Value, rng: &mut Rng) {
    match (rng.u8(..5), &mut *value) {
        (0, _) => *value = donor.clone(),
        (1 | 2, Value::Object(members)) => members.retain(|_, _| rng.u8(..4) > 0),
        (3, Value::Object(members)) => members.extend(rng.choice(donor.as_object().cloned().unwrap_or_default())),
        (1, Value::Array(items)) => drop(items.pop()),
        (2 | 3, Value::Array(items)) => items.push(rng.choice(items.iter()).unwrap_or(donor).clone()),
        (1..4, Value::Number(number)) => *number = number.as_i64().unwrap_or(0).wrapping_add(rng.i64(-3..4)).into(),
        (1..4, Value::String(text)) => *text = rng.choice(words()).unwrap().into(),
        _ => {
            let odd = json!([null, true, false, 0, -1, 1.5, -0.0, 9007199254740991_u64, 1e300, "", [], {}, [[0, 9]]]);
            *value = rng.choice(odd.as_array().unwrap()).unwrap().clone();
        }
    }
}

/// The plain words of the dictionary.
fn words() -> Vec<&'static str> {
    let quoted = include_str!("../log.dict").lines().filter(|line| line.starts_with('"') && !line.contains('\\'));
    quoted.map(|line| line.trim_matches('"')).collect()
}
