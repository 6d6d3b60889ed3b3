about: file.retention_schedule and file.pruned remove only what their rules give up.
files:
  states/main.sls: |
    thin:
      file.retention_schedule:
        - name: @WORK@/backups
        - strptime_format: db-%Y%m%d%H
        - retain: {most_recent: 2, first_of_day: 3, first_of_week: 2, first_of_year: all}
    prune:
      file.pruned:
        - name: @WORK@/hollow
        - recurse: true
    prune-one:
      file.pruned:
        - name: @WORK@/empty
  work/hollow/a/b: {dir: true}
  work/empty: {dir: true}
  work/backups/notes: ""
  work/backups/db-2025112803: ""
  work/backups/db-2025112909: ""
  work/backups/db-2025120207: ""
  work/backups/db-2025120813: ""
  work/backups/db-2025121823: ""
  work/backups/db-2025122707: ""
  work/backups/db-2026010415: ""
  work/backups/db-2026010420: ""
  work/backups/db-2026010819: ""
  work/backups/db-2026011223: ""
  work/backups/db-2026011703: ""
  work/backups/db-2026012107: ""
  work/backups/db-2026012108: ""
  work/backups/db-2026012208: ""
  work/backups/db-2026012213: ""
steps:
  - state.apply main
  - state.apply main
  - file.rmdir @WORK@/backups
