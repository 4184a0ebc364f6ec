"""What the self-contained reports and the dashboard share in rendering pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from pullwright.model.wording import counted, listed, printable, shorten


def page_environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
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
    }
    return environment


def _line(text: object, limit: int = 200) -> str:
    """For titles, paths and names, in which nothing may be invisible or turn the text around."""
    return printable(shorten(str(text), limit))
