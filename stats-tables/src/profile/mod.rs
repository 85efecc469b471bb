//! Column profiles of a table of any format.
