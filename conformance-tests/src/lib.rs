#![doc = include_str!("../README.md")]
#![expect(clippy::unwrap_used, reason = "a case fails by panicking")]

mod cases;
mod harness;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use harness::Harness;
pub use harness::{fresh_table, pass_time};
use kvstore_api::backend::Backend;

type Case = fn(Harness) -> BoxFuture<'static, ()>;

macro_rules! case_table {
    ([] $($topic:ident: $($case:ident)*;)*) => {
        const CASES: &[(&str, Case)] = &[$($((stringify!($case), |harness| cases::$topic::$case(harness).boxed()),)*)*];
    };
}

with_cases!(case_table, []);

/// Runs the named case in a table of its own, and panics if it fails.
///
/// `connect` is given the name of a table, which may not exist yet, and returns a new client of it.
pub fn run<F>(case: &str, connect: impl Fn(String) -> F + Send + Sync + 'static)
where
    F: Future<Output = Arc<dyn Backend>> + Send + 'static,
{
    let (_, case) = CASES.iter().find(|(name, _)| *name == case).unwrap_or_else(|| panic!("no case {case}"));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    runtime.block_on(async { case(Harness::new(Arc::new(move |table| connect(table).boxed())).await).await });
}

/// Makes a module with one test for each case: `conformance!(name, connect)`, where `connect` is as for [`run`].
/// An attribute after it, such as `#[ignore = "needs a server"]`, goes on every test.
#[macro_export]
macro_rules! conformance {
    ($name:ident, $connect:expr $(, #[$attribute:meta])?) => {
        mod $name {
            use super::*;

            $crate::with_cases!($crate::tests, [$connect $(, $attribute)?]);
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! tests {
    ($arguments:tt $($topic:ident: $($case:ident)*;)*) => {
        $($($crate::tests!(@one $case $arguments);)*)*
    };
    (@one $case:ident [$connect:expr $(, $attribute:meta)?]) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::run(stringify!($case), $connect);
        }
    };
}
