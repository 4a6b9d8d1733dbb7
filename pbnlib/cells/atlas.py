"""An atlas of one cell's journey: mean paths and their spread over aligned embryos."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.fft import dct, idct
from scipy.optimize import curve_fit
from scipy.spatial.distance import pdist, squareform

from ..checks import InputError, existing_file, file_path
from .embryos import XYZ, align, life_span, mean_shape, track, volume_share

#: The published episode, frames 168 to 190 of a cell that lives from 154 to 199.
WINDOW = (14 / 45, 36 / 45)
N_FRAMES = 23


@dataclass(frozen=True, eq=False)
class Embryo:
    """One moving cell and its neighbours, in an atlas's coordinates. Lengths are in µm."""

    cells: tuple[str, ...]  # names, the moving cell first
    positions: np.ndarray  # by frame, cell and axis
    shell: np.ndarray  # the three semi-axes of the eggshell, an ellipsoid about the origin
    destination: np.ndarray  # the x and y for which the moving cell is told to make

    @cached_property
    def radii(self) -> np.ndarray:
        """Radii of spheres with each cell's share of the egg's volume."""
        return np.cbrt(self.shell.prod() * np.array([volume_share(c) for c in self.cells]))

    @property
    def contact(self) -> np.ndarray:
        """The distance at which each neighbour touches the moving cell (their summed radii)."""
        return self.radii[0] + self.radii[1:]


@dataclass(frozen=True, eq=False)
class Atlas:
    """A Gaussian model of a cell's path and its neighbours' paths. Lengths are in µm.

    A cell's departure from its mean path is a sum of cosines in time (the orthonormal discrete
    cosine transform): a constant, a slow trend, then ever faster wiggles. Each amplitude is
    Gaussian, independent of the other cosines and axes, and correlated with nearby cells'.

    Attributes
    ----------
    cells
        Names, the moving cell first.
    target
        The cell towards which it moves.
    window
        The part of the moving cell's life that the frames span, as two fractions.
    n_embryos
        How many embryos went in.
    template
        Mean positions of all the other cells in the middle of the window, for aligning.
    mean
        Mean positions, shape (frames, cells, 3).
    spread
        Standard deviations of the amplitudes, shape (cosines, cells, 3).
    correlation
        Between cells: an exponential in their distance, fitted to their movements in the plane.
    """

    cells: tuple[str, ...]
    target: str
    window: tuple[float, float]
    n_embryos: int
    template: pd.DataFrame
    mean: np.ndarray
    spread: np.ndarray
    correlation: np.ndarray

    @cached_property
    def shell(self) -> np.ndarray:
        """Semi-axes of the solid ellipsoid that has the template's variances."""
        return np.sqrt(5 * self.template.to_numpy().var(axis=0))

    @cached_property
    def _mixing(self) -> np.ndarray:
        # The Cholesky factor is unique, so a seed draws the same embryo on every processor.
        return np.linalg.cholesky(self.correlation)

    def draw(self, rng: int | np.random.Generator | None = None) -> Embryo:
        """A synthetic embryo. Its destination is where its moving cell ends.

        Gaussian cells can pass through each other. So the draw is repeated, up to 20 times,
        until no neighbour comes within half the summed radii of the moving cell.
        """
        rng = np.random.default_rng(rng)
        for _ in range(20):
            amplitudes = self.spread * (self._mixing @ rng.standard_normal(self.mean.shape))
            embryo = self._embryo(self.mean + idct(amplitudes, axis=0, norm="ortho"))
            distances = np.linalg.norm(embryo.positions[:, 1:] - embryo.positions[:, :1], axis=2)
            if (distances >= embryo.contact / 2).all():
                break
        return embryo

    def place(self, nuclei: pd.DataFrame) -> Embryo:
        """Align a table from ``read_nuclei`` to the atlas. A missing neighbour follows its mean."""
        frames = _frames(nuclei, self.cells[0], self.target, self.window)
        landmarks = _landmarks(nuclei, self.cells[0], frames)
        positions = align(track(nuclei, self.cells, frames), landmarks, self.template)
        return self._embryo(np.where(np.isnan(positions), self.mean, positions))

    def aim_at_target(self, embryo: Embryo) -> Embryo:
        """An embryo drawn from or placed in this atlas, with its destination estimated.

        The estimate is the target cell's last position plus the mean offset from it.
        """
        target = self.cells.index(self.target)
        offset = self.mean[-1, 0, :2] - self.mean[-1, target, :2]
        return replace(embryo, destination=embryo.positions[-1, target, :2] + offset)

    def save(self, path: str | Path) -> None:
        """Write JSON for `load_atlas`, to four decimals."""
        record = {name: getattr(self, name) for name in ("cells", "target", "window", "n_embryos")}
        record["template"] = self.template.round(4).T.to_dict("list")
        record |= {name: getattr(self, name).round(4).tolist() for name in _ARRAYS}
        file_path(path).write_text(json.dumps(record) + "\n", "utf-8")

    def _embryo(self, positions: np.ndarray) -> Embryo:
        return Embryo(self.cells, positions, self.shell, positions[-1, 0, :2])


_ARRAYS = ("mean", "spread", "correlation")


def load_atlas(path: str | Path | None = None) -> Atlas:
    """Read a saved atlas; by default the book's, of Cpaaa in six embryos.

    Examples
    --------
    >>> from pbnlib.cells.atlas import load_atlas
    >>> atlas = load_atlas()
    >>> atlas.cells[0], atlas.target, atlas.n_embryos, atlas.mean.shape
    ('Cpaaa', 'ABarpaapp', 6, (23, 20, 3))
    """
    file = files("pbnlib.data") / "Cpaaa_atlas.json" if path is None else existing_file(path)
    try:
        record = json.loads(file.read_text("utf-8"))
        record |= {name: np.array(record[name]) for name in _ARRAYS}
        record |= {name: tuple(record[name]) for name in ("cells", "window")}
        return Atlas(**record | {"template": pd.DataFrame(record["template"], index=XYZ).T})
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not a saved atlas: {error!r}") from error


def build_atlas(
    embryos: Mapping[str, pd.DataFrame],
    cell: str = "Cpaaa",
    target: str = "ABarpaapp",
    window: tuple[float, float] = WINDOW,
    n_neighbours: int = 18,
) -> Atlas:
    """Align embryos in time and space, and summarise one cell's surroundings.

    Embryos develop at different rates, so time is the fraction of the cell's life, sampled at
    23 frames across ``window``. The moving cell takes no part in the alignment in space.

    Parameters
    ----------
    embryos
        Tables from `pbnlib.cells.embryos.read_nuclei`, by name. One embryo gives an atlas with no
        spread, whose draws are that embryo.
    cell, target
        The moving cell, and the cell towards which it moves.
    window
        The first and last fractions of the cell's life to use.
    n_neighbours
        How many of the cells nearest to it in mid-window to follow, besides the target.

    Examples
    --------
    >>> from pbnlib.cells.atlas import build_atlas
    >>> from pbnlib.cells.embryos import read_nuclei
    >>> atlas = build_atlas({"mine": read_nuclei("mine.zip")}, "Caaaa", "Cpaaa")  # doctest: +SKIP
    """
    if not embryos:
        raise InputError("an atlas needs at least one embryo")
    if not 0 <= window[0] < window[1] <= 1:
        raise InputError(f"window must be two rising fractions of the cell's life, not {window}")
    if cell == target or n_neighbours < 1:
        raise InputError("the cell needs a target other than itself, and at least one neighbour")
    times, landmarks, centres = [], [], []
    for name, nuclei in embryos.items():
        try:
            frames = _frames(nuclei, cell, target, window)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from error
        times.append(frames)
        landmarks.append(_landmarks(nuclei, cell, frames))
        centres.append(track(nuclei, [cell], frames)[N_FRAMES // 2, 0])
    template = mean_shape(landmarks)

    moved = [
        pd.DataFrame(align(own.to_numpy(), own, template) - align(centre, own, template), own.index)
        for own, centre in zip(landmarks, centres, strict=True)
    ]
    offsets = pd.concat(moved).groupby(level=0)
    # A majority, so that a mother and her daughters seldom both count as neighbours.
    usual = offsets.mean()[offsets.size() > len(embryos) / 2].drop(target, errors="ignore")
    cells = (cell, *sorted((usual**2).sum(axis=1).nsmallest(n_neighbours).index), target)

    each = zip(embryos.values(), times, landmarks, strict=True)
    tracks = np.array([align(track(e, cells, frames), own, template) for e, frames, own in each])
    counts = np.isfinite(tracks[:, 0, :, 0]).sum(axis=0)
    cells = tuple(name for name, count in zip(cells, counts, strict=True) if count)
    tracks, counts = tracks[:, :, counts > 0], counts[counts > 0]
    mean = np.nanmean(tracks, axis=0)
    amplitudes = dct(np.nan_to_num(tracks - mean), axis=1, norm="ortho")
    spread = np.sqrt((amplitudes**2).sum(axis=0) / np.maximum(counts - 1, 1)[:, None])
    correlation = _fit_correlation(amplitudes, mean)
    return Atlas(cells, target, window, len(embryos), template, mean, spread, correlation)


def _frames(
    nuclei: pd.DataFrame, cell: str, target: str, window: tuple[float, float]
) -> np.ndarray:
    first, last = life_span(nuclei, cell)
    frames = first + (last - first) * np.linspace(*window, N_FRAMES)
    if np.isnan(track(nuclei, [target], frames)).any():
        raise InputError(f"the target {target!r} is not tracked while {cell} moves")
    return frames


def _landmarks(nuclei: pd.DataFrame, cell: str, frames: np.ndarray) -> pd.DataFrame:
    lag = (nuclei["frame"] - frames.mean()).abs()
    middle = nuclei["frame"] == nuclei["frame"].iloc[lag.argmin()]
    return nuclei[middle & (nuclei["cell"] != cell)].set_index("cell")[XYZ]


def _fit_correlation(amplitudes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    # The constant is left out: what matters is how far neighbours carry a cell along with them.
    movement = amplitudes[:, 1:, :, :2].swapaxes(0, 2).reshape(mean.shape[1], -1)
    if np.allclose(movement, 0):
        return np.eye(len(movement))
    # A cell seen in one embryo has no movement about its mean, and so no correlation.
    observed = np.nan_to_num(1 - pdist(movement, "cosine"))
    distances = pdist(mean.mean(axis=0))

    def decay(distance: np.ndarray, height: float, length: float) -> np.ndarray:
        return height * np.exp(-distance / length)

    fit, _ = curve_fit(decay, distances, observed, p0=(0.5, 10), bounds=([0, 0.1], [0.99, 1000]))
    return squareform(decay(distances, *fit)) + np.eye(len(movement))
