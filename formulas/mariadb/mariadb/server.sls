{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'mariadb/map.jinja' import mariadb, settings_file with context %}

include:
  - libmother.dpkg

mariadb-packages:
  pkg.installed:
    - pkgs: [mariadb-server]

mariadb-settings:
  file.managed:
    - name: {{ settings_file }}
    - contents: |
        # Managed by Salt's mariadb formula.
        [mysqld]
        bind-address = {{ mariadb.listen }}
        character-set-server = utf8mb4
        innodb-buffer-pool-size = {{ mariadb.buffer_pool_mb }}M
        local-infile = 0
        max-connections = {{ mariadb.max_connections }}
    - mode: '0644'
    - check_cmd: sh -c 'PATH=$PATH:/usr/libexec mariadbd --defaults-file="$0" --user=mysql --help --verbose > /dev/null'
    - require:
      - pkg: mariadb-packages

mariadb-service:
  service.running:
    - name: mariadb
    - enable: true
    - watch:
      - file: mariadb-settings

{{ declare_check('mariadb-running', {'unit': 'mariadb'}) }}
