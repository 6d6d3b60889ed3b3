about: the cmd execution functions, when they use a shell, and the exit status that they give
files:
  states/main.sls: |
    from-jinja:
      cmd.run:
        - name: cat
        - stdin: |
            {{ salt['cmd.run']('echo a | tr a b') }}
            {{ salt.cmd.run('echo a | tr a b', python_shell=True) }}
            {{ salt['cmd.shell']('echo a | tr a c') }}
            {{ salt['cmd.run_stdout']('echo "$HOME"') }}
            {{ salt['cmd.retcode']('false') }}
  states/args.sh: "#!/bin/sh\necho \"$#:$1:{{ word | default('none') }}\"\nexit 3\n"
steps:
  - state.apply main
  - cmd.run 'echo a | tr a b; echo err >&2; exit 4'
  - cmd.run 'echo a | tr a b' python_shell=False
  - cmd.run 'exit 4' ignore_retcode=True
  - cmd.run_all 'echo "$A|$LC_TIME|$PWD"; umask; echo " e " >&2' @WORK@ env='{"A":"1"}' umask=027 rstrip=False
  - cmd.run_all 'echo fine >&2; exit 4' success_stderr=fine redirect_stderr=False
  - cmd.run_stderr 'echo out; printf "\377x" >&2'
  - cmd.retcode 'exit 9'
  - cmd.run 'wc -l' 'stdin=a\nb\n'
  - cmd.run 'echo {{ grains.id }}' template=jinja
  - cmd.script salt://args.sh "'a b' c" template=jinja word=given
  - cmd.exec_code sh 'echo "$1"' 'args=one two'
  - {args: cmd.run pwd cwd=relative, mentions: [relative]}
  - {args: cmd.run id runas=no-such-user, mentions: [no-such-user]}
