{#- Access is granted first. Nothing is taken away until the guard has found an administrator who keeps a way in. #}
{%- from 'libmother/access.jinja' import announce %}
{%- from 'baseline/granted.jinja' import gains, losses, leaving_groups, reopened, unrecorded with context %}
{%- from 'baseline/map.jinja' import baseline, users, sshd_service with context %}
{%- set tools = '/usr/local/lib/baseline' %}

include:
  - baseline.system

{%- for tool in ['sync-keys', 'find-admin', 'grants'] %}

baseline-{{ tool }}:
  file.managed:
    - name: {{ tools }}/{{ tool }}
    - source: salt://baseline/files/{{ tool }}.sh
    - mode: '0755'
    - makedirs: true
    - dir_mode: '0755'
{%- endfor %}

{%- set granted = [] %}
{%- for name, user in users | dictsort if not user.absent %}
{%-   set id = 'baseline-user-' ~ name %}
{%-   do granted.append({'cmd': id}) %}
{%-   if name in unrecorded %}

baseline-record-{{ name }}:
  cmd.run:
    - name: {{ ([tools ~ '/grants', 'record', name] + user.groups) | join(' ') }}
    - require:
      - file: baseline-grants
{%-   endif %}

{{ id }}:
  user.present:
    - name: {{ name | json }}
    - shell: {{ user.shell | json }}
    - optional_groups: {{ user.groups | json }}
    - remove_groups: false
{%-   if name in unrecorded %}
    - require:
      - cmd: baseline-record-{{ name }}
{%-   endif %}
  file.managed:
    - name: /etc/ssh/baseline-keys/{{ name }}
    - contents: {{ user.ssh_keys | map('trim') | list | json }}
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'
    - check_cmd: {{ tools }}/sync-keys validate
    - require:
      - pkg: baseline-packages
      - file: baseline-sync-keys
      - user: {{ id }}
  # As the user: root must not follow links in a home folder.
  cmd.run:
    - name: runuser -u {{ name }} -- {{ tools }}/sync-keys write /etc/ssh/baseline-keys/{{ name }}
    - unless: runuser -u {{ name }} -- {{ tools }}/sync-keys check /etc/ssh/baseline-keys/{{ name }}
    - cwd: /
    - require:
      - user: {{ id }}
      - file: {{ id }}

{%-   if user.sudo %}
{%-     do granted.append({'file': 'baseline-sudo-' ~ name}) %}

baseline-sudo-{{ name }}:
  file.managed:
    - name: /etc/sudoers.d/baseline-{{ name }}
    - contents: '{{ name }} ALL=(ALL:ALL) NOPASSWD: ALL'
    - mode: '0440'
    - check_cmd: visudo -cf
    - require:
      - cmd: {{ id }}
{%-   endif %}
{{ announce('baseline-grant-' ~ name, 'Grants access: ' ~ name ~ ' gets ' ~ gains[name] | join(', '), [{'user': id}]) if name in gains }}
{%- endfor %}

{%- set excluded = [] if baseline.ssh.root_login else ['root'] %}
{%- for name in losses | sort %}
{%-   if name not in users %}
{%-     do excluded.append('dropped:' ~ name) %}
{%-   elif not users[name].sudo or users[name].absent %}
{%-     do excluded.append(name if users[name].absent else 'reduced:' ~ name) %}
{%-   endif %}
{%- endfor %}
{%- set find_admin = ([tools ~ '/find-admin'] + excluded) | join(' ') %}
{%- set strict = baseline.ssh.keys_only or not baseline.ssh.root_login or excluded | select('in', users) | list %}
{#- Where nobody has both a key and root to begin with, taking keys away locks no administrator out. #}
{%- set is_safe = find_admin ~ ('' if strict else ' || ! ' ~ tools ~ '/find-admin') %}
{#- A test run grants nothing, so it cannot find an administrator whom the real run would let in first. #}
{%- set may_add_admin = gains or users.values() | rejectattr('absent') | selectattr('sudo') | list %}

baseline-lockout-guard:
{%- if not (baseline.ssh.keys_only or excluded) or (opts['test'] and may_add_admin) %}
  test.nop:
{%- elif opts['test'] %}
  test.fail_without_changes:
    - name: >-
        Nobody would be left who can log in with a key and become root. Add a user with ssh_keys and "sudo: true"
        to pillar baseline:users. If you log in by password, set baseline:ssh:keys_only to false.
    # Before the formula's first run, its tools are not there to ask.
    - onlyif: test -x {{ tools }}/grants
    - unless: {{ is_safe | json }}
{%- else %}
  # Runs only in order to fail, with its explanation.
  cmd.run:
    - name: {{ find_admin }}
    - unless: {{ is_safe | json }}
{%- endif %}
    - require: {{ ([{'pkg': 'baseline-packages'}, {'file': 'baseline-find-admin'}, {'file': 'baseline-grants'}] + granted) | json }}

{%- for name, lost in losses | dictsort %}
{%-   set user = users.get(name) %}

baseline-revoke-{{ name }}:
  cmd.run:
{%-   if not user or user.absent %}
    - name: {{ tools }}/grants end {{ name }}
{%-   else %}
    - name: {{ ([tools ~ '/grants', 'reduce', name, 'keep-sudo' if user.sudo else 'drop-sudo'] + leaving_groups[name]) | join(' ') }}
{%-   endif %}
    - cwd: /
    - require:
      - baseline-lockout-guard
      - file: baseline-sync-keys
{{ announce('baseline-end-' ~ name, 'Ends access: ' ~ name ~ ' loses ' ~ lost | join(', '), [{'cmd': 'baseline-revoke-' ~ name}]) }}

{%-   if user and user.absent %}

baseline-user-{{ name }}:
  user.absent:
    - name: {{ name | json }}
    - force: true
    - require:
      - baseline-lockout-guard
  file.absent:
    - name: /var/lib/baseline/{{ name }}
    - require:
      - user: baseline-user-{{ name }}
{%-   endif %}
{%- endfor %}

# sshd keeps the first value that it reads, so this file sorts before cloud-init's.
baseline-sshd:
  file.managed:
    - name: /etc/ssh/sshd_config.d/00-baseline.conf
    - source: salt://baseline/files/sshd.conf.jinja
    - template: jinja
    - context: {{ baseline.ssh | json }}
    - mode: '0600'
    - check_cmd: sh -c 'mkdir -p /run/sshd && sshd -t -f "$0"'
    - require:
      - baseline-lockout-guard
  cmd.run:
    - name: sshd -t && systemctl try-reload-or-restart {{ sshd_service }}
    - onchanges:
      - file: baseline-sshd
{{ announce('baseline-sshd-grant', 'Grants access: SSH no longer refuses ' ~ reopened | join(' or '), [{'file': 'baseline-sshd'}]) if reopened }}

{%- if baseline.ssh.keys_only %}

baseline-sshd-in-effect:
  cmd.run:
    - name: >-
        echo 'sshd still takes passwords; put "Include /etc/ssh/sshd_config.d/*.conf" first in /etc/ssh/sshd_config.' >&2;
        false
    # In a test run the file may be yet to come, and then there is nothing to warn of.
    - onlyif: grep -qsx 'PasswordAuthentication no' /etc/ssh/sshd_config.d/00-baseline.conf
    - unless: sshd -T | grep -qx 'passwordauthentication no'
    - require:
      - cmd: baseline-sshd
{%- endif %}
