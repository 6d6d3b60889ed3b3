"""Apache's configuration files, written from data."""

from saltern.modules.apache.config import render_config
from saltern.modules.file.textfile import TextFile
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Items


@state("apache.configfile")
def configfile(
    ctx: ReadContext, name: AbsolutePath, config: Items, show_changes: bool = True
) -> Plan:
    """Keep a file of directives. A mapping with the key `this` is a section; a list repeats one.

    Example:
        /etc/apache2/sites-available/shop.conf:
          apache.configfile:
            - config:
              - VirtualHost:
                  this: '*:80'
                  ServerAlias: [shop.example, www.shop.example]
    """
    file, text = TextFile(name), render_config(config)
    if file.exists and file.text.strip() == text.strip():
        return Plan(comment="Configuration is up to date.")
    changes = {"old": file.text, "new": text} if show_changes else {"diff": "<show_changes=False>"}
    step = Step(
        op=file.write_op(ctx, f"{text}\n"),
        expect=file.found,
        predicted=Change("Configuration will update.", changes),
        done=Change("Successfully created configuration.", changes),
    )
    return Plan([step])
