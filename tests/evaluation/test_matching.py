from itertools import permutations

import numpy as np
import pytest

from unet_fiji_bridge.evaluation.matching import best_pairs


def test_more_pairs_beat_better_ones():
    chosen = best_pairs(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([1, 0.1, 0.1]))
    assert sorted(chosen) == [1, 2]


def test_the_choice_is_the_best_of_all_that_are_possible():
    rng = np.random.default_rng(0)
    for _ in range(60):
        quality = rng.random((5, 5)) * (rng.random((5, 5)) < 0.3)
        trials = (quality[range(5), order] for order in permutations(range(5)))
        expected = max((np.count_nonzero(trial), trial.sum()) for trial in trials)
        true, found = quality.nonzero()
        chosen = best_pairs(true, found, quality[true, found])
        assert (len(chosen), quality[true, found][chosen].sum()) == pytest.approx(expected)


def test_a_chain_of_rivals_too_long_for_a_table_is_paired_in_full():
    true = np.arange(60_000) // 2
    found = true + np.arange(60_000) % 2
    chosen = best_pairs(true, found, np.full(len(true), 0.5))
    assert len(chosen) == len(set(true[chosen])) == len(set(found[chosen])) == 30_000
