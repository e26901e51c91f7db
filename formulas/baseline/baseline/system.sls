{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'baseline/map.jinja' import baseline with context %}

include:
  - libmother.dpkg

baseline-packages:
  pkg.installed:
    - pkgs: {{ (['ca-certificates', 'openssh-server', 'sudo', 'tzdata'] + baseline.packages) | unique | json }}

{%- if baseline.timezone %}

baseline-timezone-known:
  file.exists:
    - name: /usr/share/zoneinfo/{{ baseline.timezone }}
    # A test run on a bare machine has no zones yet.
    - onlyif: test -e /usr/share/zoneinfo/Etc/UTC
    - require:
      - pkg: baseline-packages

baseline-timezone:
  file.symlink:
    - name: /etc/localtime
    - target: /usr/share/zoneinfo/{{ baseline.timezone }}
    - force: true
    - require:
      - file: baseline-timezone-known

# Older Debian releases keep the name too.
baseline-timezone-name:
  file.managed:
    - name: /etc/timezone
    - contents: {{ baseline.timezone | json }}
    - create: false
    - require:
      - file: baseline-timezone
{%- endif %}

{{ declare_check('baseline-disk', {'disk': '/'}) }}
