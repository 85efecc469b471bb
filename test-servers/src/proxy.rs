//! A proxy that stands for a bad network between a client and a test server.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::Result;

/// A loopback TCP proxy that can cut, stall and delay what passes through it.
#[derive(Debug)]
pub struct Proxy {
    port: u16,
    state: Arc<ProxyState>,
}

/// The faults that are switched on, and the counts of what has passed. All connections share it.
#[derive(Debug, Default)]
struct ProxyState {
    reply_bytes: AtomicU64,
    /// The value of `reply_bytes` at which to cut a connection; 0 for never.
    cut_at: AtomicU64,
    cuts: AtomicU64,
    delay_millis: AtomicU64,
    is_stalled: AtomicBool,
    is_down: AtomicBool,
    is_closed: AtomicBool,
}

impl Proxy {
    /// Forwards a free port to the loopback port `target`.
    pub fn to(target: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Self { port: listener.local_addr()?.port(), state: Arc::default() };
        let state = proxy.state.clone();
        spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_closed.load(SeqCst)) {
                // If the server is away, the client just sees its connection close.
                let _ = relay(client, target, &state);
            }
        });
        Ok(proxy)
    }

    /// The port to connect to.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The bytes that servers have sent so far.
    pub fn reply_bytes(&self) -> u64 {
        self.state.reply_bytes.load(SeqCst)
    }

    /// Cuts one connection, after this many more bytes of replies have passed.
    pub fn cut_after(&self, bytes: u64) {
        self.state.cut_at.store(self.reply_bytes() + bytes + 1, SeqCst);
    }

    /// How many connections it has cut.
    pub fn cuts(&self) -> u64 {
        self.state.cuts.load(SeqCst)
    }

    /// Holds every reply back by this long, as a distant network would.
    pub fn delay(&self, delay: Duration) {
        self.state.delay_millis.store(delay.as_millis() as u64, SeqCst);
    }

    /// While stalled, connections stay open and no reply gets through.
    pub fn stall(&self, is_stalled: bool) {
        self.state.is_stalled.store(is_stalled, SeqCst);
    }

    /// While down, every connection that carries anything is closed.
    pub fn take_down(&self, is_down: bool) {
        self.state.is_down.store(is_down, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        self.stall(false);
        // Wakes the accepting thread.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

/// Connects a client to the target, and starts the threads that carry its traffic.
fn relay(client: TcpStream, target: u16, state: &Arc<ProxyState>) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, target))?;
    [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let connection = Arc::new(Connection { client, server, state: state.clone() });
    let (send, replies) = mpsc::channel::<(Instant, Vec<u8>)>();

    let upstream = connection.clone();
    spawn(move || {
        pump(&upstream.client, &upstream.state, |bytes| (&upstream.server).write_all(bytes).is_ok());
        upstream.close();
    });
    // One thread reads replies and another delivers them, so that the delays of several replies do not add up.
    let downstream = connection.clone();
    spawn(move || {
        pump(&downstream.server, &downstream.state, |bytes| send.send((Instant::now(), bytes.to_vec())).is_ok());
    });
    spawn(move || {
        let Connection { client, state, .. } = &*connection;
        let _ = replies.iter().try_for_each(|(arrived, bytes)| state.deliver(arrived, &bytes, client));
        connection.close();
    });
    Ok(())
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    state: Arc<ProxyState>,
}

impl Connection {
    fn close(&self) {
        // Either fails only if that end is closed already.
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

/// Passes what it reads to `forward`, until the stream ends, `forward` returns false, or the proxy is taken down.
fn pump(mut from: &TcpStream, state: &ProxyState, mut forward: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if state.is_down.load(SeqCst) || !forward(&buffer[..length]) {
            return;
        }
    }
}

impl ProxyState {
    /// Sends a reply to the client, after any delay and stall. It fails if the connection is to be cut within the
    /// reply.
    fn deliver(&self, arrived: Instant, bytes: &[u8], mut client: &TcpStream) -> io::Result<()> {
        sleep(Duration::from_millis(self.delay_millis.load(SeqCst)).saturating_sub(arrived.elapsed()));
        while self.is_stalled.load(SeqCst) {
            sleep(Duration::from_millis(10));
        }
        let before = self.reply_bytes.fetch_add(bytes.len() as u64, SeqCst);
        let is_reached = |at: u64| (1..=before + bytes.len() as u64).contains(&at).then_some(0);
        let Ok(at) = self.cut_at.fetch_update(SeqCst, SeqCst, is_reached) else { return client.write_all(bytes) };
        self.cuts.fetch_add(1, SeqCst);
        client.write_all(&bytes[..at.saturating_sub(before + 1) as usize])?;
        Err(io::ErrorKind::ConnectionAborted.into())
    }
}
