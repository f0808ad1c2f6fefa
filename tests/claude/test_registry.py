"""Reading Claude's registry, whatever is in it."""

import json
import os

from hypothesis import given
from hypothesis import strategies as st

from ccs.claude import registry
from ccs.system import processes
from tests.rig.made_up import JSON


@given(st.dictionaries(st.sampled_from(["sessionId", "cwd", "status", "startedAt", "promptedAt"]), JSON))
def test_a_registry_entry_has_its_types_whatever_the_file_holds(folder, fields):
    fields = {"procStart": processes.find(os.getpid()).start} | fields
    (folder / f"{os.getpid()}.json").write_text(json.dumps(fields))
    for entry in registry.entries(str(folder)):
        assert {type(entry.session_id), type(entry.cwd), type(entry.status)} == {str}
        assert 0 <= entry.prompted_at < 1e12
