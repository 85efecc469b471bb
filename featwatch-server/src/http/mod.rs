//! The parts of HTTP that know nothing of featwatch's pages: connections, queues, access, parameters and failures.

mod access;
mod compression;
mod connections;
mod failure;
mod params;
pub(crate) mod queue;

pub(crate) use self::access::Access;
pub(crate) use self::connections::serve;
pub(crate) use self::failure::{Failure, HttpResult};
pub(crate) use self::params::{NameInPath, Params};
