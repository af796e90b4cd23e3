//! Cuts the difference between two rows down to the values that differ.

use foldhash::HashMap;

use super::numbers::Meanings;
use crate::log::Json;

/// What lies deeper is compared whole.
const MAX_DEPTH: usize = 12;

pub struct MemberChange<'a> {
    /// Such as `data.message.content.0.text`.
    pub path: String,
    /// Absent if the value was added. Equal to `after` for a seq that now names another event.
    pub before: Json<'a>,
    pub after: Json<'a>,
}

struct Walk<'a> {
    meanings: [HashMap<usize, u64>; 2],
    path: Vec<String>,
    changes: Vec<MemberChange<'a>>,
}

pub(super) fn changes<'a>(rows: [Json<'a>; 2], meanings: [&Meanings; 2]) -> Vec<MemberChange<'a>> {
    let meanings = meanings.map(|meanings| meanings.iter().copied().collect());
    let mut walk = Walk { meanings, path: Vec::new(), changes: Vec::new() };
    walk.values(rows[0], rows[1]);
    walk.changes
}

impl<'a> Walk<'a> {
    fn values(&mut self, before: Json<'a>, after: Json<'a>) {
        let meaning = |side: usize, value: Json| self.meanings[side].get(&value.span().start);
        let may_descend = self.path.len() < MAX_DEPTH;
        let differs = match (meaning(0, before), meaning(1, after)) {
            (Some(old), Some(new)) => old != new,
            _ if may_descend && before.is_object() && after.is_object() => return self.objects(before, after),
            _ if may_descend && before.is_array() && after.is_array() => return self.arrays(before, after),
            _ => before.raw() != after.raw() && before.strict_digest() != after.strict_digest(),
        };
        if differs {
            self.changes.push(MemberChange { path: self.path.join("."), before, after });
        }
    }

    fn step(&mut self, name: String, before: Json<'a>, after: Json<'a>) {
        self.path.push(name);
        self.values(before, after);
        self.path.pop();
    }

    fn objects(&mut self, before: Json<'a>, after: Json<'a>) {
        let mut unmatched: HashMap<_, _> = after.members().map(|(key, value)| (key.digest(), value)).collect();
        for (key, value) in before.entries() {
            self.step(key.text().into(), value, unmatched.remove(&key.digest()).unwrap_or_default());
        }
        for (key, _) in after.members() {
            if let Some(value) = unmatched.remove(&key.digest()) {
                self.step(key.text().into(), Json::default(), value);
            }
        }
    }

    /// Items are paired by index, apart from those that both lists end with.
    fn arrays(&mut self, before: Json<'a>, after: Json<'a>) {
        let [mut old, mut new] = [before, after].map(|list| list.items().collect::<Vec<_>>());
        while old.len() != new.len() && old.last().map(|item| item.digest()) == new.last().map(|item| item.digest()) {
            old.pop();
            new.pop();
        }
        for index in 0..old.len().max(new.len()) {
            let [before, after] = [&old, &new].map(|items| items.get(index).copied().unwrap_or_default());
            self.step(index.to_string(), before, after);
        }
    }
}
