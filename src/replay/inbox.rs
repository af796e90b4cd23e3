//! The two queues of messages that wait to be sent to the model.

use std::collections::VecDeque;

use crate::log::{Draft, Json, object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    NextTurn,
    NextStep,
}

impl Queue {
    pub const ALL: [Self; 2] = [Self::NextTurn, Self::NextStep];

    pub fn name(self) -> &'static str {
        match self {
            Self::NextTurn => "next-turn",
            Self::NextStep => "next-step",
        }
    }
}

/// What an `agent/inbox/spliced` row does, short of the messages that it inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Splice {
    pub queue: Queue,
    pub start: usize,
    pub removed: usize,
}

impl Splice {
    /// The row's data.
    pub fn data(self, inserted: Draft) -> Draft {
        let removed = (self.removed > 0).then_some(self.removed);
        object! { "target": self.queue.name(), "start": self.start, "removedCount": removed, "inserted": inserted }
    }
}

#[derive(Clone, Debug)]
pub struct Inbox<T>([VecDeque<T>; 2]);

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self([VecDeque::new(), VecDeque::new()])
    }
}

impl<T> Inbox<T> {
    pub fn queue(&self, queue: Queue) -> &VecDeque<T> {
        &self.0[queue as usize]
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Inbox<U> {
        Inbox(self.0.map(|queue| queue.into_iter().map(&mut convert).collect()))
    }

    /// The splice that a row's data asks for. If the queues cannot do it, `Err` has the nearest that they can.
    pub fn read(&self, data: Json) -> Result<Splice, Splice> {
        let index = |json: Json| json.count().or(json.is_minus_zero().then_some(0)).map(|count| count as usize);
        let named = Queue::ALL.into_iter().find(|queue| data.get("target").is(queue.name()));
        let start = index(data.get("start"));
        let removed = if data.get("removedCount").is_nullish() { Some(0) } else { index(data.get("removedCount")) };
        let only_steps_wait = removed != Some(0) && self.queue(Queue::NextTurn).is_empty();
        let queue = named.unwrap_or(if only_steps_wait { Queue::NextStep } else { Queue::NextTurn });
        let length = self.queue(queue).len();
        let fit_removed = removed.unwrap_or(1).min(length);
        let fit = Splice { queue, start: start.unwrap_or(0).min(length - fit_removed), removed: fit_removed };
        if named.is_some() && (start, removed) == (Some(fit.start), Some(fit.removed)) { Ok(fit) } else { Err(fit) }
    }

    /// Applies a splice from [`Inbox::read`], and returns what it removed.
    pub fn apply(&mut self, splice: Splice, inserted: Vec<T>) -> Vec<T> {
        let queue = &mut self.0[splice.queue as usize];
        let removed = queue.drain(splice.start..splice.start + splice.removed).collect();
        // Rotating costs the distance to the nearer end, which is where real splices happen.
        queue.rotate_left(splice.start);
        let moved = splice.start + inserted.len();
        queue.extend(inserted);
        queue.rotate_right(moved);
        removed
    }
}
