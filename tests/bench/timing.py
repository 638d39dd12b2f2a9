"""Timing contestants side by side, and checking Lockstep's bits against its CPU back end."""
import functools
import hashlib
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from table import MOST_ROUNDS
from workers import Absent, Failure


class Job:
    """Work that is open on a worker."""

    def __init__(self, worker, *words):
        self.worker = worker
        self.opened = worker.ask("open", *words)
        self.count = 1
        self.times = []

    def run(self, count=1):
        return self.worker.ask("run", count, self.opened.get("job", 0))

    def digest(self):
        return self.worker.ask("digest", self.opened["job"])["digest"]

    def warm_up(self, batch_seconds):
        """Finds how many rounds fill a batch. The last run is always a batch like those to come."""
        self.run()
        while (seconds := self.run(self.count)["seconds"]) < batch_seconds / 4:
            self.count = min(MOST_ROUNDS, self.count * 2 * round(batch_seconds / 4 / seconds))
        self.count = min(MOST_ROUNDS, max(1, round(self.count * batch_seconds / seconds)))
        self.run(self.count)

    def take_turn(self):
        self.times.append(self.run(self.count)["seconds"] / self.count)

    @property
    def seconds(self):
        return median(self.times)


class Bench:
    """What all rows share: the options, the workers and the folder that they work in."""

    def __init__(self, options, workers):
        self.options, self.workers = options, workers
        self.checker = workers["checker"] = workers.create("engine cpu 0")

    def size(self, full):
        return max(4, full // self.options.shrink)

    def backend(self, wanted):
        """The back end for a row, which must be on a GPU if it was written for one."""
        backend = self.options.on or wanted
        greeting = self.workers[f"engine {backend} 0"].start()
        if not self.options.on and wanted != "cpu" and not greeting["gpu"]:
            raise Absent(f"{backend} has no GPU")
        return backend

    def engine(self, backend, threads=0):
        return self.workers[f"engine {self.backend(backend)} {threads}"]

    def write(self, work):
        path = self.workers.folder / f"{hashlib.sha256(work.text.encode()).hexdigest()[:16]}.wu"
        if not path.exists():
            path.write_text(work.text)
        for name, write in work.inputs:
            if not (self.workers.folder / name).exists():
                write(self.workers.folder / name)
        return path

    def open(self, engine, work, variant="-", kernel_ms="-", queue_ms="-"):
        return Job(engine, self.write(work).name, variant, self.options.sync or "-", kernel_ms,
                   queue_ms, *work.settings)

    def race(self, jobs, on_tensor_cores=False):
        """Batches of equal length in turn, in alternating order, so that drift favours none.

        Tensor cores hold a card at its power limit, and its clock takes tens of milliseconds to
        follow. In short turns each contestant would run at the clock that the other one left.
        """
        for job in jobs:
            job.warm_up(self.options.batch_ms / 1000 * (8 if on_tensor_cores else 1))
            job.times = []
        for repeat in range(self.options.repeats):
            for job in jobs[::-1] if repeat % 2 else jobs:
                job.take_turn()

    @functools.cache
    def reference(self, work, variant):
        job = self.open(self.checker, work, variant)
        job.run()
        return job.digest()

    def right_bits(self, row, jobs):
        """For each job, whether all of its result equals the CPU's. CPU rows are held to another
        of that back end's kernel variants."""
        work = row.checked_work or row.work
        used, variants = jobs[0].opened["variant"], jobs[0].opened["variants"]
        others = [name for name in variants if name != used] if row.backend == "cpu" else []
        self.write(work)
        with ThreadPoolExecutor() as pool:
            reference = pool.submit(self.reference, work, others[0] if others else "-")
            if row.checked_work:
                jobs = [self.open(job.worker, work, job.opened["variant"] or "-") for job in jobs]
                for job in jobs:
                    job.run()
            return [digest == reference.result() for digest in [job.digest() for job in jobs]]

    def start_workers(self, rows):
        """All at once, with their run-time compilation, which would otherwise take most of the
        time. Failures show again in the rows that they touch."""
        def prepare(key):
            try:
                self.workers[key].start()
                for row in rows:
                    if row.peer == key and row.peer_name in ("CLBlast", "CuPy"):
                        self.backend(row.backend)
                        Job(self.workers[key], row.peer_job).run()
                self.workers[key].close_jobs()
            except (Absent, Failure):
                pass

        engines = {f"engine {self.options.on or row.backend} 0" for row in rows}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(prepare, engines))
            list(pool.map(prepare, {row.peer for row in rows}))
