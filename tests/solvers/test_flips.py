import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

import pbnlib as pbn
from pbnlib.dynamics.transitions import updates_of
from pbnlib.solvers import anderson, markov
from pbnlib.solvers.flips import _SWEEPS, Flips


def random_flips(rng, n_bits, n_layers, n_cases, n_rules):
    """Flips with 15 picks, and a sparse matrix for each bit of its moves and of all its flips."""
    size = n_layers * n_cases << n_bits
    words = rng.integers(2**n_bits, size=(n_rules, size), dtype=np.uint32)
    weights = rng.dirichlet(np.ones(n_rules), (n_layers, n_bits)).swapaxes(1, 2).copy()
    x, moves, across = np.arange(size), 0, []
    for bit in range(n_bits):
        wanted = weights[x * n_layers // size, :, bit] * ((words.T >> bit) & 1)
        across.append(sparse.csr_array((np.ones(size), (x, x ^ (1 << bit)))))
        moves = moves + sparse.diags_array(wanted.sum(1) / 15) @ across[-1]
    return Flips(words, weights, 15), moves, across


@pytest.mark.parametrize("n_bits", range(1, 14))
@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 3, 2), (1, 4, 3)])
def test_products_are_those_of_the_matrix(n_bits, sizes):
    rng = np.random.default_rng(n_bits)
    flips, moves, _ = random_flips(rng, n_bits, *sizes)
    matrix, v = moves + sparse.diags_array(1 - moves.sum(axis=1)), rng.normal(size=flips.size)
    assert abs(flips.matrix() - matrix).max() < 1e-15
    for forward, product in ((False, matrix @ v), (True, v @ matrix)):
        out = np.ones(len(v))
        flips.add_product(v, out, 2.0, 3.0, forward)
        np.testing.assert_allclose(out, 1 + 2 * product - 3 * v, atol=1e-13)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("sizes", [(9, 2, 1, 2), (10, 1, 3, 1), (13, 1, 1, 3)])
def test_sweeps_are_gauss_seidel_with_even_states_first(sizes, left):
    rng, (n_bits, n_layers) = np.random.default_rng(0), sizes[:2]
    flips, moves, across = random_flips(rng, *sizes)
    noise, shares = 0.001 * rng.random(n_bits), rng.uniform(0.5, 0.9, n_layers)
    x, b = np.arange(flips.size), 1e-30 * rng.normal(size=flips.size)
    moves = moves + sum(chance * flip for chance, flip in zip(noise, across, strict=True))
    moves = sparse.diags_array(shares[x * n_layers // len(x)]) @ moves
    dwell = (rng.random(len(x)) < 0.9) / moves.sum(axis=1).clip(0.1)
    order = np.lexsort((np.bitwise_count(x % 512) % 2, x // 512))
    scaled = (sparse.diags_array(dwell) @ (moves.T if left else moves)).tocsr()[order][:, order]
    lower, expected = (sparse.eye_array(len(x)) - sparse.tril(scaled)).tocsr(), np.zeros(len(x))
    for _ in range(_SWEEPS):
        expected = spsolve_triangular(lower, (dwell * b)[order] + sparse.triu(scaled) @ expected)
    found = flips.gauss_seidel(shares, noise, dwell, left)(b)
    np.testing.assert_allclose(found[order], expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("most_rounds", [3, anderson.MAX_ROUNDS])
@pytest.mark.parametrize(
    "settings",
    [
        {"perturbation": 1e-4},
        {"perturbation": 0.05, "noise": "after"},
        {"n_contexts": 2, "switching": 0.1},
        {"n_rules": 2},
    ],
)
def test_the_bound_holds_whether_sweeps_converge_or_give_up(monkeypatch, settings, most_rounds):
    monkeypatch.setattr(anderson, "MAX_ROUNDS", most_rounds)
    usual = {"n_contexts": 1, "perturbation": 0.01, "update": "asynchronous", "rng": 1}
    updates = updates_of(pbn.random_pbn(9, **usual | settings))
    assert updates.gauss_seidel(np.ones(updates.shape[0], bool), left=True)
    mass, error = markov.long_run(updates, None)
    system = np.eye(len(mass)) - updates.dense().T
    system[0] = 1
    exact = np.linalg.solve(system, np.eye(len(mass))[0])
    assert np.abs(mass - exact).sum() <= error + 1e-12 < 1e-7


def test_refinement_stops_where_rounding_stalls_it():
    errors = iter([1e-3, 1e-9, 3e-15, 2.9e-15, 2.4e-15])
    _, least = anderson.refine(np.ones(4), np.sin, np.cos, lambda *_: next(errors), goal=1e-15)
    assert (least, list(errors)) == (2.9e-15, [2.4e-15])


@pytest.mark.parametrize("update", ["synchronous", "asynchronous"])
@pytest.mark.parametrize("seed", range(3))
def test_the_quick_proof_never_underrates_the_time_to_get_home(update, seed):
    updates = updates_of(pbn.random_pbn(9, 2, perturbation=0.01, update=update, rng=seed))
    mass, matrix = markov.long_run(updates, None)[0], updates.dense()
    away = np.arange(len(mass)) != mass.argmax()
    exact = np.linalg.solve(np.eye(away.sum()) - matrix[away][:, away], np.ones(away.sum()))
    times = markov._times_home(updates, mass.argmax(), mass.max())[away]
    assert (exact <= times).all() and (times < 4 * exact).all()
