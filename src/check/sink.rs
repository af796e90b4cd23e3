//! Collects findings, and keeps the consequences of a fault from showing as faults of their own.

use super::{Change, Finding, FollowUp, Group, Level, Rule};

#[derive(Clone, Debug, Default)]
pub(super) struct Sink {
    pub findings: Vec<Finding>,
    pub follow_ups: Vec<FollowUp>,
    /// Whether any fault so far, shown or not, makes the host refuse a log that it reads this far.
    pub has_refusal: bool,
    /// The finding for a break in the order of events, until the turn that it hit has ended.
    pub disturbance: Option<usize>,
    /// The breaks that had consequences.
    pub disturbing: Vec<usize>,
    /// Set while a row that has no usable data is checked.
    pub is_muted: bool,
}

impl Sink {
    pub fn report(&mut self, finding: Finding) {
        self.has_refusal |= finding.effect.refuses();
        let cause = self.disturbance.filter(|_| finding.rule.info().group >= Group::Structure);
        if cause.is_some() || self.is_muted {
            self.disturbing.extend(cause);
            self.absorb(finding);
        } else {
            self.findings.push(finding);
        }
    }

    /// Reports a finding that can explain later ones, and returns its index.
    pub fn report_cause(&mut self, finding: Finding) -> usize {
        self.has_refusal |= finding.effect.refuses();
        self.findings.push(finding);
        self.findings.len() - 1
    }

    /// Keeps only the fix of a finding that another one explains. A lossy fix waits until its finding shows.
    pub fn absorb(&mut self, finding: Finding) {
        for change in finding.fix.into_iter().filter(|fix| fix.level == Level::Safe).flat_map(|fix| fix.changes) {
            self.follow_up(finding.rule, finding.place.position, change);
        }
    }

    pub fn follow_up(&mut self, rule: Rule, position: usize, change: Change) {
        self.follow_ups.push(FollowUp { rule, position, change });
    }

    /// Says that the fix of a finding cannot be had without a loss.
    pub fn mark_lossy(&mut self, index: usize) {
        if let Some(fix) = &mut self.findings[index].fix {
            fix.level = Level::Lossy;
        }
    }
}
