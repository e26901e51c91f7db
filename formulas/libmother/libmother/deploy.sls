include:
  - libmother.dpkg

libmother-deploy-packages:
  pkg.installed:
    - pkgs: [python3]

libmother-deploy-library:
  file.recurse:
    - name: /usr/local/lib/libmother/site_deploy
    - source: salt://libmother/files/site_deploy
    - dir_mode: '0755'
    - file_mode: '0644'
    - show_changes: false

libmother-deploy:
  file.managed:
    - name: /usr/local/sbin/site-deploy
    - source: salt://libmother/files/site-deploy
    - mode: '0755'
    - require:
      - pkg: libmother-deploy-packages
      - file: libmother-deploy-library
