"""Runs random workunits in bulk against a reference. One that differs is saved and shrunk.

    python3 tests/compare_random.py 0:1000 --backend cuda
    python3 tests/compare_random.py 0:1000 --reference OLD/build/lockstep --stops 3
    python3 tests/compare_random.py 17 --print

Options that are not listed here go to the `lockstep run` under test.
"""
import argparse
import ast
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agreement import differences
from random_programs import random_ensemble, random_program
from support import CPU, LOCKSTEP, call, load_outputs

REFUSED = 2
REFUSAL = "the reference refuses it"


def run(program, workunit, result, options):
    """Gives the exit code and the messages. Every kernel is compiled, however seldom it runs."""
    try:
        done = call(program, "run", workunit, "-o", result, "--quiet", *options,
                    code=None, env={"LOCKSTEP_COMPILE_ALL": "1"}, timeout=120)
    except subprocess.TimeoutExpired:
        return -1, "no end in sight"
    return done.returncode, done.stderr.strip()


def run_until_checkpoint(workunit, result, options, chooser):
    """Kills a run soon after its first checkpoint. Fused and unfused runs resume each other."""
    checkpoint = Path(f"{result}.ckpt")
    before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
    command = [LOCKSTEP, "run", workunit, "-o", result, "--quiet", *options,
               "--checkpoint-seconds", "0.0001", "--kernel-ms", "0.01", "--queue-ms", "0",
               *chooser.choice([[], [], ["--no-fusion"]])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            try:
                if checkpoint.stat().st_mtime_ns != before:
                    time.sleep(chooser.random() * 0.003)
                    process.kill()
                    return 0, ""
            except FileNotFoundError:
                pass
            time.sleep(0.0002)
        return process.returncode, process.stderr.read().decode().strip()


class Comparison:
    def __init__(self, arguments, options):
        self.arguments = arguments
        self.options = options if "--backend" in options else CPU + options
        self.resumed = 0

    def run_under_test(self, workunit, result):
        chooser = random.Random(0)
        for _ in range(self.arguments.stops):
            code, messages = run_until_checkpoint(workunit, result, self.options, chooser)
            if code or result.exists():
                return code, messages
            self.resumed += 1
        return run(LOCKSTEP, workunit, result, self.options)

    def fault(self, text):
        """What is wrong with a workunit's run, or None."""
        with tempfile.TemporaryDirectory(dir=self.arguments.folder) as folder:
            workunit, want, got = (Path(folder, name) for name in ("job.wu", "want.npz", "got.npz"))
            workunit.write_text(text)
            code, messages = run(self.arguments.reference or LOCKSTEP, workunit, want,
                                 CPU + ["--no-fusion"] * (not self.arguments.reference))
            if code:
                return f"{REFUSAL if code == REFUSED else 'the reference fails'}: {messages}"
            code, messages = self.run_under_test(workunit, got)
            if code:
                return f"exit {code}: {messages}"
            if want.read_bytes() == got.read_bytes():
                return None
            return "; ".join(differences(load_outputs(got), load_outputs(want))[:3]) or \
                "the files differ, though their outputs are equal"

    def fails(self, lines):
        fault = self.fault("\n".join(lines) + "\n")
        return fault is not None and not fault.startswith(REFUSAL)

    def try_seed(self, seed):
        """Whether the seed passes."""
        text = generate(self.arguments, seed)
        fault = self.fault(text)
        if fault is None:
            return True
        path = self.arguments.folder / f"{seed}.wu"
        path.write_text(text)
        print(f"{path}: {fault}", flush=True)
        if self.arguments.shrink_seconds and not fault.startswith(REFUSAL):
            lines = shrink(text.splitlines(), self.fails, self.arguments.shrink_seconds)
            path.with_suffix(".small.wu").write_text("\n".join(lines) + "\n")
            print(f"{path.with_suffix('.small.wu')}: {len(lines)} lines", flush=True)
        return False


def loop_end(lines, start):
    depth = 0
    for place in range(start, len(lines)):
        depth += bool(re.match(r"(repeat|trials|def) ", lines[place])) - (lines[place] == "end")
        if depth == 0:
            return place


def simpler_expressions(text):
    """The expression with one operation replaced by an operand, outermost first."""
    for node in ast.walk(ast.parse(text, mode="eval").body):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr) and not isinstance(child, (ast.Constant, ast.Tuple)) \
                    and child is not getattr(node, "func", None) and not isinstance(node, ast.List):
                part = text[child.col_offset:child.end_col_offset]
                part = f"({part})" if isinstance(child, (ast.BinOp, ast.Compare)) else part
                shorter = text[:node.col_offset] + part + text[node.end_col_offset:]
                if len(shorter) < len(text):
                    yield shorter


def without_statement(lines, place):
    """With all outputs but one gone, most statements are dead, so this does most of the work."""
    if lines[place] != "end":
        yield lines[:place] + lines[loop_end(lines, place) + 1:]


def with_simpler_statement(lines, place):
    before, line, after = lines[:place], lines[place], lines[place + 1:]
    if loop := re.match(r"(repeat|trials) (\d+)(.*)", line):
        end = loop_end(lines, place)
        yield before + lines[place + 1:end] + lines[end + 1:]
        for count in sorted({1, 2, 3, int(loop[2]) // 2}):
            if 0 < count < int(loop[2]):
                yield before + [f"{loop[1]} {count}{loop[3]}"] + after
    elif assignment := re.match(r"(.*? [-+*]?= |return )(.*)", line):
        for shorter in simpler_expressions(assignment[2]):
            yield before + [assignment[1] + shorter] + after


def shrink(lines, fails, seconds):
    deadline = time.monotonic() + seconds
    for edits in [without_statement, with_simpler_statement] * 2 + [without_statement]:
        place = len(lines) - 1
        while place > 0:
            simpler = next((candidate for candidate in edits(lines, place)
                            if time.monotonic() < deadline and fails(candidate)), None)
            if simpler is None or len(simpler) < len(lines):
                place -= 1
            lines = simpler or lines
    return lines


def generate(arguments, seed):
    if arguments.statements:
        return random_program(seed, arguments.statements)
    return random_ensemble(seed, most_work=arguments.work)


def seed_range(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("seeds", type=seed_range, help="SEED, or FIRST:END")
    add("--print", action="store_true", help="print the workunits, and run nothing")
    add("--reference", type=Path, help="another lockstep; else --no-fusion, on the CPU")
    add("--statements", type=int, help="programs of about so many statements, not ensembles")
    add("--work", type=int, default=300000, help="elements that a statement computes in all")
    add("--stops", type=int, default=0, help="kill and resume each run up to so many times")
    add("--jobs", type=int, default=1, help="seeds at a time")
    add("--shrink-seconds", type=float, default=30, help="for each failure; 0 for no shrinking")
    add("--folder", type=Path, default=LOCKSTEP.parent / "random", help="where failures go")
    arguments, options = parser.parse_known_args()
    if arguments.print:
        print("".join(generate(arguments, seed) for seed in arguments.seeds), end="")
        return 0
    arguments.folder.mkdir(parents=True, exist_ok=True)
    comparison = Comparison(arguments, options)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = sum(pool.map(comparison.try_seed, arguments.seeds))
    print(f"{passed} of {len(arguments.seeds)} seeds passed"
          + f", with {comparison.resumed} resumptions" * bool(arguments.stops))
    return passed < len(arguments.seeds)


if __name__ == "__main__":
    sys.exit(main())
