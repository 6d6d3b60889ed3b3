"""Salt's filters, tests and global functions, and the module that holds each.

A function has the name that templates use, with an underscore added if Python has taken it.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any

FILTERS = {
    "data": """
        append_dict_key_value avg combinations combinations_with_replacement compare_dicts
        compare_lists compress difference exactly_n_true exactly_one_true extend_dict_key_value
        flatten from_entries intersect is_iter is_list json_decode_dict json_decode_list
        json_encode_dict json_encode_list json_query max min permutations product sequence
        set_dict_key_value sorted_ignorecase substring_in_list symmetric_difference to_bool
        to_entries traverse union unique update_dict_key_value zip zip_longest
    """,
    "formats": """
        dict_to_sls_yaml_params json load_json load_text load_yaml python tojson xml yaml
        yaml_dquote yaml_encode yaml_squote
    """,
    "hashing": """
        base64_decode base64_encode file_hashsum hmac hmac_compute md5 rand_str random_hash
        random_sample random_shuffle random_str sha1 sha256 sha512 uuid
    """,
    "host": "get_uid is_bin_file is_empty is_text_file list_files which",
    "network": """
        dns_check filter_by_networks gen_mac ip_host ipaddr ipv4 ipv6 ipwrap is_ip is_ipv4 is_ipv6
        mac_str_to_bytes network_hosts network_size
    """,
    "runtime": "_start_timer _stop_timer http_query method_call",
    "text": """
        check_whitelist_blacklist contains_whitespace date_format human_to_bytes is_hex
        mysql_to_dict path_join quote regex_escape regex_match regex_replace regex_search skip
        str_to_num strftime to_bytes to_camelcase to_num to_snake_case
    """,
}
TESTS = {"list": ("data", "is_list"), "match": ("text", "matches")}
GLOBALS = {name: ("runtime", name) for name in ("ifelse", "odict", "raise", "show_full_context")}


def _always(*args: Any, **kwargs: Any) -> bool:
    return True


def _without_seed(position: int) -> Callable[..., bool]:
    return lambda *args, seed=None, **_: (*args[position:], seed)[0] is None


def _without_date(date: Any = None, *args: Any, **kwargs: Any) -> bool:
    """Text and numbers are read by the host's clock and time zone."""
    return not isinstance(date, datetime)


# The filters and globals, Jinja's own too, that observe the host, the clock, chance or the network.
# Each has a test of its arguments for whether it does. Those that call a function are not listed.
OBSERVING: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(FILTERS["host"].split(), _always),
    **dict.fromkeys(["dns_check", "file_hashsum", "gen_mac", "lipsum"], _always),
    **dict.fromkeys(["rand_str", "random", "random_hash", "random_str"], _always),
    **dict.fromkeys(["date_format", "strftime"], _without_date),
    "random_sample": _without_seed(2),
    "random_shuffle": _without_seed(1),
}
