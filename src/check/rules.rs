//! The rule table. `explain`, SARIF, the man page and the rule reference all come from it.

use super::{Effect, Level};

/// The part of a log that a rule is about. Repair mends the parts in this order, since each
/// relies on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Bytes,
    Header,
    Shape,
    Structure,
    Links,
    History,
    Store,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Bytes => "The file",
            Self::Header => "The header",
            Self::Shape => "Single events",
            Self::Structure => "Order, turns and tool calls",
            Self::Links => "Events that refer to others",
            Self::History => "The conversation as a whole",
            Self::Store => "The store",
        }
    }
}

#[derive(Debug)]
pub struct RuleInfo {
    pub id: &'static str,
    pub group: Group,
    /// What dsh usually does about it. A finding says what it does in that case.
    pub effect: Effect,
    /// What `repair` usually needs to mend it, if it can.
    pub fix: Option<Level>,
    /// Short phrases by which users know the host's error, the most common first.
    pub phrases: &'static [&'static str],
    /// Phrases of errors that usually have another cause, and sometimes this one.
    pub rarer_phrases: &'static [&'static str],
    pub cause: &'static str,
    pub cure: &'static str,
}

impl RuleInfo {
    /// The first sentence of the cause.
    pub fn summary(&self) -> &'static str {
        self.cause.split_inclusive(". ").next().unwrap_or_default().trim_end()
    }
}

macro_rules! rules {
    ($($group:ident { $($name:ident $id:literal $effect:ident $fix:ident [$($phrase:literal),* $(,)?] $(or [$($rarer:literal),*])? $cause:literal $cure:literal)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Rule { $($($name,)*)* }

        impl Rule {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn info(self) -> &'static RuleInfo {
                const TABLE: &[RuleInfo] = &[$($(RuleInfo {
                    id: $id,
                    group: Group::$group,
                    effect: Effect::$effect,
                    fix: rules!(@level $fix),
                    phrases: &[$($phrase),*],
                    rarer_phrases: &[$($($rarer),*)?],
                    cause: $cause,
                    cure: $cure,
                },)*)*];
                &TABLE[self as usize]
            }
        }
    };
    (@level Manual) => { None };
    (@level $level:ident) => { Some(Level::$level) };
}

impl Rule {
    pub fn id(self) -> &'static str {
        self.info().id
    }

    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }
}

rules! {
    Bytes {
        Unreadable "unreadable" Unchecked Manual []
            "The file or folder could not be read."
            "Check that it exists and that you may read it."
        TooLarge "too-large" Unchecked Manual []
            "The log is past a limit that is far above real use, as a decompression bomb is."
            "The finding names the limit. Check where the file came from."
        NotALog "not-a-session-log" Refuses Manual ["empty or header-less"]
            "The file is empty, or holds neither a session header nor events."
            "Check the path. If it was a session, only a backup can bring it back."
        Utf16 "utf-16" Refuses Manual []
            or ["header line is not valid JSON"]
            "The file was saved as UTF-16, as Windows PowerShell does with `>`. dsh reads UTF-8 only."
            "Save it again as UTF-8, or copy the original file instead of redirecting it."
        WrongEncoding "wrong-encoding" Refuses Safe []
            or ["invalid frame magic", "header line is not valid JSON"]
            "The name and the content disagree: plain text is named `.zstd`, or a compressed log is not."
            "Repair writes the log in the encoding that its name promises."
        HeaderFrame "header-frame" Refuses Safe ["first frame is not exactly one header line", "header line is not valid JSON"]
            or ["empty or header-less"]
            "dsh needs the header in a zstd frame of its own. Compressing a log with the `zstd` command breaks that, and the session vanishes from the sidebar."
            "Repair frames the log again. No line changes."
        StrayBytes "stray-bytes" Refuses Safe ["invalid frame magic"]
            or ["frame at byte"]
            "Between or after the frames are bytes that are no frame: zeros left by a power cut, a skippable frame, or garbage."
            "Repair leaves them out and keeps every frame."
        FrameDamaged "frame-damaged" Refuses Lossy ["frame at byte", "reserved frame-header bit", "reserved block type", "header frame failed validation"]
            or ["invalid frame magic"]
            "A frame does not decode or fails its checksum. If its size is wrong, dsh takes the rest of the file for a torn write, and erases it on the next resume."
            "Repair keeps all other frames. A frame with only a broken header is restored exactly; of others, `--lossy` keeps the rows that can still be read."
        ByteOrderMark "byte-order-mark" Skips Safe []
            or ["header line is not valid JSON", "unparsable committed event"]
            "An editor put a byte order mark before a line, and dsh does not read that as JSON."
            "Repair removes it."
        LineBreaks "line-breaks" Skips Safe ["complete frame contains a torn JSONL record"]
            or ["empty or header-less", "unparsable committed event"]
            "Each event must be one line that ends in a line feed. Here lines are blank, end in CR alone, lack their line feed, or are pretty-printed."
            "Repair writes one event on each line."
        UnreadableLine "unreadable-line" Skips Safe ["unparsable committed event", "first line is not a JSON object", "must be an object"]
            or ["torn JSONL record", "header line is not valid JSON"]
            "A line is not a JSON event. dsh refuses the log if a turn ends after it, and otherwise silently drops everything from there on."
            "Repair keeps every complete event in and after it. If the line was itself an event, going on without it needs `--lossy`."
        TornTail "torn-tail" Note Manual []
            "The last write was cut short, or is still going on. dsh discards the unfinished part."
            "Nothing needs doing."
    }
    Header {
        OlderFormat "older-format" Unchecked Manual ["refuses this format", "migration refuses", "artifact remains unchanged", "released Session row", "unknown historical event", "unsupported descriptor version"]
            "The log is in a format from V0 to V3. dsh migrates it when it is opened, and refuses at the smallest oddity."
            "`dsh-session upgrade` adds a V4 log beside it."
        NewerFormat "newer-format" Unchecked Manual ["uses log format v"]
            or ["stored log has a malformed header"]
            "The log is in a format after V4, from a later dsh or a fork of it."
            "Open it with the dsh that wrote it."
        HeaderMissing "header-missing" Refuses Lossy []
            or ["first frame is not exactly one header line", "first line is not a session header"]
            "The log starts with an event. Its header is lost."
            "`--lossy` builds one from the folder name and the events. The exact creation time, preset and parent cannot be known."
        HeaderInvalid "header-invalid" Refuses Safe ["first line is not a session header", "retired policy baseline fields", "stored log has a malformed header", "older than the supported v4", "does not match header id", "ENAMETOOLONG"]
            or ["uses log format v", "names the wrong Session"]
            "A header member is missing, has the wrong type, or is not allowed."
            "Repair corrects it. Guessing an id or a working directory, or dropping a member, needs `--lossy`."
        ForeignPath "foreign-path" Risk Lossy []
            or ["first line is not a session header"]
            "The working directory is a Windows path. dsh loads the log on Windows only."
            "Nothing, if the log is used on Windows. To move it here, repair it with `--host stock --lossy`."
        LaterHost "later-host" Risk Manual []
            or ["unknown to this harness"]
            "The log uses an event type or header value of a dsh later than 0.2.1-rc.2, which refuses it."
            "Update dsh. Repair never removes these."
    }
    Shape {
        Envelope "envelope-invalid" Skips Safe ["lacks required field", "has unexpected field", "type must be a string", "time must be a safe integer", "ignorable must be true", "invalid event envelope", "Cannot convert object to primitive value"]
            or ["Maximum call stack size exceeded", "data requires an object", "data must be an object"]
            "An event lacks `type`, `time` or `data`, has one of the wrong type, or has a member that the format does not allow."
            "Repair corrects the member, and moves extra ones into `data`."
        DataInvalid "data-invalid" Refuses Safe ["requires an object", "data must be an object"]
            or ["requires data and header objects", "invalid persisted inbox splice"]
            "The `data` of an event is not an object."
            "Repair unwraps or rebuilds it. If it cannot, `--lossy` sets the event aside."
        UnknownEvent "unknown-event" Refuses Lossy ["unknown to this harness and not marked ignorable"]
            or ["not-started error requires", "the open turn and next step", "with no open step"]
            "A plugin logged an event type of its own without `\"ignorable\": true`."
            "`--lossy` adds the mark, so that dsh passes over the event. Plugin authors: set it when you append."
        RetiredSyntax "retired-syntax" Refuses Safe ["rejects retired", "released tool-result wrapper"]
            "The event uses a form from before V4: a `tool/code-dispatch` type, a `tool-result` block, or a system prompt in a request header."
            "Repair converts it."
        MessageInvalid "message-invalid" Refuses Safe ["requires message objects", "requires a message", "requires message array", "message must be an object", "system message requires an object", "non-JSON-serializable data"]
            "Where a message belongs there is none, or a bare string."
            "Repair wraps what is there as a message."
        MessageId "message-id-missing" Refuses Safe ["lacks an identified message", "first-class message with a string id", "system message id requires"]
            or ["developer message requires id"]
            "A message has no `id`. Most often a plugin called `followup` with a bare object."
            "Repair gives it an id and a role, and gives its copy in the inbox the same."
        MessageRole "message-role" Refuses Safe ["message must have role", "requires a tool-role message", "requires system role", "developer role must occur together"]
            "A message's `role` is missing or does not fit its event type."
            "Repair sets the role."
        MessageSource "message-source" Refuses Safe ["must have model source", "must have system-prompt source", "requires a tool source", "developer message requires id"]
            or ["producer-owned source kind", "developer role must occur together"]
            "A message's `source` is missing, or is not the one that its role needs."
            "Repair sets the source."
        PluginSource "plugin-source-kind" Refuses Safe ["producer-owned source kind"]
            or ["developer message requires id"]
            "A message has the source kind `plugin`, which V4 retired."
            "Repair changes it to `plugin:<name>`, as dsh does when it migrates."
        MessageContent "message-content" Refuses Safe ["message has invalid content", "requires array content", "requires content array", "assistant content requires an array", "content is not iterable"]
            "A message's `content` is not a list of blocks."
            "Repair wraps it in a list, or rebuilds a reply from its stream."
        BlockInvalid "block-invalid" CannotResume Safe ["cannot represent", "content block requires an object", "requires developer role", "system content", "system image", "system tool-call", "system content block requires", "attachment requires an object", "originalDimensions requires", "inline tool definitions", "(reading 'type')", "(reading 'length')", "(reading 'attachmentId')"]
            "A content block is a bare string, is incomplete, or has a type that cannot be sent to the model."
            "Repair turns it into a text block that keeps what it held."
        LoneSurrogate "lone-surrogate" Risk Safe []
            "Text for the model holds half of a surrogate pair, usually an emoji that was cut in two. Providers may answer every request with an error."
            "Repair replaces the half with U+FFFD."
        StreamInvalid "stream-invalid" Refuses Safe ["invalid settlement fields", "tool-change blocks require", "(reading 'inputTokens')"]
            or ["released tool-result wrapper", "(reading 'type')", "requires developer role"]
            "A reply or attempt has no `stream` list, or its stream or usage is malformed."
            "Repair adds an empty stream, or removes the malformed part. The message stays as it is."
        ResultFlags "result-flags" Refuses Safe ["carries error metadata", "isError must be boolean"]
            or ["not-started fork result"]
            "A tool result's `isError`, `error` and id disagree."
            "Repair makes them agree."
        RequestHeader "request-header" Refuses Safe ["lacks provider/model", "must omit empty", "invalid reasoningEffort", "invalid adapterDefaults", "has an invalid reason", "invalid startsSeries", "legacy reason", "deferLoading", "request config requires", "requires data and header objects", "(reading 'name')", "tools?.map"]
            or ["(reading 'length')"]
            "A `request/header` has a malformed route, tool list or reason."
            "Repair corrects the member, or sets the event aside. dsh writes a new one with the next request."
        SurfaceFields "surface-fields" Refuses Safe ["surfaceOp", "sourceEventSeqs", "surfaceOp requires an object"]
            "`surfaceOp` or `sourceEventSeqs` is malformed, missing from a message, or present on another event."
            "Repair corrects or removes the member."
        SettingInvalid "setting-invalid" CannotResume Safe ["unreachable sandbox mode", "cannot restore preset", "requires at least one route", "trim is not a function", "(reading 'active')", "(reading 'cwd')", "(reading 'mode')", "(reading 'policy')", "(reading 'preset')", "(reading 'todos')"]
            "An event that sets the sandbox, plan mode, directory or the like has a value that dsh fails on when it resumes."
            "Repair sets the event aside, so that the previous value holds. A broken sandbox mode becomes `read-only`."
        TurnReason "turn-reason" CannotResume Safe ["(reading 'kind')"]
            "A `turn/end` does not say why the turn ended."
            "Repair adds a reason."
    }
    Structure {
        SeqGap "seq-gap" Skips Lossy ["has seq gap", "lacks required field seq", " seq must be a non-negative", "at seq undefined data must be"]
            or ["Cannot convert object to primitive value", "Maximum call stack size exceeded", "torn JSONL record"]
            "Events are missing, or an event has the wrong number."
            "Repair renumbers the log and keeps all that follows. If turns have to be closed and opened around the hole, that needs `--lossy`."
        TwoWriters "two-writers" Skips Safe []
            or ["has seq gap", "torn JSONL record"]
            "Seqs are used twice: two dsh processes wrote the session at once, or a write was repeated."
            "Repair drops exact copies, and a side that holds only closing rows. Otherwise it keeps both sides."
        TurnNumber "turn-number" Refuses Safe ["does not open the expected turn", "the open turn and next step", "does not match an open turn and step", "does not match the current turn and step", "with no open step", "turn must be", "step must be"]
            or ["requires turn, step"]
            "A turn or step has the wrong number, often because a plugin wrote a turn of its own."
            "Repair numbers turns and steps in file order."
        TurnUnclosed "turn-unclosed" Refuses Safe []
            or ["with no open step", "does not open the expected turn", "the open turn and next step", "does not match an open turn and step"]
            "A turn or step starts or ends out of place, or never ends."
            "Repair adds the missing boundary, or removes the extra one."
        OutsideStep "outside-step" Refuses Safe ["message does not match an open turn and step", "is outside an open turn", "requires turn, step"]
            or ["does not match an open turn and step", "the open turn and next step", "turn must be"]
            "An event that belongs in a turn or step lies outside one: a plugin's message, or dsh's own pruner while idle."
            "Repair extends the turn before it, and adds a step if one is needed."
        CallId "call-id" Refuses Safe ["tool call id requires a nonempty string", "repeats advertised tool call", "requires toolCallId matching"]
            or ["has no advertised tool lifecycle"]
            "A tool call's id is empty, is used twice, or differs between its rows."
            "Repair gives the call one id in its announcement, its call and its result."
        CallUnannounced "call-unannounced" Refuses Safe ["has no advertised tool lifecycle", "does not match one advertised tool call", "is not the exact TOOL_NOT_STARTED repair", "not-started error requires", "not-started fork result"]
            or ["ranges must contain unique earlier seqs"]
            "A tool call or result does not match a call that a reply announced."
            "Repair adds the missing announcement or call, or makes the call match it."
        CallUnanswered "call-unanswered" Refuses Safe ["leaves unresolved tool call"]
            "A step ends while a tool call has no result."
            "Repair moves a late result into its step, or adds an error result as dsh does after a crash."
        RecoveryInvalid "recovery-invalid" Refuses Lossy []
            "A message claims to be a recovered reply, but is not exactly the visible text of a failed attempt, or is the second for its turn."
            "`--lossy` removes the claim and keeps the message."
        RecoveryForm "recovery-needs-patched-host" Risk Safe []
            or ["assistant/message does not match an open turn and step"]
            "A reply was recovered in the form of the dsh-response-recovery plugin, which only its patched dsh loads."
            "`dsh-session repair --host stock` converts it to the form that every dsh loads."
    }
    Links {
        SystemHead "system-head" Refuses Safe ["requires a protected first surface head"]
            "The first message is not the system prompt. If there is none, the next turn adds one too late, and the log stops loading."
            "Repair moves the system prompt to the front, or adds an empty one for dsh to fill."
        Replacement "replacement-invalid" Refuses Safe ["replacement range is not on the current surface", "omit a shadowed surface node", "surface replacement", "replacement start", "replacement end", "replacement sourceEventSeqs", "no adjacent shadow price"]
            or ["not-started fork result"]
            "A message replaces a span that is not in the conversation, does not cite all that it hides, hides the system prompt, or changes more of a tool result than its content."
            "Repair corrects the span. If none fits, the message is appended and hides nothing."
        Compaction "compaction-invalid" Refuses Safe ["compaction", "shadowedSeqs", "shadowedRange", "compaction turn must be", "shadowedRange requires an object"]
            "The start, summary, checkpoint and end of a compaction do not belong together, or name the wrong span."
            "Repair makes them agree, and closes a compaction that was left open."
        SubCall "sub-call-invalid" Refuses Safe ["PTC ", "(reading 'find')"]
            "A tool call made from code (a PTC dispatch) has an empty or repeated id, no start, or differs from its start."
            "Repair gives it an id of its own, and makes start and result agree."
        RetryChain "retry-chain" Refuses Safe ["llm/retry", "retryId requires", "retry must be"]
            "The retries of a request are misnumbered, change their id, or name another provider."
            "Repair numbers each chain from 1 under one id."
        TitleSources "title-sources" Refuses Safe ["messageSeqs", "title source", "title message", "title content", "title source requires an object", "title message requires an object"]
            "A title cites events that are not earlier prompts."
            "Repair keeps the title and the references that hold."
        Command "command-invalid" Refuses Safe ["command/run", "command/done", "commandId", "command sourceEventSeq"]
            "A slash command has no id of its own, ends without having started, or cites the wrong event."
            "Repair corrects it, or sets the stray end aside."
        ToolChange "tool-change-invalid" Refuses Safe ["headerSeq", "nonempty toolName"]
            "A message adds a tool that the request header it cites does not define."
            "Repair cites the right header, or removes the addition."
        ImageOffload "image-offload-invalid" Refuses Safe ["image/offload"]
            "An offload names an image that is not in the conversation, or is offloaded already."
            "Repair keeps the targets that hold."
        InboxSplice "inbox-splice" CannotResume Safe ["invalid persisted inbox splice"]
            "The queue of prompts cannot be replayed: a row removes what is not there, or queues an id twice."
            "Repair fits the row to the queue."
        ForkSeed "fork-seed" Refuses Safe ["inherited end-seed marker"]
            "The header's `isSeeded` and the marker that ends a fork's inherited history disagree."
            "Repair makes the header agree with the events."
        Delivery "delivery-marker" Refuses Safe ["delivery marker names the wrong Session", "delivery"]
            "An upload marker is malformed or names another session, as in a log copied under a new id, or a fork without `parentSession`."
            "Repair names this session in the markers, or the parent in the header."
        Catalog "subagent-catalog" Refuses Safe ["catalog fact", "catalog child"]
            "An entry in the list of subagents is malformed or repeated."
            "Repair corrects it or sets it aside. The subagent's own log is not touched."
        TooDeep "nesting-too-deep" Refuses Lossy ["Maximum call stack size exceeded"]
            "A value that dsh has to compare is nested thousands of levels deep."
            "`--lossy` sets the event aside."
    }
    History {
        SplitToolPair "split-tool-pair" CannotResume Safe ["tool result has no matching call", "tool calls need immediate results", "history ends with unresolved tools"]
            "The model would see a tool call without its result, or the reverse, so every request fails. Usually a plugin folded a span that ends between the two."
            "Repair shrinks the span to whole pairs."
        OpenTurn "open-turn" Note Manual []
            "The last turn has not ended. It is running, or dsh was stopped during it."
            "Nothing needs doing: dsh closes it when the session is opened."
        Recoverable "reply-recoverable" Note Manual []
            "A turn failed after part of the reply had arrived. dsh stored that text, but does not show it."
            "`dsh-session recover` prints it, and with `--backup` puts it back in the conversation."
    }
    Store {
        Misfiled "misfiled-log" EmptiesList Safe ["and cwd identify", "filename identifies"]
            or ["does not match header id", "No sessions yet"]
            "A log is not where its header says that it belongs."
            "Repair moves it there."
        DuplicateSession "duplicate-session" EmptiesList Safe ["duplicate JSONL session id"]
            or ["No sessions yet"]
            "A second folder holds the same session, usually a copy made as a backup."
            "Repair moves the copy out of the store. If it has more turns than the one that stays, that needs `--lossy`."
        MixedEncodings "mixed-encodings" EmptiesList Safe ["but this backend is configured for compression"]
            or ["No sessions yet"]
            "The store holds both plain and compressed logs, and dsh accepts only one kind."
            "Repair converts the odd log if it is its session's only one, and moves the original out of the store."
        StrayLog "stray-log" EmptiesList Safe ["unsupported flat-file layout"]
            or ["No sessions yet"]
            "A `.jsonl` or `.jsonl.zstd` file lies directly in a project folder."
            "Repair files it as a session, or moves it out of the store."
    }
}
