use super::*;

fn request(system: &str) -> Value {
    row("request/header", json!({ "header": { "config": {}, "system": system, "tools": [] } }))
}

fn from_source(source: Value) -> Value {
    let mut row = prompt("x");
    row["data"]["source"] = source;
    row
}

#[test]
fn early_v0_messages_get_their_envelope_and_ids() {
    let result = || in_step("tool/result", json!({ "callId": "c", "content": text("r"), "isError": false }));
    let out = upgraded(
        0,
        [
            row("steering/message", json!({ "turn": 1, "content": text("x"), "source": { "kind": "user" } })),
            in_step("assistant/message", json!({ "content": text("y"), "provenance": { "provider": "p" } })),
            result(),
            with(result(), "surfaceOp", json!({ "op": "replace", "start": 2, "end": 2 })),
        ],
    );
    assert_eq!(out.outline(), "0 user/message, 1 assistant/message, 2 tool/result, 3 tool/result");
    assert_eq!(out.rows[0]["data"], with(prompt("x")["data"].clone(), "id", "legacy-message:s:0".into()));
    assert_eq!(out.rows[1]["data"]["message"]["source"], json!({ "kind": "model", "provider": "p" }));
    assert_eq!(out.rows[3]["data"]["message"]["id"], "legacy-message:s:2");
}

#[test]
fn early_v0_compactions_and_retries_get_one_id_each() {
    let checkpoint = from_source(json!({ "kind": "plugin", "plugin": "compact" }));
    let out =
        upgraded(0, [mark("compact/start"), checkpoint, mark("compact/end"), mark("llm/retry"), mark("llm/retry")]);
    let id = "legacy-compaction:s:0";
    assert_eq!(out.rows[1]["data"]["source"], json!({ "kind": "compact-checkpoint", "compactionId": id }));
    assert_eq!((&out.rows[2]["type"], &out.rows[2]["data"]["compactionId"]), (&json!("compaction/end"), &json!(id)));
    assert_eq!(out.rows[4]["data"]["retryId"], "legacy-retry:s:3");
}

#[test]
fn early_v0_turn_endings_get_their_cause() {
    let ending = |reason| upgraded(0, [row("turn/end", json!({ "reason": reason }))]).rows[0]["data"]["reason"].take();
    assert_eq!(ending(json!({ "kind": "disposed" })), json!({ "kind": "aborted", "reason": { "kind": "disposed" } }));
    assert_eq!(ending(json!({ "kind": "aborted" })), json!({ "kind": "aborted", "reason": { "kind": "legacy" } }));
    let error = json!({ "kind": "error", "error": { "message": "m", "code": "UNKNOWN" } });
    assert_eq!(ending(json!({ "kind": "error", "step": 1, "message": "m" })), error);
}

#[test]
fn a_goal_message_gives_up_its_change_to_an_event() {
    let out = upgraded(1, [from_source(json!({ "kind": "goal", "change": { "operation": "clear" } }))]);
    assert_eq!(out.outline(), "0 goal/change, 1 user/message");
    assert_eq!(out.rows[0]["data"], json!({ "operation": "clear" }));
    assert_eq!(out.rows[1]["data"]["source"], json!({ "kind": "goal" }));
}

#[test]
fn each_new_system_prompt_replaces_the_head() {
    let out = upgraded(2, [mark("step/start"), request("one"), request("one"), request("two")]);
    let system: Vec<_> = out.rows.iter().filter(|row| row["type"] == "system/message").collect();
    let shape = |row: &&Value| json!([row["seq"], row["surfaceOp"]["endSeq"], row["data"]["message"]["content"]]);
    let expected = json!([[1, null, []], [2, 1, text("one")], [5, 2, text("two")]]);
    assert_eq!(Value::from_iter(system.iter().map(shape)), expected);
    assert_eq!(
        system[0]["data"]["message"]["id"],
        "v2-to-v3-system-4e7efa1596aaff72ef17321e0f38d4e1051cff3cd85e7d991a0a4980462e6fcc"
    );
    assert_eq!(system[0]["data"]["message"]["source"], json!({ "kind": "system-prompt" }));
    assert_eq!(out.rows[3]["data"]["header"], json!({ "config": {} }));
}

#[test]
fn a_system_prompt_set_outside_a_step_waits_for_the_next() {
    let out = upgraded(2, [request("one"), mark("step/start")]);
    assert_eq!(out.outline(), "0 request/header, 1 step/start, 2 system/message");
    assert_eq!(out.rows[2]["data"]["message"]["content"], text("one"));
}

#[test]
fn a_system_prompt_stays_in_a_step_that_a_second_writer_ended() {
    let out = upgraded(2, [mark("step/start"), mark("step/end"), at(1, request("one")), mark("step/end")]);
    assert_eq!(out.rows[3]["data"]["message"]["content"], text("one"));
}

#[test]
fn code_mode_becomes_ptc() {
    let rows = [mark("tool/code-dispatch-start"), mark("tool/code-dispatch")];
    let out = Outcome::of(old_log(json!({ "version": 2, "agentPreset": "code" }), rows), &[]);
    assert_eq!(out.outline(), "0 tool/ptc-dispatch-start, 1 tool/ptc-dispatch");
    assert_eq!((&out.header["agentPreset"], &out.header["version"]), (&json!("ptc"), &json!(4)));
}

#[test]
fn a_tool_result_loses_its_wrappers_and_keeps_the_rest() {
    let nested = json!({ "type": "tool-result", "content": text("inner") });
    let wrapper = json!({ "type": "tool-result", "toolCallId": "c", "content": [nested], "isError": true, "a.b": 1 });
    let source = json!({ "kind": "tool", "callId": "c" });
    let old = json!({ "id": "m", "role": "user", "source": source, "content": [wrapper, { "type": "chart" }], "z": 2 });
    let new = json!({
        "id": "m", "role": "tool", "source": source, "toolCallId": "c", "isError": true,
        "content": [text("inner")[0], { "type": "plugin:chart" }], "plugin:result:a.b": 1, "plugin:message:z": 2,
    });
    assert_eq!(upgraded(3, [in_step("tool/result", json!({ "message": old }))]).rows[0]["data"]["message"], new);
}

#[test]
fn unlisted_members_and_source_kinds_are_kept() {
    let own_kind = json!({ "kind": "hint", "plugin": "guide" });
    for version in 0..4 {
        let rows =
            [from_source(json!({ "kind": "plugin", "plugin": "memo", "shelf": 2 })), from_source(own_kind.clone())];
        let out = upgraded(version, rows);
        assert_eq!(out.rows[0]["data"]["source"], json!({ "kind": "plugin:memo", "shelf": 2 }));
        assert_eq!(out.rows[1]["data"]["source"], own_kind);
    }
}

#[test]
fn only_a_plugins_ignorable_events_move_under_plugin() {
    let ignorable = |name| with(mark(name), "ignorable", true.into());
    let out = upgraded(0, [ignorable("lamp/on"), ignorable("job/settled"), ignorable("plan/mode"), mark("lamp/off")]);
    assert_eq!(out.outline(), "0 plugin:lamp/on, 1 plugin:job/settled, 2 plan/mode, 3 lamp/off");
}

#[test]
fn a_rewind_marker_goes_on_hiding_what_it_withdrew() {
    for version in 0..4 {
        let range = json!({ "op": "replace", "startSeq": 0, "endSeq": 0 });
        let stated = if version < 3 { json!({ "op": "replace", "start": 0, "end": 0 }) } else { range.clone() };
        let mut marker = citing(with(reply("undone"), "surfaceOp", stated), json!([0]));
        let out = upgraded(version, [prompt("x"), marker.clone()]);
        assert_eq!(out.outline(), "0 user/message, 1 user/message, 2 assistant/message");
        assert_eq!((&out.rows[1]["surfaceOp"], &out.rows[2]["surfaceOp"]), (&range, &json!("append")));

        marker["data"]["message"]["content"] = json!([]);
        let out = upgraded(version, [prompt("x"), marker]);
        assert_eq!(out.outline(), "0 user/message, 1 user/message");
        let data = json!({ "id": "undone", "role": "user", "content": [], "source": { "kind": "plugin:p" } });
        assert_eq!((&out.rows[1]["data"], &out.rows[1]["surfaceOp"]), (&data, &range));
    }
}

#[test]
fn a_descriptor_of_version_2_is_raised() {
    let out = upgraded(0, [row("subagent/descriptor", json!({ "version": 2, "mode": "one-shot" }))]);
    assert_eq!(out.rows[0]["data"], json!({ "version": 3, "mode": "one-shot" }));
}

#[test]
fn a_parent_lists_its_unlisted_children_oldest_first() {
    let descriptor = |label| row("subagent/descriptor", json!({ "version": 3, "mode": "one-shot", "label": label }));
    let child = |id: &str, created: u64, rows: &[Value]| {
        let header = json!({
            "version": 0, "id": id, "createdAt": created, "origin": "subagent", "parentSession": "s", "seedLength": 1,
        });
        Child::of(&old_log(header, rows.to_vec())).unwrap()
    };
    let children =
        [child("b", 9, &[descriptor("inherited"), descriptor("own")]), child("c", 5, &[]), child("a", 1, &[])];
    let parent = old_log(json!({ "version": 3 }), [row("subagent/catalog", json!({ "childId": "a" }))]);
    assert!(Child::of(&parent).is_none());
    let listed = json!([
        { "childId": "a" },
        { "version": 1, "childId": "c", "childCreatedAt": 5, "mode": "unknown" },
        { "version": 0, "childId": "b", "childCreatedAt": 9, "mode": "one-shot", "label": "own" },
    ]);
    assert_eq!(Value::from_iter(Outcome::of(parent, &children).rows.iter().map(|row| row["data"].clone())), listed);
}
