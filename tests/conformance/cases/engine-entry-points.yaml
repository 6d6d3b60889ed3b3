about: state.high, template, test, mock, terse, whitelist and an empty run
files:
  states/top.sls: "base:\n  '*': [one, two]\n"
  states/one.sls: "b: test.succeed_with_changes\na: test.nop\n"
  states/two.sls: "c: test.fail_without_changes\n"
  states/empty.sls: "{# nothing #}\n"
  work/local.sls: "z-{{ grains.id }}: test.nop\ny: test.succeed_with_changes\n"
steps:
  - "state.high '{b: {test: [nop]}, a: {test: [succeed_with_changes]}}'"
  - state.template @WORK@/local.sls
  - state.test one
  - state.apply one,two mock=True
  - state.apply one terse=True
  - state.highstate whitelist=one
  - state.highstate exclude=two
  - "state.apply one exclude='[{id: b}]'"
  - state.apply empty
  - state.disable one
  - {args: state.apply one, mentions: [one, disabled]}
  - state.list_disabled
  - state.enable one
  - state.apply one
