{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'php/map.jinja' import php with context %}

include:
  - libmother.dpkg

php-packages:
  pkg.installed:
    - pkgs:
{%- for part in (['fpm', 'cli'] + php.extensions) | unique %}
      - php{{ php.version }}-{{ part }}
{%- endfor %}

php-settings:
  file.managed:
    - name: /etc/php/{{ php.version }}/fpm/conf.d/90-formula.ini
    - contents:
      - "; Managed by Salt's php formula."
      - expose_php = Off
      - '; Pools share one cache, which must not hand a site the scripts of another.'
      - opcache.validate_permission = On
    - mode: '0644'
    - require:
      - pkg: php-packages

# Without this, a reload for a pool's new settings ends the requests that are under way.
php-reloads:
  file.managed:
    - name: /etc/php/{{ php.version }}/fpm/pool.d/00-formula.conf
    - contents:
      - "; Managed by Salt's php formula."
      - '[global]'
      - process_control_timeout = 5s
    - mode: '0644'
    - require:
      - pkg: php-packages

php-service:
  service.running:
    - name: php{{ php.version }}-fpm
    - enable: true
    - reload: true
    - require:
      - file: php-reloads
    - watch:
      - pkg: php-packages
      - file: php-settings

{{ declare_check('php-running', {'unit': 'php' ~ php.version ~ '-fpm'}) }}
