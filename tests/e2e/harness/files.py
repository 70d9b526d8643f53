"""The ways in which editors and deployment tools replace a file."""

import shutil
import tempfile
from pathlib import Path


def save_in_place(path: Path, content: str | bytes) -> None:
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def rename_over(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    save_in_place(draft, content)
    draft.replace(path)


def delete_and_create(path: Path, content: str | bytes) -> None:
    path.unlink(missing_ok=True)
    save_in_place(path, content)


def switch_config_map(path: Path, content: str | bytes) -> None:
    """As Kubernetes does: the file is a link through `..data`, and only `..data` ever changes."""
    data, next_data = path.with_name("..data"), path.with_name("..data_tmp")
    old = data.resolve() if data.exists() else None
    new = Path(tempfile.mkdtemp(prefix="..", dir=path.parent))
    save_in_place(new / path.name, content)
    next_data.symlink_to(new.name)
    next_data.replace(data)
    if old:
        shutil.rmtree(old)
    else:
        path.symlink_to(f"..data/{path.name}")


SAVES = [save_in_place, rename_over, delete_and_create, switch_config_map]
