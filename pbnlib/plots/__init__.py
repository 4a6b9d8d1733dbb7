"""Figures for networks, policies and studies. All but ``slider`` take an ``ax`` and return it."""

from .charts import learning_curves, policy, probabilities, steady_states
from .regulation import wiring
from .sliders import slider
from .state_graphs import chain_graph, state_graph
from .style import COLORS, OTHER_COLORS, use_style

__all__ = [
    "COLORS",
    "OTHER_COLORS",
    "chain_graph",
    "learning_curves",
    "policy",
    "probabilities",
    "slider",
    "state_graph",
    "steady_states",
    "use_style",
    "wiring",
]
