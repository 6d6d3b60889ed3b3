about: the cmd_yaml, cmd_json, file_tree and stack external pillars, and a user's own
config:
  grains: {tier: gold}
  pillar_dirs: ["@ROOT@/conf/ext"]
  ext_pillar:
    - cmd_yaml: "echo 'yaml: {id: %s}'; echo \"quoted: %s\" | tr a-z A-Z; echo winner: yaml"
    - cmd_json: "echo '{\"json\": \"%s\"}'"
    - file_tree: {root_dir: "@ROOT@/conf/tree", keep_newline: ["keys/*.pem"], template: true, render_default: jinja}
    - stack:
        grains:tier: {gold: "@ROOT@/conf/stack/stack.cfg", silver: /nowhere.cfg}
    - own: {greeting: hello}
files:
  pillar/top.sls: "base:\n  '*': [data]\n"
  pillar/data.sls: "winner: sls\nyaml: {kept: 1}\n"
  conf/ext/own.py: |
    def ext_pillar(minion_id, pillar, greeting):
        return {"own": [greeting, minion_id, pillar.get("json"), __grains__["tier"]]}
  conf/tree/hosts/web01.example.test/motd: "two\n{{ grains.tier }}\n"
  conf/tree/hosts/web01.example.test/keys/host.pem: "PEM\n"
  conf/tree/hosts/db01/motd: "foreign\n"
  conf/stack/stack.cfg: |
    core.yml
    tiers/{{ __grains__['tier'] }}.yml
    hosts/{{ minion_id }}.yml
    {{ undefined_name }}
    late/*.yml
  conf/stack/core.yml: |
    users: {tom: {uid: 1, roles: [a]}, root: {uid: 0}}
    first: [b]
    last: [a]
    drop: [a, b]
    swap: {a: 1}
    keep: {a: old, l: [1]}
  conf/stack/tiers/gold.yml: |
    users: {__: remove, root: }
    first: [{__: merge-first}, a]
    last: [b]
    drop: [{__: remove}, a]
    swap: {__: overwrite, b: 2}
    keep: {__: merge-first, a: new, b: new, l: [0]}
    fresh: {__: overwrite, l: [{__: overwrite}, x]}
  conf/stack/late/1.yml: |
    seen: {{ stack.last | join('+') }} {{ __stack__.traverse(stack, 'users:tom:uid') }} {{ __salt__['grains.get']('tier') }}
steps:
  - pillar.items unmask=True
  - args: pillar.item winner yaml unmask=True
    write: {conf/minion.d/x.conf: "ext_pillar_first: true\n"}
