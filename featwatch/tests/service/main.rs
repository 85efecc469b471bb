//! The service, as a program that embeds it calls it.
#![cfg(test)]

mod config;
mod faults;
