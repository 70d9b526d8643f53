"""Child processes whose output a test can wait on."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Seconds before a wait fails. Generous, because only a failing test ever uses it up.
PATIENCE = 30.0
# A start with a cold cache compiles the plugins.
START_PATIENCE = 600.0


def wait_until(condition: Callable[[], T | None], what: str) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def is_running(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    # In a container, nothing may ever reap a zombie.
    return bool(state) and not state.startswith("Z")


def descendants(pid: int) -> list[int]:
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    parents = {int(child): int(parent) for child, parent in map(str.split, table.splitlines())}
    family = [pid]
    for member in family:
        family.extend(child for child, parent in parents.items() if parent == member)
    return family[1:]


class Process:
    """Runs a command in a process group of its own and gathers its output, both streams as one.

    With `piped` it gathers standard error alone, and leaves the other two streams to the caller.
    """

    def __init__(
        self, command: Sequence[str | Path], env: Mapping[str, str] | None = None, piped: bool = False
    ) -> None:
        self.popen = subprocess.Popen(
            command,
            env={**os.environ, **(env or {})},
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if piped else subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            process_group=0,
        )
        self._lines: list[str] = []
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._gather, daemon=True).start()

    def _gather(self) -> None:
        output = self.popen.stderr or self.popen.stdout
        assert output
        with output:
            for line in output:
                with self._changed:
                    self._lines.append(line)
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    @property
    def log(self) -> str:
        return "".join(self._lines)

    def whole_log(self) -> str:
        """Waits for the output to end."""
        with self._changed:
            assert self._changed.wait_for(lambda: self._ended, PATIENCE)
        return self.log

    def wait_for(self, text: str, since: int = 0, patience: float = PATIENCE) -> str:
        """Returns the first line from number `since` on that holds `text`."""

        def find() -> str | None:
            return next((line for line in self._lines[since:] if text in line), None)

        with self._changed:
            self._changed.wait_for(lambda: find() or self._ended, patience)
            line = find()
        assert line, f"{text!r} was not logged:\n{self.log}"
        return line

    @contextmanager
    def logs(self, text: str, patience: float = PATIENCE) -> Iterator[None]:
        """Waits, after the block, for `text` in a line logged since the block began."""
        since = len(self._lines)
        yield
        self.wait_for(text, since, patience)

    def wait(self) -> int:
        return self.popen.wait(PATIENCE)

    def stop(self) -> int:
        self.popen.terminate()
        try:
            return self.wait()
        finally:
            self.popen.kill()
