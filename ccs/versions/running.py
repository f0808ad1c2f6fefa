"""What `ccs version` says about the copy that is running."""

from typing import Any, TypedDict

from ccs.core import files, this_copy

RECORD_FILE = "ccs-version.toml"
EDITABLE = "this is an editable install, which runs its checkout and never updates"


class VersionJson(TypedDict):
    version: str
    commit: str
    id: str
    dev: bool


def version() -> str:
    try:
        return str(__import__("ccs._version", fromlist=["VERSION"]).VERSION)  # written by the build
    except ImportError:  # a checkout that was never built
        return "0.0.0+checkout"


def commit() -> str:
    """The commit that this copy was built from, perhaps shortened; empty if nothing says."""
    if this_copy.is_version():
        import tomllib

        try:
            with open(f"{this_copy.FOLDER}/{RECORD_FILE}", "rb") as record:
                return str(tomllib.load(record).get("commit", ""))
        except (OSError, ValueError):
            pass
    return str(direct_url().get("vcs_info", {}).get("commit_id", "")) or commit_in(version())


def direct_url() -> dict[str, Any]:
    """The installer's note of where this copy came from."""
    return files.read_state(f"{this_copy.FOLDER}/ccs-{version()}.dist-info/direct_url.json")


def upstream() -> dict[str, str]:
    """The build's note of the URL and branch that its checkout followed."""
    return files.read_state(f"{this_copy.FOLDER}/ccs-{version()}.dist-info/extra_metadata/upstream.json")


def commit_in(version: str) -> str:
    """The commit in a version number, which between releases ends in `+g<commit>`."""
    local = version.partition("+")[2].partition(".")[0]
    return local[1:] if local.startswith("g") and not local[1:].strip("0123456789abcdef") else ""


def as_json() -> VersionJson:
    version_id = next(iter(this_copy.launch_lines()), "")
    return {"version": version(), "commit": commit(), "id": version_id, "dev": this_copy.is_editable()}


def describe(short: bool) -> str:
    if short:
        return version()
    note = "dev" if this_copy.is_editable() else commit()[:12]
    return f"ccs {version()} ({note})" if note else f"ccs {version()}"
