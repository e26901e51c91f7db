{%- from 'libmother/fail.jinja' import fail %}
{%- from 'libmother/settings.jinja' import release %}
{%- from 'mariadb/objects.jinja' import account, database with context %}
{%- from 'nginx/site.jinja' import serve with context %}
{%- from 'php/map.jinja' import php with context %}
{%- from 'php/pool.jinja' import pool with context %}
{%- from 'wordpress/map.jinja' import wordpress, sites with context %}

include:
  - mariadb.server
  - nginx.server
  - php.fpm

# After nginx and PHP-FPM, or the package would bring Apache.
wordpress-packages:
  pkg.installed:
    - pkgs: [wordpress, wordpress-theme-{{ wordpress.theme }}, php{{ php.version }}-mysql]
    - require:
      - pkg: mariadb-packages
      - pkg: nginx-packages
      - pkg: php-packages

wordpress-tool:
  file.managed:
    - name: /usr/local/lib/wordpress/site.php
    - source: salt://wordpress/files/site.php
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'

{#- That package finds a site's settings only by host name, and in debug mode fills each page with deprecations. #}
{%- set dated = release == 'Ubuntu-22.04' %}
{%- if dated %}
{%-   set file = '/etc/wordpress/config-default.php' %}
{%-   if salt['file.file_exists'](file) and "Salt's wordpress formula" not in salt['file.read'](file) %}
{%-     do fail('The wordpress formula needs ' ~ file ~ '; rename yours to config-DOMAIN.php') %}
{%-   endif %}

wordpress-choose-config:
  file.managed:
    - name: {{ file }}
    - source: salt://wordpress/files/config-default.php
    - mode: '0644'
    - require:
      - pkg: wordpress-packages
{%- endif %}

{%- for name, site in sites | dictsort %}
{%-   set id = 'wordpress-site-' ~ name %}
{{ pool(id, site) }}
{%-   if site.absent %}

{{ id }}-cron:
  service.dead:
    - name: {{ id }}.timer
    - enable: false
{%-   else %}
{%-     set tool = 'php' ~ php.version ~ ' /usr/local/lib/wordpress/site.php ' ~ name %}
{%-     set as_site = 'runuser -u ' ~ site.user ~ ' -- ' %}
{{ database(id ~ '-database', site.database) }}
{{ account(id ~ '-account', site.user, {'host': 'localhost', 'databases': [site.database], 'read_only': [], 'absent': false}) }}

{{ id }}-folder:
  file.directory:
    - name: {{ site.path }}
    - mode: '0755'
    - makedirs: true

{{ id }}-content:
  file.directory:
    - name: {{ site.path }}/wp-content
    - user: {{ site.user }}
    - group: www-data
    - mode: '0750'
    - require:
      - file: {{ id }}-folder
      - user: {{ id }}-user
      - pkg: wordpress-packages
  # A link, so that the package's updates reach the theme.
  cmd.run:
    - name: {{ as_site }}sh -c 'mkdir -p plugins themes uploads && ln -sfn /usr/share/wordpress/wp-content/themes/{{ wordpress.theme }} themes/'
    - cwd: {{ site.path }}/wp-content
    - umask: '022'
    - creates: {{ site.path }}/wp-content/themes
    - require:
      - file: {{ id }}-content

# The keys that sign cookies are made here, and never leave the machine.
{{ id }}-keys:
  cmd.run:
    - name: >-
        openssl rand -hex 64 > {{ name }}.key.new && chgrp {{ site.user }} {{ name }}.key.new &&
        chmod 640 {{ name }}.key.new && mv {{ name }}.key.new {{ name }}.key
    - cwd: /etc/wordpress
    - umask: '077'
    - creates: /etc/wordpress/{{ name }}.key
    - require:
      - user: {{ id }}-user
      - pkg: wordpress-packages

{{ id }}-settings:
  file.managed:
    - name: /etc/wordpress/config-{{ id }}.php
    - source: salt://wordpress/files/config.php.jinja
    - template: jinja
    - context: {{ {'site': site, 'theme': wordpress.theme, 'debug': site.display_errors and not dated} | json }}
    - group: {{ site.user }}
    - mode: '0640'
    - check_cmd: php{{ php.version }} -l
    - require:
      - cmd: {{ id }}-keys

{%-     set answers = '/run/' ~ id ~ '.json' %}

{{ id }}-install:
  file.managed:
    - name: {{ answers }}
    - source: salt://wordpress/files/install.json.jinja
    - template: jinja
    - context: {site_name: {{ name | json }}}
    - mode: '0600'
    - show_changes: false
    - unless: {{ as_site }}{{ tool }} installed
    - require:
      - file: wordpress-tool
{%-     if dated %}
      - file: wordpress-choose-config
{%-     endif %}
      - file: {{ id }}-settings
      - cmd: {{ id }}-content
      - cmd: {{ id }}-database
      - cmd: {{ id }}-account
  cmd.run:
    - name: trap 'rm -f {{ answers }}' EXIT; {{ as_site }}{{ tool }} install < {{ answers }}
    - cwd: /
    - shell: /bin/sh
    - unless: {{ as_site }}{{ tool }} installed
    - require:
      - file: {{ id }}-install

{%-     for unit in ['service', 'timer'] %}

{{ id }}-cron-{{ unit }}:
  file.managed:
    - name: /etc/systemd/system/{{ id }}.{{ unit }}
    - source: salt://wordpress/files/cron.{{ unit }}.jinja
    - template: jinja
    - context: {{ {'site': site, 'tool': tool} | json }}
    - mode: '0644'
{%-     endfor %}

{{ id }}-cron:
  cmd.run:
    - name: systemctl daemon-reload
    - onchanges:
      - file: {{ id }}-cron-service
      - file: {{ id }}-cron-timer
  service.running:
    - name: {{ id }}.timer
    - enable: true
    - require:
      - cmd: {{ id }}-cron
      - cmd: {{ id }}-install
{%-   endif %}
{#-   Served only once installed: whoever first reaches an empty WordPress owns it. #}
{{ serve(id, site, 'wordpress/files/site.conf.jinja', [] if site.absent else [{'cmd': id ~ '-pool'}, {'cmd': id ~ '-install'}]) }}
{%- endfor %}
