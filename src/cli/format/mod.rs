//! The forms of a report.

pub mod human;
pub mod json;
