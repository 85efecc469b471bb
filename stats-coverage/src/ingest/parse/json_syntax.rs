//! Checking and skipping JSON values eight bytes at a time, without building them.
//! Each function takes the position where its value starts and returns the one just past it.

use crate::bits::load;
use crate::limits::MAX_NESTING;

/// What is wrong, and at which byte.
#[derive(Clone, Copy, Debug)]
pub(super) struct SyntaxError(pub &'static &'static str, pub usize);

pub(super) type Scanned = Result<usize, SyntaxError>;

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES * 0x80;

/// The byte at `at`, or zero past the end.
#[inline(always)]
pub(super) fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(byte(text, at), b' ' | b'\t' | b'\r' | b'\n') {
        at += 1;
    }
    at
}

/// Skips space and then `expected`.
#[inline(always)]
pub(super) fn expect(text: &[u8], at: usize, expected: u8, otherwise: &'static &'static str) -> Scanned {
    if byte(text, at) == expected {
        return Ok(at + 1);
    }
    let at = skip_space(text, at);
    if byte(text, at) == expected { Ok(at + 1) } else { Err(SyntaxError(otherwise, at)) }
}

/// Flags the quotes, backslashes and control characters of a word. Only the lowest flag is exact.
#[inline(always)]
fn string_stops(word: u64) -> u64 {
    // Flipping bit 1 turns a quote into 0x20 and keeps control characters below it.
    let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
    (quote_or_control | backslash) & !word & HIGH_BITS
}

/// Starts after the opening quote.
#[inline(always)]
pub(super) fn skip_string(text: &[u8], mut at: usize) -> Scanned {
    loop {
        let stops = string_stops(load(text, at));
        if stops == 0 {
            at += 8;
            continue;
        }
        at += stops.trailing_zeros() as usize / 8;
        if byte(text, at) == b'"' {
            return Ok(at + 1);
        }
        at = skip_escape(text, at)?;
    }
}

#[cold]
fn skip_escape(text: &[u8], at: usize) -> Scanned {
    match &text[at.min(text.len())..] {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => Ok(at + 6),
        [b'\\', ..] => Err(SyntaxError(&"a string has an unknown escape", at)),
        _ => Err(SyntaxError(&"a string is not closed, or has a control character", at)),
    }
}

/// Skips at least one digit.
#[inline(always)]
fn skip_digits(text: &[u8], start: usize) -> Scanned {
    let mut at = start;
    loop {
        let word = load(text, at) ^ (ONES * u64::from(b'0'));
        let others = (word.wrapping_add(ONES * 0x76) | word) & HIGH_BITS;
        at += others.trailing_zeros() as usize / 8;
        if others != 0 {
            return if at > start { Ok(at) } else { Err(SyntaxError(&"expected a digit", at)) };
        }
    }
}

#[inline(always)]
fn skip_unsigned(text: &[u8], start: usize) -> Scanned {
    let mut at = skip_digits(text, start)?;
    if (byte(text, start) == b'0') & (at > start + 1) {
        return Err(SyntaxError(&"a number starts with a needless zero", start));
    }
    if byte(text, at) == b'.' {
        at = skip_digits(text, at + 1)?;
    }
    if byte(text, at) | 0x20 == b'e' {
        at = skip_digits(text, at + 1 + usize::from(matches!(byte(text, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}

/// `depth` is the number of objects and arrays around the value.
#[inline(always)]
pub(super) fn skip_value(text: &[u8], at: usize, depth: usize) -> Scanned {
    match byte(text, at) {
        b'0'..=b'9' => skip_unsigned(text, at),
        b'"' => skip_string(text, at + 1),
        _ => skip_rarer_value(text, at, depth),
    }
}

fn skip_rarer_value(text: &[u8], at: usize, depth: usize) -> Scanned {
    match &text[at.min(text.len())..] {
        [b'-', b'0'..=b'9', ..] => skip_unsigned(text, at + 1),
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        [b'[', ..] => elements(text, at, depth, |at| skip_value(text, at, depth + 1)),
        [b'{', ..] => members(text, at, depth, |_, at| skip_value(text, at, depth + 1)),
        // Not JSON, but Python writes them.
        rest => match ["NaN", "Infinity", "-Infinity"].iter().find(|word| rest.starts_with(word.as_bytes())) {
            Some(word) => Ok(at + word.len()),
            None => Err(SyntaxError(&"expected a value", at)),
        },
    }
}

/// Walks an array, calling `element` at the start of each value.
#[inline(always)]
pub(super) fn elements(text: &[u8], at: usize, depth: usize, mut element: impl FnMut(usize) -> Scanned) -> Scanned {
    items(
        text,
        at,
        depth,
        (b']', &"expected , or ]"),
        #[inline(always)]
        |at| element(skip_space(text, at)),
    )
}

/// Walks an object, calling `member` with the place of each key's contents and the start of its value.
#[inline(always)]
pub(super) fn members(
    text: &[u8],
    at: usize,
    depth: usize,
    mut member: impl FnMut(std::ops::Range<usize>, usize) -> Scanned,
) -> Scanned {
    items(
        text,
        at,
        depth,
        (b'}', &"expected , or }"),
        #[inline(always)]
        |at| {
            let key = expect(text, at, b'"', &"expected a key in double quotes")?;
            let after_key = skip_string(text, key)?;
            let value = expect(text, after_key, b':', &"expected :")?;
            member(key..after_key - 1, if byte(text, value) > b' ' { value } else { skip_space(text, value) })
        },
    )
}

#[inline(always)]
fn items(
    text: &[u8],
    start: usize,
    depth: usize,
    (close, otherwise): (u8, &'static &'static str),
    mut item: impl FnMut(usize) -> Scanned,
) -> Scanned {
    const _: () = assert!(MAX_NESTING == 32, "the message below states the limit");
    if depth >= MAX_NESTING {
        return Err(SyntaxError(&"it is nested more than 32 deep", start));
    }
    let mut at = skip_space(text, start + 1);
    if byte(text, at) == close {
        return Ok(at + 1);
    }
    loop {
        at = item(at)?;
        match expect(text, at, b',', otherwise) {
            Ok(next) => at = next,
            Err(_) => return expect(text, at, close, otherwise),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_exactly_what_serde_json_accepts() {
        let valid = r#"{"a":[0,-1.5e+3,12345678901,true,false,null,{}],"b\"\u00e9é":{"c" : "a longer text\\ !#"} }"#;
        let alphabet = b"{}[]\",:\\ \t019.eE-+untx/!\x01\x1f";
        let mut random = fastrand::Rng::with_seed(4);
        let mut accepted = 0;
        for _ in 0..30_000 {
            let mut text = valid.as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..text.len());
                let other = alphabet[random.usize(..alphabet.len())];
                match random.u8(..4) {
                    0 => text[at] = other,
                    1 => text.insert(at, other),
                    2 => text.truncate(at + 1),
                    _ if text.len() > 1 => drop(text.remove(at)),
                    _ => {}
                }
            }
            let Ok(text) = String::from_utf8(text) else { continue };
            let bytes = text.as_bytes();
            let ours = skip_value(bytes, skip_space(bytes, 0), 0).is_ok_and(|end| skip_space(bytes, end) == text.len());
            assert_eq!(ours, serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{text}");
            accepted += usize::from(ours);
        }
        assert!((10_000..25_000).contains(&accepted), "{accepted}");
    }
}
