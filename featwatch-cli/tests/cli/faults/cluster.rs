//! A Cassandra of three nodes that loses and regains each of them, while clients race to swap and to ingest.

mod long {
    use std::fs;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicU64};
    use std::thread::{scope, sleep};
    use std::time::Duration;

    use featwatch::kvstore::{GetRequest, Result, SwapRequest};
    use featwatch::{KVStore, KVStoreExt, Store};
    use test_servers::stores::cassandra_cluster;

    use crate::coverage::samples::{assert_holds, lines};
    use crate::sandbox::Sandbox;

    const INGEST: [&str; 5] = ["coverage", "ingest", "in", "--stream", "s"];

    async fn read_list(store: &Store) -> Result<Option<featwatch::kvstore::Bytes>> {
        Ok(store.get(GetRequest::new("race", "list")).await?.pop().map(|value| value.bytes))
    }

    /// Tries to add new words to one list until the end. Gives each word with what the store said of it.
    #[tokio::main(flavor = "current_thread")]
    async fn swap_until(is_over: &AtomicBool, url: &str, racer: usize) -> Vec<(String, Result<bool>)> {
        let store = featwatch::open(url).await.unwrap();
        let mut outcomes = Vec::new();
        while !is_over.load(SeqCst) {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let Ok(old) = read_list(&store).await else { continue };
            let word = format!("<{racer}.{}>", outcomes.len());
            let new = [old.as_deref().unwrap_or_default(), word.as_bytes()].concat();
            outcomes
                .push((word, store.compare_and_swap(SwapRequest::new("race", "list", old, Some(new.into()))).await));
        }
        outcomes
    }

    #[tokio::main(flavor = "current_thread")]
    async fn final_list(url: &str) -> String {
        String::from_utf8(read_list(&featwatch::open(url).await.unwrap()).await.unwrap().unwrap_or_default().into())
            .unwrap()
    }

    #[test]
    #[ignore = "needs three Cassandra nodes: cargo xtask test --long"]
    fn nothing_acknowledged_is_lost_or_doubled_while_nodes_come_and_go() {
        let mut cluster = cassandra_cluster().unwrap();
        let url = format!("{}&timeout=60", cluster.url());
        let sandbox = Sandbox::with_store(&url);
        assert!(sandbox.ok(&["store", "info"]).contains('3'));
        assert_eq!(final_list(&url), "");
        fs::create_dir(sandbox.path("in")).unwrap();
        let is_over = AtomicBool::new(false);
        let files = AtomicU64::new(0);
        let ingest_until_over = || {
            while !is_over.load(SeqCst) {
                let nth = files.fetch_add(1, SeqCst);
                let draft = sandbox.path(format!("{nth}.jsonl"));
                fs::write(&draft, lines(nth * 100..nth * 100 + 100)).unwrap();
                fs::rename(&draft, sandbox.path("in").join(draft.file_name().unwrap())).unwrap();
                let outcome = sandbox.run(&INGEST);
                assert!(matches!(outcome.code, Some(0 | 3)), "{outcome:#?}");
            }
        };

        let outcomes = scope(|threads| {
            let racers = [0, 1, 2].map(|racer| {
                let (is_over, url) = (&is_over, &url);
                threads.spawn(move || swap_until(is_over, url, racer))
            });
            threads.spawn(ingest_until_over);
            threads.spawn(ingest_until_over);
            let restarts = cluster.servers.iter_mut().try_for_each(|node| {
                sleep(Duration::from_secs(15));
                let starts = node.log().matches("Startup complete").count();
                node.kill();
                sleep(Duration::from_secs(20));
                node.restart()?;
                node.wait_until(|node| node.log().matches("Startup complete").count() > starts)
            });
            is_over.store(true, SeqCst);
            restarts.unwrap();
            racers.map(|racer| racer.join().unwrap()).concat()
        });

        let list = final_list(&url);
        for (word, outcome) in &outcomes {
            let found = list.matches(word).count();
            assert!(
                outcome.as_ref().map_or(found <= 1, |won| found == usize::from(*won)),
                "{word}: {outcome:?}, {found}"
            );
        }
        let won = outcomes.iter().filter(|(_, outcome)| *outcome == Ok(true)).count();
        let unknown = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count();
        println!("{} swaps, {won} won, {unknown} unknown; {files:?} files", outcomes.len());
        assert!(won > 50 && won < outcomes.len() && files.load(SeqCst) > 10);
        sandbox.ok(&INGEST);
        assert_holds(&sandbox, 0..files.into_inner() * 100);
    }
}
