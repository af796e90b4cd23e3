//! The `request/header` event: the route and the tools that a request used.

use crate::check::finding::{set, unset};
use crate::check::{Change, Effect, Finding, Level, Rule};
use crate::log::Json;

pub(super) fn check(data: Json, out: &mut Vec<Finding>) {
    let header = data.get("header");
    let config = header.get("config");
    if !config.get("provider").is_name() || !config.get("model").is_name() {
        let effect = if header.is_object() { Effect::Refuses } else { Effect::RefusesOutright };
        out.push(
            Finding::new(Rule::RequestHeader, "a request header names no provider or model")
                .effect(effect)
                .set_aside(Level::Safe),
        );
    }
    if header.has("system") {
        let finding = Finding::new(Rule::RetiredSyntax, "a request header holds the system prompt")
            .effect(Effect::RefusesOutright);
        out.push(finding.safe(
            "move it out of the header",
            [unset("data.header.system"), set("data.plugin:system", header.get("system"))],
        ));
    }
    let mut report = |effect, what: &str, change: Change| {
        out.push(
            Finding::new(Rule::RequestHeader, format!("a request header has {what}"))
                .effect(effect)
                .safe("correct the member", [change]),
        );
    };
    let tools = header.get("tools");
    if tools.is_present() && (!tools.is_array() || tools.is_empty()) {
        let effect = if tools.is_array() { Effect::Refuses } else { Effect::CannotResume };
        report(effect, "no list of tools in tools", unset("data.header.tools"));
    }
    for (index, tool) in tools.items().enumerate() {
        if tool.is_null() {
            report(Effect::CannotResume, "null among its tools", unset(format!("data.header.tools.{index}")));
        } else if has_bad_flag(tool, "deferLoading") {
            report(
                Effect::RefusesOutright,
                "a deferLoading that is not true",
                unset(format!("data.header.tools.{index}.deferLoading")),
            );
        }
    }
    if config.has("reasoningEffort") && !config.get("reasoningEffort").is_name() {
        report(Effect::Refuses, "a malformed reasoningEffort", unset("data.header.config.reasoningEffort"));
    }
    let defaults = header.get("adapterDefaults");
    let is_default = |(key, mark): (Json, Json)| {
        key.is_any(&["reasoningEffort", "maxTokens"]) && mark.is_true() && config.has(&key.text())
    };
    if defaults.is_present()
        && (!defaults.is_object() || defaults.is_empty() || !defaults.entries().into_iter().all(is_default))
    {
        report(Effect::Refuses, "malformed adapterDefaults", unset("data.header.adapterDefaults"));
    }
    if !data.get("reason").is_any(&["initial", "resume", "change", "series"]) {
        report(Effect::Refuses, &format!("the reason {}", data.get("reason").brief()), set("data.reason", "change"));
    }
    if has_bad_flag(data, "startsSeries") {
        report(Effect::Refuses, "a startsSeries that is not true", unset("data.startsSeries"));
    }
}

fn has_bad_flag(object: Json, flag: &str) -> bool {
    object.has(flag) && !object.get(flag).is_true()
}
