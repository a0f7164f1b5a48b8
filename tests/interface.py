"""What programs can rely on: functions, arguments, flags, attributes and JSON keys.

At a release, `python tests/interface.py > tests/fixtures/interface-N.txt` records it. A record is
never rewritten, and `test_released_interface.py` holds every later release to all of them.
"""

import contextlib
import inspect
import io
import json
import tempfile
from collections import defaultdict

import typer

import gpufabric
from gpufabric.cli.main import invoke, make_app

_CLOS = "clos --set gpus=128"
_JOB = "clos qwen3-235b --set gpus=256 --gpus 256 --set-job parallelism.fsdp=1"
_RATE = "--gpus 64 --preset llama3"
ANSWERS = (
    "list",
    f"show {_CLOS}",
    f"build {_CLOS} -o out.csv",
    f"run {_CLOS} all-to-all --fail name=spine0",
    f"run {_CLOS} permutation --routing spray,ecmp",
    f"run {_JOB}",
    f"busbw {_CLOS} all-reduce",
    f"verify {_CLOS} --fail name=spine0",
    f"place {_JOB}",
    f"faults {_CLOS} --kinds switch --curve 1%",
    f"spares {_RATE}",
    f"goodput {_CLOS} {_RATE} --trials 5",
    f"audit {_CLOS} --fail name=spine0",
    f"sweep {_CLOS} all-to-all --vary size=1MB,1GB",
    f"parts {_CLOS}",
    f"power {_CLOS}",
    f"report {_CLOS} -o page.html",
    "design --gpus 64 --radix 64",
    "claims hpn",
)


def _keys(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")


def _arguments(function):
    """Each argument, with its place if it can be given by place, and with its default."""
    required = []
    for place, (name, given) in enumerate(inspect.signature(function).parameters.items()):
        yield name
        if given.kind is given.POSITIONAL_OR_KEYWORD:
            yield f"{name}@{place}"
        if given.default is not given.empty:
            yield f"{name}={given.default!r}".replace(" ", "")
        elif given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            required.append(name)
    yield f"needs({','.join(required)})"


def describe():
    """A set of facts for each subject."""
    facts = defaultdict(set, {"gpufabric": set(gpufabric.__all__)})
    for name in gpufabric.__all__:
        if inspect.isfunction(function := getattr(gpufabric, name)):
            facts[f"{name}()"].update(_arguments(function))
    fabric = gpufabric.load("clos", set={"gpus": 8})
    for name in (name for name in dir(fabric) if not name.startswith("_")):
        facts["Fabric"].add(name)
        if inspect.ismethod(method := getattr(fabric, name)):
            facts[f"Fabric.{name}()"].update(_arguments(method))
    for name, command in typer.main.get_command(make_app()).commands.items():
        flags = (flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        facts[f"gpufabric {name}"].update(flag for flag in flags if flag.startswith("-"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for line in ANSWERS:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                assert invoke([*line.split(), "--json"]) < 2, line
            facts[f"{line} --json"].update(_keys(json.loads(printed.getvalue())))
    return facts


if __name__ == "__main__":
    for subject, known in describe().items():
        print(f"{subject}: {' '.join(sorted(known))}")
