"""Joins plugin.py to the component's exports. Supplied by `wicket plugin build`."""

import json
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

import plugin
from wicket import Allow, Ask, Call, Deny, Keep, Replace, Unreadable, Withhold, parse

author: Any = plugin
if not hasattr(author, "on_call"):
    raise ImportError("plugin.py must define on_call(call, config)")

interests = types.Interests(0)
for name in getattr(author, "INTERESTS", ()):
    interests |= {"resources": types.Interests.RESOURCES, "prompts": types.Interests.PROMPTS}[name]
if hasattr(author, "on_list"):
    interests |= types.Interests.LISTINGS
if hasattr(author, "on_result"):
    interests |= types.Interests.RESULTS


class Hooks(exports.Hooks):  # type: ignore[misc]
    """Any other exception is a fault: the gateway denies the call and logs the traceback."""

    config: Any = None

    def configure(self, config: str) -> Any:
        given = json.loads(config)
        given = {} if given is None else given
        try:
            # Each hook runs on a new `Hooks`.
            Hooks.config = author.configure(given) if hasattr(author, "configure") else given
        except (ValueError, TypeError) as error:
            raise Err(str(error)) from None
        return interests

    def on_list(self) -> bool:
        try:
            return author.on_list(Call(), self.config) is True
        except Unreadable:
            return False

    def on_call(self) -> Any:
        try:
            verdict = author.on_call(Call(), self.config)
        except Unreadable as error:
            verdict = Deny("unreadable", str(error))
        match verdict:
            case Allow():
                return types.Verdict_Allow()
            case Deny(rule, message):
                return types.Verdict_Deny(reason(rule, message))
            case Ask(rule, message, expiry):
                return types.Verdict_Ask(types.Approval(reason(rule, message), expiry))
        raise TypeError(f"on_call returned {verdict!r}, not Allow(), Deny(...) or Ask(...)")

    def on_result(self, response: str) -> Any:
        try:
            review = author.on_result(Call(), self.config, parse(response))
        except Unreadable as error:
            review = Withhold("unreadable", str(error))
        match review:
            case Keep():
                return types.Review_Keep()
            case Replace(replacement):
                return types.Review_Replace(json.dumps(replacement, allow_nan=False))
            case Withhold(rule, message):
                return types.Review_Withhold(reason(rule, message))
        raise TypeError(f"on_result returned {review!r}, not Keep(), Replace(...) or Withhold(...)")


def reason(rule: str, message: str) -> Any:
    # A message may quote half a surrogate pair from the arguments, which is not UTF-8.
    return types.Reason(rule, message.encode(errors="replace").decode())
