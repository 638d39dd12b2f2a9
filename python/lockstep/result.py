"""A result: its outputs as arrays, and what they say once the trials are combined."""
from __future__ import annotations

import html
import json
import zipfile
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arguments import FilePath
from .errors import Error

Array = NDArray[Any]
SHOWN_VALUES = 6
MOST_LINES = 20


class Estimate(NamedTuple):
    value: Array
    error: Array  # the standard error, or NaN where there is none


class Result(Mapping[str, Array]):
    """The outputs by name. Two results are equal if they have one job, range and all bits."""

    def __init__(self, outputs: dict[str, Array], manifest: dict[str, Any], path: Path) -> None:
        self._outputs = outputs
        self.manifest = manifest
        self.path: Path | None = path
        self.report: dict[str, Any] = {}  # the JSON of the command that made it
        self.log: list[str] = []
        self.workunit: FilePath | None = None  # as `run` was given it

    def __getitem__(self, name: str) -> Array:
        if name not in self._outputs:
            raise KeyError(f"no output {name!r}; there are: {', '.join(self) or 'none'}")
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Result) and self.manifest == other.manifest
                and all(self[name].tobytes() == other[name].tobytes() for name in self))

    @property
    def digest(self) -> str:
        return str(self.manifest["digest"])

    @property
    def params(self) -> dict[str, float]:
        return dict(self.manifest["params"])

    @property
    def trials(self) -> range | None:
        trials = self.manifest["trials"]
        return range(trials["first"], trials["first"] + trials["count"]) if trials else None

    def _summary(self, name: str) -> str:
        """How the first axis is combined: a block's own way, `mean` for trials, or not at all."""
        of_blocks = self.manifest.get("blocks", {}).get("outputs", {})
        return str(of_blocks.get(name) or ("mean" if self.manifest["per_trial"][name] else ""))

    def estimate(self, name: str) -> Estimate:
        """The mean over the trials; of blocks, their total, mean, least or greatest.

        Any other output is given as it is.
        """
        array, summary = self[name], self._summary(name)
        with np.errstate(all="ignore"):
            if summary == "mean":
                value = array.mean(axis=0, dtype=np.float64)
            elif summary == "sum":
                value = array.sum(axis=0, dtype=np.float64 if array.dtype.kind == "f" else None)
            else:
                value = getattr(array, summary)(axis=0) if summary in ("min", "max") else array
            error = np.full(np.shape(value), np.nan)
            if summary in ("mean", "sum") and len(array) > 1:
                spread = array.std(axis=0, dtype=np.float64, ddof=1)
                error = spread * len(array) ** (0.5 if summary == "sum" else -0.5)
        return Estimate(np.asarray(value), np.asarray(error))

    def _running_mean(self, name: str) -> tuple[Array, Estimate]:
        """After how many trials the mean was what, at up to 500 places."""
        values = self[name].astype(np.float64).ravel()
        counts = np.unique(np.geomspace(2, len(values), 500).round().astype(int))
        with np.errstate(all="ignore"):
            shifted = values - values[0]  # so that the squares do not cancel
            means = np.cumsum(shifted)[counts - 1] / counts
            variances = np.maximum(np.cumsum(shifted ** 2)[counts - 1] / counts - means ** 2, 0)
        block = len(self.trials or ()) // len(values)
        return counts * block, Estimate(values[0] + means, np.sqrt(variances / (counts - 1)))

    def plot(self, name: str | None = None, x: ArrayLike | None = None, *, ax: Any = None,
             errors: float = 2, **style: Any) -> Any:
        """Draws an output's estimate, with a band of so many standard errors, and gives the axes.

        A matrix gives a line for each column. One number for each trial gives its running mean.
        """
        if name is None and len(self) != 1:
            raise TypeError(f"name the output to plot: {', '.join(self) or 'there is none'}")
        name = name or next(iter(self))
        value, error = (part.squeeze() for part in self.estimate(name))
        if value.ndim > 2 or (value.ndim == 2 and value.shape[1] > MOST_LINES):
            raise ValueError(f"{name} has the shape {value.shape}, which is too much for lines; "
                             f"draw a part of estimate({name!r}) yourself")
        ax = ax or current_axes()
        if value.ndim == 0 and self._summary(name) == "mean" and len(self[name]) > 1:
            x, (value, error) = self._running_mean(name)
            ax.set(xlabel="trials", xscale="log")
        value, error = (part.reshape(len(np.atleast_1d(part)), -1) for part in (value, error))
        x = np.arange(len(value)) if x is None else np.ravel(x)
        for line, reach in zip(value.T, errors * error.T):
            drawn, = ax.plot(x, line, **{"marker": "o" if len(x) == 1 else "", **style})
            ax.fill_between(x, line - reach, line + reach, color=drawn.get_color(), alpha=0.25,
                            linewidth=0)
        ax.set_ylabel(name)
        return ax

    def _caption(self) -> str:
        trials, device = self.trials, self.report.get("device")
        return (f"job {self.digest[:8]}"
                + (f", trials {trials[0]} to {trials[-1]}" if trials else "")
                + (f", on {device}" if device else ""))

    def _rows(self) -> Iterator[tuple[str, ...]]:
        yield "output", "type", "shape", "over trials", "values"
        for name, array in self.items():
            value, error = self.estimate(name)
            cells = [number_text(*pair) for pair in zip(value.flat[:SHOWN_VALUES],
                                                        error.flat[:SHOWN_VALUES])]
            yield (name, str(array.dtype), str(array.shape), self._summary(name),
                   ", ".join(cells + ["..."] * (value.size > SHOWN_VALUES)))

    def __repr__(self) -> str:
        rows = list(self._rows())
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join([self._caption(), *(
            "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])

    def _repr_html_(self) -> str:
        def line(row: tuple[str, ...], tag: str) -> str:
            cells = (f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        head, *body = self._rows()
        return (f"<table><caption>{html.escape(self._caption())}</caption>{line(head, 'th')}"
                f"{''.join(line(row, 'td') for row in body)}</table>")


def number_text(value: Any, error: float) -> str:
    text = str(value) if isinstance(value, np.integer) else f"{value:.6g}"
    return text if np.isnan(error) else f"{text} +/- {error:.2g}"


def current_axes() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as cause:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from cause
    return pyplot.gca()


def load(path: FilePath) -> Result:
    """Reads a result file into memory."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("lockstep.json"))
            if "checkpoint" in manifest:
                raise Error(f"{path} is a checkpoint; run its job again to finish it")
            if manifest["format"] != 1:
                raise Error(f"{path} has format {manifest['format']}, of a later release")
            outputs = {name.removesuffix(".npy"): np.load(archive.open(name))
                       for name in archive.namelist() if name != "lockstep.json"}
            if outputs.keys() != manifest["per_trial"].keys():
                raise ValueError("its arrays are not those that it lists")
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError) as cause:
        raise Error(f"{path} is not a whole result of Lockstep: {cause}") from cause
    return Result(outputs, manifest, Path(path).absolute())
