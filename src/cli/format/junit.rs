//! JUnit XML: a test case for each log, which fails if the log fails the run.

use std::io;

use dsh_session::check::{Finding, Rule};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::full_message;
use crate::cli::term;
use crate::cli::validate::{Checked, Run};

type Xml = Writer<Vec<u8>>;

pub fn report(run: &Run) -> io::Result<String> {
    let errors = run.logs.iter().filter(|log| log.has(Rule::Unreadable)).count();
    let failures = run.logs.iter().filter(|log| run.fails(log)).count() - errors;
    let [tests, failures, errors] = [run.logs.len(), failures, errors].map(|number| number.to_string());
    let totals = [("name", "dsh-session"), ("tests", &*tests), ("failures", &failures), ("errors", &errors)];
    let mut xml = Xml::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let cases = |xml: &mut Xml| run.logs.iter().try_for_each(|log| case(xml, log, run));
        xml.create_element("testsuite").with_attributes(totals).write_inner_content(cases).map(drop)
    })?;
    Ok(String::from_utf8_lossy(xml.get_ref()).into_owned() + "\n")
}

fn case(xml: &mut Xml, log: &Checked, run: &Run) -> io::Result<()> {
    let name = term::line(&log.source.label());
    let case =
        xml.create_element("testcase").with_attributes([("name", &*name), ("classname", "dsh-session.validate")]);
    if log.findings.is_empty() {
        return case.write_empty().map(drop);
    }
    let line =
        |finding: &Finding| format!("{}[{}] {}", finding.severity().name(), finding.rule.id(), full_message(finding));
    let text = log.findings.iter().map(line).collect::<Vec<_>>().join("\n");
    let details = |xml: &mut Xml| {
        let element = match log.findings.iter().find(|finding| finding.severity() >= run.fails_at) {
            Some(first) => xml
                .create_element(if log.has(Rule::Unreadable) { "error" } else { "failure" })
                .with_attributes([("type", first.rule.id()), ("message", &full_message(first))]),
            None => xml.create_element("system-out"),
        };
        element.write_text_content(BytesText::new(&text)).map(drop)
    };
    case.write_inner_content(details).map(drop)
}
