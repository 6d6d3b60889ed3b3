about: the compiled forms of a tree, as the state.show_* functions print them
files:
  states/top.sls: "base:\n  '*': [site, solo]\n"
  states/site.sls: |
    include:
      - web
    exclude:
      - id: debug
    extend:
      reload:
        cmd.run:
          - cwd: /
          - watch:
            - test: first
    first:
      test.nop:
        - order: first
        - require_in:
          - file: dirs
    mixed:
      test.nop: []
      cmd:
        - run
        - name: 'true'
  states/web/init.sls: |
    include: [.dirs]
    debug: test.nop
    reload:
      cmd.wait:
        - name: 'true'
        - watch:
          - file: dirs
    drain:
      test.nop:
        - order: -1
        - prereq:
          - test: debug-target
    debug-target: test.nop
  states/web/dirs.sls: |
    dirs:
      file.directory:
        - watch:
          - test: debug-target
        - names:
          - /b
          - /a:
            - mode: 700
  states/solo.sls: "solo: test.nop\n"
  states/unused.sls: "unused: test.nop\n"
steps:
  - state.show_sls site
  - state.show_low_sls site
  - state.show_lowstate
  - state.show_states
  - state.show_state_usage
  - state.sls_exists solo
  - state.sls_exists absent
  - state.id_exists dirs,debug web
  - state.id_exists solo web
