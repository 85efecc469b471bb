//! Using the vector instructions of whichever processor runs the program.

/// Compiles a loop for each set of vector instructions, and runs the best that the processor has.
macro_rules! vectorized {
    ($body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => $body)
    };
}
pub(crate) use vectorized;
