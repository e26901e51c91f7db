settings: { failhard: true }
reactor:
  - shop/stocked: salt://reactor/stocked.sls
formulas:
  static-site: library
