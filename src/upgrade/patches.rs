//! Changes to a row that wait, so that the last two steps rewrite each row once between them.

use std::ops::Range;

use crate::log::{Draft, Error, Json, Row};

/// New values for parts of one row. No part may lie inside another.
#[derive(Default)]
pub(super) struct Patches(Vec<(Range<usize>, Draft)>);

impl Patches {
    /// Puts `new`, if there is one, in the place of `old`.
    pub fn put(&mut self, old: Json, new: impl Into<Draft>) {
        let new = new.into();
        if old.is_present() && new.is_present() {
            self.0.push((old.span(), new));
        }
    }

    pub fn apply(self, row: &mut Row) -> Result<(), Error> {
        if self.0.is_empty() { Ok(()) } else { row.splice(self.0) }
    }
}
