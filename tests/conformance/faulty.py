"""faulty.py REQUIREMENT AGENT...: relays an agent's traffic, and breaks that one requirement."""

import json
import os
import subprocess
import sys
import threading
from typing import Any

Json = dict[str, Any]

FAULT = sys.argv[1]
ERROR = {"code": -32603, "message": "Broken"}
CHUNK = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Scripted"}}
CALL = {"sessionUpdate": "tool_call", "toolCallId": "extra", "title": "Extra"}
OPTION = {"id": "extra", "name": "Extra"}

# Fields laid over the result of a method.
RESULTS: dict[str, tuple[str, Json]] = {
    "version": ("initialize", {"protocolVersion": 2}),
    "unknown-version": ("initialize", {"protocolVersion": 65535}),
    "agent-info": ("initialize", {"agentInfo": None}),
    "unoffered-login": ("initialize", {"authMethods": [{**OPTION, "type": "terminal"}]}),
    "session-ids": ("session/new", {"sessionId": "same"}),
    "option-defaults": ("session/new", {"configOptions": [{**OPTION, "type": "select"}]}),
    "unoffered-booleans": ("session/new", {"configOptions": [{**OPTION, "type": "boolean"}]}),
    "list-empty": ("session/list", {"sessions": None}),
    "set-option": ("session/set_config_option", {"configOptions": []}),
    "prompt": ("session/prompt", {"stopReason": "done"}),
    "cancel": ("session/prompt", {"stopReason": "end_turn"}),
    "cancel-permission": ("session/prompt", {"stopReason": "end_turn"}),
    "close": ("session/prompt", {"stopReason": "end_turn"}),
}

# What is answered to a request that holds this text, which the agent then never sees.
ANSWERS: dict[str, tuple[str, Json]] = {
    "unknown-method": ("_conformance/", {"error": ERROR}),
    "notifications": ("session/cancel", {"error": ERROR}),
    "mcp-stdio": ("/bin/sh", {"error": ERROR}),
    "resource-link": ("resource_link", {"error": ERROR}),
    "load": ("session/load", {"result": {}}),
    "list-cursor": ("cursor", {"result": {"sessions": []}}),
    "delete": ("session/delete", {"result": {}}),
    "delete-unknown": ("session/delete", {"error": ERROR}),
}

# What is sent just before a prompt's response.
UPDATES: dict[str, Json] = {
    "tool-calls": CALL,
    "schema": {**CALL, "title": 7},
    "absolute-paths": {**CALL, "locations": [{"path": "notes.txt"}]},
    "line-numbers": {**CALL, "locations": [{"path": "/notes.txt", "line": 0}]},
    "unoffered-updates": {"sessionUpdate": "notice", "severity": "info", "title": "Extra"},
}
REQUESTS = {
    "unoffered-fs": "fs/read_text_file",
    "unoffered-terminal": "terminal/output",
    "unoffered-questions": "elicitation/create",
}
LINES = {"utf-8": b'{"jsonrpc": "2.0", "method": "_caf\xe9"}', "stdout": b"Ready!"}

agent = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
requests: dict[object, Json] = {}
output = threading.Lock()


def write(line: bytes) -> None:
    with output:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def send(frame: Json) -> None:
    write(json.dumps({"jsonrpc": "2.0", **frame}).encode())


def update(session: str, content: Json) -> None:
    send({"method": "session/update", "params": {"sessionId": session, "update": content}})


def relay_input() -> None:
    assert agent.stdin
    for line in sys.stdin:
        frame = json.loads(line)
        method = frame.get("method")
        if method and "id" in frame:
            requests[frame["id"]] = frame
        if FAULT in ANSWERS and ANSWERS[FAULT][0] in line:
            send({"id": frame.get("id"), **ANSWERS[FAULT][1]})
            continue
        if (FAULT, method) == ("cwd", "session/new"):
            frame["params"]["cwd"] = os.getcwd()
        elif (FAULT, method) == ("resume", "session/resume"):
            frame["method"] = "session/load"
        agent.stdin.write(json.dumps(frame).encode() + b"\n")
        agent.stdin.flush()
    if FAULT != "exit":
        agent.stdin.close()


def end_turn(response: Json, session: str) -> None:
    if FAULT in UPDATES:
        update(session, UPDATES[FAULT])
    elif FAULT in REQUESTS:
        send({"id": "extra", "method": REQUESTS[FAULT], "params": {"sessionId": session}})
    elif FAULT in LINES:
        write(LINES[FAULT])
    elif FAULT == "update-session":
        update("another", CHUNK)
    elif FAULT == "one-response":
        send(response)
    elif FAULT == "responses":
        response["error"] = ERROR
    elif FAULT == "cancel-request":
        response = {"id": response["id"], "error": ERROR}
    send(response)
    if FAULT == "cancel-is-final":
        update(session, CHUNK)


def relay_output(frame: Json) -> None:
    request = {} if "method" in frame else requests.get(frame["id"], {})
    if FAULT in RESULTS and RESULTS[FAULT][0] == request.get("method"):
        frame["result"].update(RESULTS[FAULT][1])
    elif FAULT == "string-ids" and request:
        frame["id"] = int(frame["id"])
    elif (FAULT, frame.get("method")) == ("terminal-release", "terminal/release"):
        frame["method"] = "terminal/kill"
    if request.get("method") == "session/prompt":
        end_turn(frame, request["params"]["sessionId"])
    else:
        send(frame)


threading.Thread(target=relay_input, daemon=True).start()
assert agent.stdout
for received in agent.stdout:
    relay_output(json.loads(received))
