{%- from 'libmother/deploy.jinja' import deploy %}
{%- from 'nginx/site.jinja' import serve with context %}
{%- from 'php/map.jinja' import sites with context %}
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
{%-   set pooled = [{'file': id ~ '-pool'}, {'cmd': id ~ '-pool'}] %}
{%-   set settings = {'kind': 'php', 'user': site.user, 'public': site.public, 'writable': site.writable} %}
{{ pool(id, site) }}
{{ deploy(id, site, settings, {'variables.json': 'salt://php/files/variables.json.jinja'},
     pooled + [{'pkg': 'nginx-packages'}, {'file': 'php-forget-tool'}], last=true) }}
{#-   After the deploy, as a new `public` folder may be only in the new code. #}
{%-   set code = {'cmd': id ~ '-serving'} if site.source else {'file': id ~ '-code'} %}
{{ serve(id, site, 'php/files/site.conf.jinja', [] if site.absent else pooled + [code], last=true) }}
{%- endfor %}
