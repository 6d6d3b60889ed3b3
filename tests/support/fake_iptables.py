"""A program that answers as iptables, ip6tables and their -save do, and keeps its rules in a file.

It knows only the filter table, and appends each command line to /calls.
"""

import json
import shlex
import sys
from pathlib import Path

SHORT = {"--jump": "-j", "--source": "-s"}


def listing(chains):
    return [f"-A {name} {rule}" for name, chain in chains.items() for rule in chain["rules"]]


def show(chains):
    for name, chain in chains.items():
        print(f"-N {name}" if chain["policy"] == "-" else f"-P {name} {chain['policy']}")
    print(*listing(chains), sep="\n")


def act(chains, action, name=None, *words):
    if action == "-N":
        chains[name] = {"policy": "-", "rules": []}
    if name and name not in chains:
        sys.exit("iptables: No chain/target/match by that name.")
    chosen = {name: chains[name]} if name else chains
    rules = chains[name]["rules"] if name else []
    position = int(words[0]) if words and words[0].isdecimal() else None
    rule = shlex.join(SHORT.get(word, word) for word in words[bool(position) :])
    if action in ("-C", "-D") and not position and rule not in rules:
        sys.exit("iptables: Bad rule (does a matching rule exist in that chain?).")
    match action:
        case "-A":
            rules.append(rule)
        case "-I":
            rules.insert(position - 1, rule)
        case "-D":
            del rules[position - 1 if position else rules.index(rule)]
        case "-X":
            del chains[name]
        case "-P":
            chains[name]["policy"] = rule
        case "-F":
            for chain in chosen.values():
                chain["rules"].clear()
        case "-S":
            show(chosen)


def main(program, *arguments):
    with open("/calls", "a") as calls:
        print(program, *arguments, file=calls)
    store = Path(f"/run/{program.removesuffix('-save')}.json")
    empty = {name: {"policy": "ACCEPT", "rules": []} for name in ("INPUT", "FORWARD")}
    chains = json.loads(store.read_text()) if store.exists() else empty
    if program.endswith("-save"):
        heads = [f":{name} {chain['policy']} [0:0]" for name, chain in chains.items()]
        print("*filter", *heads, *listing(chains), "COMMIT", sep="\n")
    elif arguments == ("--version",):
        print(f"{program} v1.8.9 (nf_tables)")
    else:
        assert arguments[:3] == ("--wait", "-t", "filter"), arguments
        act(chains, *arguments[3:])
        if arguments[3] not in ("-C", "-S"):
            store.write_text(json.dumps(chains))


if __name__ == "__main__":
    main(*sys.argv[1:])
