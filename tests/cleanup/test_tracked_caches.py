"""A folder that holds a tracked file is no cache, whatever its name or tag."""

CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55"
TRACKED = ("src/node_modules/lib/x.js", "__pycache__/x.py", "tagged/CACHEDIR.TAG", "forced/node_modules/a/x")
PRECIOUS = (
    "src/node_modules/lib/conf.local",
    "src/node_modules/new/deep/conf.local",
    "__pycache__/conf.local",
    "tagged/conf.local",
    "forced/node_modules/a/mine",
)
REGENERABLE = ("node_modules/a/conf.local", "src/node_modules/lib/__pycache__/x.local")


def test_gc_keeps_ignored_files_in_tracked_folders_that_look_like_caches(machine):
    machine.configure(REPO_ROOTS="~/src")
    repo = machine.repo("src/app")
    machine.write(repo / ".gitignore", "/node_modules\n/forced/node_modules\n*.local\n")
    for name in TRACKED:
        machine.write(repo / name, CACHE_TAG)
    machine.run("git add -Af && git commit -qm Track", cwd=repo)
    written = {}
    for number, name in enumerate(PRECIOUS + REGENERABLE):
        machine.git("worktree", "add", "-q", f".worktrees/w{number}", cwd=repo)
        written[name] = machine.write(repo / f".worktrees/w{number}" / name, "mine")
    machine.ccs("gc", "--yes")
    assert tuple(name for name, path in written.items() if path.exists()) == PRECIOUS
