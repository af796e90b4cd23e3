//! The one renumbering: every row gets its position as its seq, and every reference follows its event.

use std::ops::Range;

use rayon::prelude::*;

use crate::log::seqs::{self, Reference};
use crate::log::{Draft, Error, Json, Kind, Numbering, Row};

/// Bounds how many planned replacements wait in memory.
const BATCH: usize = 4_096;

type Replacements = Vec<(Range<usize>, Draft)>;

pub(super) fn is_dense(rows: &[Row]) -> bool {
    rows.iter().zip(0..).all(|(row, position)| row.seq == Some(position))
}

/// Whether a plugin's own event got a new seq. It may hold seqs that nothing here knows of.
pub(super) fn has_moved_plugin_event(rows: &[Row]) -> bool {
    let is_ours = |row: &Row| row.json().get("type").text().starts_with("plugin:dsh-session/");
    rows.iter()
        .any(|row| row.kind == Kind::Unknown && row.origin.is_some_and(|origin| origin.seq != row.seq) && !is_ours(row))
}

/// A reference to an event that is gone is dropped from a list, and elsewhere becomes `null`, for a check to find.
pub(super) fn renumber(rows: &mut [Row]) -> Result<(), Error> {
    let mut numbering = Numbering::default();
    for (index, batch) in rows.chunks_mut(BATCH).enumerate() {
        let plan = |(row, position): (&Row, usize)| {
            let is_untouched = numbering.is_dense() && row.seq == Some(position as u64);
            let replacements = if is_untouched { Vec::new() } else { replacements(row, position, &numbering) };
            if let Some(seq) = row.seq {
                numbering.add(seq, position);
            }
            replacements
        };
        let planned: Vec<Replacements> = batch.iter().zip(index * BATCH..).map(plan).collect();
        batch
            .par_iter_mut()
            .zip(planned)
            .with_min_len(64)
            .filter(|(_, replacements)| !replacements.is_empty())
            .try_for_each(|(row, replacements)| {
                row.splice(replacements)?;
                if row.json().get("sourceEventSeqs").is_null() {
                    *row = row.rewritten(&row.draft().without("sourceEventSeqs").to_bytes())?;
                }
                Ok::<_, Error>(())
            })?;
    }
    Ok(())
}

fn replacements(row: &Row, position: usize, numbering: &Numbering) -> Replacements {
    let mut out = Vec::new();
    let mut replace = |old: Json, new: Draft| {
        out.extend((old.is_present() && new.to_bytes() != old.raw()).then(|| (old.span(), new)))
    };
    let find = |seq: Json| numbering.position(seq.count()?);
    let or_null = |position: Option<usize>| position.map_or_else(Draft::null, Draft::from);
    replace(row.json().get("seq"), position.into());
    seqs::references(row, |reference| match reference {
        Reference::Event(seq) if seq.is_present() => replace(seq, or_null(find(seq))),
        Reference::Through(seq) => replace(seq, or_null(seq.count().and_then(|seq| numbering.at_or_before(seq)))),
        Reference::List(list) if list.is_array() => replace(list, list.items().filter_map(find).collect()),
        Reference::Ranges(list) if list.is_array() => {
            let moved = seqs::ranges(list).flatten().flat_map(|range| numbering.positions(range));
            let moved: Vec<_> = moved.map(|run| run.start as u64..run.end as u64).collect();
            replace(list, if moved.is_empty() { Draft::null() } else { seqs::encode_ranges(moved) });
        }
        Reference::IdSuffix(id) => {
            let text = id.text();
            let Some((stem, Ok(named))) = text.rsplit_once('-').map(|(stem, suffix)| (stem, suffix.parse::<u64>()))
            else {
                return;
            };
            // A suffix that was stale already stays as it is, in the result and in its rewrites alike.
            let names_result = |original: &usize| numbering.position(named) == Some(*original);
            let new = if row.is_replacement() {
                find(row.json().get("sourceEventSeqs").only_item()).filter(names_result)
            } else {
                row.seq.is_none_or(|seq| seq == named).then_some(position)
            };
            if let Some(new) = new {
                replace(id, format!("{stem}-{new}").into());
            }
        }
        _ => {}
    });
    out
}
