//! Events that cite earlier ones: titles their prompts, commands their start, and tool additions a request header.

use foldhash::{HashMap, HashSet};

use super::Visit;
use crate::check::finding::{set, unset};
use crate::check::{Finding, Level, Rule};
use crate::log::{Digest, Draft, Json, Kind};

/// The tools of a request header: for each name, whether exactly one complete definition has it.
#[derive(Clone, Debug)]
struct Tools {
    seq: u64,
    usable: HashMap<Digest, bool>,
    has_null: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Citations {
    /// Each command id, with the one that its latest run needs instead.
    commands: HashMap<Digest, Option<String>>,
    headers: HashMap<usize, Tools>,
    latest_header: usize,
}

impl Citations {
    pub fn visit(&mut self, cx: &mut Visit) {
        match cx.row.kind {
            Kind::Title | Kind::TitleRequest => title(cx),
            Kind::CommandRun => self.run(cx),
            Kind::CommandDone => self.done(cx),
            Kind::RequestHeader => self.header(cx),
            Kind::DeveloperMessage => self.additions(cx),
            _ => {}
        }
    }

    fn run(&mut self, cx: &mut Visit) {
        let id = cx.data.get("commandId");
        let new_id = (!id.is_name() || self.commands.contains_key(&id.digest())).then(|| cx.new_id(0));
        if let Some(new_id) = &new_id {
            let finding =
                Finding::new(Rule::Command, format!("the command id {} is empty or used already", id.brief()));
            cx.report(finding.safe("give it an id of its own", [set("data.commandId", &**new_id)]));
        }
        self.commands.insert(id.digest(), new_id);
    }

    fn done(&self, cx: &mut Visit) {
        match self.commands.get(&cx.data.get("commandId").digest()) {
            None => {
                return cx
                    .report(Finding::new(Rule::Command, "a command ends that never started").set_aside(Level::Safe));
            }
            Some(Some(new_id)) => cx.follow_up(Rule::Command, set("data.commandId", &**new_id)),
            Some(None) => {}
        }
        let cited = cx.data.get("sourceEventSeq");
        let is_citable =
            cx.earlier(cited).is_some_and(|(_, entry)| !matches!(entry.kind, Kind::CommandRun | Kind::CommandDone));
        if cited.is_present() && !(is_citable && cx.data.get("kind").is("success")) {
            cx.report(
                Finding::new(Rule::Command, "a command cites an event that it cannot have made")
                    .safe("remove the citation", [unset("data.sourceEventSeq")]),
            );
        }
    }

    fn header(&mut self, cx: &Visit) {
        let mut tools = Tools { seq: cx.seq, usable: HashMap::default(), has_null: false };
        for tool in cx.data.get("header").get("tools").items() {
            tools.has_null |= tool.is_null();
            let is_complete = tool.get("description").is_string() && tool.get("parameters").is_object();
            tools
                .usable
                .entry(tool.get("name").digest())
                .and_modify(|is_usable| *is_usable = false)
                .or_insert(is_complete);
        }
        self.latest_header = cx.place.position;
        self.headers.insert(cx.place.position, tools);
    }

    fn additions(&self, cx: &mut Visit) {
        let content = cx.row.message().get("content");
        let is_addition = |block: &Json| block.get("type").is("tool-addition");
        let defines = |tools: &Tools, block: Json| tools.usable.get(&block.get("toolName").digest()) == Some(&true);
        let defines_all = |tools: &&Tools| content.items().filter(is_addition).all(|block| defines(tools, block));
        if !content.items().any(|block| is_addition(&block)) {
            return;
        }
        let cited = cx.earlier(cx.data.get("headerSeq")).and_then(|(position, _)| self.headers.get(&position));
        let finding =
            Finding::new(Rule::ToolChange, "a message adds a tool that the cited request header does not define");
        if let Some(tools) = cited.filter(defines_all) {
            // The host trips over null here while it loads. The fix is that of the null's own finding.
            cx.sink.has_refusal |= tools.has_null || content.items().any(Json::is_null);
        } else if let Some(latest) = self.headers.get(&self.latest_header).filter(defines_all) {
            cx.report(finding.safe("cite the latest header, which does", [set("data.headerSeq", latest.seq)]));
        } else {
            let kept = content
                .items()
                .filter(|block| !is_addition(block) || cited.is_some_and(|tools| defines(tools, *block)));
            cx.report(finding.safe("remove the addition", [set("data.message.content", kept.collect::<Draft>())]));
        }
    }
}

fn title(cx: &mut Visit) {
    let (listed, source) = (cx.data.get("messageSeqs"), cx.data.get("source"));
    let mut seen = HashSet::default();
    let cited: Vec<Json> = listed
        .items()
        .filter(|&seq| cx.earlier(seq).is_some_and(|(position, entry)| entry.is_prompt && seen.insert(position)))
        .collect();
    let is_title = cx.row.kind == Kind::Title;
    let is_by_user = is_title && source.get("kind").is("user");
    if listed.is_array()
        && cited.len() == listed.items().count()
        && cited.is_empty() == is_by_user
        && (!is_title || source.is_object())
    {
        return;
    }
    let finding = Finding::new(
        Rule::TitleSources,
        format!("{} does not cite the prompts that it was made from", cx.row.kind.name()),
    );
    cx.report(if !is_by_user && !cited.is_empty() {
        let kind = (is_title && !source.is_object()).then(|| set("data.source.kind", "fallback"));
        finding.safe(
            "keep the references that hold",
            kind.into_iter().chain([set("data.messageSeqs", cited.into_iter().collect::<Draft>())]),
        )
    } else if is_title {
        finding.safe(
            "keep it as a title that the user set",
            [unset("data.source"), set("data.source.kind", "user"), set("data.messageSeqs", Draft::EMPTY_ARRAY)],
        )
    } else {
        finding.set_aside(Level::Safe)
    });
}
