{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'libmother/code.jinja' import service_user %}
{%- from 'libmother/deploy.jinja' import deploy %}
{%- from 'nginx/site.jinja' import serve with context %}
{%- from 'node-app/map.jinja' import node, apps with context %}

include:
  - libmother.deploy
  - nginx.server

node-app-packages:
  pkg.installed:
    - pkgs: {{ node.packages | json }}

{%- set runtime = [{'pkg': 'node-app-packages'}] %}
{%- if node.version %}
{%-   set tool = '/usr/local/lib/node-app/runtime' %}
{%-   do runtime.append({'cmd': 'node-app-runtime'}) %}

node-app-runtime:
  file.managed:
    - name: {{ tool }}
    - source: salt://node-app/files/runtime.sh
    - mode: '0755'
    - makedirs: true
    - dir_mode: '0755'
  cmd.run:
    - name: {{ tool }} install {{ node.version }} {{ node.mirror.rstrip('/') }}
    - unless: {{ tool }} check {{ node.version }} {{ node.mirror.rstrip('/') }}
    - require:
      - pkg: node-app-packages
      - file: node-app-runtime
{%- endif %}

{%- for name, app in apps | dictsort %}
{%-   set id = 'node-app-' ~ name %}
{#-   Before the deploy, which moves visitors between versions through this site's file. #}
{{ serve(id, app, 'node-app/files/site.conf.jinja') }}
{%-   if app.absent %}

{{ id }}-service:
  service.dead:
    - names: [{{ id }}, {{ id }}.trial]
    - enable: false
  file.absent:
    - names:
      - /etc/systemd/system/{{ id }}.service
      - /etc/node-app/{{ name }}.env
    - require:
      - service: {{ id }}-service
{{ deploy(id, app, {}, require=[{'service': id ~ '-service'}]) }}
{%-   else %}
{%-     set settings = {'kind': 'node', 'runtime': '/opt/node-app/' ~ node.version if node.version else none} %}
{%-     for key in ['user', 'port', 'build', 'migrate', 'start_seconds', 'side_by_side'] %}
{%-       do settings.update({key: app[key]}) %}
{%-     endfor %}
{%-     set templates = {'unit': 'salt://node-app/files/app.service.jinja', 'variables.json': 'salt://node-app/files/variables.json.jinja'} %}
{{ service_user(id, app.user) }}
{{ deploy(id, app, settings, templates, runtime + [{'file': id ~ '-user'}, {'file': id ~ '-nginx'}, {'cmd': id ~ '-nginx'}], last=true) }}
{{ declare_check(id ~ '-running', {'unit': id}) }}
{%-   endif %}
{%- endfor %}
