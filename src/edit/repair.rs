//! Repair: check, apply the fixes for the most basic faults, and check again, until none is left.

use foldhash::HashMap;

use super::plan::Plan;
use super::renumber::{has_moved_plugin_event, is_dense, renumber};
use crate::check::{self, Finding, Group, Level, Options, Report, Rule};
use crate::log::{Error, Log};

/// Each round mends every fault of one group, so real damage takes a handful.
const MAX_ROUNDS: usize = 40;
/// A row whose fault comes back after this many fixes cannot be mended.
const MAX_TRIES: usize = 3;

#[derive(Debug)]
pub struct Repair {
    /// The faults that were mended, in file order, each with its fix.
    pub mended: Vec<Finding>,
    /// The check of the result. Errors in it are those that could not be mended.
    pub report: Report,
    /// Whether a plugin's own event was renumbered. Seqs that it may hold were not.
    pub moved_plugin_events: bool,
}

impl Repair {
    pub fn level(&self) -> Option<Level> {
        self.mended.iter().filter_map(Finding::level).max()
    }
}

/// Mends all that can be mended, lossy fixes included. [`Repair::level`] tells whether any was needed.
pub fn repair(log: &mut Log, report: Report, options: &Options) -> Result<Repair, Error> {
    settle(log, report, options, |finding| finding.is_error() || finding.level() == Some(Level::Safe))
}

/// The groups up to single events are mended together, since their fixes move no seq.
fn stage(rule: Rule) -> Group {
    rule.info().group.max(Group::Shape)
}

/// Applies the fixes of the `wanted` findings until there are none.
pub(super) fn settle(
    log: &mut Log,
    mut report: Report,
    options: &Options,
    wanted: impl Fn(&Finding) -> bool,
) -> Result<Repair, Error> {
    let (mut mended, mut tries) = (Vec::new(), HashMap::<_, usize>::default());
    for _ in 0..MAX_ROUNDS {
        let is_due = |finding: &Finding| finding.fix.is_some() && wanted(finding);
        let due = report.findings.iter().filter(|finding| is_due(finding)).map(|finding| stage(finding.rule)).min();
        // Fixes from the links on hold seqs, so rows that an earlier fix added need theirs first.
        let needs_numbers = due.is_none_or(|due| due > Group::Structure) && !mended.is_empty() && !is_dense(&log.rows);
        if due.is_none() && !needs_numbers {
            break;
        }
        if !needs_numbers {
            let (mut plan, mut tried) = (Plan::default(), HashMap::default());
            for mut finding in
                report.findings.into_iter().filter(|finding| is_due(finding) && Some(stage(finding.rule)) == due)
            {
                let key = (finding.rule, finding.place.line);
                let count = *tried.entry(key).or_insert_with(|| tries.get(&key).map_or(1, |count| count + 1));
                if count > MAX_TRIES && finding.place.seq.is_some() && finding.is_error() {
                    finding = finding.set_aside(Level::Lossy);
                }
                plan.add_fix(&mut finding);
                mended.push(finding);
            }
            tries.extend(tried);
            for follow_up in report.follow_ups.into_iter().filter(|follow_up| Some(stage(follow_up.rule)) == due) {
                plan.add(follow_up.rule, follow_up.position, follow_up.change);
            }
            plan.apply(log)?;
        }
        if due != Some(Group::Shape) {
            renumber(&mut log.rows)?;
        }
        report = check::check_rows(log.header.as_ref(), &log.rows, options)?;
    }
    mended.sort_by_key(|finding| {
        finding.place.line.unwrap_or(if finding.rule.info().group == Group::Bytes { 0 } else { u64::MAX })
    });
    Ok(Repair { mended, report, moved_plugin_events: has_moved_plugin_event(&log.rows) })
}
