"""The commands that help to write a claim."""

import shlex
from pathlib import Path

import click

from privclaim.cli.output import InputError, emit, text_width, write_atomically
from privclaim.load.discovery import SUFFIXES
from privclaim.model.rules import RULES
from privclaim.model.scalars import listed, nearest
from privclaim.model.schemas import MODELS, schema_text
from privclaim.render.rule_text import render_rule, render_rules
from privclaim.render.terminal import plain

STARTERS = ("dp-sgd", "gaussian", "laplace", "zcdp")

templates_option = click.option(
    "--templates",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder whose files replace our templates of the same name.",
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="privacy.claim.yaml")
@click.option(
    "--template", default=STARTERS[0], show_default=True, metavar="NAME", help=f"One of {', '.join(STARTERS)}."
)
@templates_option
def init(file: Path, template: str, templates: Path | None) -> None:
    """Start a claim from a commented example.

    FILE is privacy.claim.yaml unless it is given; `-` prints the starter. An existing file is never replaced.
    """
    from privclaim.render.templating import TemplateError, template_text

    try:
        starter = template_text(f"starter-{template}.yaml", templates)
    except TemplateError as error:
        raise InputError(plain(str(error))) from error
    if starter is None:
        raise InputError(f"there is no starter `{plain(template)}`. Choose {listed(STARTERS)}.")
    if str(file) == "-":
        emit(starter, None)
        return
    name = plain(str(file))
    if file.exists() or file.is_symlink():
        raise InputError(f"{name} exists already, and was left as it is. Name another file.")
    if file.suffix.lower() == ".json":
        raise InputError("A starter is YAML, with comments. Name a file that ends in .claim.yaml.")
    write_atomically(file, starter.encode())
    click.echo(
        f"Wrote {name}. Its numbers are made up: replace them, then run\n\n  privclaim verify {shlex.quote(name)}"
    )
    if not file.name.lower().endswith(SUFFIXES):
        click.echo("\nA folder search will pass over it, since its name does not end in .claim.yaml.")


@click.command()
@click.argument("name", type=click.Choice(list(MODELS)))
def schema(name: str) -> None:
    """Print a JSON Schema, for editors and other tools."""
    emit(schema_text(name), None)


@click.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> None:
    """Say what a finding's rule means, or list the rules."""
    if rule is None:
        emit(render_rules(text_width()), None)
    elif known := RULES.get(rule.lower().replace("_", "-")):
        emit(render_rule(known, text_width()), None)
    else:
        hint = f"Did you mean `{guess}`?" if (guess := nearest(rule, RULES)) else "`privclaim explain` lists them."
        raise InputError(f"there is no rule `{plain(rule)}`. {hint}")
