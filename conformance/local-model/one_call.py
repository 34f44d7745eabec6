"""Stands before llama-server, and ends each streamed chat reply at its first whole tool call.

    python3 one_call.py PORT SERVER_PORT

SmolLM3 often follows a call with a closing fence or prose, and llama-server then fails the whole
reply. Without this, an eval would mostly measure how an agent takes that one error.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def is_whole(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def ending(timings: dict[str, int]) -> bytes:
    usage = {
        "prompt_tokens": timings["cache_n"] + timings["prompt_n"],
        "prompt_tokens_details": {"cached_tokens": timings["cache_n"]},
        "completion_tokens": timings["predicted_n"],
    }
    choice = {"index": 0, "delta": {}, "finish_reason": "tool_calls"}
    event = json.dumps({"choices": [choice], "usage": usage})
    return f"\ndata: {event}\n\ndata: [DONE]\n\n".encode()


def up_to_first_call(lines: Iterable[bytes]) -> Iterator[bytes]:
    arguments = ""
    for line in lines:
        yield line
        event = json.loads(line.removeprefix(b"data:")) if line.startswith(b"data: {") else {}
        for choice in event.get("choices", []):
            for call in choice["delta"].get("tool_calls", []):
                arguments += call["function"].get("arguments", "")
        if "timings" in event and is_whole(arguments):
            yield ending(event["timings"])
            return


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps({**request, "timings_per_token": True})
        # Closing the connection stops the model.
        with closing(HTTPConnection("127.0.0.1", int(sys.argv[2]))) as server:
            server.request("POST", self.path, body, {"content-type": "application/json"})
            with server.getresponse() as reply:
                self.send_response(reply.status)
                self.send_header("content-type", reply.getheader("content-type", "text/plain"))
                self.end_headers()
                self.wfile.writelines(up_to_first_call(reply))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Relay).serve_forever()
