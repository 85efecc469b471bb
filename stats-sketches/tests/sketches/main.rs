//! Profiles against exact figures of the same values.
#![cfg(test)]

mod accuracy;
mod drift;
mod encoding;
mod samples;
mod values;
