//! Checks, repairs, recovers and forks the session logs of DeepSeek Harness ("dsh", "the host"), format V4.
//!
//! The library prints nothing. Its layers, of which none imports a later one:
//!
//! | Layer | Job |
//! |---|---|
//! | [`log`] | Bytes, zstd frames, rows, and back |
//! | [`replay`] | What the rows mean |
//! | [`check`] | The host's verdict, and every fault with its fix |
//! | [`edit`] | Repair, recovery and forking, in memory |
//! | [`upgrade`] | Older formats in, V4 rows out |
//! | [`store`] | The host's folders, its lock, backups, and the commit routine |
//!
//! ```
//! use dsh_session::check::{Options, Rule, check};
//! use dsh_session::log::Input;
//!
//! let log = Input::open("testdata/damaged/session.v4.jsonl".as_ref())?;
//! let report = check(&log, &Options::default())?;
//! assert_eq!(report.loads, Some(false));
//! assert!(report.has(Rule::MessageId));
//! # Ok::<(), dsh_session::log::Error>(())
//! ```

pub mod check;
pub mod edit;
pub mod log;
pub mod replay;
pub mod store;
pub mod upgrade;
