"""The rows outside the table: whole runs, memory, launch lengths, start-up and the host's CPU use.

Each is a generator of (figure in words, whether it holds).
"""
import json
import os
import re
import subprocess
import tempfile

from table import CUDA_PEER, example, normal, rounds_of
from timing import Job
from workers import Failure, last_line

MIB = 2**20


def lockstep(bench, command, work, *options, env=None):
    """The command's JSON."""
    settings = [word for setting in work.settings for word in ("--set", setting)]
    words = [bench.options.lockstep, command, bench.write(work), "--json", *settings, *options]
    try:
        done = subprocess.run(words, capture_output=True, text=True, cwd=bench.workers.folder,
                              env={**os.environ, **(env or {})}, timeout=bench.options.patience)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(error) from error
    if done.returncode:
        raise Failure(last_line(done.stderr) or f"exit code {done.returncode}")
    return json.loads(done.stdout)


def run(bench, backend, work, **options):
    return lockstep(bench, "run", work, "--backend", bench.backend(backend), "-o", "result.npz",
                    "--force", **options)


def memory_in_use(bench, engine):
    if engine.greeting["gpu"]:
        return bench.workers[CUDA_PEER].ask("memory")["used"]
    with open(f"/proc/{engine.process.pid}/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024


def memory_used(bench, backend, work):
    """What a fresh process takes beyond its context, by the driver's or the kernel's count. The
    engine frees nothing until it closes, so the use after a run is the peak."""
    engine = bench.workers.create(f"engine {bench.backend(backend)} 0")
    try:
        engine.start()
        before = memory_in_use(bench, engine)
        bench.open(engine, work).run()
        return memory_in_use(bench, engine) - before
    finally:
        engine.stop()


def memory(bench, work):
    foretold = lockstep(bench, "check", work)["memory_bytes"]
    used = memory_used(bench, "cuda", work)
    yield (f"{used / MIB:.0f} MiB used, {foretold / MIB:.0f} foretold: {used / foretold:.3f}, "
           "target 0.9 to 1.1", 0.9 <= used / foretold <= 1.1)


def ensemble_memory(bench):
    """Both runs fill whole batches. The driver counts in pages of 2 MiB, and the longer run's
    outputs may open a new one."""
    counts = bench.size(2000), bench.size(20000)
    few, many = (memory_used(bench, "cuda", example("wigner", n=bench.size(512), samples=count))
                 for count in counts)
    yield (f"{few / MIB:.0f} MiB for {counts[0]} trials, {many / MIB:.0f} for {counts[1]}; "
           "target at most one 2 MiB page more", many <= few + 2 * MIB)


def large_sum(bench, backend):
    n = bench.size(15000)
    work = example("matrix_add", n=n)
    foretold = lockstep(bench, "check", work)["memory_bytes"]
    seconds = run(bench, backend, work)["seconds"]["compute"]
    shown = subprocess.run([bench.options.lockstep, "show", "result.npz"], text=True,
                           capture_output=True, cwd=bench.workers.folder).stdout
    if str(n * n * (n - 1)) not in shown.split():
        raise Failure(f"the total is not {n * n * (n - 1)}: {last_line(shown)}")
    used = memory_used(bench, backend, work)
    yield (f"right total in {seconds:.3f} s; {used / MIB:.0f} MiB used, target at most the "
           f"{foretold / MIB:.0f} foretold", used <= foretold)


def short_launches(bench):
    n = bench.size(16384)
    work = rounds_of("A @ B", A=normal(n, n), B=normal(n, n))
    engine = bench.engine("cuda")
    unqueued = bench.open(engine, work, kernel_ms=5, queue_ms=0)  # so that each launch is timed
    longest = 1000 * unqueued.run(2)["longest_launch"]
    yield f"longest launch {longest:.2f} ms with --kernel-ms 5, target at most 10", longest <= 10
    cut, whole = jobs = [bench.open(engine, work, kernel_ms=limit) for limit in (5, 100_000)]
    bench.race(jobs)
    if not bench.options.no_check and cut.digest() != whole.digest():
        raise Failure("short launches changed the bits")
    loss = 100 * (cut.seconds / whole.seconds - 1)
    yield (", ".join(f"{1000 * job.seconds:.1f} ms in {job.run()['launches']} launches"
                     for job in jobs) + f": {loss:.1f}% lost, target under 3", loss < 3)


def whole_run(bench, type, side):
    """Products through `lockstep run`, first timings and supervisor included, beside cuBLAS."""
    n, rounds = bench.size(side), bench.size(400 * 4096**3 // side**3)
    work = rounds_of("A @ B", rounds, A=normal(n, n, type), B=normal(n, n, type))
    report = run(bench, "cuda", work)
    ours = 2e-12 * n**3 * rounds / report["seconds"]["compute"]
    peer = Job(bench.workers[CUDA_PEER], f"{type} {n} {n} {n} nn")
    peer.run()
    theirs = 2e-12 * n**3 * rounds / peer.run(rounds)["seconds"]
    yield (f"{ours:.3g} TFLOP/s beside cuBLAS's {theirs:.3g}: {ours / theirs:.3f}, target 0.97",
           ours >= 0.97 * theirs)


def start_up(bench, backend):
    """The first start finds every cache empty, the driver's too."""
    with tempfile.TemporaryDirectory() as folder:
        env = {name: f"{folder}/{name}"
               for name in ("LOCKSTEP_CACHE", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
        work = example("wigner", n=bench.size(1024))
        first, second = (run(bench, backend, work, env=env)["seconds"] for _ in range(2))
    if backend == "opencl":
        share = second["build"] / max(first["build"], 1e-9)
        yield (f"build {first['build']:.3f} s, then {second['build']:.3f}: {share:.3f}, "
               "target under 0.1", share < 0.1)
    added = second["total"] - second["context"] - second["compute"]
    yield (f"context {second['context']:.3f} s; all else but compute {added:.3f} s, of which "
           f"build {second['build']:.3f} and self-test {second['self_test']:.3f}; target under 0.3",
           added < 0.3)


def run_for_seconds(bench, name, seconds):
    """Runs as many trials of an example as take about that long. Gives the work and the report."""
    samples = 1
    while True:
        work = example(name, samples=samples)
        report = run(bench, "cuda", work)
        if (took := report["seconds"]["compute"]) >= 0.7 * seconds:
            return work, report
        samples *= min(max(2, round(seconds / took)), 1000)


def core_share(bench, name):
    work, report = run_for_seconds(bench, name, 3 / bench.options.shrink)
    seconds, cpu = report["seconds"]["compute"], report["cpu_seconds"]["compute"]
    yield (f"{100 * cpu / seconds:.1f}% of a core over {seconds:.2f} s and {report['launches']} "
           f"launches ({' '.join(work.settings)}), target at most 3", cpu <= 0.03 * seconds)


def all_figures(bench):
    """Generators by name. None has begun its work."""
    size = bench.size
    return {
        "run-f32": whole_run(bench, "f32", 4096),
        **{f"run-f64-{n}": whole_run(bench, "f64", n) for n in (1024, 3000, 4096)},
        "memory-wigner": memory(bench, example("wigner", n=size(8192), samples=1)),
        "memory-purification": memory(bench, example("purification", L=size(64), rounds=2)),
        "memory-ensemble": ensemble_memory(bench),
        "add-15000-cuda": large_sum(bench, "cuda"),
        "add-15000-cpu": large_sum(bench, "cpu"),
        "short-launches": short_launches(bench),
        "start-cuda": start_up(bench, "cuda"),
        "start-opencl": start_up(bench, "opencl"),
        "core-ising": core_share(bench, "ising"),
        "core-purification": core_share(bench, "purification"),
    }
