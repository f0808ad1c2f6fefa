"""Tab, pressed in the real shells."""

import pytest

from tests.rig import until

START = {
    "bash": (["bash", "--norc"], """PS1='> '; eval "$(ccs completion bash)" """),
    "zsh": (["zsh", "-f"], """PS1='> '; autoload compinit; compinit -u -D; eval "$(ccs completion zsh)" """),
    "fish": (["fish", "--no-config"], "ccs completion fish | source"),
}
# What is typed before Tab, and the arguments that ccs then gets.
CASES = {
    "resol": ["resolve"],
    "hub stat": ["hub", "status"],
    "new --keep": ["new", "--keep-alive"],
    "new --permission-mode pl": ["new", "--permission-mode", "plan"],
    "new --permission-mode=pl": ["new", "--permission-mode=plan"],
    "new --model x ban": ["new", "--model", "x", "banana"],
    "new acme/b": ["new", "acme/banana"],
    "new banana@fea": ["new", "banana@feature/one"],
    "new odd": ["new", "odd $(touch ran) 'name';"],
    "new ./su": ["new", "./sub folder/"],
    "new ./sub\\ f": ["new", "./sub folder/"],
    "new ~/sr": ["new", "~/src/"],
    "new --prompt-file ta": ["new", "--prompt-file", "task.md"],
    "new --prompt-file=ta": ["new", "--prompt-file=task.md"],
    "kill -f 日": ["kill", "-f", "日本語"],
    "config set SCRATCH_SL": ["config", "set", "SCRATCH_SLOTS"],
}


@pytest.mark.parametrize("shell", START)
def test_tab_completes_commands_flags_slugs_and_places(machine, shell):
    machine.configure(REPO_ROOTS="~/src")
    machine.git("branch", "feature/one", cwd=machine.repo("src/acme/banana"))
    machine.folder("src/acme/odd $(touch ran) 'name';/.git", trusted=False)
    machine.write("work/sub folder/file", "")
    machine.write("work/task.md", "")
    machine.tmux("new-session", "-d", "-s", "cc/日本語", "cat")
    argv, setup = START[shell]
    log = machine.write("arguments", "")
    machine.script("record", f"""printf '%s|' "$@" >> {log}; echo >> {log}""")
    machine.tmux("new-session", "-d", "-s", "shell", "-x", "200", *argv)

    def enter(text):
        count = len(log.read_text().split("\n"))
        machine.tmux("send-keys", "-t", "=shell:", "-l", text + "\r")
        return until(lambda: log.read_text().split("\n")[count - 1 : -1], f"{shell} to run {text!r}")[0]

    enter(f"{setup}; record ready")
    for typed, expected in CASES.items():
        # Ctrl-A goes to the start of the line, so that it is recorded instead of run.
        got = enter(f"ccs {typed}\t\x01record ").replace(str(machine.home), "~").split("|")[1:-1]
        assert [word.rstrip("/") for word in got] == [word.rstrip("/") for word in expected], typed
    assert not (machine.work / "ran").exists()
    assert not {".bashrc", ".zshrc"} & {path.name for path in machine.home.iterdir()}


def test_answers_survive_a_damaged_cache_and_a_missing_tmux(machine):
    def offers(*words):
        return machine.ccs("completion", "bash", "--", *words).out.splitlines()

    assert {"new", "gc", "help"} <= set(offers(""))
    machine.write(".local/state/ccs/completion.json", "{torn")
    assert offers("gc", "--y") == ["none", "--yes"]
    assert offers("new", ".", "--", "") == ["none"]
    machine.tmux("new-session", "-d", "-s", "cc/here", "cat")
    assert offers("attach", "") == ["none", "here"]
    assert offers("--host", "far", "attach", "") == ["none"]
    machine.uninstall("tmux")
    assert offers("attach", "") == ["none"]
    assert "bash" in machine.ccs("completion", "tcsh", expect=2).err
