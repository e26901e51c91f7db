# No secret belongs in this folder: store those with `mother pillar set`.
baseline:
  timezone: Etc/UTC
  # users:
  #   deploy:
  #     sudo: true
  #     ssh_keys: [ssh-ed25519 AAAA…]

firewall:
  allow:
    web:
      ports: [80, 443]

nginx:
  # Yours, for Let's Encrypt. Giving it accepts their terms.
  acme_email: you@example.com

node-app:
  # The series of Node.js, from nodejs.org.
  version: 24
  apps:
    web:
      source: salt://app
      command: [node, server.js]
      # build: [npm, run, build]
      # migrate: [npm, run, migrate]
