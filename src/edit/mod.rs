//! Edits in memory: a plan of row changes, one renumbering, and the planners. No I/O.

pub mod fork;
mod plan;
pub mod recover;
mod renumber;
pub mod repair;
