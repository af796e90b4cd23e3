//! The inbox: every splice must fit the queue, and what stays queued must be fit to send.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Visit;
use crate::check::finding::set;
use crate::check::sink::Sink;
use crate::check::{Change, Effect, Finding, Gap, Place, Rule};
use crate::log::{Digest, Draft, Json, Kind, Row, event};
use crate::replay::{Inbox, Queue, Splice};

/// How many messages are searched for the copy of one that arrives.
const SEARCHED: usize = 64;

#[derive(Clone, Debug)]
struct Queued {
    row: Row,
    index: usize,
    place: Place,
    id: Option<Digest>,
    faults: Vec<Finding>,
}

impl Queued {
    fn message(&self) -> Json<'_> {
        self.row.data().get("inserted").items().nth(self.index).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Queues {
    inbox: Inbox<Queued>,
    /// How often each id is queued.
    ids: HashMap<Digest, usize>,
    /// The latest messages to leave the inbox. A `user/message` repeats each that was not cancelled.
    claimed: VecDeque<Queued>,
}

impl Queues {
    pub fn visit(&mut self, cx: &mut Visit) {
        match cx.row.kind {
            _ if !cx.data.is_object() => {}
            Kind::InboxSpliced => self.splice(cx),
            _ => self.arrive(cx),
        }
    }

    pub fn len(&self) -> usize {
        Queue::ALL.iter().map(|&queue| self.inbox.queue(queue).len()).sum()
    }

    fn splice(&mut self, cx: &mut Visit) {
        let splice = self.inbox.read(cx.data).unwrap_or_else(|fit| {
            let changes = [
                set("data.target", fit.queue.name()),
                set("data.start", fit.start),
                set("data.removedCount", fit.removed),
            ];
            cx.report(
                Finding::new(Rule::InboxSplice, "an inbox change does not fit the queue")
                    .safe("fit it to the queue", changes),
            );
            fit
        });
        self.remove(splice);
        let (mut inserted, mut faults) = (Vec::new(), std::mem::take(&mut cx.shape.if_queued).into_iter().peekable());
        let row = cx.row.detached();
        for (index, message) in cx.data.get("inserted").items().enumerate() {
            let id = message.get("id").identity().filter(|_| message.is_object());
            if let Some(count) = id.map(|id| self.ids.entry(id).or_default()) {
                *count += 1;
                if *count > 1 {
                    let finding = Finding::new(Rule::InboxSplice, "two queued messages have the same id, or none");
                    cx.report(finding.safe(
                        "give the second an id of its own",
                        [set(format!("data.inserted.{index}.id"), cx.new_id(index))],
                    ));
                }
            }
            let faults = std::iter::from_fn(|| faults.next_if(|(of, _)| *of == index))
                .map(|(_, fault)| fault.at(cx.place))
                .collect();
            inserted.push(Queued { row: row.clone(), index, place: cx.place, id, faults });
        }
        self.inbox.apply(Splice { removed: 0, ..splice }, inserted);
    }

    fn remove(&mut self, splice: Splice) {
        for queued in self.inbox.apply(splice, Vec::new()) {
            if let Some(id) = queued.id
                && let Some(count @ 2..) = self.ids.remove(&id)
            {
                self.ids.insert(id, count - 1);
            }
            self.claimed.push_front(queued);
        }
        self.claimed.truncate(SEARCHED);
    }

    /// Mends a user message and its copy in the inbox together.
    fn arrive(&mut self, cx: &mut Visit) {
        let (id, content) = (cx.data.get("id"), cx.data.get("content"));
        if id.is_name() && self.ids.contains_key(&id.digest()) {
            self.dequeue_sent(cx, id.digest());
        }
        let Some(rule) = cx.shape.findings.iter().chain(&cx.shape.if_visible).map(|finding| finding.rule).next() else {
            return;
        };
        let is_copy = |copy: Json| {
            if id.is_name() { copy.get("id").same(id) } else { copy.get("content").digest() == content.digest() }
        };
        let Some(copy) = self
            .claimed
            .iter()
            .rposition(|copy| is_copy(copy.message()) && (id.is_name() || !copy.faults.is_empty()))
            .and_then(|at| self.claimed.remove(at))
        else {
            return;
        };
        let shared_id = if id.is_name() { id.into() } else { Draft::from(cx.new_id(0)) };
        copy.faults.into_iter().for_each(|fault| cx.sink.absorb(fault));
        if !id.is_name() {
            cx.sink.follow_up(rule, cx.place.position, set("data.id", shared_id.clone()));
            cx.sink.follow_up(rule, copy.place.position, set(format!("data.inserted.{}.id", copy.index), shared_id));
        }
    }

    /// A message that arrives while it is still queued would be sent again on the next resume.
    fn dequeue_sent(&mut self, cx: &mut Visit, id: Digest) {
        for queue in Queue::ALL {
            if let Some(start) = self.inbox.queue(queue).iter().take(SEARCHED).position(|queued| queued.id == Some(id))
            {
                let splice = Splice { queue, start, removed: 1 };
                let removal = Change::Insert(
                    Gap::Before(cx.place.position),
                    event(Kind::InboxSpliced.name(), cx.time, splice.data(Draft::EMPTY_ARRAY)),
                );
                let finding =
                    Finding::new(Rule::InboxSplice, "a message was sent but stays queued, so dsh would send it again")
                        .effect(Effect::Risk);
                cx.report(finding.safe("take it out of the queue", [removal]));
                return self.remove(splice);
            }
        }
    }

    pub fn finish(self, sink: &mut Sink) -> Inbox<(Row, usize)> {
        self.inbox.map(|queued| {
            queued.faults.into_iter().for_each(|fault| sink.report(fault));
            (queued.row, queued.index)
        })
    }
}
