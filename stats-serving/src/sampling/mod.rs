//! The distributions of a random sample of the served values.
//!
//! A serving thread only copies a sampled response into the `queue`. The `worker` adds it to the sketches of the
//! current `window`, and publishes their figures when that ends.

mod queue;
mod window;
mod worker;

pub(crate) use queue::Sampler;
pub(crate) use window::SampleFigures;
pub(crate) use worker::SampleWorker;
