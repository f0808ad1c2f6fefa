"""`ccs top`: its picture, and the live board in a real terminal."""

import io

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from ccs.cli import top
from tests.rig import until
from tests.rig.patrol import approve, start


def picture(rows, width, **options):
    console = Console(file=io.StringIO(), width=width)
    console.print(top.draw(rows, 1000, width, **options))
    return console.file.getvalue().splitlines()


def row(slug, state="idle", **fields):
    return {"slug": slug, "state": state, "reason": "", "since": 400, **fields}


def test_what_needs_a_person_comes_first_and_oldest_first():
    rows = [row("a"), row("b", "working"), row("c", "stopped", reason="died"), row("d", "stopped")]
    rows += [row("e", "needs-input", since=900), row("f", "needs-input"), row("g", "limited")]
    assert "".join(one["slug"] for one in top.ordered(rows)) == "fecgbad"
    assert picture(rows, 40)[0] == "3 need you, 1 working, 7 in all"


def test_hosts_get_a_column_and_markup_stays_text():
    rows = [row("a", host="mini", request="[red]x[/red]\x1b[2J", rssMb=1536, contextTokens=123456)]
    assert picture(rows, 160)[2].split() == ["mini", "a", "idle", "10m", "1.5G", "123k", "[red]x[/red][2J"]
    assert "mini:a" in picture(rows, 40)[1]


TEXT = st.text("a 日\n\x1b[]", max_size=90)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=20),
    st.integers(20, 200),
    st.integers(6, 30),
    st.data(),
)
def test_the_board_fits_and_keeps_the_chosen_row_in_view(texts, width, height, data):
    rows = [
        row(f"{n}{slug}", "needs-input", reason=said, request=said) for n, (slug, said) in enumerate(texts)
    ]
    lines = picture(rows, width, height=height, selected=top.name_of(data.draw(st.sampled_from(rows))))
    assert len(lines) <= height and max(map(cell_len, lines)) <= width
    assert sum(line.startswith(">") for line in lines) == 1


def test_the_live_board_in_a_terminal(machine):
    start(machine, "answered", "--", "TOKENS 45000 SAY 終わりました")
    start(machine, "asking", "--", "TOOL")
    machine.ready("asking", "waiting")
    until(lambda: machine.ccs("top", "--json").json[1]["contextTokens"], "the answer", interval=0.5)
    assert "needs-input" in machine.ccs("top").out

    def terminal(*words):  # a server of its own, like a terminal emulator
        return machine.tmux("-L", "terminal", *words).out

    def showing(*texts):
        def look():
            screen = terminal("capture-pane", "-p")
            return all(text in screen for text in texts) and screen

        return until(look, f"{texts} on the screen")

    terminal("new-session", "-d", "-x", "160", "-y", "20", "env -u TMUX ccs top; echo left with $?; cat")
    terminal("resize-window", "-x", "160", "-y", "20")  # tmux 3.2 ignores the size above
    lines = showing("LAST REQUEST", "Enter attach").splitlines()
    assert lines[2].split()[:3] == [">!", "asking", "needs-input"] and "permission prompt" in lines[2]
    assert "45k" in lines[3] and "SAY 終わりました" in lines[3] and lines[3].split()[3].endswith("M")

    terminal("resize-window", "-x", "40")
    lines = showing("\n   permission prompt").splitlines()
    assert lines[1].split()[:3] == [">!", "asking", "needs-input"] and lines[4].endswith("45k")

    terminal("send-keys", "Down", "Enter")
    until(lambda: "cc/answered" in machine.tmux("list-clients").out, "Enter to attach")
    machine.tmux("detach-client", "-s", "=cc/answered")
    approve(machine, "asking")
    showing("nothing needs you", ">  answered")
    terminal("send-keys", "q")
    showing("left with 0")
