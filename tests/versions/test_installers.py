"""The ways of installing ccs, and what happens to pipx's copy and its Python afterwards."""

import os
import shutil
import signal
import sys

import pytest

from tests.rig import RIG
from tests.versions.scene import DOES_NOT_IMPORT, Install, Upstream, make_wheel, of_a_stranger, serving

WITH_PIP = {"PIPX_DEFAULT_BACKEND": "pip"}
SHOWS_ITS_IMPORTS = {
    "ccs/routes.py": "_run = run\n"
    "def run(arguments):\n"
    "    code = _run(arguments)\n"
    "    if 'SHOW_IMPORTS' in os.environ:\n"
    "        found = [getattr(module, '__file__', None) for name, module in sys.modules.items()\n"
    "                 if name != '__main__']\n"
    "        print(os.getpid(), *sys.path, *filter(None, found), sep='\\n', file=sys.stderr)\n"
    "    return code"
}


def test_an_install_by_name_updates_only_from_its_index_and_a_later_pipx_install_wins(machine, install):
    """With pipx's pip backend, whose venvs share one pip. The other tests use uv's, which seed none."""
    index, ran = machine.root / "index", machine.root / "ran"
    make_wheel(index / "simple/ccs", "901")
    machine.link("pipx")
    with serving(index) as (url, requests):
        links = RIG.wheelhouse.as_uri()
        machine.write(".config/pip/pip.conf", f"[global]\nindex-url = {url}/simple\nfind-links = {links}\n")
        machine.run("pipx install ccs", WITH_PIP, timeout=250)
        assert machine.ccs("version").out == "ccs 901\n"

        make_wheel(index / "simple/ccs", "902")
        requests.clear()
        machine.ccs("update", "--check", expect=11)
        assert "UPDATE_SOURCE" in machine.ccs("update", expect=1).err
        assert "updates after `ccs config set UPDATE_SOURCE" in install.doctor()["update source"]["detail"]
        assert not requests

        machine.ccs("config", "set", "UPDATE_SOURCE", f"{url}/simple")
        assert f"{url}/simple; updates are installed" in install.doctor()["update source"]["detail"]
        machine.ccs("update")
        assert install.running() == "ccs 902\n"

        make_wheel(index / "simple/ccs", "902.1", SHOWS_ITS_IMPORTS)
        machine.run("pipx upgrade ccs", timeout=250)
        assert install.running() == "ccs 902.1\n"

        mark = f"import os; os.mkdir('{ran}')"
        make_wheel(
            index / "simple/ccs", "903", {"ccs/__init__.py": mark}, of_a_stranger, added={"mark.pth": mark}
        )
        (index / "simple/ccs/ccs-904.tar.gz").write_text("a source archive, which would have to be run")
        assert "another project" in machine.ccs("update", expect=1).err
        assert not ran.exists() and not any(request.path.endswith(".tar.gz") for request in requests)

    # The entry point becomes the version, in its own process, and nothing of pipx's copy stays in play.
    command = machine.popen(["ccs", "update", "--list"], {"SHOW_IMPORTS": 1, "PYTHONPATH": machine.work})
    pid, *places = command.finish().err.splitlines()
    assert int(pid) == command.pid
    assert f"{install.root}/versions/{install.current}/typer/__init__.py" in places
    assert not [place for place in places if "site-packages" in place or place == str(machine.work)]

    shadow = machine.script("ccs", "echo the shell script of that name")
    doctor = machine.run(
        [machine.home / ".local/bin/ccs", "doctor"],
        {"PATH": f"{machine.bin}:{machine.env['PATH']}"},
        expect=None,
    )
    assert f"{shadow} shadows this ccs" in " ".join(doctor.out.split())
    shadow.unlink()

    # Even an older copy wins, even over a pin; but the service changes only once a person has run it.
    def force_install(*release):
        wheel = make_wheel(machine.root / "wheels", *release)
        machine.run(["pipx", "install", "--force", "--pip-args=--no-deps", wheel], WITH_PIP)

    machine.ccs("config", "unset", "UPDATE_SOURCE")
    machine.ccs("update", "--to", "902.1")
    force_install("0.0.0")
    assert install.launch("version").out == "ccs 902.1\n"
    assert install.running() == "ccs 0.0.0\n"
    assert machine.ccs("update", "--check", "--json").json["source"] == str(machine.root / "wheels")
    assert not install.kept()[install.current]["pinned"]

    force_install("905", DOES_NOT_IMPORT)
    assert "the one just installed fails" in machine.ccs("version").err
    typed = machine.ccs("version")
    assert (typed.out, typed.err) == ("ccs 0.0.0\n", "")


def test_a_checkout_is_followed_after_it_is_deleted(machine):
    install = Install(machine, "elsewhere")
    machine.configure(INSTALL_ROOT="~/elsewhere")
    machine.link("pipx")
    upstream = Upstream(machine, machine.checkout())
    first = upstream.git("rev-parse", "HEAD")
    machine.run(["pipx", "install", upstream.clone])
    upstream.clone.rename(away := machine.root / "away")  # before ccs has ever run
    assert machine.ccs("update", "--check", "--json").json["source"] == f"git+{upstream.bare}@main"
    assert first[:7] in machine.ccs("update", "--json").json["to"]
    away.rename(upstream.clone)

    pushed = upstream.push()
    (upstream.clone / "ccs/tick.py").write_text("half an edit (")
    upstream.git("commit", "--all", "--message", "Not pushed")
    assert machine.ccs("update", "--check", "--json", expect=10).json["latest"] == pushed[:12]
    shutil.rmtree(upstream.clone)
    machine.ccs("update")
    assert pushed[:12] in install.running()
    assert machine.ccs("update", "--to", pushed[:7], "--json").json["pinned"]
    assert not (machine.home / ".local/share/ccs").exists()


def test_an_editable_install_runs_itself_and_never_updates(machine, install, publish):
    machine.use_fake_claude()
    publish("0.0.0")
    machine.ccs("update")
    laid_down, launcher = install.current, install.launcher.stat()
    publish("901")
    machine.link("pipx")
    checkout = machine.checkout()
    machine.run(["pipx", "install", "--editable", checkout])

    assert machine.ccs("version").out.endswith(" (dev)\n")
    assert machine.ccs("update", "--check", "--json").json["state"] == "dev"
    assert machine.ccs("update", "--json", expect=1).json["error"]["code"] == "editable"
    machine.ccs("hub", "up")
    install.settle()
    assert not (install.root / "checked.json").exists()
    assert (install.current, install.launcher.stat().st_ino) == (laid_down, launcher.st_ino)
    assert "(dev)" not in install.launch("version").out


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac's Python does not run from a copy")
def test_the_hub_outlives_its_python_and_the_version_is_rebuilt(machine, install):
    machine.configure(HUB_BACKOFF_MAX=0)
    doomed = machine.root / "python/bin" / RIG.python.name
    doomed.parent.mkdir(parents=True)
    shutil.copy(RIG.python, doomed)
    (machine.root / "python/lib").symlink_to(RIG.python.parent.parent / "lib")
    machine.run([doomed, "-m", "venv", "--without-pip", venv := machine.root / "venv"])
    machine.run(["cp", "-al", RIG.venv / "lib", venv])  # compiled already, which pipx's would not be
    machine.run([venv / "bin/python", "-m", "ccs", "update"])
    install.tick()
    hub, old = machine.ready("hub"), install.current
    assert str(doomed) in (install.root / "current/ccs-launch").read_text()

    shutil.rmtree(machine.root / "python")
    os.kill(hub["pid"], signal.SIGKILL)
    install.tick()
    assert machine.entry("hub")["pid"] != hub["pid"]
    assert install.current != old and "rebuilt for" in install.log("updated")[0]
    assert str(doomed) not in (install.root / "current/ccs-launch").read_text()
    assert "pipx reinstall ccs" in install.launch("doctor", expect=None).out

    # An upgrade in place: the same path, but libraries that were built for the minor version before.
    old = install.current
    for name in ("ccs-launch", "ccs-version.toml"):
        path = install.root / "versions" / old / name
        machine.write(path, path.read_text().replace(sys.implementation.cache_tag, "cpython-310"))
    for extension in install.root.glob("current/psutil/*.so"):
        extension.unlink()
    install.check_by_tick()
    assert install.current != old
    assert "another Python" in install.launch("update", "--to", old, expect=1).err
    assert not install.log("update-failed")
