name: {{ grains['id'] | upper }}
