{% from 'map.jinja' import root with context %}

log-folder:
  file.directory:
    - name: {{ root }}/var/log
    - makedirs: True

motd:
  file.managed:
    - name: {{ root }}/etc/motd
    - source: salt://base/files/motd.j2
    - template: jinja
    - makedirs: True
