from typing import Annotated

from typer import Argument, Option

from ..model.errors import InputError, choose
from .options import Json
from .output import emit


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Print this preset's YAML instead.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="Print this rate of faults, such as llama3.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Which presets are there?"""
    if sum((name is not None, preset is not None, as_json)) > 1:
        raise InputError("--json lists all presets, and a name or --preset prints one. Give one.")
    if name is None and preset is None:
        from ..analysis.catalogue import presets

        emit(presets(), as_json)
    else:
        print(_text(name or preset or "", is_rate=preset is not None), end="")


def _text(name: str, *, is_rate: bool) -> str:
    from ..model.presets import SHELVES, preset_names, preset_text

    shelves = {each: shelf for shelf in SHELVES for each in preset_names(shelf) if not is_rate}
    if name in shelves:
        return preset_text(shelves[name], name)
    from ..reliability import settings

    return settings.preset_text(choose(name, [*shelves, *settings.preset_names()], "preset"))
