{% from 'map.jinja' import root with context %}
{% import_yaml 'database/defaults.yaml' as defaults %}
{% set database = salt['pillar.get']('database', defaults, merge=True) %}

include:
  - base

database-config:
  file.managed:
    - name: {{ root }}/etc/postgresql/postgresql.conf
    - source: salt://database/files/postgresql.conf.j2
    - template: jinja
    - context:
        settings: {{ database.settings | json }}
    - makedirs: True

backup-password:
  file.managed:
    - name: {{ root }}/etc/postgresql/backup.secret
    - contents_pillar: database:backup_password
    - mode: '0600'
    - show_changes: False
    - require:
      - file: database-config

restart-database:
  cmd.wait:
    - name: echo restarted >> postgresql.log
    - cwd: {{ root }}/var/log
    - require:
      - file: log-folder
    - watch:
      - file: database-config
