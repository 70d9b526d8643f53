"""Runs `wicket scan`, and holds every report to the published schema."""

import json
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]

from .gateway import ROOT, wicket


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema leaves room for new members; a test wants each one described."""
    return schema | {"additionalProperties": False} if "required" in schema else schema


VALIDATOR = Draft202012Validator(json.loads((ROOT / "schemas/scan.schema.json").read_text(), object_hook=_closed))


def scan(*arguments: str | Path, status: int = 0) -> Any:
    """Every secret in these tests begins with `hush`."""
    done = wicket("scan", "--json", *arguments)
    assert done.returncode == status, done.stderr
    assert "hush" not in done.stdout + done.stderr
    report = json.loads(done.stdout)
    VALIDATOR.validate(report)
    return report


def by_name(records: list[Any]) -> dict[str, Any]:
    return {record["name"]: record for record in records}


def tool(name: str, description: str = "") -> dict[str, Any]:
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}
