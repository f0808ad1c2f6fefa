"""The parts of updating that only judge."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.versions import build, install_root, schedule, sources, wheels
from ccs.versions.install_root import InstallRoot, State, Version, surplus
from ccs.versions.releases import Release, judge
from ccs.versions.sources import Source
from tests.versions.scene import make_wheel, of_a_stranger


def version(name, commit=""):
    return Version(name, name.partition("-")[0], commit, "", datetime.now(UTC), name, "python", "tag")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("git+https://example.org/me/ccs", ("git", "https://example.org/me/ccs")),
        ("https://example.org/me/ccs.git@v1.2", ("git", "https://example.org/me/ccs.git", "v1.2")),
        ("https://github.com/me/ccs@fix/one", ("git", "https://github.com/me/ccs", "fix/one")),
        ("git@example.org:me/ccs.git@main", ("git", "git@example.org:me/ccs.git", "main")),
        ("git+ssh://git@example.org:2222/ccs", ("git", "ssh://git@example.org:2222/ccs")),
        ("https://example.org/simple/", ("index", "https://example.org/simple/")),
        ("file:///srv/my%20wheels", ("folder", "/srv/my wheels")),
        ("/srv/wheels/ccs-1.0-py3-none-any.whl", ("folder", "/srv/wheels")),
    ],
)
def test_a_source_is_read_and_written_back(text, expected):
    assert sources.parse(text) == Source(*expected) == sources.parse(str(sources.parse(text)))


@pytest.mark.parametrize(
    "text", ["ccs", "./wheels", "--upload-pack=x:y", "https://me:hunter2/x@example.org/c"]
)
def test_what_is_no_source_is_refused_without_being_repeated(text):
    with pytest.raises(CcsError, match="CCS_UPDATE_SOURCE") as refusal:
        sources.parse(text)
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize(
    "text", ["https://hunter2@example.org/c.git", "ssh://me:hunter2@example.org/c", "https://h/s?key=hunter2"]
)
def test_a_source_is_shown_without_its_secret(text):
    assert "hunter2" not in str(sources.parse(text))


@given(st.sampled_from(["same", "newer", "older", "unrelated"]), st.booleans(), st.booleans(), st.booleans())
def test_only_a_newer_release_that_nothing_blocks_installs_itself(standing, pinned, rejected, blocked):
    state = State(
        pinned=pinned, rejected={"abcdef1": "it crashed"} if rejected else {"1234567": "so did this"}
    )
    found = judge(
        "1", Source("git", "url"), Release(standing, commit="abcdef123"), state, "a relay" * blocked
    )
    assert found.exit == {"same": 0, "older": 0, "newer": 10, "unrelated": 11}[standing]
    installs = found.state == "available" and not found.blocked
    assert installs == (standing == "newer" and not (pinned or rejected or blocked))


def test_a_rejection_is_of_one_release_only():
    state = State()
    state = state.with_rejection("it crashed", "1.2")
    assert state.rejection("1.2") and not state.rejection("1.2.1") and not state.rejection("1")


def test_only_recent_rejections_are_remembered():
    state = State()
    for number in range(1000):
        state = state.with_rejection("it crashed", f"2.{number}")
    assert len(state.rejected) <= 201 and state.rejection("2.999")


def test_the_state_keeps_unknown_keys_and_ignores_values_of_the_wrong_type(tmp_path):
    path, root = tmp_path / "state.json", InstallRoot(str(tmp_path))
    path.write_text(json.dumps({"newer": 1, "rejected": "torn", "followed": "abc"}))
    root.change_state(lambda state: state._replace(pinned=True))
    assert json.loads(path.read_text()) == {
        "newer": 1,
        "origin": {},
        "checkout": {},
        "pinned": True,
        "rejected": {},
        "last_update": {},
        "reported": {},
        "units_of": "",
        "followed": "abc",
    }


@given(st.integers(1, 12), st.integers(2, 8), st.data())
def test_the_newest_are_kept_with_the_current_and_the_previous(count, keep, data):
    versions = [version(str(number)) for number in range(count, 0, -1)]
    needed = data.draw(st.lists(st.sampled_from([*versions, None]), min_size=2, max_size=2))
    removed = surplus(versions, needed, keep)
    kept = [each for each in versions if each not in removed]
    assert len(kept) == min(count, keep) and not {*needed} & {*removed}
    assert all(int(k.id) > int(r.id) for k in kept if k not in needed for r in removed)


def test_a_version_is_named_by_its_id_number_or_commit():
    versions = [version("1.1-abc1", "abc1"), version("1.10-abc2", "abc2"), version("1.10-abc2.2", "abc2")]
    assert (
        install_root.version_named(versions, "1.1")
        == install_root.version_named(versions, " ABC1 ")
        == versions[0]
    )
    assert install_root.version_named(versions, "1.10-abc2") == versions[1]
    for vague in ("abc", "", "2"):
        with pytest.raises(UsageError):
            install_root.version_named(versions[:2], vague)


def test_a_check_is_due_after_the_interval_whatever_the_clock_or_the_file_says():
    assert not schedule.is_due(1000, 1059, 60)
    assert all(schedule.is_due(last, 1060, 60) for last in (1000, 9e9, None, "soon", float("nan")))


def test_a_blocker_lapses_unless_it_is_renewed(monkeypatch):
    settings, now = Settings(), schedule.time.time()
    schedule.block_updates(settings, "relay-a", "relay a is running")
    assert schedule.update_blocker(settings) == "relay a is running"
    monkeypatch.setattr(schedule.time, "time", lambda: now + schedule.BLOCKER_SECONDS + 60)
    assert not schedule.update_blocker(settings)
    schedule.block_updates(settings, "relay-a", "relay a is running")
    assert schedule.update_blocker(settings)


def test_a_folder_offers_the_newest_whole_wheel_of_this_project(tmp_path):
    ours = make_wheel(tmp_path, "1.10")
    make_wheel(tmp_path, "1.9")
    make_wheel(tmp_path, "2.0a1")
    make_wheel(tmp_path, "3", metadata=of_a_stranger)
    make_wheel(
        tmp_path, "4", metadata=lambda text: text.replace("Requires-Python: >=3.", "Requires-Python: >=4.")
    )
    (tmp_path / "ccs-5-py3-none-any.whl").write_bytes(ours.read_bytes()[:5000])
    assert wheels.newest_in(tmp_path) == ours


def test_a_folder_that_anyone_can_write_to_is_refused(tmp_path):
    make_wheel(tmp_path, "1")
    tmp_path.chmod(0o1777)
    with pytest.raises(CcsError, match="anyone on this machine"):
        wheels.newest_in(tmp_path)


def test_ids_tell_commits_and_edits_apart(tmp_path):
    def id_of(number, commit="", change=""):
        folder = tmp_path / f"{number}{commit}{change}"
        wheels.unpack(make_wheel(tmp_path, number, {"ccs/tick.py": f"# {change}"}), folder)
        return build.new_record(InstallRoot(str(tmp_path)), folder, commit, "").id

    builds = [
        ("1", "a" * 40),
        ("1", "b" * 40),
        ("1", "", "x"),
        ("1", "", "y"),
        ("1+gaaaaaaa.dirty", "a" * 40),
    ]
    assert len({id_of(*build) for build in builds}) == len(builds)
