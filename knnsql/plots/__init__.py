"""Pictures of knnsql's results, on matplotlib.

Each function takes the result of the method of its name, as a relation or a pandas frame, draws it on
``ax`` or on a new figure, and returns the axes.
"""

from knnsql.extras import needs_extra

with needs_extra("plot"):
    from knnsql.plots.baskets import rules
    from knnsql.plots.scores import choose_k, confusion, feature_weights
    from knnsql.plots.voters import explain

__all__ = ["choose_k", "confusion", "explain", "feature_weights", "rules"]
