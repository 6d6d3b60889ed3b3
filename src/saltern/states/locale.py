"""The states of locales."""

from saltern.modules.locale import functions as locale
from saltern.modules.locale.names import read_locale
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("locale.present")
def present(ctx: Context, name: str) -> Plan:
    """Keep a locale built and ready for use.

    Example:
        en_US.UTF-8:
          locale.present: []
    """
    if locale.avail(ctx, name):
        return Plan(comment=f"Locale {name} is already present")
    predicted = Change(f"Locale {name} needs to be generated")
    done = Change(f"Generated locale {name}", {"locale": name})
    return Plan([Action(predicted, done, lambda: locale.gen_locale(ctx, name))])


@state("locale.system")
def system(ctx: Context, name: str) -> Plan:
    """Keep a locale the system's default.

    Example:
        default-locale:
          locale.system:
            - name: en_US.UTF-8
    """
    if locale.get_locale(ctx) == read_locale(name).name:
        return Plan(comment=f"System locale {name} already set")
    predicted = Change(f"System locale {name} needs to be set")
    done = Change(f"Set system locale {name}", {"locale": name})
    return Plan([Action(predicted, done, lambda: locale.set_locale(ctx, name))])
