greet:
  test.show_notification:
    - text: Hello {{ pillar['name'] }}
shell-works:
  test.nop:
    - mother_check: {command: 'true'}
