"""The report as Markdown."""

import re
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from privclaim.model import figures
from privclaim.model.guarantees import statement
from privclaim.model.outcome import Outcome
from privclaim.render import phrases
from privclaim.render.terminal import plain
from privclaim.version import VERSION

_MARKUP = re.compile(
    r"[\\`*_\[\]<>|&~#$!@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )|(?<=^\d\d)[.)](?= )", re.IGNORECASE
)


def escaped(value: object) -> str:
    """Text that stays text, on one line, in a paragraph or in a table."""
    return _MARKUP.sub(lambda match: "\\" + match[0], plain("" if value is None else str(value)))


def render_markdown(outcomes: Sequence[Outcome]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files("privclaim.templates").joinpath(name).read_text("utf-8")),
        finalize=lambda value: value if isinstance(value, _Markdown) else escaped(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["markdown"] = _Markdown
    template = environment.get_template("report.md.jinja")
    shared = {"phrases": phrases, "figures": figures, "statement": statement, "version": VERSION}
    return "\n".join(template.render(result=outcome.result, claim=outcome.claim, **shared) for outcome in outcomes)


class _Markdown(str):
    """Markup that the template wrote itself."""
