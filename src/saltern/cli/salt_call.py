"""salt-call: run one function on this host."""

import argparse
import json
import sys

from saltern.config import load_minion
from saltern.dialect.arguments import parse_arguments
from saltern.logs import Sink, configure
from saltern.minion.masterless import Masterless
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.running import run_function


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("-c")
    parser.add_argument("-l")
    parser.add_argument("--out")
    parser.add_argument("--local", action="store_true")
    parser.add_argument("--retcode-passthrough", action="store_true")
    options, rest = parser.parse_known_args()
    function, *words = (word for word in rest if word != "--")
    config = load_minion(options.c)
    configure([Sink(options.l or config.log_level, config.log_fmt_console, config.log_datefmt)])
    ctx = Context(config, Masterless(config), JobInfo("", function))
    returned = run_function(ctx, function, *parse_arguments(words))
    print(json.dumps({"local": returned.value}, indent=4, default=repr))
    sys.exit(returned.retcode)
