import io
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from scipy import stats

import pbnlib as pbn
from pbnlib import plots
from pbnlib.plots.regulation import links
from pbnlib.plots.style import PALE

NET, TASK = pbn.three_gene_pbn(), pbn.Task("A", control="C")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def study(gaps, learner="MFPT"):
    """A table from gaps[network][seed], all at 100 steps."""
    rows = [(i, j, learner, 100, gap) for i, own in enumerate(gaps) for j, gap in enumerate(own)]
    return pd.DataFrame(rows, columns=["network", "seed", "learner", "steps", "gap"])


def test_links_follow_what_a_rule_does_and_not_how_it_is_written():
    net = pbn.PBN.from_rules({"A": "A & B | !A & B", "B": "A & !C | !A & C", "C": "!C", "D": None})
    assert links(net) == {
        ("B", "A"): ("activates", 1),
        ("A", "B"): ("mixed", 1),
        ("C", "B"): ("mixed", 1),
        ("C", "C"): ("inhibits", 1),
    }


def test_links_of_a_pbn_are_weighted_by_context_and_rule():
    contexts = [
        {"A": [("B", 0.5), ("1", 0.5)], "B": "A"},
        {"A": "!B", "B": "0"},
        {"A": "A", "B": "B"},
    ]
    assert links(pbn.PBN.from_rules(contexts, [0.5, 0.5, 0])) == {
        ("B", "A"): ("mixed", 0.75),
        ("A", "B"): ("activates", 0.5),
    }


def test_a_rule_too_wide_for_a_table_still_gets_signs():
    genes = [f"g{i}" for i in range(40)]
    rule = f"!(g0 | !g1) & sumis(g2, g3, 1) & any({', '.join(genes[4:])})"
    net = pbn.PBN.from_rules(dict.fromkeys(genes) | {"g0": rule})
    kinds = [kind for kind, _ in links(net).values()]
    assert kinds == ["inhibits", "activates", "mixed", "mixed"] + ["activates"] * 36
    assert texts(plots.wiring(net)) == genes


def test_wiring_draws_an_arrow_a_link_and_colours_the_highlight():
    ax = plots.wiring(NET.context(0), highlight="B")
    a, b, c = map(tuple, ax.collections[0].get_facecolors())
    assert len(ax.patches) == 5 and a == c != b
    assert legend(ax) == ["activates", "inhibits"]


def test_states_stand_as_high_as_they_are_far_from_their_attractor():
    ax = plots.state_graph(pbn.PBN.from_rules({"A": "0", "B": "A", "C": "B"}))
    heights = {text.get_text(): text.get_position()[1] for text in ax.texts[:8]}
    assert heights == {f"{x:03b}": x.bit_length() for x in range(8)}


@pytest.mark.parametrize(("n_genes", "seed"), list(product([1, 4, 7], range(3))))
def test_every_state_has_a_place_of_its_own(n_genes, seed):
    ax = plots.state_graph(pbn.random_pbn(n_genes, 1, min(n_genes, 2), rng=seed))
    points = np.concatenate([dots.get_offsets() for dots in ax.collections[n_genes > 4 :]])
    assert len(np.unique(points.round(9), axis=0)) == 2**n_genes


def test_basins_are_captioned_with_their_sizes():
    captions = sorted(texts(plots.state_graph(pbn.wnt5a_network())))
    assert captions == [f"fixed point, {size} states" for size in (184, 184, 328, 328)]


def test_a_pbn_s_moves_carry_their_probabilities():
    net = pbn.PBN.from_rules([{"A": "1"}, {"A": "A"}], [0.75, 0.25], perturbation=0.1)
    assert texts(plots.state_graph(net)) == ["0", "1", "0.25", "0.75", "1", "digits: A"]
    assert "likeliest" in plots.state_graph(pbn.random_pbn(6, rng=0)).get_title()


def test_bars_add_up_to_the_masses_before_and_after():
    net, task = pbn.wnt5a_network(), pbn.Task("WNT5A", control="pirin")
    ax = plots.steady_states(net, task, pbn.optimal_policy(net, task), label="optimal")
    shading = ax.patches[-1]
    for bars, mass in zip(ax.containers, (0.207340, 0.073356), strict=True):
        assert bars.datavalues.sum() == pytest.approx(1)
        shaded = [bar.get_height() for bar in bars if bar.get_x() > shading.get_x()]
        assert sum(shaded) == pytest.approx(mass, abs=1e-6)
    assert legend(ax)[1] == "optimal (undesirable mass 0.073)"


def test_the_map_puts_each_state_in_its_row_and_column():
    actions, estimated = np.zeros(8, int), np.arange(8) != 1
    actions[0b110] = 1
    ax = plots.policy(pbn.Policy(actions, list("ABC"), "C", "off", estimated=estimated))
    assert legend(ax) == ["no estimate", "leave alone", "force off C"]
    colors = np.array([key.get_facecolor()[:3] for key in ax.get_legend().get_patches()])
    assert np.allclose(ax.images[0].get_array(), colors[[[1, 0, 1, 1], [1, 1, 2, 1]]])


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.policy(pbn.optimal_policy(pbn.wnt5a_network(), pbn.Task("WNT5A", "pirin"))),
        lambda: plots.wiring(pbn.cell_cycle_network()),
        lambda: plots.wiring(pbn.wnt5a_network()),
        lambda: plots.steady_states(NET, TASK),
    ],
)
def test_labels_can_be_read_on_a_phone_and_do_not_touch(draw):
    ax = draw()
    ax.figure.canvas.draw()
    ticks = ax.get_xticklabels() if ax.axison else []
    ticks += ax.get_yticklabels() if ax.images else []
    labels = [*ticks, *ax.texts, *ax.get_legend().get_texts()]
    assert min(label.get_size() for label in labels) > 10.9
    boxes = [label.get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_map_shows_the_chosen_context():
    policy = pbn.Policy([0, 0, 1, 1], ["A"], "A")
    assert [legend(plots.policy(policy, context=c)) for c in (0, 1)] == [
        ["leave alone"],
        ["flip A"],
    ]


@pytest.mark.parametrize(
    ("gaps", "units"),
    [([[0.1, 0.2, 0.6]], [0.1, 0.2, 0.6]), ([[0, 0.2], [0.2, 0.4], [0.5, 0.5]], [0.1, 0.3, 0.5])],
)
def test_bands_are_over_networks_or_else_over_seeds(gaps, units):
    ax = plots.learning_curves(study(gaps))
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx(
        stats.ttest_1samp(units, 0).confidence_interval()
    )
    assert ax.lines[0].get_ydata() == pytest.approx([0.3])
    assert ax.get_xscale() == "log"


def test_a_rule_is_mapped_over_the_genes_that_it_reads():
    ax = plots.policy(pbn.rule_policy(TASK, "A & !B"))
    treated = (ax.images[0].get_array() != to_rgb(PALE)).any(axis=2)
    assert treated.tolist() == [[False, False], [True, False]]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("A", "B")


def test_states_that_cannot_occur_are_not_drawn():
    policy = pbn.Policy([1, 1, 0, 0, 1, 1, 0, 1], list("ABC"), "C", fixed={"B": 1})
    ax = plots.policy(policy)
    treated = (ax.images[0].get_array() != to_rgb(PALE)).any(axis=2)
    assert treated.tolist() == [[False, False], [False, True]]
    bars = plots.steady_states(pbn.three_gene_pbn().fix({"B": 1}), TASK).containers[0]
    assert len(bars) == 4 and sum(bars.datavalues) == pytest.approx(1)


def test_a_baseline_is_a_level_line():
    rule = study([[0.2], [0.4]], "keep pirin on").assign(baseline=True)
    ax = plots.learning_curves(pd.concat([study([[0.1], [0.1]]), rule]))
    assert ax.lines[1].get_ydata() == pytest.approx([0.3, 0.3])
    assert (ax.lines[1].get_linestyle(), len(ax.collections)) == ("--", 1)


def test_an_unknown_learner_takes_no_method_s_colour():
    table = pd.concat([study([[0.1]], name) for name in ("mine", "MFPT", "yours")])
    mine, mfpt, yours = lines = plots.learning_curves(table).lines[:3]
    assert mfpt.get_color() == plots.COLORS["MFPT"]
    assert len({mine.get_color(), yours.get_color()} - set(plots.COLORS.values())) == 2
    assert len({line.get_marker() for line in lines}) == 3


def test_no_two_series_share_a_colour():
    names = ["keep pirin on", "obvious rule", *"abcdefghij"]
    lines = plots.learning_curves(pd.concat([study([[0.1]], name) for name in names])).lines[:12]
    assert lines[0].get_color() == plots.COLORS["keep pirin on"]
    shares = plots.probabilities(pd.DataFrame(0.5, [0, 1], names), n_cells=10).lines
    for drawn in (lines, shares):
        assert len({line.get_color() for line in drawn}) == 12
    actions = plots.policy(pbn.Policy(range(16), list("ABCD"), list("ABCD"))).images[0].get_array()
    assert len(np.unique(actions.reshape(16, 3), axis=0)) == 16


def test_names_stay_text_and_the_given_axes_are_used():
    name = "$x^^$"  # not valid mathtext, so drawing it as such would raise
    net = pbn.PBN.from_rules({name: "B", "B": "B"}, perturbation=0.1)
    task = pbn.Task(name, control=name)
    figure, axes = plt.subplots(5)
    drawn = [
        plots.wiring(net, ax=axes[0]),
        plots.chain_graph([[1]], [name], ax=axes[1]),
        plots.steady_states(net, task, pbn.random_policy(task), ax=axes[2], label=name),
        plots.policy(pbn.Policy([0, 1, 0, 1], net.genes, name), ax=axes[3]),
        plots.learning_curves(study([[0.1]], name), ax=axes[4]),
    ]
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert drawn == list(axes) and len(plt.get_fignums()) == 1


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plots.wiring(NET, highlight=["Z"]), "Z"),
        (lambda: plots.wiring(pbn.random_pbn(501, 1, 1, rng=0)), "at most 500"),
        (lambda: plots.state_graph(pbn.random_pbn(13, rng=0)), "at most 12"),
        (lambda: plots.chain_graph(np.eye(33)), "at most 32"),
        (lambda: plots.chain_graph(np.eye(2), ["one"]), "labels"),
        (lambda: plots.chain_graph(np.ones((2, 2))), "each row"),
        (lambda: plots.policy(pbn.random_policy(TASK)), "draws lots"),
        (lambda: plots.policy(pbn.Policy([0, 1], ["A"], "A"), context=1), "contexts"),
        (lambda: plots.learning_curves(study([[0.1]]), value="cost"), "cost"),
        (lambda: plots.learning_curves(study([])), "no rows"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw()
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    "draw",
    [plots.wiring, plots.state_graph, plots.learning_curves, plots.probabilities]
    + [lambda wrong: plots.steady_states(wrong, pbn.Task("A", control="C"))]
    + [lambda wrong: plots.steady_states(pbn.three_gene_pbn(), wrong)],
)
def test_a_policy_in_the_place_of_something_else_is_named(draw):
    with pytest.raises(ValueError, match=r"must be a \w+, got a RulePolicy"):
        draw(pbn.rule_policy(pbn.Task("A", control="C"), "A"))


@pytest.mark.parametrize("perturbed", [False, True])
def test_a_state_graph_says_which_digit_is_which_gene(perturbed):
    net = pbn.three_gene_pbn() if perturbed else pbn.three_gene_pbn().context(0)
    ax = plots.state_graph(net.rename({"A": "Z"}))
    assert "digits: Z, B, C" in [text.get_text() for text in ax.texts]
