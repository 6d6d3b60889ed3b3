about: the lesser pillar and config functions
config:
  grains: {shared: {from_grains: 1, who: grains}, roles: [x, db]}
  shared: {who: config, from_config: 1}
  listed: [config]
  mysql.host: db1
files:
  pillar/top.sls: "base:\n  '*': [data]\n"
  pillar/data.sls: |
    shared: {who: pillar, from_pillar: 1}
    listed: [pillar]
    mysql.port: 3306
    stage: prod-eu
    nested: {l: [2]}
steps:
  - pillar.ls
  - pillar.raw nested
  - pillar.raw nope
  - pillar.item stage nested:l unmask=True
  - pillar.item nope default=1 unmask=True
  - pillar.get nested unmask=False
  - "pillar.get nested '{l: [1], k: v}' merge=True merge_nested_lists=True unmask=True"
  - "pillar.get stage '{a: 1}' merge=True unmask=True"
  - "pillar.filter_by '{\"prod*\": {a: 1}, common: {a: 0, b: 0}}' stage base=common merge='{c: 2}'"
  - "grains.filter_by '{db: 1, default: 2}' roles"
  - "grains.filter_by '{db: 1}' nope"
  - pillar.file_exists data.sls
  - config.get shared merge=recurse
  - config.get shared merge=overwrite
  - config.get shared:who omit_opts=True
  - config.get shared:from_pillar
  - config.option shared omit_opts=True omit_grains=True
  - config.option 'mysql.*' wildcard=True
  - config.option nope
  - config.merge shared
  - config.merge listed
  - config.dot_vals mysql
  - config.manage_mode 644
