{%- from 'libmother/access.jinja' import announce %}
{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'docker/map.jinja' import docker with context %}
{%- set record = '/var/lib/docker-formula/users.json' %}
{%- set members = (salt['group.info']('docker') or {}).get('members', []) %}
{%- set named_before = salt['file.read'](record) | load_json if salt['file.file_exists'](record) else [] %}
{%- set leaving = named_before | select('in', members) | reject('in', docker.users) | unique | list %}

include:
  - libmother.dpkg

docker-packages:
  pkg.installed:
    - pkgs: {{ docker.packages | json }}

docker-settings:
  file.managed:
    - name: /etc/docker/daemon.json
    - source: salt://docker/files/daemon.json.jinja
    - template: jinja
    - mode: '0600'
    - makedirs: true
    - dir_mode: '0755'
    - backup: minion
    # Proxy and logging options can hold credentials.
    - show_changes: false
    # Docker 20.10 cannot validate, but it reads its settings before it gives up on the unusable paths.
    - check_cmd: >-
        sh -c 'dockerd --help | grep -q -e --validate && exec dockerd --validate --config-file "$0";
        ! dockerd --config-file "$0" --exec-root /dev/null/none --pidfile /dev/null/none 2>&1 | grep "unable to configure"'
    - require:
      - pkg: docker-packages

docker-service:
  service.running:
    - name: docker
    - enable: true
    - watch:
      - file: docker-settings

docker-group:
  group.present:
    - name: docker
    - system: true
    - addusers: {{ docker.users | json }}
    - delusers: {{ leaving | json }}
    - require:
      - pkg: docker-packages

# The group is as good as root, so whoever pillar stops naming must leave it.
docker-members:
  file.managed:
    - name: {{ record }}
    - contents: {{ docker.users | json | json }}
    - mode: '0644'
    - makedirs: true
    - require:
      - group: docker-group

{%- for name in docker.users | unique if name not in members %}
{{ announce('docker-grant-' ~ name, 'Grants access: ' ~ name ~ ' joins the group docker, which is as good as root', [{'group': 'docker-group'}]) }}
{%- endfor %}
{%- for name in leaving %}
{{ announce('docker-end-' ~ name, 'Ends access: ' ~ name ~ ' leaves the group docker', [{'group': 'docker-group'}]) }}
{%- endfor %}

{{ declare_check('docker-running', {'unit': 'docker'}) }}
