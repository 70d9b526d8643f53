"""Tells of changes outside any call, to those who asked."""

from contextlib import suppress

from .messages import IO, Json, Request, Session, encode


def _wants(wanted: Json, method: str, params: Json) -> bool:
    match method.split("/")[1:]:
        case ["resources", "updated"]:
            return params["uri"] in wanted.get("resourceSubscriptions", [])
        case ["tasks"]:
            return params["taskId"] in wanted.get("taskIds", [])
        case [listing, "list_changed"]:
            return bool(wanted.get(f"{listing}ListChanged"))
    return False


class Changes:
    def __init__(self) -> None:
        self.sessions: list[Session] = []
        self.listening: list[Request] = []

    def listen(self, request: Request) -> None:
        self.listening.append(request)
        self._tell(
            request, "notifications/subscriptions/acknowledged", {"notifications": request.params["notifications"]}
        )

    def cancel(self, session: Session, request_id: object) -> None:
        for request in list(self.listening):
            if (request.caller.session, request.id) == (session, request_id):
                self.listening.remove(request)

    def announce(self, method: str, params: Json) -> None:
        for session in list(self.sessions):
            if session.push and (not method.endswith("/updated") or params["uri"] in session.subscribed):
                with suppress(OSError, ValueError):
                    session.push(encode(method=method, params=params))
        for request in list(self.listening):
            if _wants(request.params["notifications"], method, params):
                self._tell(request, method, params)

    def _tell(self, request: Request, method: str, params: Json) -> None:
        # One listener that has just left must not keep the news from the others.
        with suppress(OSError, ValueError):
            request.notify(method, params | {"_meta": {IO + "subscriptionId": request.id}})
