"""The Jinja set-up that the self-contained HTML reports and the dashboard share."""

import re

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pullwright.model.text import counted, listed, printable, shorten, unescaped

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


def add_templates(environment: Environment, package: str) -> None:
    """Adds another package's templates to an environment."""
    assert isinstance(environment.loader, ChoiceLoader)
    environment.loader.loaders = [*environment.loader.loaders, PackageLoader(package)]


def page_environment(package: str) -> Environment:
    """Returns a Jinja environment with the package's templates and the shared filters."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "line": _line,
        "number": "{:,}".format,
        "counted": counted,
        "listed": listed,
        "prose": prose,
        "unescaped": unescaped,
    }
    return environment


def prose(text: str) -> Markup:
    """Renders one of our messages as HTML, with text between backticks set as code and all else escaped."""
    pieces = []
    position = 0
    for span in _CODE_SPAN.finditer(text):
        inside = span[2][1:-1] if len(span[1]) > 1 and span[2][0] == span[2][-1] == " " else span[2]
        pieces += [printable(text[position : span.start()]), Markup("<code>{}</code>").format(printable(inside))]
        position = span.end()
    return Markup().join([*pieces, printable(text[position:])])


def _line(text: object, limit: int = 200) -> str:
    """Shortens a title, path or name to one line, and exposes invisible and direction-changing characters."""
    return printable(shorten(str(text), limit))
