"""Estimate the perturbation, the switching and the weights of a network whose rules are known."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .. import checks
from ..checks import InputError
from ..control.context_filter import Record
from ..model.network import PBN
from ..model.trajectories import Trajectories

#: Estimates of probabilities stop here, where the data show no such event at all.
RAREST = 1e-9


def estimate_parameters(net: PBN, data: Trajectories) -> PBN:
    """The network with the perturbation, switching and weights that make the data likeliest.

    The search climbs from a fast and from a slow q. It learns about q and r only from switches, of
    which T steps hold about qT; contexts that act alike on the data cannot be told apart. Only the
    network's rules, its noise convention and its fixed genes are used. One p, of at most 0.5, is
    shared by all genes but the inputs.

    Examples
    --------
    >>> data = pbn.simulate(pbn.three_gene_pbn(perturbation=0.02, switching=0.1), 50_000, rng=0)
    >>> fitted = pbn.estimate_parameters(pbn.three_gene_pbn(), data)
    >>> round(fitted.perturbation, 2), round(fitted.switching, 1), np.round(fitted.weights, 1)
    (0.02, 0.1, array([0.7, 0.3]))
    """
    record, k = Record(net, data), net.n_contexts
    if not data.n_steps:
        raise InputError("estimating parameters needs at least one transition")

    def network(logs: np.ndarray) -> PBN:
        p, q = np.exp(logs[:2])
        weights = softmax(logs[2:])
        switching = q if k > 1 else 1.0
        return net.replace(perturbation=p, switching=switching, weights=weights, noise=net.noise)

    def loss(logs: np.ndarray) -> float:
        # This scale keeps the first steps modest, and the gradient well above rounding.
        return -record.filter(network(logs))[1] / np.sqrt(data.n_steps)

    floor = np.log(RAREST)
    bounds = [(floor, np.log(0.5)), (floor, 0)] + [(floor / 2, -floor / 2)] * k
    options = {"ftol": 1e-12, "gtol": 1e-4, "eps": 1e-7}
    starts = [np.log([0.1 / net.n_genes, q] + [1] * k) for q in (0.5, 0.01)]
    fits = [minimize(loss, x, method="L-BFGS-B", bounds=bounds, options=options) for x in starts]
    best = min(fits, key=lambda fit: fit.fun)
    if best.status == 1:
        raise checks.NotConvergedError("the likelihood was still rising when the search ended")
    return network(best.x)
