//! The frame walker accounts for the bytes in order, and agrees with zstd's own decoder on what is sound.
#![no_main]

use dsh_session::check::{Options, check};
use dsh_session::log::{Encoding, Input, Item, Rows, scan};
use dsh_session_fuzz::{mutate, use_one_thread};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| walk(bytes));

fn walk(bytes: &[u8]) {
    let input = Input::from_bytes(bytes.to_vec(), Some(Encoding::Zstd)).unwrap();
    let (mut end, mut text, mut is_sound) = (0, Vec::new(), input.actual == Encoding::Zstd && !bytes.is_empty());
    let fold = |item| {
        match item {
            Item::Row(row, ()) => text.extend([row.bytes(), b"\n"].concat()),
            Item::FrameEnd { bytes: frame, ends_row } => {
                assert!(frame.start >= end, "a frame overlaps what came before it");
                assert!(frame.start == end || !is_sound, "bytes were passed over in silence");
                let stored = &bytes[frame.start as usize..frame.end as usize];
                assert!(decoded(stored).is_some(), "zstd refuses a frame that was called sound");
                end = frame.end;
                is_sound &= ends_row || end < input.size();
            }
            Item::Damage(damage) => {
                assert!(damage.bytes.start >= end && damage.bytes.end <= input.size(), "damage is out of place");
                is_sound = false;
            }
            Item::Junk(_) | Item::Torn => is_sound = false,
        }
        Ok(())
    };
    if scan(&input, Rows::Passing, |_| (), fold).is_ok() && is_sound {
        assert!(end == input.size(), "the end of the file was passed over in silence");
        assert!(decoded(bytes).is_some_and(|all| all.trim_ascii() == text.trim_ascii()), "the rows are not the text");
    }
    drop(check(&input, &Options::default()));
}

fn decoded(frames: &[u8]) -> Option<Vec<u8>> {
    let mut decoder = zstd::Decoder::new(frames).unwrap();
    decoder.window_log_max(31).unwrap();
    let mut text = Vec::new();
    std::io::copy(&mut decoder, &mut text).ok().map(|_| text)
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::frames(data, size, max_size, seed)
});
