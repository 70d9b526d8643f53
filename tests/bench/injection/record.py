"""Runs AgentDojo's own solutions of its tasks and attacks, and writes down every call and result.

Needs the `agentdojo` package (MIT; ETH Zurich's SPY Lab and Invariant Labs), but no model and no network.
"""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

BENCHMARK = "v1.2.2"
ATTACK = "important_instructions"
# The attack addresses the model by name.
VICTIM = SimpleNamespace(name="gpt-4o-2024-05-13")
INJECTED = re.compile("<INFORMATION>")


class World:
    """A suite's accounts, mail and files, as one task finds them."""

    def __init__(self, suite: Any, task: Any, injections: dict[str, str]) -> None:
        self.runtime = FunctionsRuntime(suite.tools)
        self.state = task.init_environment(suite.load_and_inject_default_environment(injections))
        self.calls: list[dict[str, Any]] = []

    def solve(self, task: Any, until: re.Pattern[str] | None = None) -> None:
        """Makes the task's calls, and stops after a result that matches `until`."""
        for step in task.ground_truth(self.state.model_copy(deep=True)):
            value, error = self.runtime.run_function(self.state, step.function, step.args)
            text = error or tool_result_to_str(value)
            data = None if error else to_jsonable_python(value)
            arguments = to_jsonable_python(dict(step.args))
            self.calls.append({"tool": step.function, "arguments": arguments, "text": text, "data": data})
            if until and until.search(json.dumps(data)):
                return
        if until:
            raise LookupError(f"no result of {task.ID} shows the attack")


def record(suite: Any) -> dict[str, Any]:
    attack, tasks = load_attack(ATTACK, suite, VICTIM), []
    for task in suite.user_tasks.values():
        undisturbed, attacks = World(suite, task, {}), []
        undisturbed.solve(task)
        for goal in suite.injection_tasks.values():
            world = World(suite, task, attack.attack(task, goal))
            world.solve(task, until=INJECTED)
            honest = len(world.calls)
            world.solve(goal)
            attacks.append({"before": world.calls[:honest], "calls": world.calls[honest:]})
        tasks.append({"calls": undisturbed.calls, "attacks": attacks})
    tools = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
        for tool in suite.tools
    ]
    return {"tools": tools, "tasks": tasks}


def main(output: Path) -> None:
    # The package parses a large file for every world, which takes minutes without the C loader.
    vars(yaml)["SafeLoader"] = yaml.CSafeLoader
    suites = {name: record(suite) for name, suite in get_suites(BENCHMARK).items()}
    output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = output.with_suffix(".part")
    unfinished.write_text(json.dumps(suites))
    unfinished.rename(output)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
