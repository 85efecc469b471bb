//! What all handlers share.

use std::time::Duration;

use featwatch::Service;

use crate::schedule::Schedule;
use crate::survey::Surveyor;

pub(crate) struct App {
    pub(crate) service: Service,
    pub(crate) surveyor: Surveyor,
    pub(crate) schedule: Schedule,
    /// How long a request may wait and work.
    pub(crate) timeout: Duration,
}

impl App {
    /// `every` is the interval of the schedule, if there is one.
    pub(crate) fn new(service: Service, timeout: Duration, every: Option<Duration>) -> Self {
        let surveyor = Surveyor::new(service.clone());
        let schedule = Schedule::new(service.clone(), surveyor.clone(), every);
        Self { service, surveyor, schedule, timeout }
    }

    /// The time by the store's clock, in epoch milliseconds.
    pub(crate) fn now(&self) -> i64 {
        self.service.store().now_millis()
    }
}
