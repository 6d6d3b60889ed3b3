about: A list of sources that renders empty fails, and leaves no empty file behind.
files:
  states/main.sls: |
    @WORK@/app.conf:
      file.managed:
        - source: []
steps:
  - state.apply main
