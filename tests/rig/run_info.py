"""What tests/rig/run prepared for this run. Without it nothing is isolated, so importing fails."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Rig:
    folder: Path  # deleted when the run ends
    checkout: Path
    wheel: Path  # the working tree, built
    venv: Path  # that wheel, installed
    tools: Path  # the folder with pipx, uv and hatchling
    wheelhouse: Path  # all that building and installing ccs needs
    python: Path  # the interpreter behind both virtual environments
    claude: Path
    old_claude: Path
    tmux: Path
    release: Path  # `history.bundle`, which ends at the released commit, and the `wheels` that it needs
    old_sqlite: Path  # a folder with SQLite 3.34, for LD_LIBRARY_PATH
    no_namespaces: str  # the reason, or ""
    no_release: str
    no_old_sqlite: str
    no_systemd: str


if "RIG" not in os.environ:
    raise RuntimeError("this would run ccs and claude without isolation; start it through tests/rig/run")

RIG = Rig(**{k: v if k.startswith("no_") else Path(v) for k, v in json.loads(os.environ["RIG"]).items()})
