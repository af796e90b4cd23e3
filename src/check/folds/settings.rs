//! Events that the host replays into its state when it resumes, and does not check when it loads.

use foldhash::HashSet;

use super::Visit;
use crate::check::finding::set;
use crate::check::sink::Sink;
use crate::check::{Effect, Finding, Level, Place, Rule, header};
use crate::log::{Json, Kind};
use crate::replay::Outline;

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    /// Faults in the latest sandbox mode, directory and preset. A later event overrides each.
    latest: [Option<Finding>; 3],
    has_policy: bool,
    is_subagent: bool,
    /// The `turn/end` of each failed turn.
    failures: Vec<Place>,
}

fn fault(cx: &Visit, what: &str) -> Finding {
    let finding = Finding::new(Rule::SettingInvalid, format!("{} has {what}", cx.row.kind.name())).at(cx.place);
    if cx.row.kind == Kind::SandboxMode {
        finding.safe("make the sandbox read-only", [set("data.mode", "read-only")])
    } else {
        finding.set_aside(Level::Safe)
    }
}

impl Settings {
    pub fn visit(&mut self, cx: &mut Visit) {
        use Kind::*;
        let data = cx.data;
        match cx.row.kind {
            PermissionPreset | SandboxMode | ApprovalPolicy | PlanMode | TodoWrite | DirectoryChange
            | PresetSelected
                if data.is_null() =>
            {
                cx.report(fault(cx, "null as its data"));
            }
            SandboxMode => {
                let is_known = data.get("mode").is_nullish()
                    || data.get("mode").is_any(&["read-only", "workspace-write", "danger-full-access"]);
                self.latest[0] = (!is_known).then(|| fault(cx, "an unknown mode"));
            }
            DirectoryChange => {
                let is_usable = data.get("cwd").is_nullish() || header::is_absolute_somewhere(&data.get("cwd").text());
                self.latest[1] = (!is_usable).then(|| fault(cx, "no absolute path"));
            }
            PermissionPreset => {
                let finding = || {
                    Finding::new(
                        Rule::SettingInvalid,
                        "the permission preset \"auto\" works only in a profile that has its integration",
                    )
                };
                self.latest[2] = data.get("preset").is("auto").then(|| finding().effect(Effect::Risk).at(cx.place));
            }
            SubagentPolicy if !self.has_policy => {
                self.has_policy = are_routes(data.get("allowedModels"));
                if !self.has_policy {
                    cx.report(fault(cx, "no list of distinct models"));
                }
            }
            CommandRun if data.get("name").is("plan") && data.has("args") && !data.get("args").is_string() => {
                let finding = Finding::new(Rule::SettingInvalid, "the arguments of a /plan command are not text");
                cx.report(
                    finding.safe("make them text", [set("data.args", String::from_utf8_lossy(data.get("args").raw()))]),
                );
            }
            SubagentDescriptor => self.is_subagent = true,
            TurnEnd => self.turn_end(cx),
            _ => {}
        }
    }

    fn turn_end(&mut self, cx: &mut Visit) {
        let reason = cx.data.get("reason");
        if reason.get("kind").is("error") {
            self.failures.push(cx.place);
        } else if !reason.get("kind").is_name() {
            let has_reply = cx.outline.turns.last().is_some_and(|turn| !turn.answered_steps.is_empty());
            let likely = if reason.has("error") {
                "error"
            } else if has_reply {
                "completed"
            } else {
                "interrupted"
            };
            let kind = if reason.is_name() { reason.text() } else { likely.into() };
            let effect = if self.is_subagent && reason.is_nullish() { Effect::CannotResume } else { Effect::Risk };
            let finding = Finding::new(Rule::TurnReason, "the turn ends without a reason").effect(effect);
            cx.report(finding.safe("add one", [set("data.reason.kind", kind)]));
        }
    }

    pub fn finish(self, outline: &Outline, sink: &mut Sink) {
        self.latest.into_iter().flatten().for_each(|finding| sink.report(finding));
        for place in self.failures {
            if let Some(Ok(attempt)) = place.turn.and_then(|number| outline.turn(number)).map(|turn| turn.recoverable())
            {
                sink.report(
                    Finding::new(
                        Rule::Recoverable,
                        format!("the turn failed, and {} characters of its reply can be recovered", attempt.length),
                    )
                    .at(place),
                );
            }
        }
    }
}

fn are_routes(routes: Json) -> bool {
    let mut seen = HashSet::default();
    let mut is_new_route = |[provider, model]: [Json; 2]| {
        provider.is_name() && model.is_name() && seen.insert(provider.digest().and(model.digest()))
    };
    routes.items().all(|route| is_new_route([route.get("provider"), route.get("model")]))
        && routes.items().next().is_some()
}
