"""Times Lockstep beside its peers, checks its bits, and prints the ratios beside their targets.

A ratio is of median speeds, and in brackets are the lowest and highest of single turns. The exit
code is 1 if Lockstep failed or gave wrong bits; a missed target or a skipped row leaves it 0.
"""
import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from figures import all_figures
from table import all_rows
from timing import Bench, Job
from workers import Absent, Failure, Workers

HEADER = (f"{'row':21}{'variant':18}{'ms':>9}{'Lockstep':>10}{'peer':>10} {'':18}"
          f"{'ratio':19}{'target':7}{'bits':6}")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("names", nargs="*", help="run the rows whose names hold any of these")
    option("--list", action="store_true", help="name the rows, and stop")
    option("--programs", type=Path, default="build/bench", help="the folder of built programs")
    option("--against", type=Path, metavar="ENGINE",
           help="another build's bench/engine, as the only peer and the judge of bits")
    option("--no-check", action="store_true", help="do not check bits")
    option("--variants", type=lambda text: text.split(","), default=[], metavar="A,B|all",
           help="also time these kernel variants, where a row's product has them")
    option("--sync", help="Lockstep's sync mode, in place of its default")
    option("--repeats", type=int, default=5, help="turns for each contestant (5)")
    option("--batch-ms", type=float, default=60, help="the length of a turn (60)")
    option("--patience", type=float, default=60, help="seconds to wait for any answer (60)")
    option("--on", choices=["cuda", "opencl", "cpu"], help="run every row on this back end")
    option("--shrink", type=int, default=1, help="divide sizes by this; targets then mean little")
    options = parser.parse_intermixed_args()
    options.programs = options.programs.resolve()
    options.lockstep = options.programs / "lockstep"
    return options


def open_variants(bench, row):
    engine = bench.engine(row.backend, row.threads)
    default = bench.open(engine, row.work, row.variant)
    wanted = bench.options.variants if default.opened["variant"] else []
    return [default] + [bench.open(engine, row.work, name) for name in default.opened["variants"]
                        if name in wanted or "all" in wanted]


def against_other_build(options, row):
    engine = f"{options.against.resolve()} {options.on or row.backend} {row.threads}"
    return replace(row, peer=engine, peer_name="other", peer_amount=0, target=0.95,
                   peer_job=(row.work, row.variant))


def race_with_peer(bench, row, jobs):
    """Gives the peer's job or, after timing Lockstep alone, why there is none."""
    try:
        worker = bench.workers[row.peer]
        is_engine = isinstance(row.peer_job, tuple)
        peer = bench.open(worker, *row.peer_job) if is_engine else Job(worker, row.peer_job)
        bench.race([*jobs, peer], row.on_tensor_cores)
        return peer
    except Absent as reason:
        bench.race(jobs)
        return reason


def comparison(row, job, peer):
    """The columns from the peer's speed to the target, and whether the target is met."""
    amount = row.peer_amount or row.amount
    ratio = row.amount / job.seconds * peer.seconds / amount
    turns = [row.amount / ours * theirs / amount for ours, theirs in zip(job.times, peer.times)]
    name = peer.opened.get("library", row.peer_name)
    return (f"{amount / peer.seconds:10.4g} {row.unit + ' ' + name:18}"
            f"{ratio:5.3f} ({min(turns):4.2f}-{max(turns):4.2f})  {row.target:<7.2f}",
            ratio >= row.target)


def judge_bits(bench, row, jobs, peer):
    """For each job, whether its bits are right, or None."""
    if bench.options.no_check:
        return [None] * len(jobs)
    if bench.options.against and not isinstance(peer, Absent):
        return [job.digest() == peer.digest() for job in jobs]
    return bench.right_bits(row, jobs)


def compare(bench, row):
    """Prints a line for the default kernels, whose verdict it gives, and one for each variant."""
    jobs = open_variants(bench, row)
    peer = race_with_peer(bench, row, jobs)
    verdicts = []
    for job, right in zip(jobs, judge_bits(bench, row, jobs, peer)):
        if isinstance(peer, Absent):
            columns, verdict = f"{'-':>10} {row.unit:44}", "skipped"
        else:
            columns, met = comparison(row, job, peer)
            verdict = "met" if met else "MISSED"
        verdicts.append("FAILED" if right is False else verdict)
        print(f"{row.name if job is jobs[0] else '':21}{job.opened['variant']:18}"
              f"{1000 * job.seconds:9.4f}{row.amount / job.seconds:10.4g}{columns}"
              f"{ {True: 'same', False: 'WRONG', None: '-'}[right]:6}{verdicts[-1]}"
              + (f": {row.peer_name}: {peer}" if isinstance(peer, Absent) else ""))
    yield "FAILED" if "FAILED" in verdicts else verdicts[0]


def report(name, figure):
    for words, met in figure:
        verdict = "met" if met else "MISSED"
        print(f"{name:21}{words}  {verdict}")
        yield verdict


def attempt(bench, name, verdicts):
    try:
        yield from verdicts
    except (Absent, Failure) as reason:
        verdict = "skipped" if isinstance(reason, Absent) else "FAILED"
        print(f"{name:21}{verdict}: {reason}")
        yield verdict
    for worker in bench.workers.values():
        worker.close_jobs()


def run_rows(bench):
    def is_chosen(name):
        return any(part in name for part in bench.options.names or [""])

    rows = [row for row in all_rows(bench.size) if is_chosen(row.name)]
    figures = all_figures(bench)
    if bench.options.against:
        rows, figures = [against_other_build(bench.options, row) for row in rows], {}
    tasks = {row.name: compare(bench, row) for row in rows}
    tasks |= {name: report(name, figure) for name, figure in figures.items() if is_chosen(name)}
    if not tasks:
        sys.exit("no row has such a name; --list names them")
    if bench.options.list:
        print("\n".join(tasks))
        sys.exit()
    bench.start_workers(rows)
    names = (", ".join(filter(None, map(worker.greeting.get, ("name", "driver"))))
             for worker in bench.workers.values() if worker.greeting)
    print(*sorted(set(names)), HEADER, sep="\n")
    return Counter(verdict for name, verdicts in tasks.items()
                   for verdict in attempt(bench, name, verdicts))


def main():
    options = parse_options()
    start = time.monotonic()
    sys.stdout.reconfigure(line_buffering=True)
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        workers = Workers(options.programs, Path(folder), options.patience)
        try:
            counts = run_rows(Bench(options, workers))
        finally:
            for worker in workers.values():
                worker.stop()
    print(", ".join(f"{counts[verdict]} {verdict.lower()}"
                    for verdict in ("met", "MISSED", "skipped", "FAILED")),
          f"in {time.monotonic() - start:.0f} s")
    return counts["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main())
