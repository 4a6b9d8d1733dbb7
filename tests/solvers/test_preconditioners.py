import numpy as np
from brute_force import seeds
from hypothesis import given

from pbnlib.solvers.preconditioners import Paths, Steps


@given(seeds)
def test_one_pass_solves_trees_and_cycles(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 30)
    targets = rng.permutation(n) if rng.random() < 0.3 else rng.integers(n, size=n)
    chances, b = 0.99 * rng.random(n) ** 0.1 * (rng.random(n) < 0.9), rng.normal(size=n)
    paths = Paths(Steps(targets.astype(np.uint32), chances))
    matrix = np.eye(n) - chances[:, None] * np.eye(n)[targets]
    np.testing.assert_allclose(matrix @ paths.solve(b, left=False), b, atol=1e-11)
    np.testing.assert_allclose(paths.solve(b, left=True) @ matrix, b, atol=1e-11)
