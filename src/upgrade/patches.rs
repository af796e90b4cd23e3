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

    pub fn apply(mut self, row: &mut Row) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.0.sort_unstable_by_key(|(span, _)| span.start);
        let old = row.bytes();
        let (mut new, mut copied) = (Vec::with_capacity(old.len() + 64), 0);
        for (span, value) in self.0 {
            new.extend(&old[copied..span.start]);
            value.write(&mut new);
            copied = span.end;
        }
        new.extend(&old[copied..]);
        *row = row.rewritten(&new)?;
        Ok(())
    }
}
