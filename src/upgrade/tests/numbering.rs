use super::*;

fn title(seqs: Value) -> Value {
    row("session/title", json!({ "messageSeqs": seqs }))
}

#[test]
fn references_follow_their_rows_and_origins_keep_the_old_lines() {
    let range = json!({ "op": "replace", "start": 3, "end": 4 });
    let checkpoint = citing(with(prompt("sum"), "surfaceOp", range), json!([3, 4]));
    let rows = [packed(&["a", "b", "c"]), prompt("x"), prompt("y"), title(json!([4])), checkpoint];
    let out = upgraded(0, rows.clone());
    assert_eq!(out.rows[3]["data"]["messageSeqs"], json!([2]));
    assert_eq!(out.rows[4]["surfaceOp"], json!({ "op": "replace", "startSeq": 1, "endSeq": 2 }));
    assert_eq!(out.rows[4]["sourceEventSeqs"], json!([1, 2]));
    let log = convert(old_log(json!({ "version": 0 }), rows), &[]).unwrap().log;
    assert_eq!(log.rows.iter().map(|row| row.origin.unwrap().line).collect::<Vec<_>>(), [2, 3, 4, 5, 6]);
}

#[test]
fn a_wide_range_is_mapped_by_its_ends() {
    let rows = [prompt("x"), packed(&["a"; 5_000]), prompt("y"), citing(prompt("z"), json!([[0, 5_001]]))];
    assert_eq!(upgraded(0, rows).rows[3]["sourceEventSeqs"], json!([[0, 2]]));
}

#[test]
fn lost_rows_leave_a_hole_that_references_to_them_point_into() {
    let out = upgraded(0, [packed(&["a", "b"]), prompt("x"), at(5, prompt("y")), title(json!([3, 5]))]);
    assert_eq!(out.outline(), "0 assistant/attempt, 1 user/message, 4 user/message, 5 session/title");
    assert_eq!(out.rows[3]["data"]["messageSeqs"], json!([2, 4]));
}

#[test]
fn a_second_writers_rows_still_collide_and_do_not_split_the_stream() {
    let closers = [mark("step/end"), mark("turn/end")];
    let live = [at(3, delta("c")), finish("stop"), citing(reply("abc"), json!([[1, 4]])), mark("step/end")];
    let out = upgraded(0, [mark("step/start"), packed(&["a", "b"])].into_iter().chain(closers).chain(live));
    let outline = "0 step/start, 1 system/message, 2 step/end, 3 turn/end, 2 assistant/message, 3 step/end";
    assert_eq!(out.outline(), outline);
    assert_eq!(out.rows[4]["data"]["stream"][0]["texts"], json!(["a", "b", "c"]));
}

#[test]
fn writers_that_take_turns_each_keep_their_own_count() {
    let out = upgraded(3, [prompt("a0"), prompt("a1"), prompt("a2"), at(1, prompt("b1")), at(3, prompt("a3"))]);
    assert_eq!(out.rows.iter().map(|row| row["seq"].as_u64().unwrap()).collect::<Vec<_>>(), [0, 1, 2, 1, 3]);
}

#[test]
fn a_batch_that_was_written_twice_is_kept_once() {
    let batch = [at(0, prompt("x")), packed(&["a", "b"]), citing(reply("ab"), json!([1, 2]))];
    let out = upgraded(0, batch.iter().chain(&batch).cloned());
    assert_eq!(out.outline(), "0 user/message, 1 assistant/message");
    assert!(out.has_note("3 rows written twice"));
}

#[test]
fn one_wrong_seq_is_neither_a_hole_nor_a_second_writer() {
    let out = upgraded(2, [prompt("x"), at(900, prompt("y")), at(2, title(json!([1])))]);
    assert_eq!(out.outline(), "0 user/message, 1 user/message, 2 session/title");
    assert!(out.has_note("1 row with a wrong or missing seq"));
}

#[test]
fn a_seed_length_becomes_a_marker_wherever_it_falls() {
    let seeded = |length: u64| {
        let rows = [packed(&["a", "b"]), row("session/end-seed", json!({})), prompt("x")];
        let out = Outcome::of(old_log(json!({ "version": 1, "seedLength": length }), rows), &[]);
        assert_eq!((&out.header["isSeeded"], out.header.get("seedLength")), (&json!(true), None));
        (out.rows.iter().position(|row| row["data"]["inherited"] == true), out.rows.len())
    };
    assert_eq!([0, 2, 3, 99].map(seeded), [(Some(0), 4), (Some(1), 3), (Some(2), 4), (Some(3), 4)]);
}

#[test]
fn a_turn_that_a_restart_cut_off_is_ended() {
    let queued = row("agent/inbox/spliced", json!({ "target": "next-turn", "inserted": [prompt("x")["data"]] }));
    for version in 0..4 {
        let out = upgraded(version, [mark("turn/start"), queued.clone(), row("turn/start", json!({ "turn": 2 }))]);
        assert_eq!(out.outline(), "0 turn/start, 1 agent/inbox/spliced, 2 turn/end, 3 turn/start");
        assert_eq!(out.rows[2]["data"], json!({ "turn": 1, "reason": { "kind": "interrupted" } }));
    }
}

proptest::proptest! {
    #[test]
    fn rows_in_any_order_with_any_seqs_convert_and_keep_every_prompt(
        version in 0..4u64,
        picks in proptest::collection::vec((0..10usize, proptest::option::weighted(0.2, 0..40u64)), 0..40),
    ) {
        let kinds = |at: usize| [
            prompt(&at.to_string()),
            citing(reply("r"), json!([[2, 9], 1])),
            with(reply("r"), "surfaceOp", json!({ "op": "replace", "start": 7, "end": 3 })),
            packed(&["a", "b", "c"]),
            finish("stop"),
            mark("step/start"),
            mark("step/end"),
            row("request/header", json!({ "header": { "system": at.to_string() } })),
            row("tool/result", json!(null)),
            title(json!([5, 30, "x"])),
        ];
        let rows = picks.iter().enumerate().map(|(at, &(kind, seq))| with(kinds(at)[kind].clone(), "seq", json!(seq)));
        let out = Outcome::of(old_log(json!({ "version": version, "seedLength": 6 }), rows), &[]);
        let prompts = out.rows.iter().filter(|row| row["data"]["source"]["kind"] == "user").count();
        assert_eq!(prompts, picks.iter().filter(|(kind, _)| *kind == 0).count());
    }
}
