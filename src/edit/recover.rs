//! Recovery: puts the visible text of a failed turn's best attempt back into the conversation.

use foldhash::{HashMap, HashSet};

use super::plan::Plan;
use super::renumber::renumber;
use super::repair::{Repair, settle};
use crate::check::{self, Change, Gap, Host, Options, Rule, provenance, route_of};
use crate::log::{Digest, Draft, Error, Json, Kind, Log, Row, message_event, object, text_block};
use crate::replay::{Attempt, NothingToRecover, Turn, VisibleText};

/// A reply that can be recovered.
#[derive(Clone, Debug)]
pub struct Recovery {
    pub turn: Turn,
    pub attempt: Attempt,
    pub text: VisibleText,
    /// Whether a later compaction hides it from the model. Known once it is inserted.
    pub is_compacted: bool,
    id: String,
}

impl Recovery {
    pub fn of(turn: &Turn, rows: &[Row]) -> Result<Self, NothingToRecover> {
        let attempt = turn.recoverable()?.clone();
        let row = &rows[attempt.position];
        let (text, id) = (VisibleText::of_stream(row.data().get("stream")), Digest::of_bytes(row.bytes()).uuid());
        Ok(Self { turn: turn.clone(), attempt, text, is_compacted: false, id })
    }

    /// The new row and its place, in the form that `host` loads.
    fn row(&self, rows: &[Row], route: Option<[Draft; 2]>, host: Host) -> Option<(Gap, Draft)> {
        let is_contract = host == Host::Recovery;
        let position = if is_contract { self.turn.ending.as_ref()?.position + 1 } else { self.attempt.step_end? };
        // Half an emoji at the cut would make providers refuse every later request, but the contract wants it exact.
        let block = |units: &Vec<u16>| {
            text_block(if is_contract { Draft::from_units(units) } else { String::from_utf16_lossy(units).into() })
        };
        let [provider, model] = route.unwrap_or_else(|| ["unknown".into(), "unknown".into()]);
        let message = object! {
            "id": &*self.id,
            "role": "assistant",
            "content": self.text.0.iter().map(block).collect::<Draft>(),
            "source": object! { "kind": "model", "provider": provider, "model": model },
        };
        let data = object! { "turn": self.turn.number, "step": self.attempt.step, "message": message };
        let data = if is_contract {
            data.with("stream", Draft::EMPTY_ARRAY)
                .with("recovery", object! { "sourceAttemptSeq": self.attempt.seq, "reason": "upstream-failure" })
        } else {
            data.with("interrupted", true)
                .with("stream", Draft::EMPTY_ARRAY)
                .with("recoveredBy", provenance(&self.attempt))
        };
        Some((Gap::Before(position), message_event(Kind::AssistantMessage, rows[position - 1].time()?, data)))
    }

    /// What the host's token meter makes of the message.
    fn tokens(&self) -> u64 {
        4 + self.text.0.iter().map(|units| units.len().div_ceil(4) as u64 + 4).sum::<u64>()
    }
}

/// Inserts the recoveries, given in turn order, into a sound log.
pub fn insert(log: &mut Log, recoveries: &mut [Recovery], options: &Options) -> Result<Repair, Error> {
    let (mut plan, mut route, mut searched) = (Plan::default(), None, 0);
    for recovery in recoveries.iter() {
        route = log.rows[searched..recovery.attempt.position].iter().rev().find_map(route_of).or(route);
        searched = recovery.attempt.position;
        if let Some((gap, row)) = recovery.row(&log.rows, route.clone(), options.host) {
            plan.add(Rule::Recoverable, searched, Change::Insert(gap, row));
        }
    }
    plan.apply(log)?;
    renumber(&mut log.rows)?;
    // A span that now has one more message in it is a fault that repair knows how to mend.
    let report = check::check_rows(log.header.as_ref(), &log.rows, options)?;
    let outcome = settle(log, report, options, |finding| matches!(finding.rule, Rule::Compaction | Rule::Replacement))?;
    let state = &outcome.report.state;
    let (visible, mut hidden): (HashSet<usize>, _) = (state.visible.iter().copied().collect(), HashMap::default());
    for recovery in recoveries {
        if let Some(position) = state
            .outline
            .turn(recovery.turn.number)
            .and_then(|turn| turn.recovery)
            .filter(|position| !visible.contains(position))
        {
            recovery.is_compacted = true;
            hidden.insert(position as u64, recovery.tokens());
        }
    }
    for row in log.rows.iter_mut().filter(|row| matches!(row.kind, Kind::CompactionSummary | Kind::CompactionPrune)) {
        let added: u64 =
            row.data().get("shadowedSeqs").items().filter_map(Json::count).filter_map(|seq| hidden.get(&seq)).sum();
        if let Some(count) = row.data().get("shadowedTokenCount").count().filter(|_| added > 0) {
            *row = row.rewritten(&row.draft().with("data.shadowedTokenCount", count + added).to_bytes())?;
        }
    }
    Ok(outcome)
}
