//! Runs the built program as a user would, each test in a home folder of its own.

mod support;
