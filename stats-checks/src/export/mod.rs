//! A report in the formats that pipelines read.

mod junit;
mod openlineage;
