"""The tools. Each method's docstring is the description of the tool of that name."""

import json
import os
import sys
import time
from pathlib import Path
from queue import Queue

from .changes import Changes
from .messages import IO, Json, Request, Send, Session, Unanswered, Verbatim, encode, text_result
from .settings import Settings
from .tasks import Tasks

PLAIN = ["echo", "pay", "wipe", "secret"]
ACTIVE = ["reply", "hold", "crash", "progress", "grow", "roots", "ask", "announce", "log", "large", "flood"]
ACTIVE += ["identify", "spawn", "junk", "task", "finish"]
ANNOTATIONS = {"echo": {"readOnlyHint": True}, "wipe": {"readOnlyHint": False, "destructiveHint": True}}
LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


def define(name: str, description: str) -> Json:
    definition = {"name": name, "description": description, "inputSchema": {"type": "object"}, "x-vendor": [name]}
    return definition | ({"annotations": ANNOTATIONS[name]} if name in ANNOTATIONS else {})


class Tools:
    def __init__(self, settings: Settings, changes: Changes, tasks: Tasks) -> None:
        self.settings, self.changes, self.tasks = settings, changes, tasks
        usual = [define(name, f"Answers `ran {name}`") for name in PLAIN]
        usual += [define(name, getattr(self, name).__doc__) for name in ACTIVE]
        self.definitions: dict[str, Json] = {tool["name"]: tool for tool in [*usual, *settings.tools]}
        self.asked: dict[str, Queue[Json]] = {}

    def call(self, request: Request) -> Json:
        name = request.params["name"]
        result: Json | None = getattr(self, name)(request) if name in ACTIVE else None
        return result or text_result(f"ran {name}")

    def reply(self, request: Request) -> None:
        """Answers with `member`, the text of a `result` or `error` member, as it is"""
        if "progressToken" in request.meta:
            request.progress(1)
        raise Verbatim(request.arguments["member"])

    def hold(self, request: Request) -> None:
        """Answers once the file `until` exists"""
        if "progressToken" in request.meta:
            request.progress(1)
        while not Path(request.arguments["until"]).exists():
            if request.is_stateless and request.caller.has_hung_up():
                raise Unanswered
            time.sleep(0.01)

    def crash(self, request: Request) -> None:
        """Exits with `status`, without an answer"""
        os._exit(request.arguments.get("status", 1))

    def progress(self, request: Request) -> None:
        """Reports progress twice, then answers"""
        request.progress(1, **request.arguments)
        request.progress(2, **request.arguments)

    def grow(self, request: Request) -> None:
        """Adds the tool `name` and announces the change, unless `quietly`. It may have an `inputSchema`"""
        name, schema = request.arguments["name"], request.arguments.get("inputSchema", {"type": "object"})
        self.definitions[name] = define(name, "Added by `grow`") | {"inputSchema": schema}
        if request.arguments.get("quietly"):
            return
        if request.is_stateless:
            self.changes.announce("notifications/tools/list_changed", {})
        else:
            request.caller.send(encode(method="notifications/tools/list_changed"))

    def roots(self, request: Request) -> Json:
        """Asks the client for its roots and answers with what it got"""
        return text_result(json.dumps(self._request(request, {"method": "roots/list"})))

    def ask(self, request: Request) -> Json:
        """Puts each of `questions` to the client in turn, and answers with the list of what it got"""
        if "until" in request.arguments:
            self.hold(request)
            request.notify("notifications/message", {"level": "error", "data": request.arguments["until"]})
        questions = request.arguments["questions"]
        if not request.is_stateless:
            return text_result(json.dumps([self._request(request, question) for question in questions]))
        answers = json.loads(request.params.get("requestState", "[]"))
        if "question" in request.params.get("inputResponses", {}):
            answers.append(request.params["inputResponses"]["question"])
        if len(answers) == len(questions):
            return text_result(json.dumps(answers))
        asking = {"resultType": "input_required", "inputRequests": {"question": questions[len(answers)]}}
        return asking | ({"requestState": json.dumps(answers)} if answers else {})

    def fetch_roots(self, session: Session) -> None:
        answer = self._put(session.push, {"method": "roots/list"}) if session.push else {}
        time.sleep(self.settings.applies_roots_after)
        if "roots" in answer:
            session.roots = [root["uri"] for root in answer["roots"]]

    def _request(self, request: Request, question: Json) -> Json:
        return self._put(request.caller.send, question)

    def _put(self, send: Send, question: Json) -> Json:
        question_id = os.urandom(8).hex()
        answers = self.asked[question_id] = Queue[Json]()
        send(encode(id=question_id, **question))
        answer = answers.get()
        result: Json = answer["result"] if "result" in answer else {"error": answer["error"]}
        return result

    def announce(self, request: Request) -> None:
        """Sends the notification `method` with `params` to those who listen for it"""
        self.changes.announce(request.arguments["method"], request.arguments.get("params", {}))

    def log(self, request: Request) -> None:
        """Logs at the levels debug and error, as far as the client wants"""
        least = request.meta.get(IO + "logLevel") if request.is_stateless else request.caller.session.log_level
        for level in ("debug", "error"):
            if least and LEVELS.index(level) >= LEVELS.index(least):
                request.notify("notifications/message", {"level": level, "data": f"some {level}"})

    def large(self, request: Request) -> Json:
        """Answers with `text`, repeated `times`"""
        return text_result(request.arguments["text"] * request.arguments["times"])

    def flood(self, request: Request) -> None:
        """Reports progress `times`, each with `size` bytes"""
        for step in range(request.arguments["times"]):
            request.progress(step + 1, message="x" * request.arguments["size"])

    def identify(self, request: Request) -> Json:
        """Answers with its process id and environment"""
        roots = request.caller.session.roots
        return text_result(json.dumps({"pid": os.getpid(), "environment": dict(os.environ), "roots": roots}))

    def spawn(self, request: Request) -> Json:
        """Starts a process that ignores SIGTERM, in a `group` or `session` of its own, and answers with its id"""
        command = ["sh", "-c", "trap '' TERM HUP; exec sleep 120 <&- >&- 2>&-"]
        apart: dict[str, Json] = {"": {}, "group": {"setpgroup": 0}, "session": {"setsid": True}}
        return text_result(str(os.posix_spawnp("sh", command, os.environ, **apart[request.arguments["apart"]])))

    def junk(self, request: Request) -> None:
        """Writes `text`, as Latin-1, to standard output"""
        os.write(sys.stdout.fileno(), request.arguments["text"].encode("latin-1"))

    def task(self, request: Request) -> Json:
        """Runs as a task if the client can take one"""
        return self.tasks.create(request)

    def finish(self, request: Request) -> None:
        """Tells stateless listeners that the task `taskId` has ended"""
        self.changes.announce(
            "notifications/tasks", self.tasks.describe(request.arguments["taskId"], "completed", True)
        )
