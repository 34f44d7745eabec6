"""Writes order.txt: the functions that most runs use, which build.rs keeps on neighbouring pages.

A stale list costs only speed and memory. Its hashes change with kit's version, its dependencies
and the compiler, so renew it for each release. With valgrind installed:

    cargo rustc --release --bin kit -- -C strip=none
    python3 link/order.py target/release/kit
"""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Launch = Callable[..., subprocess.Popen[bytes]]
# Long enough, under valgrind, for what kit does after it has answered.
SETTLE = 2


class Model(BaseHTTPRequestHandler):
    """Reads a file if asked to "work", and otherwise just answers."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        delta: dict[str, Any] = {"content": "Done."}
        if request["messages"][-1]["content"] == "work":
            function = {"name": "read", "arguments": json.dumps({"path": "a.txt"})}
            delta["tool_calls"] = [{"id": "1", "function": function}]
        choice = {"index": 0, "delta": delta, "finish_reason": "stop"}
        event = {"created": 1, "choices": [choice], "usage": {"prompt_tokens": 1}}
        self.answer("text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())

    def do_GET(self) -> None:
        """Lists its models, and like most servers has nothing else that kit asks for."""
        status = 200 if self.path.endswith("/models") else 404
        self.answer("application/json", b'{"data": [{"id": "any"}]}', status)

    def answer(self, kind: str, body: bytes, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))


def editor_session(prompts: list[str], launch: Launch, cwd: Path) -> None:
    kit = launch(["acp", "--approval", "auto"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(method: str, **params: object) -> Any:
        assert kit.stdin and kit.stdout
        frame = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        kit.stdin.write(json.dumps(frame).encode() + b"\n")
        kit.stdin.flush()
        return next(reply for reply in map(json.loads, kit.stdout) if "id" in reply)["result"]

    offers = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False, "_meta": {}}
    editor = {"name": "editor", "title": "An editor", "version": "1.0"}
    ask("initialize", protocolVersion=1, clientCapabilities=offers, clientInfo=editor)
    session = ask("session/new", cwd=str(cwd), mcpServers=[])["sessionId"]
    time.sleep(SETTLE)
    for prompt in prompts:
        ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": prompt}])
    kit.communicate()


def terminal_session(launch: Launch, _: Path) -> None:
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    kit = launch([], stdin=terminal, stdout=terminal, start_new_session=True)
    os.read(screen, 1 << 16)
    time.sleep(SETTLE)
    os.write(screen, b"hello")
    time.sleep(SETTLE)
    kit.terminate()
    kit.wait()


def functions_used(kit: str, url: str, scene: Callable[[Launch, Path], None]) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        cwd, profile = Path(folder, "project"), Path(folder, "profile")
        cwd.mkdir()
        (cwd / "a.txt").write_text("a\n")
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no"]
        command = [*valgrind, f"--callgrind-out-file={profile}", kit]
        model = ["--provider-url", url, "--provider-api-key", "none", "--model", "custom/any"]
        env = {"HOME": folder, "PATH": os.environ["PATH"], "TERM": "xterm-256color"}

        def launch(arguments: list[str], **streams: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command + arguments + model, cwd=cwd, env=env, **streams)

        scene(launch, cwd)
        names = re.findall(r"^c?fn=\(\d+\) (_[ZR][\w$.]+)", profile.read_text(), re.MULTILINE)
    # The start of a name and its hash are enough.
    return {re.sub(r"^(.{1,100}).*(17h[0-9a-f]{16}E).*", r"\1*\2", name) for name in names}


def main(kit: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    scenes: list[Callable[[Launch, Path], None]] = [
        partial(editor_session, []),
        partial(editor_session, ["hi", "hi\nagain"]),
        terminal_session,
        partial(editor_session, ["work"]),
    ]
    order: dict[str, None] = {}
    for scene in scenes:
        order |= dict.fromkeys(sorted(functions_used(os.path.abspath(kit), url, scene)))
    Path(__file__).with_suffix(".txt").write_text("".join(f"{name}\n" for name in order))


if __name__ == "__main__":
    main(*sys.argv[1:])
