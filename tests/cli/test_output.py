import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ccs.cli import render
from ccs.cli.render import Column, Hint, layout
from ccs.core.errors import CcsError

COLUMNS = [
    Column(title="SLUG", least=12),
    Column(title="STATUS"),
    Column(title="ID", least=10, optional=True),
    Column(title="PATH", least=12, keep_end=True),
]
CELL = st.text(st.sampled_from("ab/ 日本語😀\n\t\x1b\x9b\u202e"), max_size=80)


@given(st.lists(st.tuples(CELL, st.just("idle"), CELL, CELL), max_size=4), st.integers(40, 160))
def test_a_table_fits_and_holds_no_control_codes(rows, room):
    lines = layout(COLUMNS, rows, room)
    assert len(lines) == len(rows) + 1
    assert all(cell_len(line) <= room and line.isprintable() for line in lines)
    assert all("idle" in line for line in lines[1:])


def test_json_keeps_the_text_but_shows_no_control_codes(capsys):
    text = "日本語\x1b[2J\x9b\u202e\n"
    render.show(text)
    printed = capsys.readouterr().out
    assert json.loads(printed) == text and printed.rstrip("\n").isprintable() and "日本語" in printed


@pytest.fixture
def json_wanted():
    render.choose_json(True)
    yield
    render.choose_json(False)


def test_a_column_is_cut_at_its_widest_and_a_number_stands_to_the_right():
    columns = [Column("SLUG", most=6), Column("MEM", right=True)]
    assert layout(columns, [["frontend", "5M"], ["a", "120M"]], None) == [
        "SLUG     MEM",
        "front…    5M",
        "a       120M",
    ]


def test_a_view_puts_its_text_on_stdout_and_its_hints_on_stderr(capsys):
    render.show({"slug": "a\x1b"}, lambda result: [result["slug"], Hint("Go on.")])
    assert capsys.readouterr() == ("a\n", "Go on.\n")


def test_json_takes_the_place_of_the_view_and_its_hints(capsys, json_wanted):
    render.show({"slug": "a"}, lambda result: [result["slug"], Hint("Go on.")])
    assert capsys.readouterr() == ('{"slug":"a"}\n', "")


def test_an_error_in_json_says_how_far_the_command_got(capsys, json_wanted):
    render.show_error(CcsError("it broke", "mend it"), {"delivery": "queued"})
    out, err = capsys.readouterr()
    assert (json.loads(out)["error"]["remedy"], json.loads(out)["delivery"]) == ("mend it", "queued")
    assert err == "ccs: it broke; mend it\n"


def test_json_as_the_value_of_another_option_does_not_ask_for_json(machine):
    assert machine.ccs("log", "--since", "--json", expect=2).out == ""
