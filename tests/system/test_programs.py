"""Running a program."""

import pytest

from ccs.core.errors import CcsError
from ccs.system import programs


def test_a_hanging_program_ends_at_its_deadline_with_its_children():
    with pytest.raises(CcsError, match="did not finish within"):
        programs.run("/bin/sh", "-c", "sleep 600 & wait", timeout=0.1)
    assert programs.run("/bin/cat", timeout=30, input=b"x" * 3_000_000).out == "x" * 3_000_000
