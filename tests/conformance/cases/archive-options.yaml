about: archive.extracted from local files with options, clean, force, overwrite and trim_output
files:
  states/main.sls: |
    stripped:
      archive.extracted:
        - name: @WORK@/stripped
        - source: @ROOT@/states/app.tar.gz
        - options: --strip-components=1
        - enforce_toplevel: false
        - user: @USER@
    cleaned:
      archive.extracted:
        - name: @WORK@/cleaned
        - source: file://@ROOT@/states/app.tar.gz
        - clean: true
        - trim_output: 2
    emptied:
      archive.extracted:
        - name: @WORK@/emptied
        - source: @ROOT@/states/app.tar.gz
        - clean_parent: true
    overwritten:
      archive.extracted:
        - name: @WORK@/overwritten
        - source: @ROOT@/states/app.zip
        - overwrite: true
        - trim_output: 1
  states/force.sls: |
    refused:
      archive.extracted:
        - name: @WORK@/forced
        - source: salt://app.tar.gz
    forced:
      archive.extracted:
        - name: @WORK@/forced
        - source: salt://app.tar.gz
        - force: true
  states/app.tar.gz:
    tgz: {app/: "", app/README: "read me\n", app/bin/: "", app/bin/run: "#!/bin/sh\n"}
  states/app.zip:
    zip: {app/: "", app/a.txt: "a\n", app/b.txt: "b\n"}
  work/cleaned/app/stale: ""
  work/cleaned/neighbour: ""
  work/emptied/neighbour: ""
  work/overwritten/app/a.txt: "edited\n"
  work/forced/app/README/in-the-way: ""
steps:
  - state.apply main test=True
  - state.apply main,force
  - state.apply main test=True
  - archive.list salt://app.tar.gz verbose=True
  - archive.list @ROOT@/states/app.zip strip_components=1
  - archive.unzip @ROOT@/states/app.zip @WORK@/unzipped excludes=app/b.txt
  - archive.tar xzvf @ROOT@/states/app.tar.gz dest=@WORK@/unzipped
