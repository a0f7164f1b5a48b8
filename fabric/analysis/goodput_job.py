"""A training job as the traffic of `goodput`: it gives its own size, replicas, slices and step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..model.errors import InputError
from ..model.fabric import Fabric
from ..workloads.job_placement import Job, place_jobs
from ..workloads.placement import names_hosts
from .job_clock import StepClock
from .job_files import is_mix, plan_one, read_job
from .job_run import JobResult, run_job
from .run import TrafficLike, read_options
from .timing import Method, Timer


@dataclass(frozen=True, eq=False)
class Training:
    """A job, placed and timed as `run` does it."""

    job: Job
    method: Method
    base: JobResult

    def settings(self) -> dict[str, Any]:
        """Its slowdown is already that of a whole step, so all of that counts."""
        base, placement = self.base, self.job.plan.placement
        values = {"gpus": base.gpus, "replica_gpus": base.replica_gpus, "exposed_share": 1.0}
        if not names_hosts(placement) and (sliced := re.search(r"slice=(\d+)", placement)):
            values["slice_gpus"] = int(sliced[1])
        return values | ({"step": base.time_s} if base.time_s else {})

    def slowdown(self, damaged: Fabric) -> float | None:
        """Against the healthy fabric, with the ranks where they are."""
        time_s, base = StepClock(self.job)(Timer(damaged, self.method)).time_s, self.base
        if time_s is None or not base.time_s or not base.slowdown_vs_healthy:
            return None
        return time_s / base.time_s * base.slowdown_vs_healthy


def time_training(
    fabric: Fabric, traffic: TrafficLike, options: Mapping[str, Any], seed: int
) -> Training:
    """`options` are keywords of `run`."""
    document = read_job(traffic, options["set_job"] or {})
    if is_mix(document):
        raise InputError(f"{document.name} holds several jobs, but goodput is for one. Give one.")
    request, method, notices = read_options(fabric, options, seed)
    plan = plan_one(document, request)
    (job,) = place_jobs(fabric, [plan], seed)
    return Training(job, method, run_job(fabric, plan, method, notices))
