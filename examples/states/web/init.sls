{% from 'map.jinja' import root, nginx with context %}

include:
  - base

{% for name, site in pillar['sites'].items() %}
{{ name }}-release:
  file.managed:
    - name: {{ root }}/srv/{{ name }}/releases/{{ site.release }}/index.html
    - contents: <h1>{{ site.domain }} {{ site.release }}</h1>
    - makedirs: True

{{ name }}-current:
  file.symlink:
    - name: {{ root }}/srv/{{ name }}/current
    - target: releases/{{ site.release }}
    - require:
      - file: {{ name }}-release

{{ name }}-vhost:
  file.managed:
    - name: {{ root }}{{ nginx.sites }}/{{ name }}.conf
    - source: salt://web/files/vhost.conf.j2
    - template: jinja
    - context:
        site: {{ site | json }}
        home: {{ root }}/srv/{{ name }}
    - makedirs: True
    - onchanges_in:
      - cmd: reload-nginx
{% endfor %}

reload-nginx:
  cmd.run:
    - name: echo reloaded >> nginx.log
    - cwd: {{ root }}/var/log
    - require:
      - file: log-folder
