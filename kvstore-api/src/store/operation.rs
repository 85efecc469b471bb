//! The state that all steps of one call to the store share.

use std::sync::Arc;

use super::driver::Driver;
use super::session::TableSession;
use crate::Clock;
use crate::backend::Terms;

/// One call to the store. It reads the clock and the settings once, so that all its steps agree on what has expired.
///
/// Each kind of call adds its methods in a module of its own.
pub(super) struct Operation<'a> {
    pub(super) driver: &'a Driver,
    pub(super) clock: &'a dyn Clock,
    pub(super) session: Arc<TableSession>,
    pub(super) terms: Terms,
}
