{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'firewall/map.jinja' import firewall, rules with context %}

include:
  - libmother.dpkg

firewall-packages:
  pkg.installed:
    - pkgs: [nftables, iproute2]

firewall-ssh-ports:
  file.managed:
    - name: /usr/local/lib/firewall/ssh-ports
    - source: salt://firewall/files/ssh-ports.sh
    - mode: '0755'
    - makedirs: true

firewall-rules:
  file.managed:
    - name: /etc/firewall.nft
    - source: salt://firewall/files/firewall.nft.jinja
    - template: jinja
    - context:
        rules: {{ rules | json }}
        networks: {{ firewall.trusted_networks | json }}
        interfaces: {{ firewall.trusted_interfaces | json }}
    - mode: '0644'
    - check_cmd: nft --check --file
    - require:
      - pkg: firewall-packages
      - file: firewall-ssh-ports

firewall-unit:
  file.managed:
    - name: /etc/systemd/system/firewall.service
    - source: salt://firewall/files/firewall.service
    - mode: '0644'
  cmd.run:
    - name: systemctl daemon-reload
    - onchanges:
      - file: firewall-unit

firewall-service:
  service.running:
    - name: firewall
    - enable: true
    - reload: true
    - require:
      - cmd: firewall-unit
    - watch:
      - file: firewall-rules

# Something else may have flushed every table.
firewall-loaded:
  cmd.run:
    - name: systemctl reload firewall
    - unless: nft list table inet firewall
    - require:
      - service: firewall-service

{{ declare_check('firewall-running', {'unit': 'firewall'}) }}
