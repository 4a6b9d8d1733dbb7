"""The networks and data that the book uses. The data folder's README gives their origins."""

from __future__ import annotations

import json
from importlib.resources import as_file, files
from typing import TYPE_CHECKING, Any

from . import checks
from .model.network import PBN

if TYPE_CHECKING:
    import pandas as pd

_DATA = files("pbnlib.data")


def three_gene_pbn(perturbation: float = 0.01, switching: float = 1.0) -> PBN:
    """The book's made-up example. A is harmful, A and B sustain each other, and C can stop B.

    ``perturbation`` and ``switching`` are as in :meth:`PBN.from_rules`. Noise replaces the rules.

    Examples
    --------
    >>> pbn.three_gene_pbn().rules(context=0)
    {'A': 'B', 'B': 'A & !C', 'C': '!A & !B'}
    """
    contexts = [{"A": "B", "B": "A & !C", "C": "!A & !B"}, {"A": "B | !C", "B": "A", "C": "C"}]
    return PBN.from_rules(contexts, [0.7, 0.3], switching, perturbation, "instead")


def wnt5a_network(perturbation: float = 0.01, **settings: Any) -> PBN:
    """The published ten-gene WNT5A Boolean network (Yousefi and Dougherty 2013).

    ``perturbation`` and the settings are as in :func:`read_network`, with ``noise="instead"``.

    Examples
    --------
    >>> [attractor.basin_size for attractor in pbn.attractors(pbn.wnt5a_network())]
    [328, 328, 184, 184]
    """
    return _published("wnt5a.bnet", perturbation, {"noise": "instead"} | settings)


def melanoma_profiles() -> pd.DataFrame:
    """Ten genes in 31 melanomas, binarised from Bittner et al. (2000): a row a sample.

    Examples
    --------
    >>> profiles = pbn.melanoma_profiles()
    >>> len(profiles), len(profiles.drop_duplicates()), int(profiles["WNT5A"].sum())
    (31, 19, 8)
    """
    counts = data_table("melanoma_profiles.csv")
    return counts.loc[counts.index.repeat(counts.pop("count"))].reset_index(drop=True)


def melanoma_pbn(
    variant: int = 0, perturbation: float = 0.01, switching: float = 1.0, *, family: str = "fitted"
) -> PBN:
    """A ten-gene, ten-context PBN inferred from :func:`melanoma_profiles`.

    Its contexts weigh the same, and noise acts instead of the rules.

    Parameters
    ----------
    variant
        The seed of the inference. The book uses 0, and 1 to 20 show how much depends on that draw.
    perturbation, switching
        As in :meth:`PBN.from_rules`. The rules were fitted at the default values.
    family
        ``"fitted"`` is the stored result of :func:`infer_from_attractors` with its defaults.
        ``"greedy"`` stops before the annealing; it has no lasting state with WNT5A on, and is
        Chapter 4's example of a bad fit. ``"shared"`` stops there too, but all its contexts have
        the same three attractors: the two commonest profiles, and the commonest with WNT5A on.

    Examples
    --------
    >>> pbn.melanoma_pbn()
    PBN(10 genes, 10 contexts, q = 1, p = 0.01, noise 'instead')
    """
    checks.one_of(family, ("fitted", "shared", "greedy"), "family")
    stored = json.loads((_DATA / f"melanoma_{family}.json").read_bytes())
    contexts = stored[checks.whole_numbers(variant, len(stored), "variants")]
    return PBN.from_rules(contexts, None, switching, perturbation, "instead")


def cell_cycle_network(perturbation: float = 0.0, **settings: Any) -> PBN:
    """The ten-gene Boolean network of the mammalian cell cycle (Fauré et al. 2006).

    ``perturbation`` and the settings are as in :func:`read_network`, with ``noise="instead"``.

    Examples
    --------
    >>> [len(attractor.states) for attractor in pbn.attractors(pbn.cell_cycle_network())]
    [1, 7]
    """
    return _published("cell_cycle.bnet", perturbation, {"noise": "instead"} | settings)


def tlgl_network(perturbation: float = 0.0, **settings: Any) -> PBN:
    """The Boolean network of survival signalling in T-LGL leukaemia (Zhang et al. 2008).

    ``perturbation`` and the settings are as in :func:`read_network`.

    Examples
    --------
    >>> pbn.tlgl_network().n_genes
    60
    """
    return _published("tlgl.bnet", perturbation, settings)


def invasion_network(perturbation: float = 0.0, **settings: Any) -> PBN:
    """The Boolean network of tumour cell invasion (Cohen et al. 2015), with inputs ECM, DNAdamage.

    ``perturbation`` and the settings are as in :func:`read_network`.

    Examples
    --------
    >>> invasion_network(update="asynchronous").n_genes
    32
    """
    return _published("invasion.bnet", perturbation, settings)


def gastric_network(perturbation: float = 0.0, **settings: Any) -> PBN:
    """The logical model of growth and death in gastric cancer cells (Flobak et al. 2015).

    ``perturbation`` and the settings are as in :func:`read_network`.

    Examples
    --------
    >>> pbn.gastric_network(update="asynchronous").n_genes
    83
    """
    return _published("gastric.bnet", perturbation, settings)


def data_table(name: str) -> pd.DataFrame:
    """One of the shipped CSV files."""
    import pandas as pd

    with (_DATA / name).open("rb") as file:
        return pd.read_csv(file)


def _published(name: str, perturbation: float, settings: dict[str, Any]) -> PBN:
    from .io.files import read_network

    with as_file(_DATA / name) as path:
        return read_network(path, perturbation=perturbation, **settings)
