"""Denies forbidden commands, and paces every other call."""

from dataclasses import dataclass
from typing import Any

from wicket import Allow, Call, Deny, Verdict


@dataclass
class Config:
    forbidden: list[str]


def configure(config: dict[str, Any]) -> Config:
    """Optional. Checks the plugin's `config`; what it returns goes to `on_call`."""
    if not isinstance(config, dict) or config.keys() - {"forbidden"}:
        raise ValueError("the only setting is `forbidden`")
    forbidden = config.get("forbidden", ["rm -rf"])
    if not isinstance(forbidden, list) or not all(isinstance(word, str) for word in forbidden):
        raise ValueError("/forbidden: expected a list of strings")
    return Config(forbidden)


def on_call(call: Call, config: Config) -> Verdict:
    # Arguments that cannot be read raise Unreadable, which denies the call.
    command = call.argument("command", "")
    if not isinstance(command, str):
        return Deny("unreadable", "The command must be a string.")
    for word in config.forbidden:
        if word in command:
            return Deny("forbidden-command", f"Do not use `{word}`.")
    call.charge("calls", max=30, seconds=60, rule="pace", message="At most 30 calls a minute.")
    return Allow()
