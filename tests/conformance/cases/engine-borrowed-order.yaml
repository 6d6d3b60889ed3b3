about: a state borrows a lower order from those that need it directly, by the strongest requisite
files:
  states/main.sls: |
    far: test.nop
    bystander: test.nop
    near:
      test.nop:
        - require: [{test: far}]
    urgent:
      test.nop:
        - order: 1
        - require: [{test: near}]
    watched: test.nop
    late-watcher:
      test.nop:
        - order: 20000
        - watch: [{test: watched}]
    early-requirer:
      test.nop:
        - order: 2
        - require: [{test: watched}]
    pulled: test.nop
    negative:
      test.nop:
        - order: -1
        - require: [{test: pulled}]
  states/extended.sls: |
    include: [main]
    extend:
      bystander:
        cmd.run:
          - name: echo added
      far:
        test.succeed_with_changes:
          - name: renamed
    listed:
      test.nop:
        - names: [q, p]
        - listen:
          - test: renamed
    held:
      test.succeed_with_changes:
        - onchanges: [{test: bystander}]
    before-held:
      test.succeed_with_changes:
        - prereq: [{test: held}]
    masked:
      test.succeed_with_changes:
        - no_log: true
steps:
  - state.apply main
  - state.apply extended
  - state.sls_id urgent main
