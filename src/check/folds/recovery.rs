//! Recovered replies, in both forms: each is exactly the visible text of a failed attempt, and a turn has at most one.
//!
//! The portable form lies inside its step and has `recoveredBy`. The contract's form follows the
//! `turn/end` and has `recovery`; only a patched host loads it.

use super::Visit;
use crate::check::finding::{set, unset};
use crate::check::{Change, Effect, Finding, Gap, Host, Rule};
use crate::log::{Draft, object};
use crate::replay::{Attempt, Outline, Turn, VisibleText};

/// The value of `recoveredBy`. An ordinal, unlike a seq, survives any renumbering.
pub fn provenance(attempt: &Attempt) -> Draft {
    object! { "tool": "dsh-session", "attempt": attempt.ordinal }
}

/// Returns whether the message is a contract's row, which needs no open step.
pub(super) fn check(cx: &mut Visit, host: Host, is_idle: bool) -> bool {
    let (outline, forged) =
        (cx.outline, |fault: &str| Finding::new(Rule::RecoveryInvalid, format!("a recovered reply {fault}")));
    if !cx.data.has("recovery") {
        if cx.data.get("recoveredBy").get("tool").is("dsh-session")
            && let Err(fault) = portable(cx, outline)
        {
            cx.report(
                forged(fault)
                    .effect(Effect::Misleads)
                    .lossy("keep it as an ordinary reply", [unset("data.recoveredBy")]),
            );
        }
        return false;
    }
    match contract(cx, outline, is_idle) {
        Err(fault) => {
            let effect = if is_idle || host == Host::Recovery { Effect::Refuses } else { Effect::Misleads };
            cx.report(forged(fault).effect(effect).lossy("keep it as an ordinary reply", [unset("data.recovery")]));
        }
        Ok(_) if host == Host::Recovery => {}
        Ok(attempt) => {
            let finding =
                Finding::new(Rule::RecoveryForm, "a reply was recovered in a form that only a patched dsh loads")
                    .effect(host.elsewhere_only());
            let moved = attempt.step_end.map(|end| Change::MoveTo(Gap::Before(end)));
            let changes =
                [unset("data.recovery"), set("data.interrupted", true), set("data.recoveredBy", provenance(attempt))];
            cx.report(if host == Host::Stock {
                finding.safe("convert it to the portable form", moved.into_iter().chain(changes))
            } else {
                finding
            });
        }
    }
    is_idle
}

/// The turn that the message names, if it has no other answer for that step and no other recovery.
fn unanswered_turn<'a>(cx: &Visit, outline: &'a Outline) -> Result<(&'a Turn, u64), &'static str> {
    let turn = cx.data.get("turn").count().and_then(|number| outline.turn(number));
    let (turn, step) = turn.zip(cx.data.get("step").count()).ok_or("names no turn and step")?;
    if turn.recovery.is_some() || turn.answered_steps.contains(&step) {
        Err("is not the only reply of its step, or the only recovery of its turn")
    } else {
        Ok((turn, step))
    }
}

fn text(cx: &Visit, is_of_attempt: impl Fn(&VisibleText) -> bool) -> Result<(), &'static str> {
    let text = VisibleText::of_content(cx.row.message().get("content"))
        .filter(|text| !text.0.is_empty() && is_of_attempt(text));
    text.map(drop).ok_or("is not exactly the visible text of its attempt")
}

fn portable(cx: &Visit, outline: &Outline) -> Result<(), &'static str> {
    let (turn, step) = unanswered_turn(cx, outline)?;
    let ordinal = cx.data.at("recoveredBy.attempt").count();
    let attempt = turn
        .final_attempts()
        .iter()
        .find(|attempt| attempt.step == step && Some(attempt.ordinal) == ordinal)
        .ok_or("names no attempt of its step")?;
    text(cx, |text| text.unicode_digest() == attempt.unicode_digest)
}

fn contract<'a>(cx: &Visit, outline: &'a Outline, is_idle: bool) -> Result<&'a Attempt, &'static str> {
    let recovery = cx.data.get("recovery");
    let source = cx.earlier(recovery.get("sourceAttemptSeq")).filter(|_| recovery.get("reason").is("upstream-failure"));
    let (source, _) = source.ok_or("lacks its reason, or the seq of an earlier attempt")?;
    let (turn, step) = unanswered_turn(cx, outline)?;
    let attempt = turn
        .attempts
        .iter()
        .find(|attempt| attempt.position == source && attempt.step == step)
        .ok_or("names no attempt of its step")?;
    if !is_idle || !cx.row.json().get("surfaceOp").is("append") {
        return Err("is not appended between turns");
    }
    if !turn.ending.as_ref().is_some_and(|ending| ending.is_error() && ending.position > source) {
        return Err("belongs to a turn that did not fail");
    }
    text(cx, |text| text.exact_digest() == attempt.exact_digest).map(|()| attempt)
}
