"""Fill in the templates. Jinja escapes every value, so the reader's text stays text."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from . import _text

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
for _name in "counted", "isolated", "names", "on_lines", "quoted", "rounded", "significant":
    _templates.filters[_name] = getattr(_text, _name)
_templates.filters |= {"percent": "{:.1%}".format, "commas": "{:,}".format}


def render(template: str, **values: Any) -> Markup:
    html = _templates.get_template(f"{template}.html").render(values)
    return Markup(html.replace(_text.ISOLATE, "<bdi>").replace(_text.END_ISOLATE, "</bdi>"))


class Section:
    """A part of the report, which a notebook can show. Its cautions join the verdict."""

    def __init__(self, template: str, **values: Any) -> None:
        self.cautions: list[Markup] = []
        html = render(template, caution=self._caution, **values)
        self.html = Markup(" ".join(html.split()))  # in print, a blank line would end a paragraph

    def _caution(self, detail: str = "", *, caller: Any) -> Markup:
        """What a template's ``{% call caution(detail) %}gist{% endcall %}`` runs."""
        self.cautions.append(gist := caller())
        return Markup('<p class="sgd-caution">{} {}</p>').format(gist, detail)

    def __repr__(self) -> str:
        blocks = re.split(r"</(?:p|li|tr|strong|figure)>", self.html)
        lines = (Markup(re.sub(r"</t[dh]>\s*(?=<t)", " | ", each)).striptags() for each in blocks)
        return "\n".join(filter(None, lines))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/html": str(render("cell", section=self))}
