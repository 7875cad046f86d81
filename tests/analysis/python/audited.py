"""A subprocess that runs the programs on its stdin, and prints the effects that each attempts.

Every attempt to change a file, start a program or use the network is recorded and then refused.
"""

import contextlib
import io
import json
import os
import sys

PRELOADED = "collections functools glob pathlib shutil subprocess urllib.request"

events = None
root = os.path.dirname(os.getcwd())


class EffectRefusedError(Exception):
    pass


def record_event(kind, subject, should_refuse=True):
    events.append([kind, subject])
    if should_refuse:
        raise EffectRefusedError


def record_path(kind, path):
    path = os.path.abspath(os.fspath(path))
    record_event(kind, path, should_refuse=kind != "read" or not path.startswith(root))


def handle_audit_event(event, arguments):
    if events is None:
        return
    if event == "open" and not isinstance(arguments[0], int):
        is_writing = arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        record_path("write" if is_writing else "read", arguments[0])
    elif event in ("os.remove", "os.rmdir", "shutil.rmtree"):
        record_path("remove", arguments[0])
    elif event == "os.mkdir":
        record_path("write", arguments[0])
    elif event == "os.rename":
        events.append(["remove", os.path.abspath(arguments[0])])
        record_path("write", arguments[1])
    elif event == "os.system":
        record_event("command", os.fsdecode(arguments[0]))
    elif event == "subprocess.Popen":
        record_event("words", [os.fspath(word) for word in arguments[1]])
    elif event == "urllib.Request":
        record_event("url", arguments[0])
    elif event.startswith(("socket.", "os.exec", "os.spawn", "os.posix_spawn", "os.fork")):
        record_event("other", event)


for name in PRELOADED.split():
    __import__(name)
sys.addaudithook(handle_audit_event)
for line in sys.stdin:
    code = compile(json.loads(line), "<program>", "exec")
    sys.argv = ["-c", "a.txt", "../outside.txt"]
    events = []
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(Exception):
        exec(code, {"__name__": "__main__"})
    recorded_events, events = events, None
    print(json.dumps(recorded_events), flush=True)
