//! The reports for CI, and that hostile text stays text in every output.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use quick_xml::events::Event as Xml;
use serde_json::json;

use crate::support::{Home, Session, files_in, testdata};

const HOSTILE: &str =
    "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\u{ffff}\0\r\n::error::y\n## Turn 9\n```\n<b>]]>&\"%0A,[a](b) ![c](d) {0}";
const CI_FORMATS: [&str; 4] = ["json", "sarif", "junit", "github"];

fn damaged() -> Session {
    Session::new("s").turn("Hello", "Hi").edit("user/message", |row| row["data"]["id"] = json!(null))
}

fn home() -> Home {
    let home = Home::new();
    home.write("logs/a b/session.v4.jsonl", damaged().text());
    home.write("logs/c/session.v4.jsonl.zstd", damaged().zstd());
    home.write("logs/d/session.v4.jsonl", Session::new("s").ask("Hello").text());
    home
}

/// The names of a document's elements, if it is well formed.
fn elements(xml: &str) -> Vec<String> {
    let (mut reader, mut names) = (quick_xml::Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Xml::Start(element) | Xml::Empty(element) => {
                assert!(element.attributes().all(|attribute| attribute.is_ok()));
                names.push(element.name().into_inner().to_owned());
            }
            Xml::Eof => return names,
            _ => {}
        }
    }
}

#[test]
fn sarif_has_each_finding_with_its_rule_and_place() {
    let report = home().run(&["validate", "./logs", "--format", "sarif"]).exits(1).json();
    let (run, results) = (&report["runs"][0], report["runs"][0]["results"].as_array().unwrap());
    assert_eq!(results.iter().map(|result| &result["level"]).collect::<Vec<_>>(), ["error", "error", "note"]);
    for result in results {
        assert_eq!(
            run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
            result["ruleId"]
        );
    }
    let place = |at: usize| &results[at]["locations"][0]["physicalLocation"];
    assert_eq!(
        *place(0),
        json!({ "artifactLocation": { "uri": "logs/a%20b/session.v4.jsonl" }, "region": { "startLine": 7 } })
    );
    assert_eq!(*place(1), json!({ "artifactLocation": { "uri": "logs/c/session.v4.jsonl.zstd" } }));
}

#[test]
fn junit_fails_the_logs_that_fail_the_run() {
    let run = home().run(&["validate", "logs", "gone.jsonl", "--format", "junit"]).exits(2);
    let cases = ["testcase", "failure", "testcase", "failure", "testcase", "system-out", "testcase", "error"];
    assert_eq!(elements(&run.stdout)[2..], cases);
    run.prints(r#"tests="4" failures="2" errors="1""#).prints(r#"<failure type="message-id-missing""#);
}

#[test]
fn junit_fails_a_warning_only_when_strict() {
    let (home, log) = (Home::new(), Session::new("s").turn("CUT", "Hi").text().replace("CUT", "\\ud83d"));
    home.pipe(&["validate", "-", "--format", "junit"], &*log).exits(0).prints("<system-out>warning[lone-surrogate]");
    home.pipe(&["validate", "-", "--format", "junit", "--strict"], log).exits(1).prints("failures=\"1\"");
}

#[test]
fn github_annotates_the_file_and_the_line() {
    let home = home();
    home.write("a,b%.jsonl", damaged().text());
    let run = home.run(&["validate", "a,b%.jsonl", "logs/d/session.v4.jsonl", "--format", "github"]).exits(1);
    run.prints("::error file=a%2Cb%25.jsonl,line=7,title=message-id-missing::a,b%25.jsonl: turn 1, seq 5: ")
        .prints("\n::notice file=logs/d/session.v4.jsonl")
        .prints("\n2 logs checked, 1 failed\n");
}

#[test]
fn reports_for_ci_hold_no_conversation_text() {
    let home = Home::new();
    let whole = Session::new("s").ask("SECRET").tool("bash", "SECRET").reply("SECRET").title("SECRET");
    let whole = whole.ask("SECRET").attempt("SECRET").fail("SERVER", "SECRET");
    // Text ends up where a message, its content or a block belongs, and in a line that is no JSON.
    let places = [
        "",
        "/data",
        "/data/content",
        "/data/content/0",
        "/data/inserted",
        "/data/inserted/0",
        "/data/message",
        "/data/message/content",
        "/data/message/content/0",
        "/data/stream",
        "/data/stream/0",
    ];
    for (index, (row, place)) in (0..whole.rows.len()).flat_map(|row| places.map(|place| (row, place))).enumerate() {
        let mut session = whole.clone();
        if let Some(value) = session.rows[row].pointer_mut(place) {
            *value = json!("SECRET");
            home.write(format!("logs/session{index}.jsonl"), session.text());
        }
    }
    for format in CI_FORMATS {
        let run = home.run(&["validate", "logs", "--format", format]).exits(1);
        assert_eq!(run.stdout.lines().chain(run.stderr.lines()).find(|line| line.contains("SECRET")), None);
    }
}

/// A log with the hostile text in every place that is ever printed, and its path.
fn hostile_log(home: &Home) -> String {
    let session = Session::new(HOSTILE).ask(HOSTILE).tool(HOSTILE, HOSTILE).reply(HOSTILE).title(HOSTILE);
    let session =
        session.ask(HOSTILE).attempt(HOSTILE).fail(HOSTILE, HOSTILE).ask("Go").end(json!({ "kind": HOSTILE }));
    let mut session = session.event(HOSTILE, json!({ HOSTILE: HOSTILE }));
    (session.header["cwd"], session.header["parentSession"]) = (json!(format!("/{HOSTILE}")), json!(HOSTILE));
    // Windows allows few of these characters in a name.
    let path = format!(
        "{}.jsonl",
        HOSTILE.replace(|c: char| c == '\0' || cfg!(windows) && (c < ' ' || "<>:\"".contains(c)), "")
    );
    home.write(&path, session.text());
    path
}

#[test]
fn hostile_text_never_reaches_the_terminal() {
    let home = Home::new();
    let (log, healthy) = (&*hostile_log(&home), testdata("healthy"));
    let commands: [&[&str]; 8] = [
        &["list", log],
        &["show", log],
        &["show", log, "--turn", "1"],
        &["show", log, "--turn", "2"],
        &["diff", healthy.to_str().unwrap(), log],
        &["validate", log],
        &["repair", log, "--diff"],
        &["explain", log],
    ];
    for (command, format) in commands.into_iter().flat_map(|command| ["human", "json"].map(|format| (command, format)))
    {
        // Without colour, escape sequences would be stripped on the way out, and so hide a fault.
        let mut program = home.command(&[command, &["--format", format]].concat());
        let output = program.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace("\u{1b}[", "");
        assert!(text.len() > 100 && output.status.code() < Some(2), "{command:?}: {text}");
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{command:?}: {text:?}");
        assert!(!text.contains("\n::") && !text.contains("\n## "), "{command:?}: {text}");
    }
    assert_eq!(home.run(&["list", log, "--format", "json"]).json()["sessions"][0]["title"], HOSTILE);
    assert_eq!(files_in(&home.path("")).len(), 1);
}

#[test]
fn hostile_text_stays_text_in_reports_for_ci() {
    let home = Home::new();
    let log = hostile_log(&home);
    let report = |format| home.run(&["validate", &log, "--format", format]).exits(1);
    for format in CI_FORMATS {
        assert!(!report(format).stdout.contains(|c: char| c.is_control() && c != '\n' || c == '\u{ffff}'), "{format}");
    }
    assert_eq!(elements(&report("junit").stdout), ["testsuites", "testsuite", "testcase", "failure"]);

    let findings = report("json").json()["logs"][0]["findings"].as_array().unwrap().len();
    let annotations = report("github").stdout;
    assert_eq!(annotations.lines().count(), findings + 1);
    for line in annotations.lines().take(findings) {
        let properties = line.split("::").nth(1).unwrap().split(',');
        assert_eq!(
            properties.map(|property| property.split('=').next().unwrap()).skip(1).collect::<Vec<_>>(),
            ["line", "title"]
        );
        assert!(!line.contains("%0A"), "{line}");
    }

    let sarif = report("sarif").json();
    let uri =
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(uri.chars().all(|c| c.is_ascii_alphanumeric() || "%.".contains(c)), "{uri}");
    assert_eq!(percent_encoding::percent_decode_str(uri).decode_utf8().unwrap(), log);
    let linked = Session::new("s").event("[a](1){0}", json!({})).text();
    home.pipe(&["validate", "-", "--format", "sarif"], linked).prints(r"\\[a\\](1){{0}}");
}

#[test]
fn hostile_text_stays_text_in_markdown() {
    let home = Home::new();
    let replies =
        ["```\nopen", "## Turn 9", "[x]: http://a", "![x]", "a|b\n-|-\n`c|<img src=d>`", "`Vec<u8>` is **fine**"];
    let session =
        replies.into_iter().fold(Session::new("s"), |session, reply| session.turn("1. <i> *a* [b](c)", reply));
    home.write("replies.jsonl", session.text());
    for (log, turns, literal) in
        [(&*hostile_log(&home), 3, "<b>]]>&\"%0A,[a](b) ![c](d)"), ("replies.jsonl", 6, "1. <i> *a* [b](c)")]
    {
        let markdown = home.run(&["show", log, "--format", "markdown"]).exits(0).stdout;
        assert!(!markdown.contains(|c: char| c.is_control() && c != '\n'));
        let (mut depth, mut headings, mut text) = (0, 0, String::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            headings +=
                usize::from(depth == 0 && matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H2, .. })));
            match event {
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                    panic!("{event:?}")
                }
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                Event::Text(part) => text += &part,
                _ => {}
            }
        }
        assert!(headings == turns && text.contains(literal), "{markdown}");
    }
    home.run(&["show", "replies.jsonl", "--format", "markdown"]).prints("\n> `Vec<u8>` is **fine**\n");
}

#[test]
fn text_in_the_wrong_member_stays_out_of_reports() {
    let session =
        Session::new("s1").turn("Hello", "Hi").edit("user/message", |row| row["data"]["role"] = "my secret".into());
    let run = Home::new().pipe(&["validate", "-", "--format", "github"], session.text()).exits(1);
    assert!(!run.prints("a text of 9 characters").stdout.contains("secret"));
}
