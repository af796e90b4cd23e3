//! Runs the built program as a user would, each test in a home folder of its own.

mod diff;
mod explain;
mod fork;
mod formats;
mod limits;
mod list;
mod properties;
mod readme;
mod recover;
mod recovery_check;
mod repair;
mod rules;
mod safety;
mod show;
mod store;
mod support;
mod upgrade;
mod validate;
mod verdicts;
