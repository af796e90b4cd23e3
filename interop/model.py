"""A stand-in for the model's API, on loopback. It gives one fixed reply, and keeps what it was sent."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

REPLY: dict[str, dict[str, Any]] = {
    "message_start": {"message": {"id": "reply", "role": "assistant", "content": [], "usage": {"input_tokens": 1}}},
    "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
    "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "Noted."}},
    "content_block_stop": {"index": 0},
    "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    "message_stop": {},
}


class Model:
    def __init__(self, url: str) -> None:
        self.url = url
        self.conversations: list[list[dict[str, Any]]] = []
        self.was_asked = threading.Event()
        # Clearing this keeps the host in the middle of its turn.
        self.may_answer = threading.Event()
        self.may_answer.set()

    def answer(self, request: dict[str, Any]) -> bytes:
        # A request without tools is no turn: it asks for a title.
        if request.get("tools"):
            self.conversations.append(request["messages"])
            self.was_asked.set()
            self.may_answer.wait()
        events = (f"event: {name}\ndata: {json.dumps({'type': name} | body)}\n\n" for name, body in REPLY.items())
        return "".join(events).encode()


@contextmanager
def serve() -> Iterator[Model]:
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = model.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        model = Model(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield model
        finally:
            model.may_answer.set()
            server.shutdown()
