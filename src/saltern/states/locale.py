"""The states of locales."""

from saltern.modules.locale.names import read_locale
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state


@state("locale.present")
def present(ctx: ReadContext, name: str) -> Plan:
    """Keep a locale built and ready for use.

    Example:
        en_US.UTF-8:
          locale.present: []
    """
    if is_built := ctx.call("locale.avail", name):
        return Plan(comment=f"Locale {name} is already present")
    step = Step(
        op=Call.of("locale.gen_locale", name),
        expect=Call.of("locale.avail", name).answering(is_built),
        predicted=Change(f"Locale {name} needs to be generated"),
        done=Change(f"Generated locale {name}", {"locale": name}),
    )
    return Plan([step])


@state("locale.system")
def system(ctx: ReadContext, name: str) -> Plan:
    """Keep a locale the system's default.

    Example:
        default-locale:
          locale.system:
            - name: en_US.UTF-8
    """
    if (current := ctx.call("locale.get_locale")) == read_locale(name).name:
        return Plan(comment=f"System locale {name} already set")
    step = Step(
        op=Call.of("locale.set_locale", name),
        expect=Call.of("locale.get_locale").answering(current),
        predicted=Change(f"System locale {name} needs to be set"),
        done=Change(f"Set system locale {name}", {"locale": name}),
    )
    return Plan([step])
