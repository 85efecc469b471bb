//! The thread that turns samples into figures.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::queue::{QueuedSample, Sampler};
use super::window::SampleWindow;
use crate::Error;

/// The worker looks at the queue this often instead of waiting on it: waking it would cost a response a system call.
const PAUSE: Duration = Duration::from_millis(20);

/// Dropping the sender tells the thread to stop.
#[derive(Debug)]
pub(crate) struct SampleWorker(Mutex<Option<(Sender<()>, JoinHandle<()>)>>);

impl SampleWorker {
    pub(crate) fn start(sampler: Arc<Sampler>, queue: Receiver<QueuedSample>, window: Duration) -> Result<Self, Error> {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().name("featwatch-sample".into());
        let thread = thread.spawn(move || run(&sampler, &queue, window, &stopped)).map_err(Error::export)?;
        Ok(Self(Mutex::new(Some((stop, thread)))))
    }

    /// Ends the current window with what is waiting. Later calls do nothing.
    pub(crate) fn finish(&self) {
        if let Some((stop, thread)) = self.0.lock().take() {
            drop(stop);
            // A panic has been printed already, and must not keep the counts from being sent.
            let _ = thread.join();
        }
    }
}

fn run(sampler: &Sampler, queue: &Receiver<QueuedSample>, length: Duration, stopped: &Receiver<()>) {
    let mut window = SampleWindow::default();
    let mut started = Instant::now();
    loop {
        let is_last = stopped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout);
        // Only the samples that are waiting now are taken. Otherwise threads that keep sending could put off a window's
        // end or a shutdown for ever.
        let waiting: Vec<_> = queue.try_iter().collect();
        for sample in waiting {
            window.add(sample.values());
            sampler.release(sample);
        }
        if is_last && !window.is_empty() || window.is_full() || started.elapsed() >= length {
            sampler.publish(std::mem::take(&mut window).summarise());
            started = Instant::now();
        }
        if is_last {
            return;
        }
    }
}
