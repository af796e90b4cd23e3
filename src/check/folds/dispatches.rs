//! Tool calls made from code (PTC dispatches): each has an id of its own, a start, and a result that repeats the start.

use foldhash::HashMap;

use super::Visit;
use crate::check::finding::set;
use crate::check::{Change, Finding, Gap, Level, Rule};
use crate::log::{Digest, Draft, Json, Kind, Row, event};

/// The host's recursion overflows somewhere between 1,500 and 2,000 levels.
const MAX_ARGUMENT_DEPTH: usize = 1_750;
const REPEATED: [&str; 4] = ["rootCallId", "parentCallId", "name", "arguments"];

#[derive(Clone, Debug, Default)]
pub(super) struct Dispatches {
    /// The root of every sub-call so far.
    roots: HashMap<Digest, Digest>,
    /// Starts that wait for their result, by stated id, each with its new id if it needs one.
    waiting: HashMap<Digest, Vec<(Row, Option<String>)>>,
}

fn fault(message: String) -> Finding {
    Finding::new(Rule::SubCall, message)
}

fn repeats(start: &Row, data: Json) -> bool {
    REPEATED.iter().all(|name| start.data().get(name).strict_digest() == data.get(name).strict_digest())
}

impl Dispatches {
    pub fn visit(&mut self, cx: &mut Visit) {
        let id = cx.data.get("subCallId");
        if cx.row.kind == Kind::DispatchStart {
            let new_id = self.start(cx);
            return self.waiting.entry(id.digest()).or_default().push((cx.row.detached(), new_id));
        }
        let mut starts = self.waiting.remove(&id.digest()).unwrap_or_default();
        let Some(last) = starts.len().checked_sub(1) else {
            let start = REPEATED
                .iter()
                .chain(&["subCallId"])
                .fold(Draft::EMPTY_OBJECT, |data, name| data.with(name, cx.data.get(name)));
            let insert =
                Change::Insert(Gap::Before(cx.place.position), event(Kind::DispatchStart.name(), cx.time, start));
            return cx.report(
                fault(format!("sub-call {} has a result, but no start of its own", id.brief()))
                    .safe("add its start", [insert]),
            );
        };
        let matching = starts.iter().take(64).position(|(start, _)| repeats(start, cx.data));
        let (start, new_id) = starts.swap_remove(matching.unwrap_or(last));
        if !starts.is_empty() {
            self.waiting.insert(id.digest(), starts);
        }
        if let Some(new_id) = new_id {
            cx.follow_up(Rule::SubCall, set("data.subCallId", new_id));
        }
        if matching.is_none() {
            let copies = REPEATED.map(|name| set(format!("data.{name}"), start.data().get(name)));
            cx.report(
                fault(format!("the result of sub-call {} differs from its start", id.brief()))
                    .safe("copy the start's members", copies),
            );
        } else if ["name", "arguments"].iter().any(|name| cx.data.get(name).depth() > MAX_ARGUMENT_DEPTH) {
            cx.report(
                Finding::new(Rule::TooDeep, "the arguments of a sub-call are nested too deep").set_aside(Level::Lossy),
            );
        }
    }

    /// Returns the id that the sub-call needs instead of its own.
    fn start(&mut self, cx: &mut Visit) -> Option<String> {
        let [id, root, parent] = ["subCallId", "rootCallId", "parentCallId"].map(|name| cx.data.get(name));
        if !root.is_name()
            || !parent.is_name()
            || !parent.same(root) && self.roots.get(&parent.digest()) != Some(&root.digest())
        {
            let owner =
                [root, parent].into_iter().find(|id| id.is_name()).map_or_else(|| cx.new_id(1).into(), Draft::from);
            let changes = [set("data.rootCallId", owner.clone()), set("data.parentCallId", owner)];
            cx.report(
                fault(format!("sub-call {} does not descend from its root call", id.brief()))
                    .safe("put it directly below the root", changes),
            );
        }
        if id.is_name() && !self.roots.contains_key(&id.digest()) {
            self.roots.insert(id.digest(), root.digest());
            return None;
        }
        let new_id = format!("{}:{}", id.text(), cx.new_id(0));
        cx.report(
            fault(format!("the sub-call id {} is empty or used already", id.brief()))
                .safe("give it an id of its own", [set("data.subCallId", &*new_id)]),
        );
        Some(new_id)
    }
}
