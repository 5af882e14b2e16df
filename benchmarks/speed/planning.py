"""The planner's CPU time against its own clock, and the rates that would make the two agree."""

from __future__ import annotations

import argparse
import resource
from functools import partial

import numpy as np
from scipy.optimize import nnls

from benchmarks.figures import markdown
from benchmarks.product.jobs import Job, add_jobs, open_jobs
from benchmarks.store import timed
from ppd_ros.navigation.planner import plan, warm_up
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.work import RATES, Work

TRUST = 0.15  # s: the weight that holds a rate which few jobs show to its present value

add_arguments = add_jobs


def run(args: argparse.Namespace) -> None:
    warm_up()
    jobs = open_jobs(args)
    works, seconds = zip(*map(_measure, jobs), strict=True)
    rows = zip(jobs, works, seconds, strict=True)
    cells = [[job.title, f"{work.seconds:.2f}", f"{cpu:.2f}"] for job, work, cpu in rows]
    print(markdown(["Job", "Counted [s]", "CPU [s]"], cells))
    counted = [[work.steps[kind] * rate for kind, rate in RATES.items()] for work in works]
    prior = TRUST * np.eye(len(RATES))
    factors = nnls(np.vstack([counted, prior]), np.append(seconds, prior.sum(axis=1)))[0]
    fitted = zip(RATES.items(), factors, strict=True)
    print("Rates [s]:", ", ".join(f"{kind} {rate * factor:.1e}" for (kind, rate), factor in fitted))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def _measure(job: Job) -> tuple[Work, float]:
    (start,), work = job.starts(1, job.seed), Work()
    goal = job.model.sample(start, np.random.default_rng(job.seed), job.after)
    problem = Problem.of(job.model.scene, start, goal.places, goal.settled)
    return work, timed(partial(plan, problem, job.seed, work))[1]
