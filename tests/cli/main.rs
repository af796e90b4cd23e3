//! Runs the built program as a user would, each test in a home folder of its own.

mod fork;
mod limits;
mod properties;
mod recover;
mod recovery_check;
mod repair;
mod rules;
mod safety;
mod store;
mod support;
mod upgrade;
mod validate;
mod verdicts;
