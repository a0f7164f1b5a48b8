"""How long does traffic take, and where is the congestion?"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..model.errors import InputError, suggest
from ..model.fabric import Fabric
from ..model.files import PathLike, marked_encoding
from ..model.presets import preset_names
from ..model.tuning import choose_tuning
from ..workloads.builtins import BUILTINS
from .loading import FabricLike, load
from .run_result import RunResult, run_workload, with_states
from .timing import Method, Tables, choose_method
from .workload import Request, prepare

TrafficLike = PathLike | Mapping[str, Any]
RUN_OPTIONS = (
    *("size", "gpus", "algorithm", "placement", "set_job"),
    *("routing", "qps", "tables", "ideal", "tuning"),
)


def run(
    fabric: FabricLike,
    traffic: TrafficLike,
    *,
    size: float | str | None = None,
    gpus: int | None = None,
    routing: str | None = None,
    qps: int | None = None,
    tables: Tables = None,
    algorithm: str | None = None,
    placement: str | None = None,
    set_job: Mapping[str, object] | None = None,
    ideal: bool = False,
    tuning: PathLike | None = None,
    seed: int = 0,
    reroute: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> RunResult:
    """Time a built-in such as `all-to-all`, a flow file, or jobs as a preset, YAML file or dict.

    The options are those of the command. `size` is 1GB unless given, and `routing` and `qps` are
    the fabric's own. `set_job` changes keys of a job: `{"parallelism.tp": 4}`. On a damaged fabric,
    `reroute` also solves the states after local repair and after the weights converge. With several
    jobs, `progress` is called with (done, total) through each stage.
    """
    fabric = load(fabric)
    request, method, notices = read_options(fabric, run_options(locals()), seed)
    if isinstance(traffic, Mapping) or is_job(traffic):
        result = _run_jobs(fabric, traffic, set_job or {}, request, method, notices, progress)
    elif set_job:
        raise InputError(f"--set-job applies to a job, but {traffic} is not one. Leave it out.")
    else:
        result = run_workload(fabric, prepare(fabric, traffic, request), method, notices)
    return with_states(result, solve=True) if reroute else result


def run_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """From a function's `locals()`, the keywords that shape one run. One that it lacks is None."""
    return {key: arguments.get(key) for key in RUN_OPTIONS}


def read_options(
    fabric: Fabric, options: Mapping[str, Any], seed: int
) -> tuple[Request, Method, tuple[str, ...]]:
    """What those keywords say of the traffic and of its timing, and any notices."""
    tuning, qps = choose_tuning(options["ideal"], options["tuning"]), options["qps"]
    method = choose_method(
        fabric, tuning, routing=options["routing"], qps=qps, seed=seed, tables=options["tables"]
    )
    placement = options["placement"] and os.fspath(options["placement"])
    request = Request(options["size"], options["gpus"], options["algorithm"], placement, seed)
    unused = qps is not None and method.routing != "ecmp"
    return request, method, (f"--qps has no effect under {method.routing}.",) * unused


def is_job(traffic: PathLike) -> bool:
    """Whether traffic is a job preset or a YAML workload, and not a built-in or a flow file."""
    name = os.fspath(traffic)
    if isinstance(traffic, str) and name.partition(":")[0] in BUILTINS:
        return False
    presets = preset_names("traffic")
    if (isinstance(traffic, str) and name in presets) or name.lower().endswith((".yaml", ".yml")):
        return True
    if name != "-" and not os.path.exists(name) and not os.path.dirname(name) and "." not in name:
        hint = suggest(name.partition(":")[0], [*BUILTINS, *presets])
        from ..reliability.settings import preset_names as rate_names

        if name in rate_names() and name not in preset_names("topologies"):
            raise InputError(f"{name!r} is a rate of faults, for --preset. {hint}")
        raise InputError(f"{name!r} is neither built-in traffic, a preset nor a file. {hint}")
    head = b""
    if os.path.isfile(name):  # A pipe can be read only once, so it is taken for a flow file.
        with suppress(OSError), open(name, "rb") as stream:
            head = stream.read(2**16)
    text = head.decode(marked_encoding(head) or "utf-8", "replace")
    return bool(re.search(r'(^|"\s*)(model|parallelism|jobs)"?\s*:', text, re.MULTILINE))


def _run_jobs(
    fabric: Fabric,
    traffic: TrafficLike,
    settings: Mapping[str, object],
    request: Request,
    method: Method,
    notices: tuple[str, ...],
    progress: Callable[[int, int], None] | None,
) -> RunResult:
    from .job_files import is_mix, plan_mix, plan_one, read_job
    from .job_run import run_job

    document = read_job(traffic, settings)
    if not is_mix(document):
        return run_job(fabric, plan_one(document, request), method, notices)
    from .job_mix import run_mix

    plans = plan_mix(fabric, document, request)
    return run_mix(fabric, os.path.basename(document.name), plans, method, notices, progress)
