//! Tool calls: a reply announces each one, a `tool/call` starts it, and a result answers it, all in one step.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Visit;
use crate::check::finding::set;
use crate::check::shape::is_not_started_result;
use crate::check::sink::Sink;
use crate::check::{Change, Finding, Gap, Level, Rule};
use crate::log::{Digest, Draft, Json, Kind, event, message_event, object};
use crate::replay::closers::{Cause, OpenCall};

/// How many calls are searched for the one that a damaged row means.
const SEARCHED: usize = 256;

#[derive(Clone, Debug)]
struct Call {
    /// The id as it will be after any fix.
    id: Draft,
    identity: Digest,
    /// Name and arguments, and their digest if both are scalars.
    request: [Draft; 2],
    signature: Option<Digest>,
    open: OpenCall,
    /// Whether a finding already accounts for rows that name it wrongly.
    is_mended: bool,
    /// The digest of its result's message id.
    answer: Option<Digest>,
}

/// A call whose step ended without its result.
#[derive(Clone, Debug)]
struct Abandoned {
    call: Call,
    numbers: (u64, u64),
    /// The position and time of the last event of that step.
    last: (usize, i64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Calls {
    /// Those of the open step.
    calls: Vec<Call>,
    /// Indexes of unanswered calls, by the id that the log gives them.
    waiting: HashMap<Digest, VecDeque<usize>>,
    abandoned: Vec<Abandoned>,
    late: HashMap<Digest, usize>,
}

fn signature(of: Json) -> Option<Digest> {
    Some(of.get("name").identity()?.and(of.get("arguments").identity()?))
}

fn stated_id<'a>(cx: &Visit<'a>) -> Json<'a> {
    if cx.row.kind == Kind::ToolCall { cx.data.get("callId") } else { cx.row.message().get("toolCallId") }
}

impl Calls {
    pub fn visit(&mut self, cx: &mut Visit, numbers: (u64, u64)) {
        match cx.row.kind {
            Kind::AssistantMessage => self.announce(cx),
            Kind::ToolCall => self.start(cx, numbers),
            Kind::ToolResult if cx.row.message().is_object() => self.answer(cx, numbers),
            _ => {}
        }
    }

    /// Registers a call, under a new id if the stated one cannot be used.
    fn add(&mut self, cx: &Visit, stated: Json, request: Json) -> usize {
        let (key, index) = (stated.digest(), self.calls.len());
        self.late.remove(&key);
        let waiting = self.waiting.entry(key).or_default();
        let is_mended = !stated.is_name() || !waiting.is_empty();
        waiting.push_back(index);
        let text = if is_mended {
            format!("call_{}", &cx.new_id(index).replace('-', "")[..20])
        } else {
            stated.text().into_owned()
        };
        self.calls.push(Call {
            id: if is_mended { Draft::from(&*text) } else { stated.into() },
            identity: if is_mended { Digest::default() } else { key },
            request: [request.get("name").into(), request.get("arguments").into()],
            signature: signature(request),
            open: OpenCall { id: text, started: None },
            is_mended,
            answer: None,
        });
        index
    }

    fn announce(&mut self, cx: &mut Visit) {
        for (at, block) in
            cx.row.message().get("content").items().enumerate().filter(|(_, block)| block.get("type").is("tool-call"))
        {
            let stated = block.get("id");
            let index = self.add(cx, stated, block);
            let call = &self.calls[index];
            if call.is_mended {
                let message = if stated.is_name() {
                    format!("a reply announces tool call {} twice", stated.brief())
                } else {
                    "a reply announces a tool call without an id".into()
                };
                let paths = stream_ids(cx.data.get("stream"), at).chain([format!("data.message.content.{at}.id")]);
                cx.report(
                    Finding::new(Rule::CallId, message)
                        .safe("give the call an id of its own", paths.map(|path| set(path, call.id.clone()))),
                );
            }
        }
    }

    /// An unanswered call that the log gives this id.
    fn find(&self, id: Json, wanted: impl Fn(&Call) -> bool) -> Option<usize> {
        self.waiting
            .get(&id.digest())?
            .iter()
            .copied()
            .take(SEARCHED)
            .find(|&index| self.calls[index].answer.is_none() && wanted(&self.calls[index]))
    }

    /// One of the latest calls of the step, whatever its id.
    fn search(&self, wanted: impl Fn(&Call) -> bool) -> Option<usize> {
        (self.calls.len().saturating_sub(SEARCHED)..self.calls.len()).find(|&index| wanted(&self.calls[index]))
    }

    fn start(&mut self, cx: &mut Visit, numbers: (u64, u64)) {
        let (id, stated) = (stated_id(cx), signature(cx.data));
        let is_new = |call: &Call| call.open.started.is_none() && call.answer.is_none();
        let matches = |call: &Call| stated.is_some() && call.signature == stated;
        let is_repeat =
            |call: &Call| call.identity == id.digest() && matches(call) && (call.answer.is_none() || call.is_mended);
        let found = self.find(id, |call| is_new(call) && matches(call)).or_else(|| self.find(id, is_new));
        let index = match found.or_else(|| self.search(|call| is_new(call) && matches(call))) {
            Some(index) => index,
            None if self.search(is_repeat).is_some() => {
                return cx.report(
                    Finding::new(
                        Rule::CallUnannounced,
                        format!("tool call {} is started twice, or after its result", id.brief()),
                    )
                    .set_aside(Level::Safe),
                );
            }
            None => self.add_unannounced(cx, cx.data, numbers),
        };
        let call = &mut self.calls[index];
        call.open.started = Some(cx.seq);
        if call.identity != id.digest() {
            if found.is_none() {
                self.waiting.entry(id.digest()).or_default().push_back(index);
            }
            rename(cx, call, &["data.callId"]);
        }
        if found.is_some() && !matches(call) {
            let [name, arguments] = call.request.clone();
            let finding =
                Finding::new(Rule::CallUnannounced, format!("tool call {} differs from its announcement", id.brief()));
            let kept = set(
                "data.plugin:started",
                object! { "name": cx.data.get("name"), "arguments": cx.data.get("arguments") },
            );
            cx.report(finding.safe(
                "use the announced name and arguments, and keep the others beside them",
                [kept, set("data.name", name), set("data.arguments", arguments)],
            ));
        }
    }

    fn answer(&mut self, cx: &mut Visit, numbers: (u64, u64)) {
        let message = cx.row.message();
        let (id, other_id, answer) = (stated_id(cx), message.get("source").get("callId"), message.get("id").digest());
        let cited = cx.row.json().get("sourceEventSeqs").only_item().count();
        let is_cited = |call: &Call| cited.is_some() && call.open.started == cited && call.answer.is_none();
        let found =
            self.find(id, is_cited).or_else(|| self.find(id, |_| true)).or_else(|| self.find(other_id, |_| true));
        let found = found.or_else(|| self.search(is_cited));
        let index = match found {
            Some(index) => index,
            None if self.search(|call| call.answer == Some(answer) && call.identity == id.digest()).is_some() => {
                return cx.report(
                    Finding::new(
                        Rule::CallUnannounced,
                        format!("the result of tool call {} is stored twice", id.brief()),
                    )
                    .set_aside(Level::Safe),
                );
            }
            None => self.add_unannounced(cx, Json::default(), numbers),
        };
        let call = &mut self.calls[index];
        if [id, other_id].iter().any(|id| id.digest() != call.identity) {
            rename(cx, call, &["data.message.toolCallId", "data.message.source.callId"]);
        }
        if call.open.started.is_none() && !is_not_started_result(cx.row) {
            if !std::mem::replace(&mut call.is_mended, true) {
                cx.report(
                    Finding::new(
                        Rule::CallUnannounced,
                        format!("tool call {} has a result, but was never started", id.brief()),
                    )
                    .safe("add its start", []),
                );
            }
            let [name, arguments] = call.request.clone();
            let data = object! { "turn": numbers.0, "step": numbers.1, "callId": call.id.clone(), "name": name, "arguments": arguments };
            cx.follow_up(
                Rule::CallUnannounced,
                Change::Insert(Gap::Before(cx.place.position), event(Kind::ToolCall.name(), cx.time, data)),
            );
        }
        call.answer = Some(answer);
        for key in [id.digest(), call.identity] {
            if let Some(waiting) = self.waiting.get_mut(&key) {
                while waiting.pop_front_if(|index| self.calls[*index].answer.is_some()).is_some() {}
            }
        }
    }

    /// Adds a reply that announces the call of this row.
    fn add_unannounced(&mut self, cx: &mut Visit, request: Json, (turn, step): (u64, u64)) -> usize {
        let id = stated_id(cx);
        let index = self.add(cx, id, request);
        let call = &mut self.calls[index];
        call.is_mended = true;
        for (part, filler) in call.request.iter_mut().zip(["unknown", "{}"]).filter(|(part, _)| !part.is_present()) {
            *part = filler.into();
        }
        let ([name, arguments], [provider, model]) = (call.request.clone(), cx.route.clone());
        let message = object! {
            "id": cx.new_id(usize::MAX),
            "role": "assistant",
            "content": [object! { "type": "tool-call", "id": call.id.clone(), "name": name, "arguments": arguments }],
            "source": object! { "kind": "model", "provider": provider, "model": model },
        };
        let reply = message_event(
            Kind::AssistantMessage,
            cx.time,
            object! { "turn": turn, "step": step, "message": message, "stream": Draft::EMPTY_ARRAY },
        );
        cx.report(
            Finding::new(Rule::CallUnannounced, format!("no reply announces tool call {}", id.brief()))
                .safe("add a reply that announces it", []),
        );
        cx.follow_up(Rule::CallUnannounced, Change::Insert(Gap::Before(cx.place.position), reply));
        index
    }

    /// Ends the step. Returns the id of a call that is left without a result.
    pub fn abandon(&mut self, numbers: (u64, u64), last: (usize, i64)) -> Option<String> {
        let known = self.abandoned.len();
        self.waiting = HashMap::default();
        for call in self.calls.drain(..).filter(|call| call.answer.is_none()) {
            self.late.insert(call.identity, self.abandoned.len());
            self.abandoned.push(Abandoned { call, numbers, last });
        }
        self.abandoned.get(known).map(|first| first.call.open.id.clone())
    }

    /// Moves a call or result back into the step that ended without it, if there is one.
    pub fn take_late(&mut self, cx: &mut Visit) -> bool {
        let late = if self.late.is_empty() { None } else { self.late.get(&stated_id(cx).digest()) };
        let Some(&index) = late else { return false };
        let Abandoned { call, numbers, last } = &mut self.abandoned[index];
        if cx.row.kind == Kind::ToolResult {
            call.answer = Some(Digest::default());
            self.late.remove(&call.identity);
        } else if call.open.started.replace(cx.seq).is_some() {
            return false;
        }
        for change in [set("data.turn", numbers.0), set("data.step", numbers.1), Change::MoveTo(Gap::After(last.0))] {
            cx.follow_up(Rule::CallUnanswered, change);
        }
        true
    }

    /// Returns the calls of the open step that wait for a result.
    pub fn finish(self, sink: &mut Sink) -> Vec<OpenCall> {
        for Abandoned { call, numbers: (turn, step), last: (position, time) } in self.abandoned {
            if call.answer.is_none() {
                let result = call.open.result(turn, step, Cause::Interrupted, time);
                let result =
                    result.with("data.message.toolCallId", call.id.clone()).with("data.message.source.callId", call.id);
                sink.follow_up(Rule::CallUnanswered, position, Change::Insert(Gap::After(position), result));
            }
        }
        self.calls.into_iter().filter(|call| call.answer.is_none()).map(|call| call.open).collect()
    }
}

fn rename(cx: &mut Visit, call: &mut Call, paths: &[&str]) {
    let changes = paths.iter().map(|path| set(*path, call.id.clone()));
    if call.is_mended {
        changes.for_each(|change| cx.follow_up(Rule::CallId, change));
    } else {
        let message = format!("{} names tool call {:.60} by another id", cx.row.kind.name(), call.open.id);
        cx.report(Finding::new(Rule::CallId, message).safe("use the announced id", changes));
        call.is_mended = true;
    }
}

/// The paths at which a reply's stream repeats the id of one of its blocks.
fn stream_ids(stream: Json<'_>, block: usize) -> impl Iterator<Item = String> {
    stream.items().take(16 * SEARCHED).enumerate().filter_map(move |(at, record)| {
        let is_for_block =
            [record, record.get("chunk")].iter().any(|part| part.get("index").count() == Some(block as u64));
        let path = ["id", "chunk.id", "chunk.block.id"]
            .into_iter()
            .find(|path| is_for_block && record.at(path).is_present())?;
        Some(format!("data.stream.{at}.{path}"))
    })
}
