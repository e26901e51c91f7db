{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'libmother/sql.jinja' import converge_sql %}
{%- from 'postgres/map.jinja' import postgres, users, databases with context %}
{%- set etc = '/etc/postgresql/' ~ postgres.version ~ '/main' %}
{%- set service = 'postgresql@' ~ postgres.version ~ '-main' %}
{#- Salt's postgres_user state is not used: it puts the password's hash on psql's command line. #}
{%- set client = 'runuser -u postgres -- psql --cluster ' ~ postgres.version ~ '/main -XqAt -v ON_ERROR_STOP=1 -v VERBOSITY=terse' %}

include:
  - libmother.dpkg

postgres-packages:
  pkg.installed:
    - pkgs: [postgresql-{{ postgres.version }}]

postgres-settings:
  file.managed:
    - name: {{ etc }}/conf.d/90-formula.conf
    - contents: |
        # Managed by Salt's postgres formula.
        listen_addresses = '{{ (postgres.listen or ['localhost']) | join(', ') }}'
        max_connections = {{ postgres.max_connections }}
        password_encryption = 'scram-sha-256'
        shared_buffers = {{ postgres.shared_buffers_mb }}MB
    - mode: '0644'
    # Salt 3006 would use the working directory, which the user postgres may not read.
    - tmp_dir: /tmp
    - check_cmd: >-
        sh -c 'cd / && runuser -u postgres -- /usr/lib/postgresql/{{ postgres.version }}/bin/postgres -C port
        -D /var/lib/postgresql/{{ postgres.version }}/main --config-file="$0"'
    - require:
      - pkg: postgres-packages

postgres-service:
  service.running:
    - name: {{ service }}
    - watch:
      - file: postgres-settings

# This unit starts the clusters at boot.
postgres-boot:
  service.enabled:
    - name: postgresql
    - require:
      - pkg: postgres-packages

postgres-clients:
  file.blockreplace:
    - name: {{ etc }}/pg_hba.conf
    - marker_start: '# BEGIN clients managed by Salt'
    - marker_end: '# END clients managed by Salt'
    - content: |
        # From pillar postgres:clients.
{%- for network in postgres.clients %}
        hostssl all all {{ network }} scram-sha-256
{%- endfor %}
    - append_if_not_found: true
    - backup: false
    # A test run on a bare machine has no file yet.
    - onlyif: test -e {{ etc }}/pg_hba.conf
    - require:
      - service: postgres-service
  cmd.run:
    - name: |
        errors=$({{ client }} -c 'SELECT line_number, error FROM pg_hba_file_rules WHERE error IS NOT NULL') || exit
        [ -z "$errors" ] || { echo "pg_hba.conf was not reloaded; correct line $errors" >&2; exit 1; }
        systemctl reload {{ service }}
    - cwd: /
    - shell: /bin/sh
    - onchanges:
      - file: postgres-clients

{%- for name in users | sort %}
{{ converge_sql('postgres-user-' ~ name, '/var/lib/postgres-formula/user-' ~ name ~ '.sql', 'salt://postgres/files/user.sql.jinja',
  {'login': name}, client, "SELECT * FROM pg_authid WHERE rolname = '" ~ name ~ "'", [{'service': 'postgres-service'}]) }}
{%- endfor %}

{%- for name, database in databases | dictsort %}
{{ converge_sql('postgres-database-' ~ name, '/var/lib/postgres-formula/database-' ~ name ~ '.sql', 'salt://postgres/files/database.sql.jinja',
  {'database': name, 'owner': database.owner}, client, "SELECT datdba FROM pg_database WHERE datname = '" ~ name ~ "'",
  [{'cmd': 'postgres-user-' ~ database.owner}]) }}
{%- endfor %}

{{ declare_check('postgres-running', {'unit': service}) }}
