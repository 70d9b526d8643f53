"""A wall clock that a test can set, for the processes that are started with its `env`."""

import os
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

DAY = 86400


class Clock:
    def __init__(self, folder: Path) -> None:
        library, self._file = folder / "clock.so", folder / "clock.shift"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
        self._file.write_bytes(bytes(8))
        self.env = {"LD_PRELOAD": str(library), "SHIFT_FILE": str(self._file)}

    def shift(self, seconds: int) -> None:
        """Puts it this far ahead of the machine's, also in processes that are running."""
        with self._file.open("r+b") as file:
            os.write(file.fileno(), struct.pack("q", seconds))

    def set(self, seconds_since_epoch: float) -> None:
        self.shift(round(seconds_since_epoch - time.time()))

    @contextmanager
    def governs(self) -> Iterator[None]:
        """Gives it to every process that is started in the block."""
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.env.items():
                patch.setenv(name, value)
            yield
