"""How much training survives?"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..model.errors import InputError, whole_number
from ..model.files import PathLike
from ..reliability import plan
from ..reliability.formulas import exact_goodput
from ..reliability.region import region_table
from ..reliability.scenario import Scenario
from ..reliability.settings import flag
from ..reliability.simulation import Model, Progress, Trials, simulate
from ..workers.pool import Pool
from ..workloads.placement import PLACEMENTS, place
from . import goodput_notes as notes
from . import goodput_result as results
from .goodput_job import time_training
from .goodput_network import NetworkFaults, network_faults
from .goodput_result import GoodputResult, TraceTotals
from .goodput_setup import Setup, set_up
from .loading import FabricLike, load
from .run import TrafficLike, is_job, run_options
from .timing import Tables

MAX_TRIAL_FAULTS = 10_000_000
MAX_FAULTS = 2_000_000_000
_USUAL_FAULTS = 20_000_000
_FEW_FAULTS = 100


def goodput(
    fabric: FabricLike | None = None,
    *,
    gpus: int | None = None,
    preset: PathLike | None = None,
    mtbi_gpu_hours: float | None = None,
    faults_per_8k_gpu_days: float | None = None,
    faults_per_1k_node_days: float | None = None,
    node_gpus: int | None = None,
    trace: PathLike | None = None,
    trace_nodes: int | None = None,
    checkpoint: float | str | None = None,
    checkpoint_mode: str | None = None,
    checkpoint_stall: float | str | None = None,
    delta_share: float | str | None = None,
    interval: float | str | None = None,
    restart: float | str | None = None,
    recovery: str | None = None,
    replica_gpus: int | None = None,
    step: float | str | None = None,
    resync: float | str | None = None,
    wide_share: float | str | None = None,
    repair: float | str | None = None,
    quarantine: float | str | None = None,
    domain_gpus: int | None = None,
    slice_gpus: int | None = None,
    tray_gpus: int | None = None,
    reserve: float | str | None = None,
    traffic: TrafficLike | None = None,
    size: float | str | None = None,
    routing: str | None = None,
    qps: int | None = None,
    tables: Tables = None,
    algorithm: str | None = None,
    placement: str | None = None,
    set_job: Mapping[str, object] | None = None,
    ideal: bool = False,
    tuning: PathLike | None = None,
    exposed_share: float | str | None = None,
    link_faults_per_month: float | str | None = None,
    switch_faults_per_month: float | str | None = None,
    network_repair: float | str | None = None,
    network_samples: int | None = None,
    duration: float | str | None = None,
    trials: int | None = None,
    region: bool = False,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> GoodputResult:
    """The share of a run's wall time that becomes training, and where the rest goes.

    Each keyword is the command's flag of that name, and None leaves it to the preset or default.
    Times are seconds or text such as "5min", and shares are fractions or text such as "2%".
    A training job as `traffic` gives the GPUs, the replicas and the step, as `run` finds them.
    `progress` is called with (done, total) through each stage. The cost is linear in the faults.

    >>> round(goodput(gpus=16384, mtbi_gpu_hours=50000, checkpoint=60, restart=300).goodput, 4)
    0.8749
    """
    flags = {key: value for key, value in locals().items() if key in Scenario.model_fields}
    seed = whole_number(seed, "--seed", least=0)
    pool = Pool(workers, scheduler)
    built = None if fabric is None else load(fabric)
    options = run_options(locals())
    for key, value in {"traffic": traffic, **options, "gpus": None}.items():
        if built is None and value is not None and value is not False and value != {}:
            raise InputError(f"{flag(key)} needs a FABRIC. Name one, such as nsf.")
    training = None
    if built is not None and traffic and (isinstance(traffic, Mapping) or is_job(traffic)):
        training = time_training(built, traffic, options, seed)
    elif built is not None and placement == "packed":
        options["placement"] = None
    elif built is not None and placement and gpus is None and placement not in PLACEMENTS:
        flags["gpus"] = len(place(built, None, placement, seed).ranks)
    job = (training.base.traffic, training.settings()) if training else None
    setup = set_up(built, preset, trace, flags, seed=seed, region=region, job=job)
    count = _trial_count(setup.model, setup.settings.scenario)
    network = None
    if built is not None:
        network = network_faults(built, setup, training or traffic, options, progress)
        setup = replace(setup, model=network.model)
        count = _trial_count(setup.model, setup.settings.scenario)
    with pool:
        runs = simulate(setup.model, count, ordered_map=pool.map, progress=progress)
    result = _result(setup, network, runs)
    unused = notes.notices(setup, has_fabric=built is not None, region=region)
    result = replace(result, notices=(*result.notices, *unused))
    if not region:
        return result
    table = region_table(setup.settings.scenario, setup.gpus, seed, progress)
    return replace(result, region=table, assumptions=notes.region_assumptions(setup))


def _trial_count(model: Model, scenario: Scenario) -> int:
    faults = model.faults_per_trial
    if faults > MAX_TRIAL_FAULTS:
        raise InputError(
            f"one run would meet {faults:.3g} faults, over the limit of {MAX_TRIAL_FAULTS:,}. "
            "Check the rate of faults, or shorten --duration or --repair."
        )
    count = scenario.trials or min(max(int(_USUAL_FAULTS / (faults + 1)), 5), 100)
    if count * faults > MAX_FAULTS:
        raise InputError(
            f"--trials is {count:,}, but all runs together may meet {MAX_FAULTS:,} faults. Give at "
            f"most {int(MAX_FAULTS / faults):,}."
        )
    return count


def _closed_form(model: Model, mtbf_s: float) -> float | None:
    job = model.job
    if job.replicas > 1 or model.layout or model.outages or model.speeds.min() < 1:
        return None
    return exact_goodput(mtbf_s, job.interval_s, job.stall_s, job.restart_s, job.lag_s)


def _result(setup: Setup, network: NetworkFaults | None, trials: Trials) -> GoodputResult:
    scenario, model = setup.settings.scenario, setup.model
    mtbf_s, by_trial = plan.job_mtbf_s(scenario, setup.gpus), results.trial_table(model, trials)
    notices = [*setup.notices, *(network.notices if network else ())]
    if (met := trials.faults.sum()) < _FEW_FAULTS and not model.outages:
        notices.append(
            f"All the runs together met {met:.0f} faults, too few for a sound confidence interval. "
            "Raise --duration or --trials."
        )
    return GoodputResult(
        gpus=setup.gpus,
        recovery=scenario.recovery,
        goodput=_closed_form(model, mtbf_s),
        baseline_goodput=plan.restart_goodput(scenario, setup.gpus),
        interval_s=model.job.interval_s,
        simulated=results.summarise(model, trials),
        mtbi_gpu_hours=scenario.gpu_hours_per_fault or 0.0,
        job_mtbi_s=mtbf_s,
        replicas=model.job.replicas,
        racks=model.layout.racks if model.layout else None,
        time_split=results.split_table(model, by_trial),
        causes=results.cause_table(model, trials),
        gpu_states=results.state_table(trials, setup.rack.tray_gpus) if model.layout else None,
        network_faults=network.table if network else None,
        trace=_trace_totals(setup),
        region=None,
        trials=by_trial,
        settings=setup.settings.table(),
        assumptions=notes.assumptions(setup, network.assumption if network else None),
        notices=tuple(notices),
    )


def _trace_totals(setup: Setup) -> TraceTotals | None:
    trace, outages = setup.trace, setup.model.outages
    if trace is None or outages is None:
        return None
    causes = pa.table({"cause": trace.causes, "faults": np.bincount(trace.cause)})
    return TraceTotals(len(trace.node), trace.nodes, len(outages.node), trace.span_s, causes)
