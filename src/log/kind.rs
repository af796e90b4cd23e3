//! The event vocabulary of format V4.

macro_rules! vocabulary {
    ($($variant:ident = $name:literal,)*) => {
        /// What an event's `type` says it is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($variant,)*
            /// Known to the host, which never looks inside it while loading or resuming.
            Record,
            /// Known only to hosts after 0.2.1-rc.2.
            Later,
            Unknown,
        }

        impl Kind {
            pub(super) fn spelled(name: &[u8]) -> Self {
                let is_among = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
                match name {
                    $(_ if name == $name.as_bytes() => Self::$variant,)*
                    _ if is_among(RECORDS) => Self::Record,
                    _ if is_among(LATER) => Self::Later,
                    _ => Self::Unknown,
                }
            }

            /// The `type`, for a kind that has only one.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Record | Self::Later | Self::Unknown => "event",
                }
            }
        }
    };
}

vocabulary! {
    ApprovalPolicy = "approval/policy",
    AssistantMessage = "assistant/message",
    Attempt = "assistant/attempt",
    CommandDone = "command/done",
    CommandRun = "command/run",
    CompactionEnd = "compaction/end",
    CompactionPrune = "compaction/prune",
    CompactionStart = "compaction/start",
    CompactionSummary = "compaction/summary",
    DeliveryAccepted = "session-log-deepseek/delivery-accepted",
    DeveloperMessage = "developer/message",
    DirectoryChange = "working-directory/change",
    Dispatch = "tool/ptc-dispatch",
    DispatchStart = "tool/ptc-dispatch-start",
    EndSeed = "session/end-seed",
    ImageOffload = "image/offload",
    InboxSpliced = "agent/inbox/spliced",
    PermissionPreset = "permission/preset",
    PlanMode = "plan/mode",
    PresetSelected = "agent-preset/selected",
    RequestContext = "request/context",
    RequestHeader = "request/header",
    Retry = "llm/retry",
    RetryStarted = "llm/retry-started",
    SandboxMode = "sandbox/mode",
    StepEnd = "step/end",
    StepStart = "step/start",
    SubagentCatalog = "subagent/catalog",
    SubagentDescriptor = "subagent/descriptor",
    SubagentPolicy = "subagent/model-selection-policy",
    SystemMessage = "system/message",
    TeamMessageQueued = "team/message/queued",
    Title = "session/title",
    TitleRequest = "session/title-llm-request",
    TodoWrite = "todo/write",
    ToolCall = "tool/call",
    ToolResult = "tool/result",
    TurnEnd = "turn/end",
    TurnStart = "turn/start",
    UserMessage = "user/message",
}

const RECORDS: &[&str] = &[
    "approval/asked",
    "approval/decided",
    "deliverables/presented",
    "feedback/message-delete",
    "feedback/message-put",
    "feedback/record",
    "goal/change",
    "hook/invoked",
    "hook/result",
    "job/registered",
    "job/settled",
    "model/selection",
    "schedule/change",
    "team/member",
    "team/message/delivered",
    "team/task",
    "tool-workflow/agent-end",
    "tool-workflow/agent-start",
    "tool-workflow/run-end",
    "tool-workflow/run-start",
    "web/deepseek-search-llm-request",
    "workspace/changes",
];

const LATER: &[&str] = &["action-cards/decision", "agent/retry", "workspace-root/change"];

impl Kind {
    /// Whether host 0.2.1-rc.2 knows the type.
    pub fn is_known(self) -> bool {
        !matches!(self, Self::Later | Self::Unknown)
    }

    /// The role of the message, for the five kinds that put one on the surface.
    pub fn role(self) -> Option<&'static str> {
        match self {
            Self::SystemMessage => Some("system"),
            Self::DeveloperMessage => Some("developer"),
            Self::UserMessage => Some("user"),
            Self::AssistantMessage => Some("assistant"),
            Self::ToolResult => Some("tool"),
            _ => None,
        }
    }

    pub fn is_message(self) -> bool {
        self.role().is_some()
    }

    /// Where a row of a message kind keeps its message.
    pub fn message_path(self) -> &'static str {
        if self == Self::UserMessage { "data" } else { "data.message" }
    }
}
