from itertools import permutations

import numpy as np
import pytest

from pbnlib.learning.model_checks import _repeats_and_jumps


def test_repeats_average_zero_over_all_orders_of_the_successors():
    x, before = np.zeros(6, int), np.array([0, 1, 0, 0, 1, 2])
    counts = [_repeats_and_jumps(before, x, np.array(y)) for y in permutations([1, 1, 1, 2, 2, 3])]
    assert np.mean(counts, axis=0)[:, 0] == pytest.approx([0, 3])
    assert max(each[0, 0] for each in counts) > 1


def test_a_jump_is_rare_and_more_than_a_flip_from_the_state_and_from_its_usual_successor():
    usual, common, near_state, near_usual, jump = 0b1100, 0b1111, 0b0001, 0b1110, 0b0011
    y = np.repeat([usual, common, near_state, near_usual, jump], [80, 14, 2, 1, 3])
    x = np.zeros(100, int)
    assert _repeats_and_jumps(x, x, y)[0, 1] == pytest.approx(3 * 3**0.5)
