"""Translates pip's settings for uv, which reads neither pip's files nor its variables."""

import ast
from collections.abc import Mapping

# The sections that `pip install` reads. A later one wins.
_SECTIONS = ("global", "install", ":env:")
# For each setting: uv's variable, and what separates the items of a list there.
_VARIABLES = {
    "constraint": ("UV_CONSTRAINT", " "),
    "default-timeout": ("UV_HTTP_TIMEOUT", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "index-url": ("UV_INDEX_URL", " "),
    "timeout": ("UV_HTTP_TIMEOUT", " "),
    "trusted-host": ("UV_INSECURE_HOST", " "),
}
# These have no bearing on where a pinned wheel comes from.
_IRRELEVANT = {
    "break-system-packages",
    "cache-dir",
    "config-file",
    "disable-pip-version-check",
    "index",
    "no-cache-dir",
    "no-color",
    "no-input",
    "no-warn-script-location",
    "prefer-binary",
    "progress-bar",
    "quiet",
    "require-virtualenv",
    "retries",
    "root-user-action",
    "user",
}


def as_uv_variables(listing: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with which uv looks where pip would, given the output of `pip config list`.

    They are not options, since an index's address may hold a password. Raises ValueError if there is any doubt.
    """
    settings = _parse(listing)
    if unknown := sorted(settings.keys() - _VARIABLES.keys() - _IRRELEVANT - {"cert"}):
        raise ValueError(f"uv cannot follow pip's setting `{unknown[0]}`")
    # pip takes a package from whichever index has the version. Without this, uv stops at the first that has the name.
    variables = {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}
    for name, (variable, separator) in _VARIABLES.items():
        if name in settings:
            variables[variable] = separator.join(settings[name].split())
    if bundle := settings.get("cert") or environment.get("REQUESTS_CA_BUNDLE") or environment.get("CURL_CA_BUNDLE"):
        variables["SSL_CERT_FILE"] = bundle
    return variables


def _parse(listing: str) -> dict[str, str]:
    """Returns the settings in force, from lines such as `global.timeout='60'`."""
    sections: dict[str, dict[str, str]] = {section: {} for section in _SECTIONS}
    for line in listing.splitlines():
        key, _, text = line.partition("=")
        section, _, name = key.partition(".")
        try:
            value = str(ast.literal_eval(text))
        except (SyntaxError, ValueError):
            raise ValueError("pip's settings could not be read") from None
        if section in sections and sections[section].setdefault(name, value) != value:
            raise ValueError(f"pip lists two values for `{name}`")
    # The installer sets some variables itself, so without any the listing has failed.
    if not sections[":env:"]:
        raise ValueError("pip's settings could not be read")
    return {name: value for section in sections.values() for name, value in section.items() if value}
