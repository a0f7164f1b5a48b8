from typing import Annotated

from typer import Argument

from ..model.errors import InputError, choose
from .options import Json
from .output import emit


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Print this preset's YAML instead.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Which presets are there?"""
    from ..model.presets import SHELVES, preset_names, preset_text

    if name is None:
        from ..analysis.catalogue import presets

        emit(presets(), as_json)
    elif as_json:
        raise InputError("--json lists all presets. Leave out either it or the name.")
    else:
        shelves = {preset: shelf for shelf in SHELVES for preset in preset_names(shelf)}
        if name in shelves:
            print(preset_text(shelves[name], name), end="")
            return
        from ..reliability import settings

        choose(name, [*shelves, *settings.preset_names()], "preset")
        print(settings.preset_text(name), end="")
