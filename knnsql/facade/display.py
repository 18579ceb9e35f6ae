"""How a Model looks in a notebook."""

from html import escape

from knnsql.facade.stored import StoredModel
from knnsql.session import select_from

_MOST_FEATURES = 30
_BAR_PIXELS = 80


class NotebookDisplay(StoredModel):
    """A model's summary line, and a table of its features with the heaviest first."""

    def _repr_html_(self) -> str:
        described, sources = select_from("knn_describe", self._table)
        features = self._session.rows(
            f"SELECT feature, kind, missing, weight, note {described} ORDER BY weight DESC NULLS LAST",
            sources,
        )
        heaviest = features[0][3] or 1
        rows = [_row("th", "feature", "kind", "missing", "weight", "note")]
        for name, kind, missing, weight, note in features[:_MOST_FEATURES]:
            rows.append(
                _row(
                    "td",
                    escape(name),
                    escape(kind),
                    f"{missing:,}",
                    _bar(weight, heaviest),
                    escape(note or ""),
                )
            )
        hidden = len(features) - _MOST_FEATURES
        rest = f"<p>{hidden:,} more: see <code>describe()</code></p>" if hidden > 0 else ""
        # The classes keep Jupyter from typesetting a name with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(repr(self)[1:-1])}</p>'
            f"<table>{''.join(rows)}</table>{rest}</div>"
        )


def _row(tag: str, *cells: str) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in cells) + "</tr>"


def _bar(weight: float | None, heaviest: float) -> str:
    if weight is None:
        return ""
    style = f"display:inline-block;height:0.7em;background:#0072b2;width:{_BAR_PIXELS * weight / heaviest:.0f}px"
    return f'<span style="{style}"></span> {weight:.3g}'
