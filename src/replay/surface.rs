//! The messages that the model sees, in order. Each is appended, or replaces a span of others.

use std::collections::BTreeMap;

use foldhash::HashMap;

/// Nodes are ranked by the position of the row that first filled their place, so that finding and
/// replacing a span costs no more than the span itself.
#[derive(Clone, Debug)]
pub struct Surface<T> {
    nodes: BTreeMap<usize, (usize, T)>,
    /// The ranks of replacements. An appended node's rank is its position.
    ranks: HashMap<usize, usize>,
}

impl<T> Default for Surface<T> {
    fn default() -> Self {
        Self { nodes: BTreeMap::new(), ranks: HashMap::default() }
    }
}

impl<T> Surface<T> {
    pub fn append(&mut self, position: usize, node: T) {
        self.nodes.insert(position, (position, node));
    }

    /// Orders the rows that are on the surface now. Other rows have no rank.
    pub fn rank(&self, position: usize) -> Option<usize> {
        let rank = self.ranks.get(&position).copied().unwrap_or(position);
        self.nodes.get(&rank).is_some_and(|(holder, _)| *holder == position).then_some(rank)
    }

    pub fn get_mut(&mut self, position: usize) -> Option<&mut T> {
        self.nodes.get_mut(&self.rank(position)?).map(|(_, node)| node)
    }

    /// The nodes from one row to another, if both are on the surface, in that order.
    pub fn span(&self, first: usize, last: usize) -> Option<impl Iterator<Item = &T>> {
        let (first, last) = (self.rank(first)?, self.rank(last)?);
        (first <= last).then(|| self.nodes.range(first..=last).map(|(_, (_, node))| node))
    }

    /// Puts a node in the place of a span, and returns the nodes that it hides.
    pub fn replace(&mut self, first: usize, last: usize, position: usize, node: T) -> Vec<T> {
        let (Some(first), Some(last)) = (self.rank(first), self.rank(last)) else { return Vec::new() };
        let hidden = self.nodes.extract_if(first..=last.max(first), |_, _| true).map(|(_, (_, node))| node).collect();
        self.nodes.insert(first, (position, node));
        self.ranks.insert(position, first);
        hidden
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.nodes.values().map(|(_, node)| node)
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }
}
