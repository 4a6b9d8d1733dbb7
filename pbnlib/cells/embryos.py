"""Read the tracked nuclei of *C. elegans* embryos, follow cells through them, and align them."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes

from ..checks import InputError

XYZ = ["x", "y", "z"]

# Each founder cell's share of the egg, from the ratios in the code of Wang et al. (2018).
_SHARES = {
    **{"P0": 1.0, "AB": 0.55, "P1": 0.45, "EMS": 0.243, "P2": 0.207, "MS": 0.1215, "E": 0.1215},
    **{"C": 0.110, "P3": 0.097, "D": 0.051, "P4": 0.047, "Z2": 0.023, "Z3": 0.023},
}
_DIVISIONS = "[aplrdv]*"
_LINEAGE_NAME = f"({'|'.join(_SHARES)})({_DIVISIONS})"
_STRAY_NAME = "(Nuc.*|polar.*)?"
_COLUMNS = {1: "valid", 5: "x", 6: "y", 7: "z", 8: "diameter", 9: "cell"}


def read_nuclei(
    path: str | Path, pixel_size: float = 0.254, plane_spacing: float = 1.0
) -> pd.DataFrame:
    """Read one embryo's StarryNite or AceTree files, ``t001-nuclei`` and so on.

    Stray detections are dropped: rows flagged invalid, unnamed rows, polar bodies and names like
    ``Nuc037``. Any other name outside the lineage, or repeated in a frame, is dropped with a
    warning. The table has a row for each nucleus in each frame: ``frame``, ``cell``, and ``x``,
    ``y``, ``z`` in µm.

    Parameters
    ----------
    path
        A folder or a zip file, with the nuclei files at any depth.
    pixel_size, plane_spacing
        Micrometres in a pixel, and between focal planes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from pbnlib.cells.embryos import read_nuclei
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     row = "1, 1, -1, 1, -1, 100, 200, 7.0, 17, Cpaaa, 39876,"
    ...     _ = pathlib.Path(folder, "t005-nuclei").write_text(row, "utf-8")
    ...     read_nuclei(folder)
       frame   cell     x     y    z
    0      5  Cpaaa  25.4  50.8  7.0
    """
    path = Path(path)
    if not (0 < pixel_size < np.inf and 0 < plane_spacing < np.inf):
        raise InputError("pixel_size and plane_spacing must be positive numbers of micrometres")
    if path.is_dir():
        nuclei = _read_frames(path)
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            nuclei = _read_frames(zipfile.Path(archive))
    else:
        raise InputError(f"{path} is neither a folder nor a zip file")
    nuclei = nuclei[~nuclei["cell"].str.fullmatch(_STRAY_NAME)]
    unknown = ~nuclei["cell"].str.fullmatch(_LINEAGE_NAME)
    if unknown.all():
        raise InputError(f"{path} has no valid nucleus with a lineage name in column 10")
    doubtful = unknown | nuclei.duplicated(["frame", "cell"], keep=False)
    if doubtful.any():
        frame, cell = nuclei[doubtful].iloc[0][["frame", "cell"]]
        warnings.warn(
            f"{path.name}: dropped {doubtful.sum()} nuclei whose names are unknown or repeated, "
            f"such as {cell!r} in frame {frame}",
            stacklevel=2,
        )
    nuclei = nuclei[~doubtful].sort_values(["frame", "cell"], ignore_index=True)
    nuclei[XYZ] *= [pixel_size, pixel_size, plane_spacing]
    return nuclei[["frame", "cell", *XYZ]]


def _files(folder: Traversable) -> Iterator[Traversable]:
    for entry in folder.iterdir():
        yield from _files(entry) if entry.is_dir() else [entry]


def _read_frames(folder: Traversable) -> pd.DataFrame:
    files: dict[int, Traversable] = {}
    for file in _files(folder):
        if match := re.fullmatch(r"t(\d+)-nuclei", file.name):
            frame = int(match[1])
            if frame in files:
                raise InputError(f"{files[frame]} and {file} are one frame; name a single embryo")
            files[frame] = file
    if not files:
        raise InputError(f"{folder} has no files named like t001-nuclei")
    return pd.concat(_read_frame(file).assign(frame=frame) for frame, file in files.items())


def _read_frame(file: Traversable) -> pd.DataFrame:
    try:
        with file.open("rb") as stream:
            rows = pd.read_csv(
                stream,
                names=range(10),
                usecols=range(10),
                dtype=dict.fromkeys(range(9), float) | {9: str},
                skipinitialspace=True,
            )
    except ValueError as error:
        layout = "rows of nine numbers and a name, with commas and no header"
        raise InputError(f"{file} should hold {layout}: {error}") from error
    rows = rows.dropna(how="all").rename(columns=_COLUMNS)
    rows = rows[rows["valid"] != 0]
    broken = ~np.isfinite(rows.drop(columns="cell")).all(axis=1)
    if broken.any():
        raise InputError(f"{file}, row {broken.idxmax() + 1}: a number is missing")
    return rows[XYZ].assign(cell=rows["cell"].fillna("").str.strip())


@cache
def volume_share(cell: str) -> float:
    """The fraction of the egg that a cell fills: its founder's, halved at each division."""
    match = re.fullmatch(_LINEAGE_NAME, cell)
    if not match:
        raise InputError(f"{cell!r} is not a lineage name, such as Cpaaa")
    return _SHARES[match[1]] / 2 ** len(match[2])


def life_span(nuclei: pd.DataFrame, cell: str) -> tuple[int, int]:
    """The first and last frames of a cell, which must be born and divide within the recording."""
    frames = nuclei.loc[nuclei["cell"] == cell, "frame"]
    if len(frames) < 2:
        raise InputError(f"no cell named {cell!r} appears in two frames or more")
    if frames.min() == nuclei["frame"].min() or frames.max() == nuclei["frame"].max():
        raise InputError(f"the recording must begin before {cell} is born and outlast it")
    return int(frames.min()), int(frames.max())


def track(nuclei: pd.DataFrame, cells: Sequence[str], frames: np.ndarray) -> np.ndarray:
    """Positions of cells at any times, by frame, cell and axis, interpolated between frames.

    Before a cell's birth its ancestor stands in for it, and after its division the centre of its
    descendants. A cell that the embryo lacks, or loses during these frames, is NaN throughout.
    """
    positions = np.full((len(frames), len(cells), 3), np.nan)
    names = nuclei["cell"].unique()
    for i, cell in enumerate(cells):
        if cell not in names:
            continue
        kin = [name for name in names if _descends(name, cell) or _descends(cell, name)]
        seen = nuclei[nuclei["cell"].isin(kin)].groupby("frame")[XYZ].mean()
        if seen.index[0] <= frames.min() and frames.max() <= seen.index[-1]:
            positions[:, i] = np.transpose([np.interp(frames, seen.index, seen[a]) for a in XYZ])
    return positions


def _descends(cell: str, ancestor: str) -> bool:
    return cell.startswith(ancestor) and bool(re.fullmatch(_DIVISIONS, cell[len(ancestor) :]))


def align(points: np.ndarray, landmarks: pd.DataFrame, template: pd.DataFrame) -> np.ndarray:
    """Carry an embryo's points, whose last axis is x, y, z, into a template's coordinates.

    Least squares fits ``landmarks = template @ A + b`` on the cells that both name, and the map
    is then inverted. An affine map undoes rotation, mirroring, the squeeze of the coverslip and
    a wrong pixel size. Fitting it the other way round would shrink a noisy embryo.
    """
    shared = landmarks.index.intersection(template.index)
    design = np.column_stack([template.loc[shared], np.ones(len(shared))])
    fit, _, rank, _ = np.linalg.lstsq(design, landmarks.loc[shared].to_numpy())
    if rank < 4 or np.linalg.matrix_rank(fit[:3]) < 3:
        raise InputError(f"aligning needs four shared cells not in a plane; {len(shared)} shared")
    return (points - fit[3]) @ np.linalg.inv(fit[:3])


def mean_shape(landmarks: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The mean of embryos turned to match, on the cells that they all have.

    It is centred, with x the longest axis and z the shortest. The alphabetically first half of
    the cells lie to the negative side, which puts the head (the ABa cells) on the left.
    """
    shared = sorted(set.intersection(*(set(each.index) for each in landmarks)))
    if len(shared) < 4:
        raise InputError(f"the embryos have only {len(shared)} cells in common; four are needed")
    shapes = [(each.loc[shared] - each.loc[shared].mean()).to_numpy() for each in landmarks]
    mean = np.mean([each @ orthogonal_procrustes(each, shapes[0])[0] for each in shapes], axis=0)
    mean = mean @ np.linalg.svd(mean, full_matrices=False).Vh.T
    mean *= np.where(mean[: len(mean) // 2].sum(axis=0) > 0, -1, 1)
    return pd.DataFrame(mean, index=shared, columns=XYZ)
