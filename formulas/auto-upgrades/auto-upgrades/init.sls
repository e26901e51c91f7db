{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'auto-upgrades/map.jinja' import upgrades with context %}

include:
  - libmother.dpkg

auto-upgrades-settings:
  file.managed:
    - name: /etc/apt/apt.conf.d/99auto-upgrades-formula
    - source: salt://auto-upgrades/files/apt.conf.jinja
    - template: jinja
    - context: {{ upgrades | json }}
    - mode: '0644'
    - check_cmd: apt-config dump -c

{%- if upgrades.enabled %}

auto-upgrades-packages:
  pkg.installed:
    - pkgs: [unattended-upgrades]
    - require:
      - file: auto-upgrades-settings

{%-   for timer in ['apt-daily.timer', 'apt-daily-upgrade.timer'] %}

auto-upgrades-{{ timer }}:
  service.running:
    - name: {{ timer }}
    - enable: true
    - require:
      - pkg: auto-upgrades-packages
{%-   endfor %}
{{ declare_check('auto-upgrades-running', {'unit': 'apt-daily-upgrade.timer'}) }}
{%- endif %}
