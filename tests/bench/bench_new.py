"""`new`, `resolve`, a press of Tab, and `gc`."""

from tests.bench.harness import Row, bare_launch, command, interleaved, measure, python_pass, start_sessions
from tests.rig import Machine, until


def rows():
    with Machine() as machine:
        yield from launching(machine)
    with Machine() as machine:
        yield from among_repositories(machine)
    with Machine() as few, Machine() as many:
        yield from growth(few, many)


def new_and_kill(machine, target):
    def step():
        seconds = measure(machine, "ccs", "new", target, "--name", "timed").seconds
        machine.ccs("kill", "timed")
        return seconds

    return step


def launching(machine):
    new, bare = interleaved(new_and_kill(machine, "."), bare_launch(machine), runs=15)
    yield Row("new to ready", new, bare, "bare tmux + claude", target=2)


def among_repositories(machine):
    for root, count in (("one", 1), ("many", 2000)):
        for number in range(count):
            (machine.home / f"{root}/example.org/owner{number % 100}/repo{number}/.git").mkdir(parents=True)
    one, many = ({"CCS_REPO_ROOTS": machine.home / root} for root in ("one", "many"))
    resolve, tab = ("ccs", "resolve", "repo0"), ("ccs", "completion", "bash", "--")
    crowded, alone, flags, names, bare = interleaved(
        command(machine, *resolve, env=many),
        command(machine, *resolve, env=one),
        command(machine, *tab, "new", "--"),
        command(machine, *tab, "new", "repo19", env=many),
        python_pass(machine),
        runs=15,
    )
    yield Row("resolve, 2,000 repositories", crowded, alone, "with one", target=1.5)
    yield Row("Tab on a flag", flags, bare, "python -c pass")
    yield Row("Tab on 2,000 repositories", names, bare, "python -c pass")


def growth(few, many):
    """Ten times the sessions may take ten times as long, and no more."""
    machines = {many: 150, few: 15}
    for machine, count in machines.items():
        start_sessions(machine, count, fake=True)

    def compare(work, make_step, **runs):
        large, small = interleaved(*map(make_step, machines), **runs)
        return Row(f"{work}, 150 sessions", large, small, "at 15", target=10)

    yield compare("new", lambda machine: new_and_kill(machine, "."), runs=5)
    yield compare("resolve", lambda machine: command(machine, "ccs", "resolve", "."), runs=5)
    yield compare("gc", lambda machine: command(machine, "ccs", "gc"), runs=5)
    for machine, count in machines.items():
        leave_things_behind(machine, count)
    # These run once, so CPU time, which a busy machine disturbs less.
    for work, flags in (("gc", ()), ("gc --yes", ("--yes",))):
        large, small = (measure(machine, "ccs", "gc", *flags).cpu_seconds for machine in machines)
        yield Row(f"{work}, CPU, 150 stopped panes and 150 worktrees", large, small, "at 15", target=10)
    assert not many.tmux_sessions() and not (many.home / "src/app/.worktrees").exists()


def leave_things_behind(machine, count):
    machine.configure(REPO_ROOTS="~/src")
    machine.run(
        f"for n in $(seq {count}); do git worktree add -q .worktrees/$n; done", cwd=machine.repo("src/app")
    )
    machine.run(["kill", "-KILL", *(entry["pid"] for entry in machine.registry())])
    until(lambda: not machine.registry(), "the sessions to die")
