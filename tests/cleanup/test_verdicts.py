"""Each property starts from something that goes, and adds any reasons to keep it."""

from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from ccs.cleanup import decide
from ccs.cleanup.decide import FolderUse, ScratchFacts, SessionFacts, WorktreeFacts
from ccs.sessions.model import State

USES = {"process": "vim", "candidate": "app", "relay": "night"}
IN_RECORD = {"error": "fatal", "locked": True, "branch": "", "has_submodules": True, "operation": "rebase"}
IN_RECORD |= {"changed": "a", "stray_commit": "abc1234"}
IN_FOLDER = {"untracked": "b", "ignored": ".env", "inner_repository": "c", "merged_into": ""}
ABOUT_SESSION = {"owner": "hub", "is_own": True, "attached": True, "runs_something_else": True, "relay": "r"}


def some_of(reasons):
    keys = st.sets(st.sampled_from(sorted(reasons)), max_size=1) | st.sets(st.sampled_from(sorted(reasons)))
    return keys.map(lambda chosen: {key: reasons[key] for key in chosen})


@given(some_of(USES | IN_RECORD | IN_FOLDER), st.booleans())
def test_a_worktree_goes_only_with_no_reason_to_keep_it(reasons, vanished):
    use = FolderUse(**{key: reasons[key] for key in reasons if key in USES})
    facts = WorktreeFacts(use=use, branch="b", merged_into="main", vanished=vanished)
    verdict = decide.worktree(facts._replace(**{key: reasons[key] for key in reasons if key not in USES}))
    assert verdict.remove == (not (set(reasons) - set(IN_FOLDER if vanished else ())))
    assert verdict.reason


def test_what_was_not_looked_at_is_kept():
    assert not decide.worktree(WorktreeFacts(use=FolderUse())).remove
    assert not decide.worktree(WorktreeFacts(use=FolderUse(), branch="b")).remove
    assert not decide.scratch(ScratchFacts(use=FolderUse())).remove


@given(some_of(USES), st.booleans(), st.sampled_from(["", "denied"]))
def test_scratch_goes_only_when_empty_and_unneeded(uses, empty, error):
    verdict = decide.scratch(ScratchFacts(use=FolderUse(**uses), empty=empty, error=error))
    assert verdict.remove == (empty and not uses and not error)


@given(
    st.sampled_from(get_args(State)),
    st.sampled_from(["", "archived", "deleted"]),
    some_of(ABOUT_SESSION),
)
def test_a_session_goes_only_when_stopped_or_closed_and_at_rest(state, closed, reasons):
    verdict = decide.session(SessionFacts(state=state, closed_in_app=closed, **reasons))
    at_rest = state in ("idle", "needs-login", "limited", "failed")
    assert bool(verdict and verdict.remove) == (
        (state == "stopped" or (at_rest and bool(closed))) and not reasons
    )
    assert verdict or at_rest


@given(st.booleans(), st.sampled_from(["", "main"]))
def test_a_branch_goes_only_if_it_is_ours_and_loses_no_commit(made_by_ccs, reached_by):
    assert decide.branch(made_by_ccs=made_by_ccs, reached_by=reached_by).remove == bool(
        made_by_ccs and reached_by
    )
