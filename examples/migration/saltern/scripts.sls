# Puts the script that switches the service on the host, and checks that it can do so.
{%- from 'saltern/settings.jinja' import saltern, work %}

{%- for name in ['switch-service', 'init.sysv', 'init.openrc'] %}

saltern-{{ name }}:
  file.managed:
    - name: {{ work }}/{{ name }}
    - source: salt://saltern/{{ name }}
    - makedirs: true
    - mode: '0644'
    - dir_mode: '0755'
    - require_in:
      - cmd: saltern-check
{%- endfor %}

{#- `~ ''` makes plain text. Salt's `json` gives markup, in which `quote` would write `&#39;`. #}

saltern-settings:
  file.managed:
    - name: {{ work }}/settings
    - makedirs: true
    - mode: '0644'
    - dir_mode: '0755'
    - contents:
{%- for name, value in [
    ('prefix', saltern.prefix),
    ('config_dir', saltern.config_dir),
    ('drop_in', saltern.drop_in),
    ('master', saltern.master | json if saltern.master else ''),
    ('timeout', saltern.timeout),
    ('minion_pidfile', opts['pidfile']),
] %}
      - {{ (name ~ '=' ~ (value ~ '') | quote) | json }}
{%- endfor %}
    - require_in:
      - cmd: saltern-check

saltern-check:
  cmd.run:
    - name: /bin/sh {{ work }}/switch-service check
