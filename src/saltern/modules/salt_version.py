"""Salt's release names, by which trees ask which release they run on."""

from saltern.errors import ArgumentError
from saltern.registry import Context, execution

_DATED = {
    "hydrogen": "2014.1",
    "helium": "2014.7",
    "lithium": "2015.5",
    "beryllium": "2015.8",
    "boron": "2016.3",
    "carbon": "2016.11",
    "nitrogen": "2017.7",
    "oxygen": "2018.3",
    "fluorine": "2019.2",
}
# The chemical elements in order, from release 3000 on.
_NUMBERED = """
    neon sodium magnesium aluminium silicon phosphorus sulfur chlorine argon potassium calcium
    scandium titanium vanadium chromium manganese iron cobalt nickel copper zinc gallium germanium
    arsenic selenium bromine krypton rubidium strontium yttrium zirconium niobium molybdenum
    technetium ruthenium rhodium palladium silver cadmium indium tin antimony tellurium iodine
    xenon cesium barium lanthanum cerium praseodymium neodymium promethium samarium europium
    gadolinium terbium dysprosium holmium erbium thulium ytterbium lutetium hafnium tantalum
    tungsten rhenium osmium iridium platinum gold mercury thallium lead bismuth polonium astatine
    radon francium radium actinium thorium protactinium uranium neptunium plutonium americium
    curium berkelium californium einsteinium fermium mendelevium nobelium lawrencium rutherfordium
    dubnium seaborgium bohrium hassium meitnerium darmstadtium roentgenium copernicium nihonium
    flerovium moscovium livermorium tennessine oganesson
"""
_RELEASES = _DATED | {name: str(n) for n, name in enumerate(_NUMBERED.split(), 3000)}


@execution("salt_version.get_release_number", effect="data")
def get_release_number(ctx: Context, name: str) -> str | None:
    """Give the number of the Salt release with this code name, or None.

    Example: salt '*' salt_version.get_release_number Chlorine
    """
    return _RELEASES.get(name.lower())


@execution("salt_version.equal", effect="data")
def equal(ctx: Context, name: str) -> bool:
    """Tell whether Saltern follows the Salt release with this code name.

    Example: salt '*' salt_version.equal Argon
    """
    return _lead_over(ctx, name) == 0


@execution("salt_version.greater_than", effect="data")
def greater_than(ctx: Context, name: str) -> bool:
    """Tell whether Saltern follows a later Salt release than the one with this code name.

    Example: salt '*' salt_version.greater_than Sodium
    """
    return _lead_over(ctx, name) > 0


@execution("salt_version.less_than", effect="data")
def less_than(ctx: Context, name: str) -> bool:
    """Tell whether Saltern follows an earlier Salt release than the one with this code name.

    Example: salt '*' salt_version.less_than Potassium
    """
    return _lead_over(ctx, name) < 0


def _lead_over(ctx: Context, name: str) -> float:
    if name.lower() not in _RELEASES:
        raise ArgumentError(f"'{name}' is not the code name of a Salt release")
    return float(ctx.grains["saltversioninfo"][0]) - float(_RELEASES[name.lower()])
