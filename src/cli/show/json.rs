//! The timeline as JSON. A turn that was asked for has its passages too.

use std::collections::HashMap;

use anyhow::Result;
use dsh_session::replay::{Attempt, Ending, Failure, Passage, Turn};
use serde_json::{Value, json};

use super::View;
use crate::cli::format::json::findings;
use crate::cli::term;

pub fn print(view: &View) -> Result<()> {
    let mut passages = HashMap::<_, Vec<Passage>>::new();
    if view.only.is_some() {
        view.passages(|_| (), |index, passage, ()| passages.entry(index).or_default().push(passage))?;
    }
    let entry = |(index, turn)| {
        let mut entry = describe(view, turn);
        if view.only.is_some() {
            entry["passages"] = json!(passages.remove(&Some(index)).unwrap_or_default());
        }
        entry
    };
    let mut session = view.session.json();
    session["turns"] = view.turns().map(entry).collect();
    session["errors"] = json!(findings(view.session.report.errors()));
    term::print_json(&session);
    Ok(())
}

fn describe(view: &View, turn: &Turn) -> Value {
    let attempt = |attempt: &Attempt| json!({ "seq": attempt.seq, "step": attempt.step, "length": attempt.length });
    let error = |ending: &Ending| json!({ "code": ending.code, "status": ending.status, "message": ending.message });
    let failure = |failure: Failure| {
        json!({
            "class": failure.class,
            "waitSeconds": failure.wait_seconds,
            "safeToRetry": failure.is_safe_to_retry(),
            "advice": failure.advice(),
            "commands": view.next_steps(turn).into_iter().map(|(_, command)| command).collect::<Vec<_>>(),
        })
    };
    json!({
        "turn": turn.number,
        "startedAt": turn.started_at,
        "prompt": turn.prompt.as_ref().map(|prompt| &prompt.excerpt),
        "tools": turn.tools,
        "ending": turn.ending.as_ref().map(|ending| &ending.kind),
        "error": turn.ending.as_ref().filter(|ending| ending.is_error()).map(error),
        "failure": Failure::of(turn).map(failure),
        "attempts": turn.attempts.iter().map(attempt).collect::<Vec<_>>(),
        "recoverable": turn.recoverable().ok().map(attempt),
        "recovered": turn.recovery.is_some(),
        "compactions": turn.compactions,
        "inherited": view.session.outline().fork_point.is_some_and(|position| turn.start < position),
    })
}
