{%- from 'libmother/code.jinja' import service_user %}
{%- from 'libmother/deploy.jinja' import deploy %}
{%- from 'nginx/site.jinja' import serve with context %}
{%- from 'php/map.jinja' import php, sites with context %}
{%- from 'php/pool.jinja' import pool with context %}

include:
  - php.fpm
{%- if sites %}
  - libmother.deploy
  - nginx.server

php-forget-tool:
  file.managed:
    - name: /usr/local/lib/php/forget.php
    - source: salt://php/files/forget.php
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'
{%- endif %}

{%- for name, site in sites | dictsort %}
{%-   set id = 'php-site-' ~ name %}
{%-   if site.source and not site.absent %}
{#-     The deploy puts this pool in place, once the code has answered with it. #}
{%-     set pooled = [{'service': 'php-service'}, {'file': id ~ '-user'}] %}
{{ service_user(id, site.user) }}
{%-   else %}
{%-     set pooled = [{'file': id ~ '-pool'}, {'cmd': id ~ '-pool'}] %}
{{ pool(id, site) }}
{%-   endif %}
{%-   set settings = {'kind': 'php', 'php_version': php.version, 'user': site.user, 'public': site.public, 'writable': site.writable} %}
{%-   set templates = {'pool.conf': 'salt://php/files/pool.conf.jinja', 'variables.json': 'salt://php/files/variables.json.jinja'} %}
{{ deploy(id, site, settings, templates, pooled + [{'pkg': 'nginx-packages'}, {'file': 'php-forget-tool'}], last=true) }}
{#-   After the deploy, as a new `public` folder may be only in the new code. #}
{%-   set code = {'cmd': id ~ '-serving'} if site.source else {'file': id ~ '-code'} %}
{{ serve(id, site, 'php/files/site.conf.jinja', [] if site.absent else pooled + [code], last=true) }}
{%- endfor %}
