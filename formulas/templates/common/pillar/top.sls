# Mother writes this grain itself, so a minion cannot forge it.
base:
  'mother:category:vagrant':
    - match: grain
    - common
    - vagrant
  'mother:category:staging':
    - match: grain
    - common
    - nightly
    - staging
  'mother:category:production':
    - match: grain
    - common
    - nightly
    - production
