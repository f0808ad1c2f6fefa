"""Which choice of a dialog an answer names."""

import pytest

from ccs.claude.screen import Dialog, Option
from ccs.core.errors import CcsError
from ccs.talk import answer


def test_an_answer_never_falls_to_a_choice_that_was_not_named():
    labels = ["Yes, and always allow", "Yes, and switch mode", "No, and say why"]
    dialog = Dialog("", "", [Option(n, label, n == 1) for n, label in enumerate(labels, 1)])
    assert [answer.choose(dialog, given).option.number for given in ("NO", "2", "yes, and always")] == [
        3,
        2,
        1,
    ]
    for vague in ("yes", "y", "ok", "0", "4", "not now"):
        with pytest.raises(CcsError):
            answer.choose(dialog, vague)
