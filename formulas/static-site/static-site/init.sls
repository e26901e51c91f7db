{%- from 'libmother/deploy.jinja' import deploy %}
{%- from 'nginx/site.jinja' import serve with context %}
{%- from 'static-site/map.jinja' import sites with context %}

include:
  - libmother.deploy
  - nginx.server

{%- for name, site in sites | dictsort %}
{%-   set id = 'static-site-' ~ name %}
{{ deploy(id, site, {'kind': 'static', 'single_page': site.single_page}) }}
{{ serve(id, site, 'nginx/files/files.conf.jinja', [] if site.absent else [{'cmd': id ~ '-serving'} if site.source else {'file': id ~ '-code'}]) }}
{%- endfor %}
