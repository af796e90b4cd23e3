//! The text that a reader would have seen of a reply that was cut off.

use foldhash::HashMap;

use crate::log::{Digest, Json, is_blank};

/// The text blocks of a stream that are not blank, untrimmed, in UTF-16 code units.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VisibleText(pub Vec<Vec<u16>>);

#[derive(Default)]
struct Block {
    is_text: bool,
    is_closed: bool,
    units: Vec<u16>,
}

impl VisibleText {
    /// A malformed stream has none.
    pub fn of_stream(stream: Json) -> Self {
        let blocks = assemble(stream).unwrap_or_default();
        Self(
            blocks
                .into_iter()
                .filter(|block| block.is_text && !is_blank(&block.units))
                .map(|block| block.units)
                .collect(),
        )
    }

    /// A message's content, if it is nothing but text blocks.
    pub fn of_content(content: Json) -> Option<Self> {
        let units = |block: Json| {
            (block.get("type").is("text") && block.get("text").is_string()).then(|| block.get("text").units())
        };
        content.items().map(units).collect::<Option<_>>().map(Self)
    }

    pub fn length(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// The blocks, with U+FFFD for half a surrogate pair.
    pub fn strings(&self) -> Vec<String> {
        self.0.iter().map(|units| String::from_utf16_lossy(units)).collect()
    }

    pub fn exact_digest(&self) -> Digest {
        let of_units =
            |units: &Vec<u16>| Digest::of_bytes(&units.iter().flat_map(|unit| unit.to_le_bytes()).collect::<Vec<_>>());
        self.0.iter().map(of_units).fold(Digest::default(), Digest::and)
    }

    /// Stays the same when lone surrogates are replaced.
    pub fn unicode_digest(&self) -> Digest {
        self.strings().iter().map(|text| Digest::of_bytes(text.as_bytes())).fold(Digest::default(), Digest::and)
    }
}

fn assemble(stream: Json) -> Option<Vec<Block>> {
    let (mut blocks, mut places) = (Vec::<Block>::new(), HashMap::default());
    for record in stream.items() {
        let is_chunk = record.get("type").is("chunk");
        let part = if is_chunk { record.get("chunk") } else { record };
        let kind = part.get("type").string()?;
        let opens_text = match (is_chunk, &*kind) {
            (true, "block-start") => part.get("blockType").is("text"),
            (true, "text-delta") | (false, "text-chunks") => true,
            (true, "reasoning-delta" | "tool-call-delta" | "block-end")
            | (false, "reasoning-chunks" | "tool-call-chunks") => false,
            (true, _) => continue,
            (false, _) => return None,
        };
        let place = *places.entry(part.get("index").count()?).or_insert_with(|| {
            blocks.push(Block { is_text: opens_text, ..Block::default() });
            blocks.len() - 1
        });
        let block = &mut blocks[place];
        let mut append = |text: Json| text.is_string().then(|| text.push_units(&mut block.units));
        match &*kind {
            _ if block.is_closed => {}
            "text-delta" => append(part.get("text"))?,
            "text-chunks" => Some(part.get("texts")).filter(|texts| texts.is_array())?.items().try_for_each(append)?,
            "block-end" => {
                let whole = Some(part.get("block")).filter(|whole| whole.is_object())?;
                *block =
                    Block { is_text: whole.get("type").is("text"), is_closed: true, units: whole.get("text").units() };
            }
            _ => {}
        }
    }
    Some(blocks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Document;

    fn visible(records: &[&str]) -> Vec<String> {
        VisibleText::of_stream(Document::parse(format!("[{}]", records.join(",")).as_bytes()).unwrap().root()).strings()
    }

    #[test]
    fn a_surrogate_pair_may_be_split_over_fragments() {
        assert_eq!(visible(&[r#"{"type":"text-chunks","index":0,"texts":["a\ud83d","\ude00"]}"#]), ["a😀"]);
    }

    #[test]
    fn the_first_record_of_an_index_decides_its_kind() {
        let reasoning = r#"{"type":"reasoning-chunks","index":0,"texts":["hm"]}"#;
        assert!(visible(&[reasoning, r#"{"type":"text-chunks","index":0,"texts":["no"]}"#]).is_empty());
    }

    #[test]
    fn the_first_block_end_replaces_and_closes_the_block() {
        let delta = r#"{"type":"chunk","chunk":{"type":"text-delta","index":3,"text":"part"}}"#;
        let end = r#"{"type":"chunk","chunk":{"type":"block-end","index":3,"block":{"type":"text","text":" whole "}}}"#;
        assert_eq!(visible(&[delta, end, delta]), [" whole "]);
    }

    #[test]
    fn blank_means_what_javascript_trims() {
        let blocks = [
            r#"{"type":"text-chunks","index":0,"texts":["\ufeff\u3000"]}"#,
            r#"{"type":"text-chunks","index":1,"texts":["\u0085"]}"#,
        ];
        assert_eq!(visible(&blocks), ["\u{85}"]);
    }

    #[test]
    fn a_malformed_stream_has_no_text() {
        assert!(visible(&[r#"{"type":"text-chunks","index":0,"texts":["fine"]}"#, "null"]).is_empty());
    }
}
