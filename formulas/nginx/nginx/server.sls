{%- from 'libmother/checks.jinja' import declare_check %}
{%- from 'nginx/map.jinja' import nginx with context %}

include:
  - libmother.dpkg

nginx-packages:
  pkg.installed:
    - pkgs: [nginx, openssl]

nginx-tool:
  file.managed:
    - name: /usr/local/sbin/nginx-site
    - source: salt://nginx/files/nginx-site.sh
    - mode: '0755'

nginx-acme-folder:
  file.directory:
    - name: /var/lib/nginx-acme
    - mode: '0755'

nginx-default-certificate:
  cmd.run:
    - name: nginx-site self-sign /etc/nginx/tls/default.pem invalid
    - creates: /etc/nginx/tls/default.pem
    - require:
      - pkg: nginx-packages
      - file: nginx-tool

nginx-packaged-site:
  file.absent:
    - name: /etc/nginx/sites-enabled/default
    # Someone's own site, under that name, stays.
    - onlyif: test -L /etc/nginx/sites-enabled/default
    - require:
      - pkg: nginx-packages

nginx-default:
  file.managed:
    - name: /etc/nginx/conf.d/00-default.conf
    - source: salt://nginx/files/default.conf.jinja
    - template: jinja
    - context: {ipv6: {{ nginx.ipv6 | json }}}
    - mode: '0644'
    - check_cmd: /usr/local/sbin/nginx-site check 00-default.conf
    - require:
      - cmd: nginx-default-certificate
      - file: nginx-packaged-site

nginx-service:
  service.running:
    - name: nginx
    - enable: true
    - reload: true
    - require:
      - file: nginx-acme-folder
    - watch:
      - file: nginx-default
      - file: nginx-packaged-site

{{ declare_check('nginx-running', {'unit': 'nginx'}) }}
