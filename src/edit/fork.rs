//! Forking: a new session that inherits a log's first rows, with nothing queued by surprise.

use super::renumber::renumber;
use crate::check::{Finding, Group, Options, Report, RowCheck};
use crate::log::{Digest, Draft, Error, Header, Json, Kind, Log, Row, VERSION, event, object, text_block};
use crate::replay::closers::Cause;
use crate::replay::{Outline, Queue, Splice, Turn, text_of};

const MAX_TITLE_BYTES: usize = 80;

#[derive(Clone, Copy, Debug)]
pub enum Cut {
    BeforeTurn(u64),
    BeforeLastTurn,
    AfterSeq(u64),
}

impl Cut {
    /// Tells, row by row, which ones [`fork`] needs: all up to the end of a turn that starts after the cut, and
    /// then only choices of a preset. Once seqs are out of order, it is all.
    pub fn needed_rows(self) -> impl FnMut(&Row) -> bool {
        let (mut next_seq, mut is_in_order) = (None, true);
        let (mut is_past_cut, mut has_started, mut is_done) = (false, false, false);
        move |row| {
            if is_done {
                return row.kind == Kind::PresetSelected;
            }
            is_in_order &= next_seq.is_none_or(|next| row.seq == Some(next));
            next_seq = row.seq.map(|seq| seq + 1);
            has_started |= is_past_cut && row.kind == Kind::TurnStart;
            is_done = has_started && is_in_order && row.kind == Kind::TurnEnd;
            is_past_cut |= match self {
                Self::BeforeTurn(turn) => row.kind == Kind::TurnStart && row.data().get("turn").count() == Some(turn),
                Self::BeforeLastTurn => false,
                Self::AfterSeq(seq) => row.seq == Some(seq),
            };
            true
        }
    }
}

/// The prompt that the fork starts with.
#[derive(Clone, Debug)]
pub enum NextPrompt {
    /// The dropped turn's own.
    Same,
    /// This text, with the attachments of the dropped turn's.
    Edited(String),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub cut: Cut,
    pub next_prompt: Option<NextPrompt>,
    pub title: Option<String>,
    pub id: String,
    /// In milliseconds since 1970.
    pub now: i64,
}

#[derive(Debug)]
pub struct Fork {
    pub title: String,
    /// How many events it inherits.
    pub inherited: usize,
    /// The turn that the cut drops first, whole or in part.
    pub dropped_turn: Option<Turn>,
    /// The texts of the prompts that were waiting at the cut and will not run.
    pub cancelled: Vec<String>,
    pub queued: Option<String>,
    pub report: Report,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such turn; the session has {0}")]
    NoSuchTurn(usize),
    #[error("there is no event with that seq; the session has {0}, counted from 0")]
    NoSuchSeq(usize),
    #[error("the cut drops no turn with a prompt to retry")]
    NoPrompt,
    #[error("the part to keep is damaged: {}", .0.message)]
    Damaged(Box<Finding>),
    #[error(transparent)]
    Log(#[from] Error),
}

/// Turns `log`, whose check is `source`, into its fork. It may hold [only some rows](Cut::needed_rows).
pub fn fork(log: &mut Log, source: &Report, request: &Request, options: &Options) -> Result<Fork, Refusal> {
    let outline = &source.state.outline;
    let damaged = |finding: &Finding| Refusal::Damaged(Box::new(finding.clone()));
    let cut = position_of(request.cut, &log.rows, outline)
        .map_err(|refusal| source.errors().next().map_or(refusal, damaged))?;
    let is_inherited = |finding: &&Finding| {
        finding.rule.info().group == Group::Header
            || finding.rule.info().group <= Group::Structure && finding.place.position < cut
    };
    if let Some(finding) = source.errors().find(is_inherited) {
        return Err(damaged(finding));
    }
    let dropped_turn =
        outline.turns.iter().find(|turn| turn.ending.as_ref().is_none_or(|ending| ending.position >= cut)).cloned();
    let prompt_row = dropped_turn.as_ref().and_then(|turn| log.rows.get(turn.prompt.as_ref()?.position));
    let original = prompt_row.filter(|row| row.kind == Kind::UserMessage).cloned();
    log.header = log.header.as_ref().map(|parent| child_header(parent, &log.rows, request)).transpose()?;
    let dropped = log.rows.split_off(cut);
    log.discard(dropped);

    let time = log.rows.last().and_then(Row::time).unwrap_or(request.now);
    log.rows.push(Row::new(&event(Kind::EndSeed.name(), time, object! { "inherited": true }).with("seq", cut))?);
    let inherited = RowCheck::new(log.header.as_ref(), options).add(&log.rows)?;
    let state = inherited.clone().finish().state;
    let mut added = state.open.closers(Cause::Forked, time);
    let mut waiting = Vec::new();
    for queue in Queue::ALL.into_iter().filter(|&queue| !state.inbox.queue(queue).is_empty()) {
        waiting.extend(
            state.inbox.queue(queue).iter().filter_map(|(row, index)| row.data().get("inserted").items().nth(*index)),
        );
        let splice = Splice { queue, start: 0, removed: state.inbox.queue(queue).len() };
        added.push(event(
            Kind::InboxSpliced.name(),
            request.now,
            splice.data(Draft::EMPTY_ARRAY).with("outcome", "canceled"),
        ));
    }
    // A turn that failed at once never logged its prompt as a message.
    let original = original.as_ref().map(Row::data).or(waiting.first().copied());
    let next = request.next_prompt.as_ref().map(|next| prompt(next, original, request)).transpose()?;
    if matches!(request.next_prompt, Some(NextPrompt::Same))
        && let Some(at) = waiting.iter().position(|queued| {
            original.is_some_and(|own| own.get("content").digest() == queued.get("content").digest())
        })
    {
        waiting.remove(at);
    }
    let queued = next.map(|(message, text)| {
        added.push(event(
            Kind::InboxSpliced.name(),
            request.now,
            Splice { queue: Queue::NextTurn, start: 0, removed: 0 }.data([message].into()),
        ));
        text
    });
    let title = request.title.as_deref().map_or_else(|| next_title(outline), |title| fitted(title, ""));
    added.push(event(
        Kind::Title.name(),
        request.now,
        object! { "title": &*title, "messageSeqs": Draft::EMPTY_ARRAY, "source": object! { "kind": "user" } },
    ));
    for row in &added {
        log.rows.push(Row::new(row)?);
    }
    renumber(&mut log.rows)?;
    let report = inherited.add(&log.rows[cut + 1..])?.finish();
    if let Some(finding) = report.errors().next() {
        return Err(damaged(finding));
    }
    Ok(Fork {
        title,
        inherited: cut,
        dropped_turn,
        cancelled: waiting.into_iter().map(text_of).collect(),
        queued,
        report,
    })
}

/// The position of the first row that is not inherited.
fn position_of(cut: Cut, rows: &[Row], outline: &Outline) -> Result<usize, Refusal> {
    let start = |turn: Option<&Turn>| turn.map(|turn| turn.start).ok_or(Refusal::NoSuchTurn(outline.turns.len()));
    match cut {
        Cut::BeforeTurn(number) => start(outline.turns.iter().find(|turn| turn.number == number)),
        Cut::BeforeLastTurn => start(outline.turns.last()),
        Cut::AfterSeq(seq) => rows
            .iter()
            .position(|row| row.seq == Some(seq))
            .map(|position| position + 1)
            .ok_or(Refusal::NoSuchSeq(rows.len())),
    }
}

/// A fork is a session of its own, even if its parent is a subagent.
fn child_header(parent: &Header, rows: &[Row], request: &Request) -> Result<Header, Error> {
    let selected = rows
        .iter()
        .rev()
        .filter(|row| row.kind == Kind::PresetSelected)
        .map(|row| row.data().get("agentPreset"))
        .find(|preset| preset.is_string());
    let header = object! {
        "type": "session",
        "version": VERSION,
        "id": &*request.id,
        "createdAt": request.now,
        "cwd": parent.get("cwd"),
        "parentSession": parent.get("id"),
        "isSeeded": true,
        "delegationDepth": 0,
        "agentPreset": selected.unwrap_or(parent.get("agentPreset")),
    };
    Row::new(&header).map(Header)
}

/// The message to queue, and its text.
fn prompt(next: &NextPrompt, original: Option<Json>, request: &Request) -> Result<(Draft, String), Refusal> {
    let (message, text) = match next {
        NextPrompt::Same => {
            original.map(|original| (Draft::from(original), text_of(original))).ok_or(Refusal::NoPrompt)?
        }
        NextPrompt::Edited(text) => {
            let attachments = original
                .unwrap_or_default()
                .get("content")
                .items()
                .filter(|block| block.get("type").is_any(&["image", "file"]));
            let content: Draft = [text_block(&**text)].into_iter().chain(attachments.map(Draft::from)).collect();
            (object! { "content": content, "source": object! { "kind": "user" } }, text.clone())
        }
    };
    Ok((message.with("role", "user").with("id", Digest::of_bytes(request.id.as_bytes()).uuid()), text))
}

/// The parent's title with ` (1)` after it, or with the number that it ends in raised.
fn next_title(outline: &Outline) -> String {
    let title = outline.name().unwrap_or("Fork");
    let raised = |(open, close): (&str, &str)| {
        let (stem, number) = title.strip_suffix(close)?.rsplit_once(open)?;
        let next = u64::from(number.parse::<u32>().ok()?) + 1;
        Some(fitted(stem, &format!("{}{open}{next}{close}", if stem.ends_with(' ') { " " } else { "" })))
    };
    [("(", ")"), ("（", "）")].into_iter().find_map(raised).unwrap_or_else(|| fitted(title, " (1)"))
}

/// One line of at most 80 bytes, ending in `suffix`.
fn fitted(title: &str, suffix: &str) -> String {
    let words: Vec<&str> =
        title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let line = words.join(" ");
    format!("{}{suffix}", line[..line.floor_char_boundary(MAX_TITLE_BYTES - suffix.len())].trim_end())
}
