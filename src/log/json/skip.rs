//! Passes over what makes up most of a log, many bytes at a time: long texts, and lists of tokens and
//! their timings. Each function stops wherever the parser has to take a closer look.

use wide::u8x16;

/// The next quote, backslash or control character, or the end.
#[inline(always)]
pub(super) fn plain_text(text: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = text.get(at..).and_then(<[u8]>::first_chunk::<16>) {
        let bytes = u8x16::from(*chunk);
        let found = (equal(bytes, b'"') | equal(bytes, b'\\') | at_most(bytes, 0x1f)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    while !matches!(text.get(at), None | Some(b'"' | b'\\' | ..=0x1f)) {
        at += 1;
    }
    at
}

/// From inside a string, the next closing quote, rare escape or control character, or the end.
/// In a list, a quote that `,"` follows closes nothing.
///
/// Escapes and quotes come at random, so a branch for each would be mispredicted. This takes a bit for
/// each of 64 bytes instead, in the way of Langdale and Lemire's simdjson.
pub(super) fn escaped_text<const IN_LIST: bool>(text: &[u8], mut at: usize) -> usize {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    // What the previous block leaves to this one.
    let (mut first_is_escaped, mut starts_outside, mut earlier_closers) = (0, 0, 0);
    loop {
        let (rest, mut padded) = (text.get(at..).unwrap_or_default(), [0; 64]);
        let block = rest.first_chunk().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let (quotes, backslashes) = (bits(block, |bytes| equal(bytes, b'"')), bits(block, |bytes| equal(bytes, b'\\')));
        let letters = bits(block, |bytes| equal(bytes, b'n') | equal(bytes, b't') | equal(bytes, b'r'));

        // A subtraction runs through each row of backslashes, and tells which of them start an escape.
        let free = backslashes & !first_is_escaped;
        let escapes_and_ends = (free << 1 | ODD_BITS).wrapping_sub(free) ^ ODD_BITS;
        let escaped = escapes_and_ends ^ (backslashes | first_is_escaped);
        first_is_escaped = (escapes_and_ends & backslashes) >> 63;

        // Bytes that show a stop: at themselves, one byte earlier, and two bytes earlier.
        let mut stops = [bits(block, |bytes| at_most(bytes, 0x1f)), escaped & !(quotes | backslashes | letters), 0];
        if IN_LIST {
            let outside =
                (0..6).fold(quotes & !escaped, |parity, step| parity ^ parity << (1 << step)) ^ starts_outside;
            let closers = quotes & !escaped & outside;
            stops[1] |= (closers << 1 | earlier_closers >> 63) & !bits(block, |bytes| equal(bytes, b','));
            stops[2] = (closers << 2 | earlier_closers >> 62) & !quotes;
            (starts_outside, earlier_closers) = ((outside >> 63).wrapping_neg(), closers);
        } else {
            stops[0] |= quotes & !escaped;
        }
        let all = stops[0] | stops[1] | stops[2];
        if all != 0 {
            let first = all.trailing_zeros();
            return at + first as usize - ((stops[2] >> first & 1) * 2).max(stops[1] >> first & 1) as usize;
        }
        at += 64;
    }
}

/// From a comma, passes over plain whole numbers, up to the comma before one of the last.
#[inline(always)]
pub(super) fn counts(text: &[u8], mut at: usize) -> usize {
    while let Some(block @ [b',', ..]) = text.get(at..).and_then(<[u8]>::first_chunk::<64>) {
        let digits = bits(block, |bytes| at_most(bytes - u8x16::splat(b'0'), 9));
        let (commas, zeros) = (bits(block, |bytes| equal(bytes, b',')), bits(block, |bytes| equal(bytes, b'0')));
        let (empty, leading_zero) = (commas << 1 & commas, (commas << 1 & zeros) << 1 & digits);
        let odd = !(digits | commas) | empty | leading_zero;
        let step = (commas & odd.wrapping_sub(1) & !odd | 1).ilog2() as usize;
        at += step;
        if odd != 0 || step == 0 {
            break;
        }
    }
    at
}

#[inline(always)]
fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).simd_eq(bytes)
}

/// A bit for each byte that passes the test, the first byte's lowest.
#[inline(always)]
fn bits(block: &[u8; 64], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let (quarters, _) = block.as_chunks::<16>();
    (0..4).fold(0, |bits, index| bits | u64::from(test(quarters[index].into()).to_bitmask()) << (16 * index))
}
