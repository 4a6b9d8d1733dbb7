"""The policy of a trained Q-network. It is a few matrices, so using it takes NumPy alone."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import InputError
from ..display import plural
from .network import PBN
from .policies import AnyPolicy, Policy
from .task import GivenMode, treatment

#: The weights and biases of each layer.
Weights = list[tuple[Any, Any]]

_MAX_LOOKUP_GENES = 16  # up to here a simulator is given a table
_ROWS = 2**12  # states that pass through the layers at one time


def signs(genes: ArrayLike) -> np.ndarray:
    """Gene values as a neural network sees them: -1 for off and 1 for on."""
    return 2 * np.asarray(genes, np.float32) - 1


def relu(x: Any) -> Any:
    """Negative entries set to zero, in NumPy or in JAX."""
    return x * (x > 0)


def dense(layers: Weights, x: Any) -> Any:
    """Pass inputs through layers, with a ReLU after all but the last."""
    for w, b in layers[:-1]:
        x = relu(x @ w + b)
    w, b = layers[-1]
    return x @ w + b


class NeuralPolicy(AnyPolicy):
    """Take the action to which a neural network gives the highest value.

    ``DQNLearner.policy`` and ``PBNControlEnv.policy`` make one. It is saved and read like any
    other policy, and needs no JAX.

    Parameters
    ----------
    weights, biases
        For each layer, a matrix with a row an input, and a vector. All but the last end in a ReLU.
    genes
        The first layer's inputs, which enter as -1 for off and 1 for on.
    options
        The action that each of the last layer's outputs stands for. The first wins a tie.

    Examples
    --------
    >>> policy = pbn.NeuralPolicy([[[0, 1], [0, -1]]], [[0, 0]], ["A", "B"], [0, 1], control="B")
    >>> policy
    NeuralPolicy(flip B as a neural network on 2 genes says)
    >>> policy.table().actions
    array([0, 0, 1, 0], dtype=int32)
    """

    genes: tuple[str, ...]

    def __init__(
        self,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        genes: Sequence[str],
        options: ArrayLike,
        control: str | Sequence[str],
        mode: GivenMode = "flip",
    ) -> None:
        self.genes = checks.gene_names(genes)
        self.control, self.mode = treatment(control, mode)
        self.options = checks.whole_numbers(options, 2 ** len(self.control), "options", np.int32)
        self.weights = [_finite(w, "weights") for w in weights]
        self.biases = [_finite(b, "biases") for b in biases]
        widths = [len(self.genes), *(b.size for b in self.biases)]
        shapes = [(w.shape, b.shape) for w, b in zip(self.weights, self.biases, strict=False)]
        wanted = [((m, n), (n,)) for m, n in zip(widths, widths[1:], strict=False)]
        if not 0 < len(self.weights) == len(self.biases) or shapes != wanted or 0 in widths:
            raise InputError(
                f"the layers must lead on from {plural(len(self.genes), 'gene')}, each with a "
                f"matrix of weights and a bias for each of its columns; got shapes {shapes}"
            )
        if self.options.shape != (widths[-1],):
            raise InputError(f"options needs an action for each of {widths[-1]} outputs")

    def lookup(self, net: PBN) -> Policy | None:
        checks.positions(self.genes, net.genes)
        return self._table if len(self.genes) <= _MAX_LOOKUP_GENES else None

    @cached_property
    def _table(self) -> Policy:
        return self.table()

    def _act(self, genes: Sequence[str], states: np.ndarray, contexts: Any, rng: Any) -> np.ndarray:
        read = checks.positions(self.genes, genes)
        layers = list(zip(self.weights, self.biases, strict=True))
        actions = np.empty(len(states), np.int32)
        for first in range(0, len(states), _ROWS):
            rows = slice(first, first + _ROWS)
            actions[rows] = self.options[dense(layers, signs(states[rows, read])).argmax(axis=1)]
        return actions

    def _decisions(self) -> str:
        return f"{self._treatment()} as a neural network on {plural(len(self.genes), 'gene')} says"


def _finite(values: ArrayLike, what: str) -> np.ndarray:
    array = checks.numbers(values, what)
    if not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InputError(f"{what} must be finite")
    return array.astype(np.float32)
