//! The samples were written by the first release, and never change.

use kvstore_api::Bytes;

use super::{cache, counters, lists, manifest, page, root};
use crate::query::{Expression, Program};

macro_rules! sample {
    ($name:literal) => {
        Bytes::from_static(include_bytes!(concat!("../../tests/coverage/data/format-1/", $name, ".bin")))
    };
}

#[test]
fn records_of_format_1_that_have_a_newer_version_lose_nothing_in_it() {
    for stored in [sample!("root-of-files"), sample!("root-of-kafka")] {
        let root = root::decode(&stored).unwrap();
        let newer = root::encode(&root);
        assert!(newer[1..].starts_with(&stored[1..stored.len() - 8]));
        assert_eq!(root::decode(&newer).unwrap(), root);
    }
    let files = lists::decode_files(&sample!("files")).unwrap();
    assert!(!files.is_empty() && files.iter().all(|mark| mark.is_of_format_1() && mark.hours.last().is_some()));
    assert_eq!(lists::decode_files(&lists::encode_files(&files)).unwrap(), files);
    let manifest = manifest::decode(&sample!("manifest")).unwrap();
    assert_eq!(manifest::decode(&manifest::encode(&manifest)).unwrap(), manifest);
}

#[test]
fn the_other_records_of_format_1_are_written_again_byte_for_byte() {
    assert_eq!(lists::encode_features(&lists::decode_features(&sample!("features")).unwrap()), sample!("features"));
    assert_eq!(counters::encode(counters::decode(&sample!("counters")).unwrap()), sample!("counters"));
    assert_eq!(cache::encode(&cache::decode(&sample!("cache")).unwrap()), sample!("cache"));
    let bitmaps: Vec<_> = page::decode(&sample!("page")).unwrap().collect();
    assert_eq!(page::encode(&bitmaps.iter().collect::<Vec<_>>()), sample!("page"));
}

#[test]
fn kafka_offsets_of_format_1_keep_their_meaning() {
    let root = root::decode(&sample!("root-of-kafka")).unwrap();
    let marks: Vec<_> = root.offsets.values().flat_map(|partitions| partitions.values()).collect();
    assert_eq!(marks.iter().map(|mark| mark.next).sum::<i64>(), 20);
    assert!(marks.iter().all(|mark| mark.last == mark.next - 1));
}

#[test]
fn a_cache_entry_of_format_1_is_still_found() {
    let names = lists::decode_features(&sample!("features")).unwrap();
    let mut known: Vec<_> = names.iter().map(String::as_str).zip(0..).collect();
    known.sort_unstable();
    let program = Program::resolve(&Expression::parse("half & rare").unwrap(), &known).unwrap();
    let segments = &manifest::decode(&sample!("manifest")).unwrap()["a"].segments;
    assert_eq!(cache::program_hash(&program) % 256, 224);
    assert_eq!(cache::fingerprint(&program, segments), cache::decode(&sample!("cache")).unwrap()[0].0);
}
