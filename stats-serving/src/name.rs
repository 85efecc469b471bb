//! Comparing and hashing feature names, which is nearly all that recording costs.

use std::hash::{Hash, Hasher};

use indexmap::Equivalent;

/// A name as a map key. Names in no set order have lengths that the processor cannot predict, so those of usual length
/// are hashed and compared without a branch on it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Name<S>(pub(crate) S);

/// Overlapping words that together cover a name of 8 to 64 bytes.
#[inline]
fn words(name: &str) -> Option<[u64; 8]> {
    let last = name.len().checked_sub(8).filter(|&last| last <= 56)?;
    let word = |at: usize| name.as_bytes()[at..].first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes));
    Some(std::array::from_fn(|index| word((8 * index).min(last))))
}

impl<S: AsRef<str>> Hash for Name<S> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match words(self.0.as_ref()) {
            Some(words) => words.into_iter().for_each(|word| state.write_u64(word)),
            None => self.0.as_ref().hash(state),
        }
    }
}

impl Equivalent<Name<Box<str>>> for Name<&str> {
    #[inline]
    fn equivalent(&self, stored: &Name<Box<str>>) -> bool {
        self.0.len() == stored.0.len()
            && match words(self.0).zip(words(&stored.0)) {
                Some((ours, theirs)) => ours.iter().zip(theirs).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0,
                None => *self.0 == *stored.0,
            }
    }
}

/// String equality that covers the usual lengths of a name with two overlapping loads instead of a call to `memcmp`.
#[inline]
pub(crate) fn same(a: &str, b: &str) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    a.len() == b.len()
        && match a.len() {
            8..16 => same_ends::<8>(a, b),
            16..=32 => same_ends::<16>(a, b),
            33..=64 => same_ends::<32>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, stored: &str) -> bool {
        Name(name).equivalent(&Name(Box::from(stored)))
    }

    #[test]
    fn a_difference_is_seen_at_every_position_of_every_length() {
        for len in 0..80 {
            let name = "a".repeat(len);
            assert!(same(&name, &name.clone()) && found(&name, &name));
            let longer = "a".repeat(len + 1);
            assert!(!same(&name, &longer) && !found(&name, &longer));
            for position in 0..len {
                let mut other = name.clone();
                other.replace_range(position..=position, "b");
                assert!(!same(&name, &other) && !found(&name, &other), "{other}");
            }
        }
    }
}
