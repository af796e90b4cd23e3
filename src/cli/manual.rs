//! Makes the man pages and the rule reference from the command line and the rule table, and tests
//! that those in the repository are current.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use dsh_session::check::{Level, Rule, RuleInfo};

use super::Cli;

const REGENERATE: &str = "UPDATE_MANUAL=1 cargo test --bin dsh-session";
const SOURCE: &str = concat!("dsh-session ", env!("CARGO_PKG_VERSION"));
const INTRODUCTION: &str = "Each finding of `dsh-session validate` names a rule. An error means that dsh refuses the \
    log, silently drops events or cannot resume it, or that it could not be checked. A warning means that it works, \
    with a risk or only on some hosts. A safe fix keeps every complete event that a person or the model wrote; a lossy \
    one guesses or drops something, and needs `--lossy`. The severity and the fix below are the usual ones, and each \
    finding states its own.";

fn groups() -> impl Iterator<Item = &'static [Rule]> {
    Rule::ALL.chunk_by(|a, b| a.info().group == b.info().group)
}

fn standing(info: &RuleInfo) -> String {
    let effect = info.effect.describe().map(|effect| format!(" ({effect})")).unwrap_or_default();
    let fix = info.fix.map_or("none", |level| if level == Level::Safe { "safe" } else { "lossy" });
    format!("Severity: {}{effect}. Fix by repair: {fix}.", info.effect.severity().name())
}

/// The words by which a user knows the host's error, each between `quote`s.
fn phrases(info: &RuleInfo, quote: &str) -> Option<String> {
    let quoted: Vec<String> = info
        .phrases
        .iter()
        .chain(info.rarer_phrases)
        .map(|phrase| format!("{quote}{}{quote}", phrase.trim()))
        .collect();
    (!quoted.is_empty()).then(|| format!("dsh may say: {}.", quoted.join(", ")))
}

fn rule_reference() -> String {
    let mut page = format!("# Rules\n\n<!-- Made from src/check/rules.rs by: {REGENERATE} -->\n\n{INTRODUCTION}\n\n");
    page += "`dsh-session explain` takes a rule's id, or an error pasted from dsh. `validate --allow RULE` leaves a rule out.\n";
    for group in groups() {
        page += &format!("\n## {}\n", group[0].info().group.title());
        for info in group.iter().map(|rule| rule.info()) {
            page += &format!("\n### {}\n\n{}\n\n- Cure: {}\n- {}\n", info.id, info.cause, info.cure, standing(info));
            page.extend(phrases(info, "`").map(|phrases| format!("- {phrases}\n")));
        }
    }
    page
}

fn rule_man_page() -> String {
    let mut page = Roff::new();
    page.control("TH", ["dsh-session-rules", "7", " ", SOURCE]);
    page.control("SH", ["NAME"]).text([roman("dsh-session-rules - the faults that dsh-session finds in session logs")]);
    page.control("SH", ["DESCRIPTION"]).text([roman(INTRODUCTION)]);
    for group in groups() {
        page.control("SH", [&*group[0].info().group.title().to_uppercase()]);
        for info in group.iter().map(|rule| rule.info()) {
            page.control("TP", []).text([bold(info.id)]).text([roman(info.cause)]).text([roman(info.cure)]);
            for paragraph in [standing(info)].into_iter().chain(phrases(info, "\"")) {
                page.control("IP", []).text([roman(paragraph)]);
            }
        }
    }
    page.render()
}

fn command_page(command: &clap::Command) -> (String, String) {
    let (man, mut page) = (Man::new(command.clone()).source(SOURCE), Vec::new());
    man.render(&mut page).unwrap();
    let related =
        if command.has_subcommands() { "dsh-session-rules(7)" } else { "dsh-session(1), dsh-session-rules(7)" };
    let see_also = Roff::new().control("SH", ["SEE ALSO"]).text([roman(related)]).to_roff();
    (format!("man/{}", man.get_filename()), String::from_utf8(page).unwrap() + &see_also)
}

fn pages() -> BTreeMap<String, String> {
    let mut tool = Cli::command().disable_help_subcommand(true);
    tool.build();
    let rules = [("man/dsh-session-rules.7".into(), rule_man_page()), ("docs/rules.md".into(), rule_reference())];
    [&tool].into_iter().chain(tool.get_subcommands()).map(command_page).chain(rules).collect()
}

#[test]
fn the_man_pages_and_the_rule_reference_are_current() {
    let (root, pages) = (Path::new(env!("CARGO_MANIFEST_DIR")), pages());
    for (name, page) in &pages {
        if std::env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(root.join(name), page).unwrap();
        }
        assert!(
            fs::read_to_string(root.join(name)).is_ok_and(|stored| stored == *page),
            "{name} is stale: {REGENERATE}"
        );
    }
    for entry in fs::read_dir(root.join("man")).unwrap() {
        let name = format!("man/{}", entry.unwrap().file_name().display());
        assert!(pages.contains_key(&name), "{name} is the page of no command");
    }
}
