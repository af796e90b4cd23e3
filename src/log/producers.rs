//! Before V4, a plugin's message had the source `{kind: "plugin", plugin: NAME}`. In V4 the kind names the producer.

/// The host's own plugins, whose name became their kind.
const BUILT_IN: &[&str] = &[
    "agent-instructions",
    "agent-message",
    "coordinator",
    "cordis-host-runner",
    "dsh-session-title-llm",
    "goal",
    "hooks-claude-code",
    "hooks-codex",
    "model-selection",
    "plan-mode",
    "repeat-tool-reminder",
    "schedule",
    "session-reference",
    "skill-catalog",
    "skill-invocation",
    "subagent-report",
    "subagent-settled",
    "team-message",
    "time-context",
    "tmux-context",
    "tool-cordis",
    "tool-goal",
    "tool-jobs",
    "user-approval",
    "webhook",
];

/// The V4 source kind of a message with this role from this plugin.
pub fn producer_kind(plugin: &str, role: &str) -> String {
    match plugin {
        "@deepseek-ai/dsh-system-prompt" if role == "system" => "system-prompt".into(),
        "@deepseek-ai/dsh-system-prompt" => "runtime-context".into(),
        "compact" => "compact-checkpoint".into(),
        "dsh-compaction-basic" => "compact-basic".into(),
        "tools-code-mode" | "tools-ptc" => "ptc-mode".into(),
        _ if BUILT_IN.contains(&plugin) => plugin.into(),
        _ => format!("plugin:{plugin}"),
    }
}
