ping:
  local.test.ping:
    - tgt: web1
