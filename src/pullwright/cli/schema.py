"""`pullwright schema`."""

import json

import click

from pullwright.config.json_schema import json_schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of the rule file, for editors.

    Save it beside the rule file, and name it in that file's first line:

    \b
      pullwright schema > pullwright.schema.json
      # yaml-language-server: $schema=pullwright.schema.json
    """
    click.echo(json.dumps(json_schema(), indent=2))
