base:
  'web':
    - match: nodegroup
    - site
