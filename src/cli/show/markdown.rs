//! The conversation as a document. No text from the log becomes HTML, an image or a hidden link, or leaves its block.

use anyhow::Result;
use dsh_session::replay::{Passage, PassageKind, Turn};
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{View, caption, ending, error_of};
use crate::cli::{layout, term};

const FLUSH_BYTES: usize = 64 << 10;

pub fn print(view: &View) -> Result<()> {
    let session = &view.session;
    let mut out = format!("# {}\n\n", inline(session.title().unwrap_or("Untitled")));
    for (label, member) in [("Session", "id"), ("Project", "cwd"), ("Parent", "parentSession")] {
        out.extend(session.header_text(member).map(|text| format!("- {label}: {}\n", inline(&text))));
    }
    let (mut turns, mut open) = (view.turns().peekable(), None);
    let mut advance = |out: &mut String, to: Option<usize>| {
        while let Some((_, turn)) = turns.next_if(|(index, _)| Some(*index) <= to) {
            out.extend(open.replace(turn).and_then(closing));
            let time = turn.started_at.and_then(|time| layout::local_time(time, "\n*%F %R*\n"));
            *out += &format!("\n## Turn {}\n{}", turn.number, time.unwrap_or_default());
        }
    };
    view.passages(body, |index, passage, body| {
        advance(&mut out, index);
        if let Some(body) = body {
            out.extend(["\n**", &caption(&passage, inline), "**\n", &body]);
        }
        if out.len() > FLUSH_BYTES {
            term::print_raw(&out);
            out.clear();
        }
    })?;
    advance(&mut out, Some(usize::MAX));
    out.extend(open.and_then(closing));
    term::print_raw(&out);
    Ok(())
}

fn closing(turn: &Turn) -> Option<String> {
    let error = error_of(turn).map(|error| format!(" ({})", inline(&error))).unwrap_or_default();
    (ending(turn) != "completed").then(|| format!("\n**Ending:** {}{error}\n", inline(ending(turn))))
}

/// What goes below a passage's caption. The system prompt is no part of the conversation.
fn body(passage: &Passage) -> Option<String> {
    let text = term::lines(&passage.text);
    let text = text.trim_end();
    Some(match passage.kind {
        PassageKind::System => return None,
        _ if text.is_empty() => String::new(),
        PassageKind::Prompt | PassageKind::Attachment if !text.contains('\n') => format!("\n> {}\n", inline(text)),
        // A model writes Markdown, which is kept where it does no more than format.
        PassageKind::Reply | PassageKind::RecoveredReply | PassageKind::Reasoning | PassageKind::Summary => {
            Some(format!("\n{}\n", textwrap::indent(text, "> ")))
                .filter(|quote| is_inert(quote))
                .unwrap_or_else(|| fenced(text))
        }
        _ => fenced(text),
    })
}

fn is_inert(markdown: &str) -> bool {
    // A table cuts code spans at its bars, so viewers with and without tables see different things.
    let is_inert_with = |options| {
        let mut parser = Parser::new_ext(markdown, options);
        parser.reference_definitions().iter().next().is_none()
            && !parser.any(|event| {
                matches!(
                    event,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. })
                )
            })
    };
    !markdown.contains(['<', '[']) || [Options::empty(), Options::ENABLE_TABLES].into_iter().all(is_inert_with)
}

fn fenced(text: &str) -> String {
    let (mut longest, mut run, mut next) = (2, 0, 0);
    for at in memchr::memchr_iter(b'`', text.as_bytes()) {
        run = if at == next { run + 1 } else { 1 };
        (longest, next) = (longest.max(run), at + 1);
    }
    let fence = "`".repeat(longest + 1);
    format!("\n{fence}text\n{text}\n{fence}\n")
}

/// Text on one line, with no character that Markdown would act on.
fn inline(text: &str) -> String {
    let line = term::line(text.trim());
    let opening_digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        if "\\`*_[]<>&#|~$".contains(c) || at == opening_digits && "-+.)".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
