//! The READMEs' examples, run as a newcomer would run them in a checkout.

use std::fs;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{Home, Session, testdata};

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// The text of the code blocks in one language.
fn blocks(page: &str, language: &str) -> String {
    let events: Vec<Event> = Parser::new(page).collect();
    let block = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(text)] if **name == *language => {
            Some(text.to_string())
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

#[test]
fn each_example_prints_what_the_readme_shows() {
    for name in ["README.md", "README.zh-CN.md"] {
        let home = Home::new();
        for example in ["healthy", "damaged", "failed"] {
            let log = format!("{example}/session.v4.jsonl");
            home.write(format!("testdata/{log}"), fs::read(testdata(&log)).unwrap());
        }
        let console = blocks(&page(name), "console");
        let examples: Vec<_> = console.split("$ dsh-session ").skip(1).collect();
        assert!(examples.len() >= 2, "{name} has lost its examples");
        for example in examples {
            let (command, shown) = example.split_once('\n').unwrap();
            let run = home.run(&command.split(' ').collect::<Vec<_>>());
            assert_eq!((run.stdout + &run.stderr).replace('\\', "/"), shown, "{name}: {command}");
        }
    }
}

#[test]
fn the_commands_for_a_store_find_and_mend_its_fault() {
    let home = Home::new();
    home.store(&Session::read(&testdata("damaged/session.v4.jsonl")));
    let script = blocks(&page("README.md"), "sh");
    let commands = script.lines().filter_map(|line| line.split('#').next()?.strip_prefix("dsh-session "));
    let statuses: Vec<_> =
        commands.map(|command| home.run(&command.split_whitespace().collect::<Vec<_>>()).status.unwrap()).collect();
    assert_eq!(statuses, [1, 1, 0]);
    home.run(&["validate"]).exits(0);
}
