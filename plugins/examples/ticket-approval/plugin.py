"""Lets a guarded call through if an approved ticket describes it, and otherwise asks a person."""

import json
import re
import sys
from dataclasses import dataclass
from typing import Any

from wicket import Allow, Ask, Call, Deny, Verdict
from wicket_http import HttpError, request

# The agent chooses the id, and it becomes part of a URL.
TICKET_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
# How long a ticket counts as used. The service should close it well before then.
USED_SECONDS = 30 * 24 * 3600


@dataclass
class Config:
    url: str
    tools: list[str]
    token: str | None = None


class Unavailable(Exception):
    """The service gave no usable answer."""


def configure(given: dict[str, Any]) -> Config:
    config = Config(**given)
    if not isinstance(config.url, str) or not config.url.startswith(("https://", "http://")):
        raise ValueError("/url: expected a URL that starts with https:// or http://")
    if not isinstance(config.tools, list) or not all(isinstance(tool, str) for tool in config.tools):
        raise ValueError("/tools: expected a list of tool names")
    if not isinstance(config.token, str | None):
        raise ValueError("/token: expected a string")
    return config


def on_call(call: Call, config: Config) -> Verdict:
    if call.name not in config.tools:
        return Allow()
    ticket_id = call.argument("ticket")
    if not isinstance(ticket_id, str) or not TICKET_ID.fullmatch(ticket_id):
        return Ask("no-ticket", "The argument `ticket` holds no ticket id.")
    try:
        ticket = fetch(ticket_id, config)
    except Unavailable as error:
        print(f"cannot look up {ticket_id}: {error}", file=sys.stderr)
        return Ask("service-unavailable", f"Ticket {ticket_id} could not be checked.")

    # With the id as the service spells it, so that no second spelling buys a second use.
    if ticket.get("id") != ticket_id:
        return Ask("unknown-ticket", f"There is no ticket {ticket_id}.")
    if ticket.get("status") == "rejected":
        return Deny("rejected", f"Ticket {ticket_id} was rejected.")
    if ticket.get("status") != "approved":
        return Ask("not-approved", f"Ticket {ticket_id} is not approved.")
    if not describes(ticket, call):
        return Ask("other-call", f"Ticket {ticket_id} approves a different call.")

    # A charge, not a write to the store: a call that another plugin denies leaves the ticket unused.
    used = f"Ticket {ticket_id} has been used."
    call.charge(f"ticket:{ticket_id}", max=1, seconds=USED_SECONDS, scope="server", rule="ticket-used", message=used)
    return Allow()


def fetch(ticket_id: str, config: Config) -> dict[str, Any]:
    """Empty if there is no such ticket."""
    headers = {"authorization": f"Bearer {config.token}"} if config.token else {}
    try:
        response = request("GET", f"{config.url.rstrip('/')}/{ticket_id}", headers=headers)
        if response.status == 404:
            return {}
        if response.status != 200:
            raise Unavailable(f"status {response.status}")
        ticket = json.loads(response.body)
    except (HttpError, ValueError) as error:
        raise Unavailable(error) from error
    if not isinstance(ticket, dict):
        raise Unavailable("the answer is not a JSON object")
    return ticket


def describes(ticket: dict[str, Any], call: Call) -> bool:
    arguments = {key: value for key, value in call.arguments.items() if key != "ticket"}
    made = {"server": call.server, "tool": call.name, "arguments": arguments}
    # As JSON, because to Python `True == 1`.
    return json.dumps(made, sort_keys=True) == json.dumps(ticket.get("call"), sort_keys=True)
