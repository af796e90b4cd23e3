"""A coding agent's endless conversation, as the batches of rows that the host appends. In format V4 or V0."""

import json
import random
from collections.abc import Iterator
from uuid import UUID

from bench.text import Text
from interop.layout import Row

Batches = Iterator[list[Row]]

MODEL = {"provider": "deepseek-official", "model": "deepseek-v4-flash"}
FAILURE = {"message": "connection reset", "code": "TRANSPORT"}
# This turn and every twentieth after it fail in mid-reply, which leaves something to recover.
FAILED_TURN = 2


class Conversation:
    def __init__(self, rng: random.Random, text: Text, version: int) -> None:
        self.rng, self.text, self.version = rng, text, version
        # A V0 log stores each chunk of a reply as an event, and is made here with more and shorter steps.
        self.verbosity = 1 if version == 4 else 0.38
        self.time = 1_780_000_000_000 + rng.randrange(10**10)
        self.id = f"session-{self.new_id()}"
        self.seq = self.turn = self.step = 0

    def new_id(self) -> str:
        return str(UUID(bytes=self.rng.randbytes(16), version=4))

    def header(self) -> Row:
        header = {"type": "session", "version": self.version, "id": self.id, "createdAt": self.time}
        header |= {"cwd": f"/home/dev/project-{self.rng.randrange(10)}", "delegationDepth": 0}
        return header | ({"isSeeded": False} if self.version == 4 else {})

    def event(self, kind: str, data: Row, **envelope: object) -> Row:
        self.seq += 1
        self.time += self.rng.randrange(400)
        return {"type": kind, "seq": self.seq - 1, "time": self.time, "data": data} | envelope

    def in_step(self, kind: str, data: Row, **envelope: object) -> Row:
        return self.event(kind, {"turn": self.turn, "step": self.step} | data, **envelope)

    def message(self, role: str, content: list[Row], **source: object) -> Row:
        return {"id": self.new_id(), "role": role, "content": content, "source": source}

    def next_turn(self) -> Batches:
        self.turn += 1
        prompt = self.message("user", text_blocks(self.text.prose(30)), kind="user")
        queue = {"target": "next-turn", "start": 0}
        yield [
            self.event("agent/inbox/spliced", queue | {"inserted": [prompt]}),
            self.event("turn/start", {"turn": self.turn}),
            self.event("agent/inbox/spliced", queue | {"removedCount": 1, "inserted": []}),
        ]
        steps, fails = self.rng.randint(1, 10), self.turn % 20 == FAILED_TURN
        for step in range(1, steps + 1):
            self.step = step
            yield [self.in_step("step/start", {}), *(self.opening(prompt) if step == 1 else [])]
            yield from self.reply(calls_tool=step < steps, fails=fails and step == steps)
        reason = {"kind": "error", "error": FAILURE} if fails else {"kind": "completed"}
        yield [self.event("turn/end", {"turn": self.turn, "reason": reason})]

    def opening(self, prompt: Row) -> Iterator[Row]:
        if self.turn > 1:
            yield self.event("user/message", prompt, surfaceOp="append")
            return
        system = self.text.prose(800)
        schema = {"type": "object", "properties": {"command": {"type": "string"}}}
        tools = [{"name": f"tool{n}", "description": self.text.prose(120), "parameters": schema} for n in range(20)]
        request: Row = {"config": MODEL, "tools": tools}
        if self.version == 4:
            head = self.message("system", text_blocks(system), kind="system-prompt")
            yield self.in_step("system/message", {"message": head}, surfaceOp="append")
        else:
            request["system"] = system
        yield self.event("user/message", prompt, surfaceOp="append")
        title = {"title": self.text.prose(1).split()[0], "messageSeqs": [self.seq - 1], "source": {"kind": "fallback"}}
        yield self.event("session/title", title)
        yield self.event("request/header", {"header": request, "reason": "initial"})

    def reply(self, *, calls_tool: bool, fails: bool) -> Batches:
        parts = {
            "reasoning": self.text.tokens(170 * self.verbosity),
            "text": self.text.tokens((25 if calls_tool else 220) * self.verbosity),
        }
        call = {"id": f"call_{self.rng.randbytes(12).hex()}", "name": "tool0"}
        if calls_tool:
            arguments = json.dumps({"command": self.text.code(4 * self.verbosity)})
            parts["tool-call"] = [arguments[at : at + 4] for at in range(0, len(arguments), 4)]
        blocks: list[Row] = [
            {"type": kind}
            | (call | {"arguments": "".join(tokens)} if kind == "tool-call" else {"text": "".join(tokens)})
            for kind, tokens in parts.items()
        ]
        usage = {"inputTokens": self.rng.randrange(200_000), "outputTokens": sum(map(len, parts.values()))}

        stream: list[Row] = []
        for index, (kind, tokens) in enumerate(parts.items()):
            gaps = self.rng.choices((0, 0, 1, 1, 2, 7, 12, 21), k=len(tokens) - 1)
            run = {"type": f"{kind}-chunks", "time0": self.time, "index": index, "dt": gaps}
            stream.append(self.chunk("block-start", index=index, blockType=kind))
            stream.append(run | (call | {"args": tokens} if kind == "tool-call" else {"texts": tokens}))
        if fails:
            stream.append(self.chunk("finish", reason={"kind": "error", "failure": FAILURE}))
        else:
            stream += [self.chunk("block-end", index=index, block=block) for index, block in enumerate(blocks)]
            stream.append(self.chunk("usage", usage=usage))
            stream.append(self.chunk("finish", reason={"kind": "tool-calls" if calls_tool else "stop"}))

        data = {"message": self.message("assistant", blocks, kind="model", **MODEL), "usage": usage}
        rows = list(self.settled(stream, None if fails else data))
        if calls_tool:
            yield [*rows, self.in_step("tool/call", {"callId": call["id"], "name": "tool0", "arguments": arguments})]
            rows = [self.tool_result(call["id"])]
        yield [*rows, self.in_step("step/end", {})]

    def chunk(self, kind: str, **members: object) -> Row:
        return {"type": "chunk", "time": self.time, "chunk": {"type": kind} | members}

    def settled(self, stream: list[Row], reply: Row | None) -> Iterator[Row]:
        """V4 keeps a stream inside the reply or the failed attempt. V0 has it in rows before the reply."""
        if self.version == 4:
            delivered = {"sessionId": self.id, "sessionFormatVersion": 4, "throughSeq": self.seq - 1}
            yield self.event("session-log-deepseek/delivery-accepted", delivered)
            if reply:
                yield self.in_step("assistant/message", reply | {"stream": stream}, surfaceOp="append")
            else:
                yield self.in_step("assistant/attempt", {"stream": stream})
            return
        first = self.seq
        for record in stream:
            if "chunk" in record:
                yield self.in_step("assistant/chunk", {"chunk": record["chunk"]})
            else:
                run = {"type": record.pop("type"), "seq0": self.seq, "time0": record.pop("time0")}
                yield run | {"data": {"turn": self.turn, "step": self.step} | record}
                self.seq += len(record["dt"]) + 1
        if reply:
            yield self.in_step("assistant/message", reply, sourceEventSeqs=[[first, self.seq - 1]], surfaceOp="append")

    def tool_result(self, call: str) -> Row:
        result = {"toolCallId": call, "content": text_blocks(self.text.code(70 * self.verbosity)), "isError": False}
        if self.version == 4:
            message = self.message("tool", [], kind="tool", callId=call) | result
        else:
            message = self.message("user", [{"type": "tool-result"} | result], kind="tool", callId=call)
        return self.in_step("tool/result", {"message": message}, sourceEventSeqs=[self.seq - 1], surfaceOp="append")


def text_blocks(text: str) -> list[Row]:
    return [{"type": "text", "text": text}]
