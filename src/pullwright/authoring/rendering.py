"""What the self-contained reports and the dashboard share in rendering pages."""

import re

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pullwright.model.text import counted, listed, printable, shorten, unescaped

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


def add_templates(environment: Environment, package: str) -> None:
    """Makes a further package's templates known."""
    assert isinstance(environment.loader, ChoiceLoader)
    environment.loader.loaders = [*environment.loader.loaders, PackageLoader(package)]


def page_environment(package: str) -> Environment:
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
    """One of our messages, with what stands between backticks set as code. Nothing else in it is markup."""
    pieces = []
    position = 0
    for span in _CODE_SPAN.finditer(text):
        inside = span[2][1:-1] if len(span[1]) > 1 and span[2][0] == span[2][-1] == " " else span[2]
        pieces += [printable(text[position : span.start()]), Markup("<code>{}</code>").format(printable(inside))]
        position = span.end()
    return Markup().join([*pieces, printable(text[position:])])


def _line(text: object, limit: int = 200) -> str:
    """For titles, paths and names, in which nothing may be invisible or turn the text around."""
    return printable(shorten(str(text), limit))
