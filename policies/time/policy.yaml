# For mcp-server-time 2026.10.19 (PyPI). Model-reviewed.
#
# It cannot stop:
# - The agent from learning the machine's time zone, which the tools' schemas name.
version: 1
default: deny

# The server opens a zone's name as a path below its time zone folder.
x-zone: &zone '^[A-Za-z][\w+-]*(/[\w+-]+){0,2}$'
x-advice: &advice Use an IANA time zone, such as Europe/Lisbon

tools:
  get_current_time:
    require:
      - name: zone name
        conditions:
          - {path: args.timezone, op: regex, value: *zone}
        on_deny: *advice
  convert_time:
    require:
      - name: zone names
        conditions:
          - {path: args.source_timezone, op: regex, value: *zone}
          - {path: args.target_timezone, op: regex, value: *zone}
        on_deny: *advice

all_tools:
  limits: [{name: calls, max: 120, window: 60, scope: grant}]
