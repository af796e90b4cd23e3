use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;

use super::*;

fn parsed(text: impl AsRef<[u8]>) -> Document {
    Document::parse(text.as_ref()).unwrap()
}

fn equal(a: impl AsRef<[u8]>, b: impl AsRef<[u8]>) -> bool {
    parsed(a).root().digest() == parsed(b).root().digest()
}

#[test]
fn the_last_duplicate_key_wins_however_it_is_spelled() {
    let document = parsed(r#"{"type":1,"other":{"type":5},"\u0074ype":2}"#);
    assert_eq!(document.root().get("type").count(), Some(2));
    assert_eq!(document.root().entries().len(), 2);
}

#[test]
fn numbers_are_rounded_to_doubles_before_they_count_as_integers() {
    for one in ["1", "1.0", "1e0", "10E-1", "1.00000000000000000001"] {
        assert_eq!(parsed(one).root().count(), Some(1), "{one}");
    }
    for refused in ["-0", "-1e-400", "1.5", "9007199254740992", "1e400", "\"1\""] {
        assert_eq!(parsed(refused).root().integer(), None, "{refused}");
    }
}

#[test]
fn strings_are_compared_as_utf16() {
    assert!(!equal(r#""\ud800""#, r#""\ud801""#));
    assert!(!equal(r#""\ud800""#, "\"\u{fffd}\""));
    assert!(equal(r#""\ud83d\ude00\/\u000a""#, "\"😀/\\n\""));
    assert!(equal(b"\"\xff\"", b"\"\xfe\""));
}

#[test]
fn deep_equality_ignores_key_order_and_only_the_strict_one_sees_minus_zero() {
    assert!(equal(r#"{"a":[1,{"b":-0}],"c":2}"#, r#"{"c":2.0,"a":[1,{"b":0}]}"#));
    assert!(!equal("[1,2]", "[2,1]"));
    assert_ne!(parsed("[-0]").root().strict_digest(), parsed("[0]").root().strict_digest());
}

#[test]
fn nesting_a_million_deep_is_read_without_recursion() {
    let document = parsed("[".repeat(1_000_000) + &"]".repeat(1_000_000));
    assert_eq!(document.root().depth(), 999_999);
    assert_ne!(document.root().digest(), parsed("[]").root().digest());
}

#[test]
fn an_edit_leaves_other_values_as_they_were_spelled() {
    let document = parsed(r#"{"a":{"n":1.0,"list":["\ud800",2,3]},"b":1e400}"#);
    let draft = Draft::from(document.root()).without("a.list.1").with("a.list.2", "x").with("c.d", true);
    assert_eq!(draft.to_bytes(), br#"{"a":{"n":1.0,"list":["\ud800","x"]},"b":1e400,"c":{"d":true}}"#);
}

fn rebuilt(json: Json) -> serde_json::Value {
    match json.kind() {
        Type::Object => json.entries().into_iter().map(|(key, value)| (key.text(), rebuilt(value))).collect(),
        Type::Array => json.items().map(rebuilt).collect(),
        Type::String => json.text().into(),
        _ => serde_json::from_slice(json.raw()).unwrap(),
    }
}

#[test]
fn what_ends_or_breaks_a_run_is_seen_at_every_place_in_a_block() {
    let in_text = [r"\n", r"\\", r#"\\\""#, r"\u00e9", r"\u00g9", r"\x", "\n", "\\", r#"",""#, r#"",",",""#, r#"""#];
    let in_list = [r#"" ,""#, r#"",,""#, r#"",1,""#, r#"",\""#, r#""],[""#, r#""""#];
    let in_counts = ["0", "01", "", "-1", "1.5", "1e3", r#""a""#, "[]", " 1", "1 1"];
    for length in 0..140 {
        let (text, counts) = ("x".repeat(length), format!("{},", 7 + length % 2 * 10) + &"1,".repeat(length / 2));
        let mut cases = Vec::from(in_counts.map(|odd| format!("[{counts}{odd},{counts}2]")));
        for odd in in_text.iter().chain(&in_list) {
            cases.extend([format!(r#""\t{text}{odd}{text}""#), format!(r#"["","{text}{odd}{text}","z"]"#)]);
        }
        for case in cases {
            let ours = Document::parse(case.as_bytes()).ok().map(|document| rebuilt(document.root()));
            assert_eq!(ours, serde_json::from_str(&case).ok(), "{case}");
        }
    }
}

fn nearly_json() -> impl Strategy<Value = Vec<u8>> {
    let scalar = r#"-?(0|[1-9][0-9]{0,2})(\.[0-9])?([eE][+-]?[0-9])?|true|false|null|"([a-z é😀]|\\[nt"\\/]|\\u(00e9|d83d|DE00)){0,20}""#;
    let json = scalar.prop_recursive(4, 40, 6, |inner| {
        let member = ("[ab]{0,2}", inner.clone()).prop_map(|(key, value)| format!("\"{key}\": {value}"));
        prop_oneof![
            r#"\[((0|[1-9][0-9]{0,2}),){8,70}(0|-1|1\.5|"a"|\{\})\]"#,
            r#"\[("([a, é]|\\[n"\\]){0,4}(\\/|\\u00e9)?",){4,40}("a"|1| "b")\]"#,
            r#""([a,]|\\[nt"\\]|\\\\){30,140}""#,
            (prop::collection::vec(inner, 0..6), ",| ,\t")
                .prop_map(|(items, comma)| format!("[{}]", items.join(&comma))),
            prop::collection::vec(member, 0..6).prop_map(|members| format!("{{{} }}", members.join(","))),
        ]
    });
    let noise = prop::sample::select(&b"{}[],:\"\\ \t\r\x0c\0\x1f\x7f\xff\xe4-+.0e1uxtn"[..]);
    (json, prop::collection::vec((any::<prop::sample::Index>(), prop::option::of(noise)), 0..3)).prop_map(
        |(json, edits)| {
            let mut bytes = json.into_bytes();
            for (place, noise) in edits {
                let at = place.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + usize::from(noise.is_none())), noise);
            }
            bytes
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6000, rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn acceptance_and_values_match_serde_json(bytes in nearly_json()) {
        let (ours, text) = (Document::parse(&bytes), String::from_utf8_lossy(&bytes));
        prop_assert_eq!(ours.is_ok(), serde_json::from_str::<IgnoredAny>(&text).is_ok());
        if let (Ok(ours), Ok(theirs)) = (ours, serde_json::from_str::<serde_json::Value>(&text)) {
            prop_assert_eq!(rebuilt(ours.root()), theirs);
        }
    }
}
