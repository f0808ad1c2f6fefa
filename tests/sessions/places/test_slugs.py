import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccs.sessions.places.slugs import MAX_BYTES, Holder, Slugs, clean

NAMES = st.sampled_from(["a", "b", "a-b", "a.b", "hub", "a-hub", ".a", "🎉", "b--x", "が"])
PATHS = st.lists(NAMES, min_size=1, max_size=5).map(lambda parts: "/" + "/".join(parts))


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("next.js", "next-js"),
        ("my app_2", "my-app_2"),
        (".dotfiles", "dotfiles"),
        ("--rf", "rf"),
        ("日本語", "日本語"),
        ("か\u3099", "が"),
        ("हिन्दी", "हिन्दी"),
        ("a#(b);\n\udcff", "a--b----"),
        ("❤️", ""),
    ],
)
def test_cleaning(text, slug):
    assert clean(text) == slug


@given(st.text() | st.text(min_size=150))
def test_a_clean_name_is_safe_anywhere(text):
    slug = clean(text)
    assert not slug.startswith("-")
    assert len(slug.encode()) <= MAX_BYTES
    assert all(char.isalnum() or char in "_-" for char in slug if char.isascii())


def test_a_shared_basename_takes_as_many_parents_as_it_needs():
    expected = {
        "/r/hub.com/me/solo": "solo",
        "/r/hub.com/me/next.js": "me-next-js",
        "/r/hub.com/you/next-js": "you-next-js",
        "/r/hub.com/me/app": "hub-com-me-app",
        "/r/lab.com/me/app": "lab-com-me-app",
        "/r/hub.com/me/hub": "me-hub",
    }
    slugs = Slugs(expected, {}, "hub")
    assert {path: slugs.of_folder(path) for path in expected} == expected
    assert slugs.of_folder("/downloads/solo") == "downloads-solo"
    assert slugs.of_worktree("/anywhere", "/r/hub.com/me/next.js", "fix/1") == "me-next-js--fix-1"


def test_a_session_keeps_its_slug_when_a_namesake_appears():
    holders = {"review": Holder(path="/me/app", named=True), "app": Holder(path="/me/app")}
    slugs = Slugs(["/me/app", "/you/app"], holders, "hub")
    assert (slugs.of_folder("/me/app"), slugs.of_folder("/you/app")) == ("app", "you-app")


@given(st.sets(PATHS, max_size=12))
def test_repositories_never_share_a_slug(repositories):
    slugs = Slugs(repositories, {}, "hub")
    given_out = {slugs.of_folder(path) for path in repositories}
    assert len(given_out) == len(repositories)
    assert not {"", "hub"} & given_out


@given(st.sets(PATHS, max_size=6), st.lists(st.tuples(PATHS, st.none() | NAMES), max_size=12))
def test_places_opened_in_any_order_never_share_a_slug(repositories, openings):
    holders = {}
    for folder, branch in openings + openings:
        slugs = Slugs(repositories, holders, "hub")
        path = f"{folder}/.worktrees/{branch}" if branch else folder
        slug = slugs.of_worktree(path, folder, branch) if branch else slugs.of_folder(path)
        assert slug not in ("", "hub") and not slug.startswith("-")
        assert holders.setdefault(slug, Holder(path=path)).path == path
    assert len(holders) == len(set(openings))
