//! Ways to make seeds.
//!
//! Some targets replace one of several valid files or values, the *originals*, and then read them all. Their input is
//! two bytes with the number of the original to replace, followed by the replacement.

pub(crate) fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// A seed for each original, which replaces it with itself.
pub(crate) fn numbered(originals: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<Vec<u8>> {
    (0_u16..).zip(originals).map(|(number, bytes)| [&number.to_le_bytes(), bytes.as_ref()].concat()).collect()
}

/// Reads an input as the original that it replaces, and the replacement.
pub(crate) fn replacement_in<'a, T>(originals: &'a [T], input: &'a [u8]) -> Option<(&'a T, &'a [u8])> {
    let (number, rest) = input.split_first_chunk()?;
    Some((originals.get(usize::from(u16::from_le_bytes(*number)))?, rest))
}
