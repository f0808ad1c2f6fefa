"""Drawing the report, for a terminal and as Markdown."""

from rich.cells import cell_len
from rich.console import Console

from ccs.cli import report as report_views

T0 = 1_800_000_000


def test_other_peoples_text_stays_text_and_fits():
    text = "\x1b[2J[bold]日本語の質問 ![x](http://h/) <b>|\n# heading " * 3
    span = {"state": "working", "from": T0 * 1000, "to": (T0 + 36000) * 1000}
    asked = {"id": 1, "slug": "夜-1", "text": text, "file": None, "askedAt": T0 * 1000, "state": "held"}
    facts = {"since": span["from"], "until": span["to"], "questions": [asked], "relays": []}
    facts |= {"restarts": [], "alerts": [], "decisions": [], "cutOff": []}
    facts["sessions"] = [
        {"slug": slug, "seconds": {"working": 36000}, "spans": [span]} for slug in ("夜" * 30, "a")
    ]
    for width in (40, 64, 120):
        lines = [line.plain.rstrip() for line in report_views._page(facts, Console(width=width))]
        assert max(map(cell_len, lines)) <= width
        assert "\x1b" not in "".join(lines) and "[bold]" in "".join(lines)
        assert len({cell_len(line) for line in lines if "██" in line}) == 1
    markdown = report_views.markdown(facts)
    assert r"!\[x\](http://h/) \<b\>\|" in markdown and "\n# heading" not in markdown
