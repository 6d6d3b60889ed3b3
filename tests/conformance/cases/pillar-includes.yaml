about: pillar includes by glob, relative name and key, cycles, and ordered and included top files
files:
  pillar/top.sls: |
    include: [more_top]
    base:
      'web*':
        - order: 5
        - last
      '*': [first, 'apps.*', ping, again]
      '*.test': [replaced]
  pillar/more_top.sls: "base:\n  '*.test': [extra]\n"
  pillar/replaced.sls: "replaced: true\n"
  pillar/extra.sls: "extra: {{ sls }}\nwinner: extra\n"
  pillar/last.sls: "winner: last\nlist: [last]\n"
  pillar/first.sls: |
    include:
      - lib/util
      - parts.*
      - outer:
          defaults: {who: ada}
          key: a:b
    winner: first
    shared: first
    list: [first]
  pillar/lib/util.sls: "include: [.deep]\nshared: util\nplace: {{ tpldir }} {{ sls }} {{ saltenv }}\n"
  pillar/lib/deep.sls: "deep: lib\nlist: [deep]\n"
  pillar/parts/1.sls: "part: 1\n"
  pillar/parts/2/init.sls: "part: 2\n"
  pillar/outer.sls: "include: [inner]\nouter: {{ who }}\n"
  pillar/inner.sls: "inner: {{ who }}\n"
  pillar/apps/b.sls: "app: b\ndeep: apps\nplace: apps\n"
  pillar/apps/a.sls: "app: a\n"
  pillar/apps/empty.sls: "# nothing yet\n"
  pillar/ping.sls: "include: [pong]\nping: 1\nball: ping\n"
  pillar/pong.sls: "include: [ping]\npong: 1\nball: pong\n"
  pillar/again.sls: "include: [lib.util]\n"
steps:
  - pillar.items unmask=True
  - "pillar.items unmask=True pillar='{a: {c: 1}, list: [cli]}'"
  - args: pillar.get list unmask=True
    write: {conf/minion.d/x.conf: "pillar_merge_lists: true\n"}
  - args: pillar.item shared winner part a unmask=True
    write: {conf/minion.d/x.conf: "pillar_includes_override_sls: true\n"}
