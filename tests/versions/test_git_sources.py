"""What a git source offers, with real git and small repositories."""

import shutil

import pytest

from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.versions import releases, sources
from ccs.versions.sources import Source
from tests.versions.scene import Upstream


@pytest.fixture
def upstream(inside):
    return Upstream(inside, inside.repo("clone"))


def offer(chosen, commit, version="0.1"):
    chosen = sources.parse(chosen) if isinstance(chosen, str) else chosen
    release = releases.latest(Settings(), chosen, version, commit, None)
    return release.standing, release.commit


def test_without_tags_the_default_branch_is_followed(upstream):
    first, second = upstream.push(), upstream.push()
    assert offer(upstream.url, first) == ("newer", second)
    assert offer(upstream.url, first[:7]) == ("newer", second)
    assert offer(upstream.url, second) == ("same", second)


def test_the_newest_release_tag_is_followed_unless_a_branch_is_asked_for(upstream):
    first = upstream.push()
    upstream.tag("v0.9")
    tenth = upstream.push()
    upstream.tag("v0.10")
    upstream.push()
    upstream.tag("v0.11rc1")
    upstream.tag("nightly")
    tip = upstream.push()
    assert offer(upstream.url, first) == ("newer", tenth)
    assert offer(upstream.url, tip) == ("older", tenth)
    assert offer(f"git+{upstream.url}@main", first) == ("newer", tip)


def test_an_install_without_a_commit_is_compared_by_its_number(upstream):
    upstream.tag("v0.9")
    tenth = upstream.push()
    upstream.tag("v0.10")
    assert offer(upstream.url, "", "0.9") == ("newer", tenth)
    assert offer(upstream.url, "", "0.10") == ("same", tenth)
    assert offer(upstream.url, "", "2.0") == ("older", tenth)


def test_a_release_on_another_branch_is_compared_by_its_tag(upstream):
    second = upstream.push()
    upstream.tag("v0.9")
    tenth = upstream.push()
    upstream.tag("v0.10")
    upstream.git("checkout", "-b", "fixes/0.9", second)
    fix = upstream.push({"README": "a fix"})
    upstream.tag("v0.9.1")
    assert offer(f"git+{upstream.url}@fixes/0.9", second) == ("newer", fix)
    assert offer(upstream.url, fix, "0.9.1") == ("newer", tenth)


def test_a_branch_that_is_gone_is_an_error(upstream):
    with pytest.raises(CcsError, match="no branch or tag gone"):
        offer(f"git+{upstream.url}@gone", upstream.push())


def test_a_commit_or_tag_asked_for_stays(upstream):
    pinned = upstream.push()
    upstream.tag("v1.0")
    upstream.push()
    upstream.tag("v2.0")
    for ref in ("v1.0", pinned, pinned[:8]):
        assert offer(f"git+{upstream.url}@{ref}", pinned) == ("same", pinned)
    upstream.git("push", "--force", "origin", "HEAD:refs/tags/v1.0")
    assert offer(Source("git", upstream.url, "v1.0", pinned), pinned) == ("same", pinned)


def test_a_checkout_offers_its_upstream_or_else_its_own_commits(inside, upstream, monkeypatch):
    installed, pushed = upstream.push(), upstream.push()
    upstream.git("commit", "--allow-empty", "--message", "Not pushed")
    monkeypatch.setenv("CCS_UPDATE_SOURCE", str(upstream.clone))
    assert offer(sources.chosen(Settings()), installed) == ("newer", pushed)
    shutil.rmtree(upstream.clone)
    assert offer(sources.chosen(Settings()), installed) == ("newer", pushed)

    alone = inside.repo("alone")
    monkeypatch.setenv("CCS_UPDATE_SOURCE", str(alone))
    head = inside.git("rev-parse", "HEAD", cwd=alone).out.strip()
    (alone / "README").write_text("an edit")
    assert offer(sources.chosen(Settings()), head) == ("same", head)
    inside.git("commit", "--all", "--message", "Next", cwd=alone)
    assert offer(sources.chosen(Settings()), head)[0] == "newer"


def test_another_history_is_taken_only_from_a_source_that_ccs_never_came_from(inside, upstream, monkeypatch):
    def installed_from(origin):
        monkeypatch.setattr(releases, "of_installed", lambda settings: sources.parse(str(origin)))

    unknown, tip = "0123456789ab", upstream.push()
    elsewhere = inside.folder("elsewhere", trusted=False)
    inside.run("git init -q && git commit -q --allow-empty -m Elsewhere", cwd=elsewhere)
    for origin in (f"git+{elsewhere}", inside.work):  # another history; a folder of wheels
        installed_from(origin)
        assert offer(upstream.url, unknown, "2.0") == ("newer", tip)
    upstream.tag("v1.0")
    assert offer(upstream.url, unknown, "2.0")[0] == "older"
    assert offer(upstream.url, unknown, "1.0+g0123456")[0] == "newer"
    for origin in (upstream.url, f"git+{upstream.clone}", "git+https://example.org/me/ccs"):
        installed_from(origin)
        assert offer(upstream.url, unknown)[0] == "unrelated"


def test_rewritten_history_is_followed_only_by_force(machine, install):
    machine.use_fake_claude()
    upstream = Upstream(machine, machine.checkout())
    machine.configure(UPDATE_SOURCE=upstream.url)
    installed = upstream.push({"README.md": "before"})
    machine.ccs("update")  # the installed copy came from a wheel, and this history is news to it

    upstream.git("reset", "--hard", "HEAD~")
    upstream.git("push", "--force")
    assert "is ahead of the source" in machine.ccs("update").out
    upstream.push({"README.md": "after"})
    install.check_by_tick()
    assert installed[:12] in install.running()
    assert "history was rewritten" in machine.ccs("update", "--check", expect=11).out
    assert "ccs update --force" in machine.ccs("update", expect=1).err

    offline = machine.ccs("update", "--force", env={"PIP_FIND_LINKS": machine.work}, expect=1)
    assert "cannot get the tools that build it" in offline.err
    upstream.push({"pyproject.toml": "not TOML"})
    assert "does not build" in machine.ccs("update", "--force", expect=1).err
    assert installed[:12] in install.running()
