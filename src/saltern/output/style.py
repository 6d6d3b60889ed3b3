"""The choices that shape output, and the terminal's colours."""

from msgspec import Struct

RED, LIGHT_RED = "0;31", "0;1;31"
GREEN, LIGHT_GREEN = "0;32", "0;1;32"
LIGHT_YELLOW = "0;1;33"
BLUE, LIGHT_BLUE = "0;34", "0;1;34"
MAGENTA, LIGHT_MAGENTA = "0;35", "0;1;35"
CYAN = "0;36"
DARK_GRAY, LIGHT_GRAY, WHITE = "0;1;30", "0;37", "0;1;37"


class Style(Struct, frozen=True):
    color: bool = False
    indent: int | None = None  # for json, yaml and pprint; negative for one line
    state_output: str = "full"
    state_verbose: bool = True
    state_output_diff: bool = False
    state_output_pct: bool = False
    state_output_profile: bool = True
    failed: bool = False  # the retcode was not zero
    # With `state_output="filter"`: the results ("True", "False", "None") to hide, and to shorten.
    state_output_exclude: tuple[str, ...] = ()
    state_output_terse: tuple[str, ...] = ()

    def paint(self, colour: str, text: str) -> str:
        return f"\x1b[{colour}m{text}\x1b[0;0m" if self.color else text
