about: cmd_blacklist_glob and cmd_whitelist_glob restrict the commands that a job asks for.
files:
  pillar/top.sls: "base: {'*': [limits]}"
  pillar/limits.sls: |
    cmd_whitelist_glob: ['echo *', 'touch *']
    rendered: {{ salt['cmd.run']('printf yes') }}
  conf/grains: "cmd_blacklist_glob: ['touch *']"
  states/main.sls: "mkdir @WORK@/by-state: cmd.run"
steps:
  - cmd.run 'echo allowed'
  - args: cmd.run 'touch @WORK@/denied'
    mentions: [is not permitted]
  - args: cmd.run_all 'mkdir @WORK@/unlisted'
    mentions: [is not permitted]
  - state.apply main
