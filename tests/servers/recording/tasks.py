"""Tasks of both eras. Each has ended with `ran task` by the time it is asked about, and anyone may ask."""

from .messages import IO, Json, Refusal, Request, text_result

TIME = "2026-01-01T00:00:00Z"


class Tasks:
    def __init__(self, server_name: str) -> None:
        self.result = text_result(f"ran task on {server_name}")
        self.ids: list[str] = []

    def describe(self, task_id: str, status: str, is_stateless: bool) -> Json:
        task: Json = {"taskId": task_id, "status": status, "createdAt": TIME, "lastUpdatedAt": TIME}
        if not is_stateless:
            return task | {"ttl": None}
        return task | {"ttlMs": None} | ({"result": self.result} if status == "completed" else {})

    def create(self, request: Request) -> Json:
        """Gives the plain result to a client that has not asked for a task."""
        extensions = request.meta.get(IO + "clientCapabilities", {}).get("extensions", {})
        if not (IO + "tasks" in extensions if request.is_stateless else "task" in request.params):
            return self.result
        self.ids.append(f"task-{len(self.ids) + 1}")
        task = self.describe(self.ids[-1], "working", request.is_stateless)
        return task | {"resultType": "task"} if request.is_stateless else {"task": task}

    def answer(self, request: Request) -> Json:
        if request.method == "tasks/list":
            return {"tasks": [self.describe(each, "completed", False) for each in self.ids]}
        task_id = request.params["taskId"]
        if task_id not in self.ids:
            raise Refusal(-32602, "No such task")
        match request.method:
            case "tasks/get":
                return self.describe(task_id, "completed", request.is_stateless)
            case "tasks/result":
                return self.result | {"_meta": {IO + "related-task": {"taskId": task_id}}}
        return {} if request.is_stateless else self.describe(task_id, "cancelled", False)
