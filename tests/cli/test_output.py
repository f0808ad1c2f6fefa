import json

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ccs.cli import render
from ccs.cli.render import Column, layout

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
