//! Equality as JavaScript sees it, in a form that is cheap to keep: equal values have equal digests.

use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use super::{Json, Type, text};

/// Deeper values are compared by their bytes. The host cannot compare them at all.
const MAX_DEPTH: usize = 1_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u64);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(hash(bytes, 0))
    }

    /// The digest of a pair.
    pub fn and(self, next: Self) -> Self {
        Self(hash(&next.0.to_le_bytes(), self.0))
    }

    /// An id that depends on the content alone, so that a preview shows what will be written.
    pub fn uuid(self) -> String {
        let bits = u128::from(self.0) << 64 | u128::from(self.and(self).0);
        uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string()
    }
}

impl Json<'_> {
    /// Stands for deep equality, in which key order does not count and `-0` equals `0`.
    pub fn digest(self) -> Digest {
        self.digest_at(0, false)
    }

    /// Like [`Json::digest`], but `-0` differs from `0`.
    pub fn strict_digest(self) -> Digest {
        self.digest_at(0, true)
    }

    /// The digest of an object as if it lacked one member.
    pub fn digest_without(self, skipped: &str) -> Digest {
        self.digest_members(0, false, Some(skipped))
    }

    /// Stands for `===`. An object or array has none, since it equals no other.
    pub fn identity(self) -> Option<Digest> {
        (!self.is_object() && !self.is_array()).then(|| self.digest())
    }

    /// JavaScript's `===`.
    pub fn same(self, other: Json) -> bool {
        self.identity().is_some_and(|identity| self.raw() == other.raw() || Some(identity) == other.identity())
    }

    fn digest_at(self, depth: usize, signed_zero: bool) -> Digest {
        let seed = self.kind() as u64 + 1;
        match self.kind() {
            Type::String => Digest(hash(&text::canonical(self.literal()), seed)),
            Type::Number => {
                let number = self.number().unwrap_or_default();
                Digest(hash(&if signed_zero { number } else { number + 0.0 }.to_le_bytes(), seed))
            }
            Type::Object if depth < MAX_DEPTH => self.digest_members(depth, signed_zero, None),
            Type::Array if depth < MAX_DEPTH => {
                let mut digest = Digest(seed);
                for item in self.items() {
                    digest = digest.and(item.digest_at(depth + 1, signed_zero));
                }
                digest
            }
            _ => Digest(hash(self.raw(), seed)),
        }
    }

    fn digest_members(self, depth: usize, signed_zero: bool, skipped: Option<&str>) -> Digest {
        let wanted = self.members().filter(|(key, _)| !skipped.is_some_and(|skipped| key.is(skipped)));
        let mut members = Vec::with_capacity(8);
        members.extend(wanted.map(|(key, value)| (key.digest(), value.digest_at(depth + 1, signed_zero))));
        // The sort is stable, so of duplicate keys the last stays the last.
        members.sort_by_key(|&(key, _)| key);
        let kept = members.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        let sum = kept.fold(Type::Object as u64, |sum, (key, value)| sum.wrapping_add(key.and(*value).0));
        Digest(sum)
    }
}
