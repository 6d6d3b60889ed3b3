about: the top file merging strategies, env_order, default_top and state_top_saltenv
config:
  file_roots:
    base: ["@ROOT@/states/base"]
    dev: ["@ROOT@/states/dev"]
    qa: ["@ROOT@/states/qa"]
    bare: ["@ROOT@/states/bare"]
files:
  states/base/top.sls: "base:\n  '*': [b1, {qa: crossed}]\ndev:\n  '*': [b2]\nbare:\n  '*': [b3]\n"
  states/dev/top.sls: "base:\n  'web*': [d1]\ndev:\n  '*': [d2]\n"
  states/qa/top.sls: "dev:\n  '*': [q1, b2]\nqa:\n  '*': [q2]\n"
  states/bare/readme: "no top file\n"
steps:
  - state.show_top
  - state.show_top saltenv=dev
  - args: state.show_top
    write: {conf/minion.d/x.conf: "top_file_merging_strategy: same\n"}
  - args: state.show_top
    write: {conf/minion.d/x.conf: "top_file_merging_strategy: same\ndefault_top: dev\n"}
  - args: state.show_top
    write: {conf/minion.d/x.conf: "top_file_merging_strategy: merge_all\nenv_order: [qa, dev]\n"}
  - args: state.show_top
    write: {conf/minion.d/x.conf: "state_top_saltenv: qa\n"}
