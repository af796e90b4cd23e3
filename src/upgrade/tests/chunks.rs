use super::*;

fn texts(row: &Value) -> &Value {
    &row["data"]["stream"][0]["texts"]
}

#[test]
fn packed_and_single_deltas_share_one_record() {
    for version in [0, 1] {
        let rows =
            [delta("a"), packed(&["b", "c"]), delta("d"), finish("stop"), citing(reply("abcd"), json!([[0, 4]]))];
        let out = upgraded(version, rows);
        assert_eq!(out.outline(), "0 assistant/message");
        let stream = json!([
            { "type": "text-chunks", "time0": 100, "index": 0, "dt": [1, 1, 1], "texts": ["a", "b", "c", "d"] },
            { "type": "chunk", "time": 104, "chunk": { "type": "finish", "reason": { "kind": "stop" } } },
        ]);
        assert_eq!(out.rows[0]["data"]["stream"], stream);
        assert_eq!((out.rows[0].get("sourceEventSeqs"), out.notes), (None, vec![]));
    }
}

#[test]
fn tool_call_deltas_share_a_record_only_under_one_id_and_name() {
    let call = |id: &str| json!({ "type": "tool-call-delta", "index": 0, "id": id, "argumentsDelta": "x" });
    let named = with(call("a"), "name", "bash".into());
    let out = upgraded(0, [named, call("a"), call("a"), call("b"), call("")].map(chunk));
    let records = out.rows[0]["data"]["stream"].as_array().unwrap();
    let shapes: Vec<_> = records.iter().map(|record| json!([record["id"], record["name"], record["args"]])).collect();
    let expected = json!([["a", "bash", ["x"]], ["a", null, ["x", "x"]], ["b", null, ["x"]], [null, null, null]]);
    assert_eq!(Value::from(shapes), expected);
    assert_eq!(records[3]["chunk"], call(""));
}

#[test]
fn chunks_without_a_reply_become_an_attempt_in_the_last_chunks_place() {
    let out = upgraded(0, [delta("a"), mark("plan/mode"), packed(&["b", "c"]), mark("todo/write"), mark("step/end")]);
    assert_eq!(out.outline(), "0 plan/mode, 1 assistant/attempt, 2 todo/write, 3 step/end");
    assert_eq!((texts(&out.rows[1]), &out.rows[1]["time"]), (&json!(["a", "b", "c"]), &json!(103)));
}

#[test]
fn a_reply_that_cites_across_a_retry_gets_the_last_attempt() {
    let rows = [delta("x"), mark("llm/retry"), delta("ok"), finish("stop"), citing(reply("ok"), json!([0, 2, 3]))];
    let out = upgraded(1, rows);
    assert_eq!(out.outline(), "0 assistant/attempt, 1 llm/retry, 2 assistant/message");
    assert_eq!((texts(&out.rows[0]), texts(&out.rows[2])), (&json!(["x"]), &json!(["ok"])));
    assert!(out.has_note("1 reply citing other chunks") && !out.notes[0].is_lossy);
}

#[test]
fn uncited_chunks_before_a_replys_first_block_are_an_attempt() {
    let start = || chunk(json!({ "type": "block-start", "index": 0, "blockType": "text" }));
    let out = upgraded(0, [start(), delta("x"), start(), delta("ok"), citing(reply("ok"), json!([2, 3]))]);
    assert_eq!(out.outline(), "0 assistant/attempt, 1 assistant/message");
    assert_eq!(out.rows[1]["data"]["stream"][1]["texts"], json!(["ok"]));
}

#[test]
fn a_reply_that_cites_nothing_takes_only_a_stream_that_succeeded() {
    let outline = |reason, reply| upgraded(0, [delta("a"), finish(reason), reply]).outline();
    assert_eq!(outline("stop", reply("a")), "0 assistant/message");
    assert_eq!(outline("error", reply("a")), "0 assistant/attempt, 1 assistant/message");
    assert_eq!(outline("stop", citing(reply("a"), json!([]))), "0 assistant/attempt, 1 assistant/message");
}

#[test]
fn lost_chunks_of_a_reply_leave_no_hole_and_no_partial_stream() {
    let out = upgraded(0, [delta("a"), at(3, finish("stop")), citing(reply("abc"), json!([[0, 3]])), mark("step/end")]);
    assert_eq!(out.outline(), "0 assistant/message, 1 step/end");
    assert_eq!(out.rows[0]["data"]["stream"], json!([]));
    assert!(out.has_note("1 reply with lost chunks"));
}

#[test]
fn leaving_out_an_unreadable_chunk_is_lossy() {
    let out = upgraded(0, [delta("a"), chunk(json!({ "type": "ping" })), chunk(json!(null)), delta("b")]);
    assert_eq!(texts(&out.rows[0]), &json!(["a", "b"]));
    assert_eq!(out.notes, [Note { message: "2 chunk rows that dsh cannot read: left out".into(), is_lossy: true }]);
}
