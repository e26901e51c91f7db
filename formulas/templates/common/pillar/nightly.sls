# Each server applies its environment's current release every night, between 3 and 4 by its own clock.
# That undoes changes made by hand. The run is in `mother job list`, and a failure opens an alert.
schedule:
  nightly:
    function: state.apply
    # Minute, hour, day of the month, month, day of the week.
    cron: '0 3 * * *'
    # Each waits a random time of up to this many seconds, so that they do not all act at once.
    splay: 3600
