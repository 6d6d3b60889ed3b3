about: stateful commands with test_name, success by output, and commands that watch
files:
  states/main.sls: |
    asks-first:
      cmd.run:
        - name: echo; echo changed=yes did=real
        - stateful:
          - test_name: echo; echo changed=yes did=trial
    nothing-to-do:
      cmd.run:
        - name: echo changed=no
        - stateful:
          - test_name: echo changed=no
    failed-but-changed:
      cmd.run:
        - name: echo before; echo changed=1; exit 2
        - stateful: true
    garbled:
      cmd.run:
        - name: echo not pairs
        - stateful: true
    by-output:
      cmd.run:
        - name: echo already exists; exit 1
        - success_stdout: [already]
    patient:
      cmd.run:
        - name: exec sleep 5
        - timeout: 1
        - ignore_timeout: true
    own-path:
      cmd.run:
        - name: tool
        - prepend_path: @WORK@/bin
    merged:
      cmd.run:
        - name: echo err >&2
        - redirect_stderr: true
    background:
      cmd.run:
        - name: 'true'
        - bg: true
    triggered:
      cmd.wait:
        - name: echo; echo changed=yes woke=1
        - stateful: true
        - watch:
          - cmd: by-output
    idle:
      cmd.watch:
        - name: echo never
        - watch:
          - cmd: nothing-to-do
    with-arguments:
      cmd.script:
        - name: run.sh one two
        - source: salt://run.sh
    no-script:
      cmd.script:
        - source: salt://nothing.sh
  states/run.sh: "#!/bin/sh\necho $2\n"
  work/bin/tool: {text: "#!/bin/sh\necho found\n", mode: "0755"}
steps:
  - state.apply main test=True
  - state.apply main
