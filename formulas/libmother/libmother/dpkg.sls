{%- if grains['os_family'] == 'Debian' %}
{%-   set cut_short = "ls /var/lib/dpkg/updates | grep -qx '[0-9]*' || dpkg-query -Wf '${db:Status-Abbrev}\\n' | grep -q -e '^.[HUFWt]' -e '^..R'" %}

# After a reboot in the middle of dpkg, apt refuses to do anything until that is finished.
libmother-dpkg:
  cmd.script:
    - name: Finish an interrupted installation of packages
    - source: salt://libmother/files/finish-dpkg.sh
    - onlyif: {{ cut_short | json }}
    - shell: /bin/sh
    - order: 1
{%- endif %}
