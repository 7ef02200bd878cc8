"""A scripted model server on loopback. It speaks both providers' protocols."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """An HTTP answer exactly as given. A body that is an iterator is sent piece by piece."""

    status: int
    body: object = b""
    headers: tuple = ()


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        turns = [message["content"] for message in self.body["messages"]]
        return "\n".join([self.body.get("system", ""), *turns])


STALL = object()
HANG_UP = object()
# Blank lines without end, as gateways send to keep a connection open.
TRICKLE = object()


def completion(content, finish_reason="stop", model="scripted-1"):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": model,
        "system_fingerprint": "fp_1",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": content},
                "finish_reason": finish_reason,
            }
        ],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
    }


class ModelServer(ThreadingHTTPServer):
    """`script` maps a request to a reply's text, a `Raw`, STALL, TRICKLE or HANG_UP."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model = "scripted-1"
        self.script = lambda seen: ""
        self.requests = []
        self.stalling = threading.Semaphore(0)
        self.closing = threading.Event()
        self.turn = threading.Lock()

    def play(self, *answers):
        """These in order, and the last one from then on."""
        left = list(answers)
        self.script = lambda seen: left.pop(0) if len(left) > 1 else left[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = Seen(self.path, {name.lower(): v for name, v in self.headers.items()}, body)
        with self.server.turn:
            self.server.requests.append(seen)
            answer = self.server.script(seen)
        if answer is STALL:
            self.server.stalling.release()
            self.server.closing.wait()
        elif answer is TRICKLE:
            self._trickle()
        elif isinstance(answer, str):
            self._send(Raw(200, completion(answer, model=self.server.model)))
        elif answer is not HANG_UP:
            self._send(answer)

    def _send(self, answer):
        pieces, standard = answer.body, {"Content-Type": "application/json"}
        if not isinstance(pieces, Iterator):
            pieces = [pieces if isinstance(pieces, bytes) else json.dumps(pieces).encode()]
            standard["Content-Length"] = len(pieces[0])
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in (standard | dict(answer.headers)).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    def _trickle(self):
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            while not self.server.closing.wait(0.01):
                self.wfile.write(b"\n")

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
