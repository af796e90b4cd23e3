//! JSON being built or edited. Whatever is not touched keeps its bytes.

use std::borrow::Cow;
use std::ops::Range;

use super::{Document, Json, text};

/// Builds a [`Draft`] object. A member whose value is absent, or `None`, is left out.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::log::Draft::from_members([$(($key, $crate::log::Draft::from($value))),*])
    };
}
pub(crate) use object;

/// A JSON value, or by default the absence of one. Absent members and items are not written.
#[derive(Clone, Debug, Default)]
pub struct Draft(Shape);

#[derive(Clone, Debug, Default)]
enum Shape {
    #[default]
    Absent,
    /// Valid JSON, taken apart only when an edit reaches into it.
    Spelled(Vec<u8>),
    /// Keys are canonical literals without their quotes.
    Object(Vec<(Cow<'static, [u8]>, Draft)>),
    Array(Vec<Draft>),
}

impl Draft {
    pub const ABSENT: Self = Self(Shape::Absent);
    pub const EMPTY_ARRAY: Self = Self(Shape::Array(Vec::new()));
    pub const EMPTY_OBJECT: Self = Self(Shape::Object(Vec::new()));

    pub fn null() -> Self {
        Self(Shape::Spelled(b"null".into()))
    }

    /// The keys must need no escapes.
    pub fn from_members<const N: usize>(members: [(&'static str, Self); N]) -> Self {
        Self(Shape::Object(members.into_iter().map(|(key, value)| (key.as_bytes().into(), value)).collect()))
    }

    /// A string of exactly these UTF-16 code units.
    pub fn from_units(units: &[u16]) -> Self {
        Self(Shape::Spelled(format!("\"{}\"", text::escape(units)).into_bytes()))
    }

    /// One level of `json`, taken apart without parsing it again.
    pub fn opened(json: Json) -> Self {
        if json.is_object() {
            let key = |key: Json| Cow::Owned(text::canonical(key.literal()).into_owned());
            Self(Shape::Object(json.entries().into_iter().map(|(name, value)| (key(name), value.into())).collect()))
        } else if json.is_array() {
            json.items().collect()
        } else {
            json.into()
        }
    }

    /// Sets the value at a path such as `data.message.content.0.text`; an absent value removes it.
    ///
    /// Whatever lies on the way and is no container becomes an object. A removed item keeps its
    /// index, so the paths of other edits stay right.
    pub fn set(&mut self, path: &str, value: impl Into<Self>) {
        *path.split('.').filter(|step| !step.is_empty()).fold(self, Self::child) = value.into();
    }

    pub fn with(mut self, path: &str, value: impl Into<Self>) -> Self {
        self.set(path, value);
        self
    }

    pub fn without(self, path: &str) -> Self {
        self.with(path, Self::ABSENT)
    }

    /// Adds a member to an object that is being built. Unlike a path, the key may hold dots.
    pub fn push_member(&mut self, key: &str, value: impl Into<Self>) {
        if let Shape::Object(members) = &mut self.0 {
            members.push((text::escape(&key.encode_utf16().collect::<Vec<_>>()).into_bytes().into(), value.into()));
        }
    }

    fn child(&mut self, step: &str) -> &mut Self {
        if let Shape::Spelled(bytes) = &self.0
            && let Ok(document) = Document::parse(bytes)
        {
            *self = Self::opened(document.root());
        }
        let index = match &self.0 {
            Shape::Array(items) => step.parse::<usize>().ok().filter(|index| *index < items.len()),
            _ => None,
        };
        if index.is_none() && !matches!(self.0, Shape::Object(_)) {
            *self = Self::EMPTY_OBJECT;
        }
        match (&mut self.0, index) {
            (Shape::Array(items), Some(index)) => &mut items[index],
            (Shape::Object(members), _) => {
                let at = members.iter().position(|(key, _)| **key == *step.as_bytes()).unwrap_or_else(|| {
                    members.push((
                        text::escape(&step.encode_utf16().collect::<Vec<_>>()).into_bytes().into(),
                        Self::ABSENT,
                    ));
                    members.len() - 1
                });
                &mut members[at].1
            }
            _ => unreachable!("a value that is no container was replaced above"),
        }
    }

    pub fn is_present(&self) -> bool {
        !matches!(self.0, Shape::Absent)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        let separate = |out: &mut Vec<u8>| out.extend((out.len() > start + 1).then_some(b','));
        match &self.0 {
            Shape::Absent => out.extend(b"null"),
            Shape::Spelled(bytes) => out.extend(bytes),
            Shape::Object(members) => {
                out.push(b'{');
                for (key, value) in members.iter().filter(|(_, value)| value.is_present()) {
                    separate(out);
                    out.push(b'"');
                    out.extend(&**key);
                    out.extend(b"\":");
                    value.write(out);
                }
                out.push(b'}');
            }
            Shape::Array(items) => {
                out.push(b'[');
                for item in items.iter().filter(|item| item.is_present()) {
                    separate(out);
                    item.write(out);
                }
                out.push(b']');
            }
        }
    }
}

impl Json<'_> {
    /// This value's bytes with some of the values inside it, given by their spans, replaced.
    pub fn spliced(self, mut replacements: Vec<(Range<usize>, Draft)>) -> Vec<u8> {
        replacements.sort_by_key(|(span, _)| span.start);
        let (mut bytes, mut at) = (Vec::with_capacity(self.raw().len() + 16), self.span().start);
        for (span, value) in replacements {
            bytes.extend_from_slice(&self.text[at..span.start]);
            value.write(&mut bytes);
            at = span.end;
        }
        bytes.extend_from_slice(&self.text[at..self.span().end]);
        bytes
    }
}

impl From<Json<'_>> for Draft {
    fn from(json: Json) -> Self {
        if json.is_present() { Self(Shape::Spelled(json.raw().into())) } else { Self::ABSENT }
    }
}

macro_rules! spelled_by_serde {
    ($($source:ty),*) => {$(
        impl From<$source> for Draft {
            fn from(value: $source) -> Self {
                serde_json::to_vec(&value).map_or(Self::ABSENT, |bytes| Self(Shape::Spelled(bytes)))
            }
        }
    )*};
}
spelled_by_serde!(bool, i32, i64, u64, usize, &str, String, Cow<'_, str>);

impl<T: Into<Self>> From<Option<T>> for Draft {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::ABSENT, Into::into)
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Draft {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Self>> FromIterator<T> for Draft {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Shape::Array(items.into_iter().map(Into::into).collect()))
    }
}
