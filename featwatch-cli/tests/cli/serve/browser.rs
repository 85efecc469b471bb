//! Starts the servers that `browser.py` visits in headless Chromium.

use test_servers::{tools, web};

use super::fixtures::{AWKWARD, open, store_in, write_awkward_names, write_table};
use super::serving::Serving;
use crate::sandbox::Sandbox;

#[tokio::test]
#[ignore = "needs Chromium: cargo xtask test"]
async fn every_page_works_in_chromium() {
    let [first, second, third] = [(); 3].map(|()| Sandbox::new());
    let store = store_in(&second);
    write_awkward_names(&second, &store).await;
    let columns: Vec<_> = (0..3000).map(|number| format!("column_{number}")).collect();
    let columns: Vec<_> = columns.iter().map(String::as_str).collect();
    let nulls = |column, age| Some(if (column, age) == (2345, 9) { 700 } else { 10 });
    write_table(&open(&store).await, "wide", &columns, nulls).await;
    assert_eq!(second.run(&["check", "--store", &store]).code, Some(1));

    let token = "0123456789abcdef";
    let demo = Serving::demo(&first).0;
    let awkward = Serving::start(&second, &["--store", &store]);
    let empty = Serving::with_env(&third, &[], &[("FEATWATCH_TOKEN", token)]);
    let mut python = web::python().unwrap();
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/serve/browser.py"));
    python.envs([("DEMO", &demo.url), ("AWKWARD", &awkward.url), ("EMPTY", &empty.url)]);
    tools::run(python.envs([("NAME", AWKWARD), ("TOKEN", token)])).unwrap();
}
