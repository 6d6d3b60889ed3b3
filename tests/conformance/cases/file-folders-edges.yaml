about: file.directory, recurse, copy, hardlink and tidied with their rarer arguments
files:
  states/main.sls: |
    @WORK@/shallow:
      file.directory:
        - dir_mode: 700
        - file_mode: 600
        - recurse: [mode, ignore_dirs]
        - max_depth: 1
    @WORK@/children:
      file.directory:
        - mode: 700
        - recurse: [mode, silent]
        - children_only: true
    @WORK@/backed-up:
      file.directory:
        - backupname: @WORK@/backup
    @WORK@/site/copied:
      file.recurse:
        - source: [salt://lost, salt://tree, salt://more]
        - merge: true
        - keep_symlinks: true
        - include_empty: true
        - exclude_pat: E@\.bak$
        - file_mode: keep
    @WORK@/site:
      file.directory:
        - clean: true
        - require:
          - file: @WORK@/site/copied
    @WORK@/top-only:
      file.recurse:
        - source: salt://tree
        - maxdepth: 0
        - include_pat: ['*.conf']
        - dir_mode: 750
    @WORK@/hard:
      file.hardlink:
        - target: @WORK@/data/one
    @WORK@/copies/data:
      file.copy:
        - source: @WORK@/data
        - makedirs: true
    @WORK@/into:
      file.copy:
        - source: @WORK@/data/one
        - subdir: true
    @WORK@/junk:
      file.tidied:
        - matches: ['.*\.tmp']
        - exclude: [keep.*]
  states/link.sls: |
    @WORK@/was-a-folder:
      file.symlink:
        - target: data
        - backupname: folder.old
  states/tree/a.conf: "a\n"
  states/tree/a.bak: "old\n"
  states/tree/run: {text: "#!/bin/sh\n", mode: "0755"}
  states/tree/alias: {link: a.conf}
  states/tree/sub/b.conf: "b\n"
  states/tree/empty: {dir: true}
  states/more/a.conf: "loses\n"
  states/more/c.conf: "c\n"
  work/shallow/f: ""
  work/shallow/sub/g: ""
  work/children/sub/f: ""
  work/backed-up: "was a file\n"
  work/site/stale/deep/f: ""
  work/site/copied/a.conf: "drifted\n"
  work/data/one: "1\n"
  work/into: {dir: true}
  work/was-a-folder/f: "f\n"
  work/junk/a.tmp: ""
  work/junk/keep.tmp: ""
  work/junk/b.txt: ""
steps:
  - state.apply main test=True
  - state.apply main,link
  - state.apply main,link
  - file.find @WORK@/top-only type=f print=name,size,mode
  - file.find @WORK@/shallow name=* maxdepth=1 mindepth=1
  - file.diskusage @WORK@/top-only
  - file.get_diff @WORK@/data/one @WORK@/backup
  - file.write @WORK@/written a 2
  - file.copy @WORK@/written @WORK@/written2
  - file.move @WORK@/written2 @WORK@/into
  - file.makedirs @WORK@/m/n/o mode=750
  - file.set_mode @WORK@/written 0600
