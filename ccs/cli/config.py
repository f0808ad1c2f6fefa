"""`ccs config ...`"""

import os
from typing import Annotated

import typer

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.table import Column, show_table
from ccs.core import output, text
from ccs.core import settings as settingss
from ccs.core.settings import Settings, change_in_file

app = typer.Typer()
config = typer.Typer()
app.add_typer(config, name="config")

Key = Annotated[str, typer.Argument(help="With or without CCS_.")]


@config.callback(invoke_without_command=True)
def show(call: typer.Context, as_json: Json = False) -> None:
    """Show every setting and where its value comes from, or change one."""
    if call.invoked_subcommand:
        return
    settings = current_context().settings
    values = {
        key: {"value": settingss.masked(key, origin.text), "source": origin.source}
        for key, origin in settings.origins.items()
    }
    exists = os.path.exists(settings.config_file)
    if as_json:
        output.show_json({"configFile": settings.config_file, "configFileExists": exists, "settings": values})
        return
    show_table(
        [Column(title="KEY", least=18), Column(title="VALUE", least=8), Column(title="SOURCE")],
        [[key, text.tilde(one["value"]) or "-", one["source"]] for key, one in values.items()],
    )
    output.hint(f"Config file: {text.tilde(settings.config_file)}{'' if exists else ' (not there yet)'}")


@config.command("set", context_settings={"ignore_unknown_options": True})
def set_(key: Key, value: str, as_json: Json = False) -> None:
    """Write a setting to the config file, keeping its comments."""
    _change(key, value, as_json)


@config.command()
def unset(key: Key, as_json: Json = False) -> None:
    """Remove a setting from the config file."""
    _change(key, None, as_json)


def _change(name: str, value: str | None, as_json: bool) -> None:
    settings = Settings()  # unchecked: this is how a bad value is mended
    key = change_in_file(settings, name, value)
    shown = None if value is None else settingss.masked(key, value)
    if as_json:
        output.show_json({"configFile": settings.config_file, "key": key, "value": shown})
    else:
        output.show(f"{key} is unset" if shown is None else f"{key}={shown}")
    if os.environ.get(key):
        output.hint(f"{key} is also set in this shell's environment, which wins here.")
    if key.startswith(("CCS_HUB_AGENT_", "CCS_HUB_AUTOSTART", "CCS_INSTALL_ROOT")):
        output.hint("The service takes this up when you run `ccs hub agent --install`.")
